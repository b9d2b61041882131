"""Has Numba compile every function with line information, the `@njit` ones that it wraps by itself too."""

from __future__ import annotations

import contextlib
import traceback
import weakref
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, TypeVar

NO_LINES = "Numba compiles `{}` only without line information, so its findings are placed in the PTX"
_Result = TypeVar("_Result")


def has_lines(ptx: str) -> bool:
    return ".loc" in ptx.replace(".local", "")


class Lines:
    def __init__(self, dispatcher_class: type[Any], *, is_mlir: bool) -> None:
        self.are_on = True
        self._is_mlir = is_mlir
        self._dispatchers: weakref.WeakSet[Any] = weakref.WeakSet()
        construct = dispatcher_class.__init__

        def with_lines(dispatcher: Any, py_func: Any, targetoptions: Any = None, *args: Any, **keywords: Any) -> None:
            options = dict(targetoptions or {})
            options["lineinfo"] = self.are_on and not options.get("debug")
            construct(dispatcher, py_func, options, *args, **keywords)
            self._dispatchers.add(dispatcher)

        dispatcher_class.__init__ = with_lines

    def compile(
        self, build: Callable[[], _Result], may_inline_late: Callable[[FunctionType], bool] = lambda _: True
    ) -> _Result:
        """Numba and NVVM reject some valid code only when it has line information, so that is then left out."""
        try:
            return self._compile_inlining_late(build, may_inline_late)
        except Exception as error:
            if not _may_be_from_lines(error):
                raise
        self._turn(on=False)
        try:
            return build()
        finally:
            self._turn(on=True)

    def forget_device_functions(self) -> None:
        """Has each compiled again when it is next called, with the options and the globals that it has by then."""
        for dispatcher in list(self._dispatchers):
            if getattr(dispatcher, "_can_compile", False) and not self._is_mlir:
                for types, overload in list(dispatcher.overloads.items()):
                    if not hasattr(overload, "launch"):
                        del dispatcher.overloads[types]

    def _turn(self, *, on: bool) -> None:
        self.are_on = on
        self.forget_device_functions()
        for dispatcher in list(self._dispatchers):
            dispatcher.targetoptions["lineinfo"] = on and not dispatcher.targetoptions.get("debug")

    def _compile_inlining_late(
        self, build: Callable[[], _Result], may_inline_late: Callable[[FunctionType], bool]
    ) -> _Result:
        """Numba's own inlining puts a callee's lines in its caller's file, so LLVM inlines if the types allow."""
        inlined = [
            dispatcher.targetoptions
            for dispatcher in list(self._dispatchers)
            if dispatcher.targetoptions.get("inline") == "always" and may_inline_late(dispatcher.py_func)
        ]
        if inlined and not self._is_mlir:
            with contextlib.suppress(Exception), _inlining_late(inlined):
                return build()
        return build()


def _may_be_from_lines(error: Exception) -> bool:
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    is_from_nvvm = "nvvm" in f"{type(error).__module__}.{type(error).__name__}".lower()
    return is_from_nvvm or any(module.endswith(".debuginfo") for module in modules)


@contextlib.contextmanager
def _inlining_late(inlined: list[dict[str, Any]]) -> Iterator[None]:
    for options in inlined:
        options.update(inline="never", forceinline=True)
    try:
        yield
    finally:
        for options in inlined:
            options.update(inline="always", forceinline=False)
