"""numba-cuda and numba-cuda-mlir behind one face. All that touches their internals is here."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ..signature.arguments import RNG_STATE
from .failures import BACKEND_PACKAGES

SIMULATOR_VARIABLE = "NUMBA_ENABLE_CUDASIM"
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
        self._dispatchers: list[Any] = []
        self._has_lines = True
        self._prototypes: dict[str, int] = {}
        self._inlined: list[dict[str, Any]] = []
        """The options of the device functions that Numba is asked to inline itself."""
        self._keep_lines()

    def module(self, name: str) -> ModuleType:
        return importlib.import_module(f"{self._core}.{name}")

    def _keep_lines(self) -> None:
        """Every device function must have line information, the `@njit` ones that Numba wraps by itself too."""
        construct = self.dispatcher.__init__

        def with_lines(dispatcher: Any, py_func: Any, targetoptions: Any = None, *args: Any, **keywords: Any) -> None:
            options = dict(targetoptions or {})
            options["lineinfo"] = self._has_lines and not options.get("debug")
            construct(dispatcher, py_func, options, *args, **keywords)
            self._dispatchers.append(dispatcher)
            if options.get("inline") == "always" and not self.is_mlir:
                self._inlined.append(dispatcher.targetoptions)

        self.dispatcher.__init__ = with_lines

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

    def watch_jit(self, *, defer: bool) -> None:
        """Notes each kernel with its options. With `defer`, a kernel that has a signature is not compiled at once."""

        def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
            has_function = callable(func_or_sig) and not hasattr(func_or_sig, "return_type")
            given = [] if has_function or func_or_sig is None else func_or_sig
            signatures = given if isinstance(given, list) else [given]

            def decorate(function: Any) -> Any:
                function = getattr(function, "py_func", function)
                settings = self._release(options) if defer else options
                if signatures and (device or not defer):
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

    def simulate(self, function: FunctionType, configuration: tuple[Any, ...], arguments: Sequence[Any]) -> None:
        """Runs one launch on the host. Device functions are real dispatchers, which must run as Python meanwhile."""
        import numpy as np

        fake = self.module("simulator.kernel").FakeCUDAKernel
        call = self.dispatcher.__call__
        self.dispatcher.__call__ = lambda device_function, *args: fake(device_function.py_func, device=True)(*args)
        try:
            with np.errstate(all="ignore"):
                plain = [np.asarray(item) if isinstance(item, np.ndarray) else item for item in arguments]
                fake(function, device=False)[configuration](*plain)
        finally:
            self.dispatcher.__call__ = call

    def kernel_of(self, function: object) -> Kernel | None:
        return next((kernel for kernel in reversed(self.jitted.values()) if kernel.function is function), None)

    def _release(self, options: dict[str, Any]) -> dict[str, Any]:
        """A debug build is unoptimised, so it says nothing of speed; and a cache would write beside the user's code."""
        settings = options | {"debug": False, "cache": False, "lineinfo": True}
        if options.get("debug"):
            settings["opt"] = True
        return settings | {"annotations_as_signatures": False} if self.is_mlir else settings

    def compile(self, kernel: Kernel, argument_types: Sequence[Any]) -> str:
        """NVVM rejects some valid code only when it has line information, so that is then left out."""
        try:
            return self._compile_inlining_late(kernel, argument_types)
        except Exception as error:
            if "nvvm" not in f"{type(error).__module__}.{type(error).__name__}".lower():
                raise
        self._set_lines(False)
        try:
            return self._compile(kernel, argument_types)
        finally:
            self._set_lines(True)

    def _set_lines(self, wanted: bool) -> None:
        self._has_lines = wanted
        self.forget_device_functions()
        for dispatcher in self._dispatchers:
            dispatcher.targetoptions["lineinfo"] = wanted and not dispatcher.targetoptions.get("debug")

    def forget_device_functions(self) -> None:
        """Has each compiled again when it is next called, with the options and the globals that it has by then."""
        for dispatcher in self._dispatchers:
            if getattr(dispatcher, "_can_compile", False) and not self.is_mlir:
                dispatcher.overloads.clear()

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

    def _compile_inlining_late(self, kernel: Kernel, argument_types: Sequence[Any]) -> str:
        """Numba's own inlining puts a callee's lines in its caller's file, so LLVM inlines if the types allow."""
        if self._inlined:
            with contextlib.suppress(Exception), self._inlining_late():
                return self._compile(kernel, argument_types)
        return self._compile(kernel, argument_types)

    @contextlib.contextmanager
    def _inlining_late(self) -> Iterator[None]:
        for options in self._inlined:
            options.update(inline="never", forceinline=True)
        try:
            yield
        finally:
            for options in self._inlined:
                options.update(inline="always", forceinline=False)

    def _compile(self, kernel: Kernel, argument_types: Sequence[Any]) -> str:
        options = self._release(kernel.options)
        function = self._jit(kernel.function, **options) if self.is_mlir else kernel.function
        kept = {name: options[name] for name in ("fastmath", "opt", "launch_bounds") if options.get(name) is not None}
        ptx: str = self.cuda.compile_ptx(
            function, tuple(argument_types), cc=self.capability, lineinfo=self._has_lines, **kept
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


class ImportWatcher:
    """Calls back with each back end as soon as it has been imported, before the importer can use it."""

    def __init__(self, callback: Callable[[Backend], None]) -> None:
        self._callback = callback
        self._pending = {f"{package}.cuda": package for package in BACKEND_PACKAGES}
        self.wanted_simulator = False
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] in BACKEND_PACKAGES:
            # Nothing compiles once Numba has seen this.
            self.wanted_simulator |= os.environ.pop(SIMULATOR_VARIABLE, "0") not in ("", "0")
        if not (package := self._pending.pop(name, None)):
            return None
        spec = importlib.util.find_spec(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_report(module: ModuleType) -> None:
                execute(module)
                setattr(sys.modules[package], "cuda", module)  # noqa: B010
                self._callback(Backend(package))

            spec.loader.exec_module = execute_and_report  # type: ignore[method-assign]
        return spec
