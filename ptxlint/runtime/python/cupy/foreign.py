"""NumPy's and SciPy's functions and objects, made to take and give device arrays."""

from __future__ import annotations

import functools
import inspect
from typing import Any, ClassVar

import numpy as np

from .arrays import Function, call, to_device, to_host, ufunc, view_of
from .errors import refuse

_ONLY_FOR_THE_GPU = ("plan",)
"""Keywords of CuPy's that change no result."""


class Foreign:
    """Holds an object that has arrays, such as a sparse matrix."""

    __array_priority__ = 101
    __array_ufunc__ = None
    _class: ClassVar[type]
    _object: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if "_class" not in vars(type(self)):  # The library would not call the subclass's methods.
            refuse(f"subclasses of CuPy's {self._class.__name__}")
        vars(self)["_object"] = lift_function(self._class)(*args, **kwargs)._object

    def get(self, stream: object = None) -> Any:
        return self._object.copy()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._object, name)
        if isinstance(found, np.ndarray) and name in getattr(self._object, "__dict__", ()):
            # From now on the object has the device's bytes, so it sees what a kernel writes there.
            found = to_device(found)
            setattr(self._object, name, view_of(found))
        return lift_function(found) if inspect.isroutine(found) else _held(to_device(found))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._object, name, to_host(value))


def _forwarded(name: str) -> Function:
    return lambda self, *args, **kwargs: lift_function(getattr(self._object, name))(*args, **kwargs)


@functools.cache
def _holder(kind: type) -> type[Foreign]:
    special = "call getitem setitem len repr neg abs eq ne lt le gt ge pow truediv add sub mul matmul"
    names = [f"__{name}__" for name in f"{special} radd rsub rmul rmatmul".split()]
    methods = {name: _forwarded(name) for name in names if any(name in vars(base) for base in kind.__mro__[:-1])}
    bases = tuple(_holder(base) for base in kind.__bases__ if _is_foreign(base))
    return type(kind.__name__, bases or (Foreign,), {**methods, "_class": kind})


def _is_foreign(kind: type) -> bool:
    if issubclass(kind, BaseException | tuple | dict):
        return False
    is_of_numpy = kind in (np.poly1d, np.vectorize) or kind.__module__.endswith("index_tricks_impl")
    return is_of_numpy or kind.__module__.startswith("scipy.")


def _held(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_held, value))
    kind: type = type(value)
    if not _is_foreign(kind):
        return value
    holder = object.__new__(_holder(kind))
    vars(holder)["_object"] = value
    return holder


def _released(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_released, value))
    if isinstance(value, Foreign):
        return value._object
    if inspect.isfunction(value):
        return lambda *args, **kwargs: to_host(value(*map(_as_argument, args), **kwargs))
    return value


def _as_argument(value: Any) -> Any:
    """Of a function of the program's that the library calls back."""
    return to_device(value) if isinstance(value, np.ndarray) else value


def lift_function(function: Function) -> Function:
    @functools.wraps(function, updated=())
    def on_device(*args: Any, **kwargs: Any) -> Any:
        keywords = {key: _released(value) for key, value in kwargs.items() if key not in _ONLY_FOR_THE_GPU}
        return _held(call(function, _released(args), keywords))

    return on_device


def lift(member: Any) -> Any:
    """What CuPy has in the place of a member of NumPy or SciPy. Dtypes and constants are the same."""
    if isinstance(member, np.ufunc):
        return ufunc(member)
    if getattr(member, "__name__", "").startswith(("issparse", "isspmatrix")):
        # A program tells the host's matrices from the device's with these.
        return lambda x: isinstance(x, Foreign) and member(x._object)
    if isinstance(member, type):
        return _holder(member) if _is_foreign(member) else member
    return lift_function(member) if callable(member) else _held(member)
