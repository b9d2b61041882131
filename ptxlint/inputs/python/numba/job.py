"""What the worker does for Numba: imports it once, then compiles the kernels of one file or function a request."""

from __future__ import annotations

import base64
import contextlib
import functools
import importlib
import os
import platform
import re
from types import ModuleType
from typing import Any

from ....runtime.python.numba import simulator
from ....runtime.python.numba.imports import watch_import
from ..evaluate.failures import Unavailable
from ..evaluate.modules import Project
from ..signature.functions import resolve_names
from ..signature.plausible import Mentions, mentions_in
from ..worker.messages import Noted, Send
from ..worker.serve import FileRequest, Handler, Request
from .backend import Backend, Kernel
from .check import FileCheck
from .failures import BACKEND_PACKAGES, failed, first_cause
from .launching import annotated_arguments
from .messages import Broken
from .shipping import unpack
from .sites import find_sites
from .variants import Call, Variants

_EXTENSION_API = re.compile(r"numba\w*\.(\w+\.)*(extending|cudaimpl|cudadecl|imputils)\.(?!intrinsic|register_jitable)")
_TOOLCHAIN = (*BACKEND_PACKAGES.values(), "numba", "numpy", "llvmlite", "cuda-core", "cuda-bindings", "nvidia-nvvm")
_COMPILERS = (*BACKEND_PACKAGES, "numba_cuda", "llvmlite", "cuda")


def start(package: str) -> Handler:
    backends: list[Backend] = []

    def prepare(imported: str) -> None:
        backend = Backend(imported)
        backend.stand_in_for_gpu()
        backend.watch_jit()
        backend.ignore_launches()
        backends.append(backend)

    for known in BACKEND_PACKAGES:
        watch_import(f"{known}.cuda", after=functools.partial(prepare, known))
    _keep_simulator_off()
    # MLIR starts threads at its first compile, and a fork would wait for them for ever.
    broken = _warm_up(package, backends, compiles=package == "numba")

    def handle(request: Request, send: Send) -> None:
        if failure := broken or (package != "numba" and _warm_up(package, backends, compiles=True)):
            send(failure)
        else:
            _handle(backends, request, send)

    return handle


def _keep_simulator_off() -> None:
    """Numba reads its environment again at each compile, and nothing compiles on the simulator."""
    os.environ.pop(simulator.VARIABLE, None)
    write = type(os.environ).__setitem__

    def filtered(environment: Any, name: str, value: str) -> None:
        if name != simulator.VARIABLE:
            write(environment, name, value)

    type(os.environ).__setitem__ = filtered  # type: ignore[method-assign]


def _warm_up(package: str, backends: list[Backend], *, compiles: bool) -> Broken | None:
    """The first compile loads Numba's tables and NVVM, which no fork should do again."""
    try:
        cuda = importlib.import_module(f"{package}.cuda")

        def kernel(values):  # type: ignore[no-untyped-def]
            values[cuda.grid(1)] += 1

        if compiles:
            backends[0].compile(
                Kernel(kernel, {}, [], backends[0]), backends[0].argument_types("float32[::1]", lambda _: None)
            )
    except Exception as error:
        from importlib import metadata

        versions = {}
        for name in _TOOLCHAIN:
            with contextlib.suppress(metadata.PackageNotFoundError):
                versions[name] = f"{name} {metadata.version(name)}"
        missing = BACKEND_PACKAGES[package] if BACKEND_PACKAGES[package] not in versions else ""
        cause = f"{type(error).__name__}: {first_cause(error)}"
        return Broken(cause, platform.python_version(), list(versions.values()), missing)
    return None


def _handle(backends: list[Backend], request: Request, send: Send) -> None:
    for backend in backends:
        if (taken := backend.target(request["arch"])) != request["arch"]:
            send(Noted(f"Numba's toolkit does not know {request['arch']}, so its kernels were compiled for {taken}"))
    if "function" in request:
        _check_function(request, backends, send)
        return
    file = FileRequest(request, send, _EXTENSION_API, ignored_variables=["NUMBA_"], compilers=_COMPILERS)
    file.project.substitutes["cupy"] = _host_cupy
    check = FileCheck(file.project, backends, request["signatures"], request["recorded"])
    file.answer([site for site in find_sites(file.source) if site.may_be_kernel], check.site)


def _host_cupy() -> ModuleType:
    from .stand_ins import HostCuPy

    return HostCuPy("cupy")


def _check_function(request: Request, backends: list[Backend], send: Send) -> None:
    name, path = request["name"], request["path"]
    project = Project(path, registrars=_EXTENSION_API)
    project.install()
    try:
        dispatcher, signature = unpack(base64.b64decode(request["function"]), path, request["line"])
        kernel = next(filter(None, (backend.kernel_of(dispatcher.py_func) for backend in backends)))
        resolve_names(kernel.function, set())
        variants = Variants(kernel, name)
        signatures = kernel.signatures if signature is None else [signature]
        for given in signatures:
            send(variants.declared(given))
        if not signatures:
            mentions = mentions_in(project.source(path)) if os.path.isfile(path) else Mentions()
            for result in variants.guessed([Call(annotated_arguments(kernel.function))], mentions):
                send(failed(name, path, request["line"], result) if isinstance(result, Unavailable) else result)
    except Unavailable as failure:
        send(failed(name, path, request["line"], failure))
