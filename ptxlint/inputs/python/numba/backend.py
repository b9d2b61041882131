"""numba-cuda and numba-cuda-mlir behind one face, for compiling with no driver."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any, NamedTuple

from ....runtime.python.numba.lines import Lines
from ..signature.arguments import RNG_STATE

_MLIR = "numba_cuda_mlir"


class Kernel(NamedTuple):
    function: Any
    """A plain Python function."""
    options: dict[str, Any]
    """The keywords of its `cuda.jit`."""
    signatures: list[Any]
    backend: Backend
    is_device: bool = False


class Backend:
    def __init__(self, package: str) -> None:
        self.package = package
        self.is_mlir = package == _MLIR
        self.cuda: Any = importlib.import_module(f"{package}.cuda")
        self._core = f"{_MLIR}.numba_cuda" if package == _MLIR else "numba.cuda"
        self._types = importlib.import_module(f"{package}.types")
        self._jit = self.cuda.jit
        self.dispatcher: type[Any] = type(self._jit(lambda: None))
        self.capability = (9, 0)
        self.jitted: dict[Any, Kernel] = {}
        """What `cuda.jit` was given, by the dispatcher that it returned."""
        self.lines = Lines(self.dispatcher, is_mlir=self.is_mlir)
        self._prototypes: dict[str, int] = {}

    def module(self, name: str) -> ModuleType:
        return importlib.import_module(f"{self._core}.{name}")

    def stand_in_for_gpu(self) -> None:
        from .stand_ins import Device, replacements

        self._device = Device()
        modules = [self.cuda, sys.modules[self._core], self.module("api"), self.module("cudadrv.devices")]
        for name, value in replacements(self._device).items():
            for module in modules:
                if name in vars(module):
                    setattr(module, name, value)

    def target(self, arch: str) -> str:
        """Compiles for `arch` from now on, or for the nearest that the toolkit knows, and returns the one taken."""
        number = int(arch.partition("_")[2].rstrip("af"))
        lister = (
            getattr(self.module("cudadrv.nvrtc"), "get_supported_ccs", None)
            or self.module("cudadrv.nvvm").get_supported_ccs
        )
        major, minor = min(lister(), key=lambda known: abs(known[0] * 10 + known[1] - number))
        self.capability = (major, minor)
        if hasattr(self, "_device"):
            self._device.compute_capability = self.capability
        return arch if major * 10 + minor == number else f"sm_{major}{minor}"

    def watch_jit(self) -> None:
        """Notes each kernel with its options. A kernel that has a signature is not compiled at once."""

        def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
            has_function = callable(func_or_sig) and not hasattr(func_or_sig, "return_type")
            given = [] if has_function or func_or_sig is None else func_or_sig
            signatures = given if isinstance(given, list) else [given]

            def decorate(function: Any) -> Any:
                function = getattr(function, "py_func", function)
                settings = self._release(options)
                if signatures and device:
                    dispatcher = self._jit(func_or_sig, device=device, **settings)(function)
                else:
                    dispatcher = self._jit(function, device=device, **settings)
                self.jitted[dispatcher] = Kernel(function, options, signatures, self, bool(device))
                return dispatcher

            return decorate(func_or_sig) if has_function else decorate

        self.cuda.jit = jit
        if not self.is_mlir:
            vars(self.module("decorators"))["jit"] = jit

    def ignore_launches(self) -> None:
        def configure(*_: object, **__: object) -> Callable[..., None]:
            return lambda *_: None

        self.dispatcher.__getitem__ = self.dispatcher.configure = self.dispatcher.forall = configure

    def kernel_of(self, function: object) -> Kernel | None:
        return next((kernel for kernel in reversed(self.jitted.values()) if kernel.function is function), None)

    def _release(self, options: dict[str, Any]) -> dict[str, Any]:
        """A debug build is unoptimised, so it says nothing of speed; and a cache would write beside the user's code."""
        settings = options | {"debug": False, "cache": False, "lineinfo": True}
        if options.get("debug"):
            settings["opt"] = True
        return settings | {"annotations_as_signatures": False} if self.is_mlir else settings

    def compile(self, kernel: Kernel, argument_types: Sequence[Any]) -> str:
        return self.lines.compile(lambda: self._compile(kernel, argument_types))

    def external_function(self, name: str, result: str, items: int) -> Any:
        """A device function with no body, which takes anything and returns `result`, or a tuple of `items` of them."""
        ir = importlib.import_module("llvmlite.ir")

        returned = getattr(self._types, result)
        returned = self._types.UniTuple(returned, items) if items else returned

        def scalars(builder: Any, value: Any) -> Iterator[Any]:
            if isinstance(value.type, ir.Aggregate):
                for index in range(len(value.type.elements)):
                    yield from scalars(builder, builder.extract_value(value, index))
            else:
                yield builder.zext(value, ir.IntType(32)) if value.type == ir.IntType(1) else value

        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = list(scalars(builder, arguments[0]))
            prototype = ir.FunctionType(context.get_value_type(returned), [value.type for value in values])
            # Each prototype needs a symbol of its own, and all of them demangle to `name`.
            overload = self._prototypes.setdefault(str(prototype), len(self._prototypes) + 1)
            symbol = f"_Z{len(name)}{name}{'i' * overload}"
            return builder.call(
                builder.module.globals.get(symbol) or ir.Function(builder.module, prototype, symbol), values
            )

        def declare(typing_context: Any, *arguments: Any) -> Any:
            return returned(self._types.StarArgTuple.from_types(arguments)), lower

        return self.module("extending").intrinsic(declare)

    def _compile(self, kernel: Kernel, argument_types: Sequence[Any]) -> str:
        options = self._release(kernel.options)
        function = self._jit(kernel.function, **options) if self.is_mlir else kernel.function
        kept = {name: options[name] for name in ("fastmath", "opt", "launch_bounds") if options.get(name) is not None}
        ptx: str = self.cuda.compile_ptx(
            function, tuple(argument_types), cc=self.capability, lineinfo=self.lines.are_on, **kept
        )[0]
        return ptx

    def argument_types(self, signature: Any, lookup: Callable[[str], Any]) -> tuple[Any, ...]:
        """Text may use Numba's type names, `record(x=float32, ...)`, and the types and dtypes that `lookup` knows."""
        if isinstance(signature, str):
            signature = eval(signature, {"__builtins__": {}}, _TypeNames(self, lookup))
        types = getattr(signature, "args", signature) if hasattr(signature, "return_type") else signature
        types = tuple(types) if isinstance(types, tuple | list) else (types,)
        if strangers := [item for item in types if not isinstance(item, self._types.Type)]:
            raise TypeError(f"{strangers[0]!r} is not a Numba type")
        return types

    def type_named(self, name: str, lookup: Callable[[str], Any]) -> Any:
        import numpy as np

        support = self.module("np.numpy_support") if self.is_mlir else importlib.import_module("numba.np.numpy_support")

        def record(**fields: Any) -> Any:
            parts = ((key, *(value if isinstance(value, tuple) else (value, ()))) for key, value in fields.items())
            return support.from_dtype(
                np.dtype([(key, support.as_dtype(item), shape) for key, item, shape in parts], align=True)
            )

        if name == "record":
            return record
        if name == RNG_STATE:
            return getattr(self.module("random"), name)
        if isinstance(known := getattr(self._types, name, None), self._types.Type | type):
            return known
        if (value := lookup(name)) is None:
            raise NameError(f"`{name}` is neither a Numba type nor a name in the kernel's module")
        return support.from_dtype(value) if isinstance(value, np.dtype) else value


class _TypeNames(dict[str, Any]):
    def __init__(self, backend: Backend, lookup: Callable[[str], Any]) -> None:
        self._backend = backend
        self._lookup = lookup

    def __missing__(self, name: str) -> Any:
        return self._backend.type_named(name, self._lookup)
