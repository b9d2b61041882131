"""The hooks in numba-cuda-mlir, whose launcher is C++ and calls back to Python for each new kernel's cubin."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from .. import device
from . import builds, driver, launches
from .lines import Lines


def hook() -> None:
    descriptor = import_module("numba_cuda_mlir.descriptor")
    # A build from the cache would have no lines, and one with lines must not be saved in it.
    descriptor.MLIRDispatcher.enable_caching = lambda _: None
    Lines(descriptor.MLIRDispatcher, is_mlir=True)
    builds.watch_linker(import_module("numba_cuda_mlir.numba_cuda.cudadrv.driver"))
    launches.watch_for_all(descriptor._ForAll)
    _watch_compiles(descriptor.MLIRDispatcher, descriptor._compile_arg_types)
    _watch_launches(descriptor._ArgMarshaller)


def _builds_of(dispatcher: Any) -> dict[tuple[Any, ...], builds.Build]:
    """By the types of a launch's arguments, which may have been converted to a declared signature."""
    known: dict[tuple[Any, ...], builds.Build] = vars(dispatcher).setdefault("ptxlint_builds", {})
    return known


def _watch_compiles(dispatcher_class: type[Any], current_launch: Any) -> None:
    compile_for_launch = dispatcher_class._compile

    def compile_and_describe(dispatcher: Any, arguments: Sequence[Any]) -> Any:
        result = compile_for_launch(dispatcher, arguments)
        cubin, entry, *_ = result
        overloads = [*dispatcher.overloads.values(), *dispatcher._launch_config_compile_results()]
        types = next(overload.signature.args for overload in overloads if overload.metadata["cubin"] is cubin)
        build = builds.describe(cubin, entry, dispatcher.py_func, types, dispatcher.targetoptions, is_mlir=True)
        _builds_of(dispatcher)[tuple(current_launch.types)] = build
        return result

    dispatcher_class._compile = compile_and_describe


def _watch_launches(marshaller_class: type[Any]) -> None:
    launch = marshaller_class._launch

    def launch_in_context(marshaller: Any, types: Sequence[Any], leaves: Sequence[Any], values: Any = None) -> Any:
        arguments = leaves if values is None else values
        context = launches.context_of(types, arguments)
        try:
            with device.launching(context):
                return launch(marshaller, types, leaves, values)
        finally:
            if not driver.is_standing_in() and (build := _builds_of(marshaller._dispatcher).get(tuple(types))):
                shape = marshaller._available_launch_config
                launches.note(build, shape["grid"], shape["block"], shape["sharedmem"] or 0, arguments, context)

    marshaller_class._launch = launch_in_context
