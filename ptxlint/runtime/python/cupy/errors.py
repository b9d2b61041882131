"""CuPy's exceptions, and what stands for the parts of CuPy that are not provided."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NoReturn, TextIO

from .. import device
from ..device import Status

_DRIVER_ERRORS = {
    Status.INVALID_CONFIGURATION: (1, "CUDA_ERROR_INVALID_VALUE"),
    Status.INVALID_VALUE: (1, "CUDA_ERROR_INVALID_VALUE"),
    Status.NO_CODE: (218, "CUDA_ERROR_INVALID_PTX"),
    Status.NOT_FOUND: (500, "CUDA_ERROR_NOT_FOUND"),
    Status.OUT_OF_RESOURCES: (701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"),
    Status.COOPERATIVE_TOO_LARGE: (720, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE"),
    Status.UNSUPPORTED: (801, "CUDA_ERROR_NOT_SUPPORTED"),
}
_RUNTIME_ERRORS = {Status.ASSERT_FAILED: (710, "cudaErrorAssert"), Status.TRAPPED: (719, "cudaErrorLaunchFailure")}
"""On a GPU, it is the runtime's next synchronization that reports these."""


class _CudaError(RuntimeError):
    def __init__(self, status: int, message: str = "") -> None:
        super().__init__(status, message)
        self.status = status

    def __str__(self) -> str:
        return self.args[1] or f"CUDA error {self.status}"


class CUDADriverError(_CudaError):
    pass


class CUDARuntimeError(_CudaError):
    pass


class OutOfMemoryError(MemoryError):
    def __init__(self, size: int, total: int, limit: int = 0) -> None:
        super().__init__(size, total, limit)

    def __str__(self) -> str:
        size, total, limit = self.args
        limited = f", limit set to: {limit:,} bytes" if limit else ""
        return f"Out of memory allocating {size:,} bytes (allocated so far: {total:,} bytes{limited})."


class CompileException(Exception):
    def __init__(self, msg: str, source: str, name: str, options: tuple[str, ...], backend: str = "nvrtc") -> None:
        super().__init__(msg, source, name, options, backend)
        self.source = source
        self.name = name
        self.options = options
        self.backend = backend

    def __str__(self) -> str:
        return self.get_message()

    def get_message(self) -> str:
        return str(self.args[0])

    def dump(self, f: TextIO) -> None:
        f.write(f"{self}\n{self.source}\n")


class PerformanceWarning(RuntimeWarning):
    pass


@contextlib.contextmanager
def as_cuda_errors() -> Iterator[None]:
    try:
        yield
    except device.DeviceError as error:
        kind = CUDARuntimeError if error.status in _RUNTIME_ERRORS else CUDADriverError
        number, name = {**_DRIVER_ERRORS, **_RUNTIME_ERRORS}[error.status]
        raise kind(number, f"{name}: {error}") from None


def refuse(call: str) -> NoReturn:
    device.not_provided(call)
    raise NotImplementedError(f"`ptxlint run` does not provide {call}")


class Missing:
    """It can be imported, probed for and named in an annotation. To call it fails, and the report names it."""

    def __init__(self, name: str, remedy: str = "") -> None:
        self._name = name
        self._remedy = remedy

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        if self._remedy:
            device.remark(self._remedy)
        refuse(self._name)

    def __getitem__(self, key: object) -> Missing:
        return self

    def __getattr__(self, name: str) -> Missing:
        if name.startswith("_"):
            raise AttributeError(name)
        return Missing(f"{self._name}.{name}", self._remedy)

    def __instancecheck__(self, instance: object) -> bool:
        return False

    def __mro_entries__(self, bases: tuple[object, ...]) -> tuple[type]:
        return (type("Missing", (), {"__new__": staticmethod(self)}),)

    def __or__(self, other: object) -> Missing:
        return self

    __ror__ = __or__

    def __repr__(self) -> str:
        return f"<{self._name}, which ptxlint does not provide>"
