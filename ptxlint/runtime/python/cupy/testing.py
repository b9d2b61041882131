"""The common parts of `cupy.testing`."""

from __future__ import annotations

import functools
import importlib
import inspect
import itertools
import math
import sys
import unittest
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .arrays import Function, to_device
from .creation import asnumpy, get_array_module

assert_warns = np.testing.assert_warns


def _on_host(assertion: Function) -> Function:
    def compare(*args: Any, **kwargs: Any) -> None:
        kwargs.pop("strides_check", None)
        arrays = {key: asnumpy(kwargs.pop(key)) for key in ("actual", "desired") if key in kwargs}
        assertion(*map(asnumpy, args[:2]), *args[2:], **arrays, **kwargs)

    return compare


assert_allclose = _on_host(np.testing.assert_allclose)
assert_array_almost_equal = _on_host(np.testing.assert_array_almost_equal)
assert_array_almost_equal_nulp = _on_host(np.testing.assert_array_almost_equal_nulp)
assert_array_equal = _on_host(np.testing.assert_array_equal)
assert_array_less = _on_host(np.testing.assert_array_less)
assert_array_max_ulp = _on_host(np.testing.assert_array_max_ulp)


def _in_module(values: Any, shape: Sequence[int], xp: Any, dtype: Any, order: str) -> Any:
    result = np.array(np.reshape(values, shape).astype(dtype), order=order)  # type: ignore[call-overload]
    return result if xp is np else to_device(result, order="K")


def shaped_arange(shape: Sequence[int], xp: Any = None, dtype: Any = np.float32, order: str = "C") -> Any:
    """1, 2, 3 and so on. Of booleans, the even ones are true."""
    numbers = np.arange(1, math.prod(shape) + 1)
    by_kind = {"b": numbers % 2 == 0, "c": numbers * (1 + 1j)}
    return _in_module(by_kind.get(np.dtype(dtype).kind, numbers), shape, xp, dtype, order)


def shaped_random(
    shape: Sequence[int], xp: Any = None, dtype: Any = np.float32, scale: float = 10, seed: int = 0, order: str = "C"
) -> Any:
    source, kind = np.random.RandomState(seed), np.dtype(dtype).kind
    values: Any = source.randint(2, size=shape) if kind == "b" else source.random_sample(shape) * scale
    if kind == "c":
        values = values + 1j * scale * source.random_sample(shape)
    return _in_module(values, shape, xp, dtype, order)


def _without_parameter(wrapper: Any, test: Function, name: str) -> Function:
    """pytest would look for a fixture of that name."""
    signature = inspect.signature(test)
    functools.update_wrapper(wrapper, test)
    wrapper.__signature__ = signature.replace(
        parameters=[parameter for parameter in signature.parameters.values() if parameter.name != name]
    )
    wrapped: Function = wrapper
    return wrapped


def _for_each(name: str, values: Iterable[Any]) -> Function:
    def decorate(test: Function) -> Function:
        def run(*args: Any, **kwargs: Any) -> None:
            for value in values:
                test(*args, **kwargs, **{name: value})

        return _without_parameter(run, test, name)

    return decorate


def for_dtypes(dtypes: Iterable[Any], name: str = "dtype") -> Function:
    return _for_each(name, [np.dtype(dtype).type for dtype in dtypes])


def for_orders(orders: Iterable[str], name: str = "order") -> Function:
    return _for_each(name, list(orders))


def _for_codes(codes: str) -> Function:
    def decorator(
        name: str = "dtype", no_float16: bool = False, no_bool: bool = False, no_complex: bool = False
    ) -> Function:
        left_out = {"e": no_float16, "?": no_bool, "F": no_complex, "D": no_complex}
        return for_dtypes([code for code in codes if not left_out.get(code)], name)

    return decorator


for_all_dtypes = _for_codes("dfebhilqBHILQ?FD")
for_float_dtypes = _for_codes("dfe")
for_complex_dtypes = _for_codes("FD")
for_int_dtypes = _for_codes("bhilqBHILQ?")
for_signed_dtypes = _for_codes("bhilq")
for_unsigned_dtypes = _for_codes("BHILQ")
for_CF_orders = functools.partial(for_orders, (None, "C", "F", "c", "f"))  # type: ignore[arg-type]


def _against_numpy(assertion: Function, *tolerances: str) -> Function:
    def decorator(*values: Any, name: str = "xp", type_check: bool = True, **options: Any) -> Function:
        limits = {**dict(zip(tolerances, values, strict=False)), **{k: options[k] for k in tolerances if k in options}}

        def decorate(test: Function) -> Function:
            def run(*args: Any, **kwargs: Any) -> None:
                modules = get_array_module(to_device(np.zeros(0))), np
                results = [test(*args, **kwargs, **{name: module}) for module in modules]
                lists = [result if isinstance(result, list | tuple) else [result] for result in results]
                for actual, desired in zip(*lists, strict=True):
                    assert not type_check or actual.dtype == desired.dtype, f"{actual.dtype} is not {desired.dtype}"
                    assertion(actual, desired, **limits)

            return _without_parameter(run, test, name)

        return decorate

    return decorator


numpy_cupy_allclose = _against_numpy(assert_allclose, "rtol", "atol")
numpy_cupy_array_almost_equal = _against_numpy(assert_array_almost_equal, "decimal")
numpy_cupy_array_equal = _against_numpy(assert_array_equal)


def product(parameters: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(parameters, values, strict=True)) for values in itertools.product(*parameters.values())]


def parameterize(*cases: Mapping[str, Any]) -> Function:
    """Puts one subclass for each case, with the case's items as attributes, in the place of a class of tests."""

    def decorate(tests: type) -> None:
        for number, case in enumerate(cases):
            members = {key: staticmethod(value) if callable(value) else value for key, value in case.items()}
            name = f"{tests.__name__}_param_{number}"
            setattr(
                sys.modules[tests.__module__], name, type(name, (tests,), {**members, "__module__": tests.__module__})
            )

    return decorate


def multi_gpu(gpu_num: int) -> Function:
    return unittest.skipIf(gpu_num > 1, f"{gpu_num} GPUs are required")


def slow(*tests: Function) -> Any:
    return importlib.import_module("pytest").mark.slow(*tests)
