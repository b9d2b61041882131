"""The kernel that Numba would write around a `vectorize` or `guvectorize` function: one thread an element."""

from __future__ import annotations

import ast
import re
from types import FunctionType
from typing import Any

from ....runtime.python.numba.abi import is_array
from ..evaluate.failures import Unavailable
from ..signature.functions import definition_of, resolve_names
from .backend import Backend, Kernel
from .failures import error_places, first_cause
from .rejections import for_known_types


def ufunc_kernel(function: FunctionType, signature: Any, layout: str | None, backend: Backend) -> Kernel:
    """`layout` is `guvectorize`'s, such as `(n),()->(n)`."""
    resolve_names(function, set())
    try:
        core = backend.cuda.jit(signature, device=True)(function)
        (compiled,) = core.nopython_signatures
    except Exception as error:
        place = next(iter(error_places(error)), ("", 0))
        cause = f"Numba cannot compile it as {signature}: {first_cause(error)}"
        rejection = for_known_types(error, function, str(signature))
        raise Unavailable(cause, "see whether it compiles without ptxlint", *place, rejection) from None
    code = function.__code__
    names = list(code.co_varnames[: code.co_argcount])
    ranks = [len(re.findall(r"\w+", part)) for part in re.findall(r"\((.*?)\)", layout or "()" * len(names))]
    items, types = [], []
    for name, rank, core_type in zip(names, ranks, compiled.args, strict=False):
        # A scalar that is declared as an array is passed as a view of one element, so that it can be written.
        items.append(f"{name}[_thread : _thread + 1]" if is_array(core_type) and not rank else f"{name}[_thread]")
        types.append(_contiguous(getattr(core_type, "dtype", core_type), rank + 1))
    call = f"_core({', '.join(items)})"
    if not layout:
        names.append("result" if "result" not in names else "_result")
        types.append(_contiguous(compiled.return_type, 1))
        call = f"{names[-1]}[_thread] = {call}"
    tree = ast.parse(
        f"def {function.__name__}({', '.join(names)}):\n"
        "    _thread = _cuda.grid(1)\n"
        f"    if _thread < {names[-1]}.shape[0]:\n"
        f"        {call}"
    )
    # All of it stands on the function's own first line.
    definition = definition_of(function)
    for node in ast.walk(tree):
        vars(node).update(dict.fromkeys(("lineno", "end_lineno"), definition.lineno if definition else 1))
        vars(node).update(col_offset=0, end_col_offset=0)
    namespace = {"__name__": function.__module__, "_cuda": backend.cuda, "_core": core}
    exec(compile(tree, code.co_filename, "exec"), namespace)
    return Kernel(namespace[function.__name__], {}, [tuple(types)], backend)


def _contiguous(dtype: Any, ndim: int) -> Any:
    return dtype[(*[slice(None)] * (ndim - 1), slice(None, None, 1))]
