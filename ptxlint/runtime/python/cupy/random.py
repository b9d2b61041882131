"""`cupy.random`. The distributions are CuPy's, but a seed gives NumPy's numbers and not cuRAND's."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from .arrays import Function, call, ndarray, to_device, to_host

_TAKE_DTYPES = ("randint", "integers")


class _Sampler:
    _source: Any

    def __getattr__(self, name: str) -> Function:
        if name.startswith("_"):
            raise AttributeError(name)
        getattr(self._source, name)
        return lambda *args, **kwargs: self._sample(name, *args, **kwargs)

    def _sample(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """Each of CuPy's takes a dtype, and gives an array even of one number."""
        dtype = None
        if name not in _TAKE_DTYPES:
            if args and isinstance(args[-1], type | str | np.dtype):
                args, dtype = args[:-1], args[-1]
            dtype = kwargs.pop("dtype", dtype)
        if isinstance(out := kwargs.pop("out", None), ndarray):
            out[...] = self._sample(name, *args, **{**kwargs, "size": out.shape})
            return out
        result = call(getattr(self._source, name), args, kwargs)
        if isinstance(result, int | float):
            result = to_device(np.asarray(result))
        return result if dtype is None else result.astype(dtype, copy=False)


class RandomState(_Sampler):
    def __init__(self, seed: Any = None, method: object = None) -> None:
        self.seed(seed)

    def seed(self, seed: Any = None) -> None:
        self._source = np.random.RandomState(np.random.MT19937(to_host(seed)))


class BitGenerator:
    def __init__(self, seed: Any = None, *, size: int = -1) -> None:
        self.seed = seed


XORWOW = MRG32k3a = Philox4x3210 = BitGenerator


class Generator(_Sampler):
    def __init__(self, bit_generator: BitGenerator) -> None:
        self.bit_generator = bit_generator
        self._source = np.random.default_rng(to_host(bit_generator.seed))


def default_rng(seed: Any = None) -> Generator:
    if isinstance(seed, Generator):
        return seed
    return Generator(seed if isinstance(seed, BitGenerator) else BitGenerator(seed))


_state = RandomState(int(os.environ["CUPY_SEED"]) if "CUPY_SEED" in os.environ else None)


def get_random_state() -> RandomState:
    return _state


def set_random_state(rs: RandomState) -> None:
    global _state
    _state = rs


def __getattr__(name: str) -> Function:
    method = "random_sample" if name in ("ranf", "sample") else name
    if name.startswith("_") or not hasattr(_state, method):
        raise AttributeError(name)
    return lambda *args, **kwargs: getattr(_state, method)(*args, **kwargs)
