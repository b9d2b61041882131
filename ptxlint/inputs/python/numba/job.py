"""What the worker does for Numba: imports it once, then compiles the kernels of one file or function a request."""

from __future__ import annotations

import base64
import contextlib
import functools
import importlib
import os
import re
from typing import Any

from ..evaluate.failures import Unavailable
from ..evaluate.modules import Project
from ..signature.functions import resolve_names
from ..worker.messages import Noted, Send
from ..worker.serve import FileRequest, Handler, Request
from .backend import SIMULATOR_VARIABLE, Backend, ImportWatcher, Kernel
from .check import FileCheck, annotated_arguments, named_dtypes
from .failures import failed
from .shipping import unpack
from .sites import find_sites
from .variants import Call, Variants

_EXTENSION_API = re.compile(r"numba\w*\.(\w+\.)*(extending|cudaimpl|cudadecl|imputils)\.(?!intrinsic|register_jitable)")


def start(package: str) -> Handler:
    backends: list[Backend] = []

    def prepare(backend: Backend) -> None:
        backend.stand_in_for_gpu()
        backend.watch_jit(defer=True)
        backend.ignore_launches()
        backends.append(backend)

    ImportWatcher(prepare)
    _keep_simulator_off()
    # Whatever is wrong here is reported against the file's own import.
    with contextlib.suppress(Exception):
        importlib.import_module(f"{package}.cuda")
        # MLIR starts threads at its first compile, and a fork would wait for them for ever.
        if package == "numba":
            _warm_up(backends[0])
    return functools.partial(_handle, backends)


def _keep_simulator_off() -> None:
    """Numba reads its environment again at each compile, and nothing compiles on the simulator."""
    write = type(os.environ).__setitem__

    def filtered(environment: Any, name: str, value: str) -> None:
        if name != SIMULATOR_VARIABLE:
            write(environment, name, value)

    type(os.environ).__setitem__ = filtered  # type: ignore[method-assign]


def _warm_up(backend: Backend) -> None:
    """The first compile loads Numba's tables and NVVM, which no fork should do again."""
    cuda = backend.cuda

    def kernel(values):  # type: ignore[no-untyped-def]
        values[cuda.grid(1)] += 1

    Variants(Kernel(kernel, {}, [], backend), "").declared("void(float32[::1])")


def _handle(backends: list[Backend], request: Request, send: Send) -> None:
    for backend in backends:
        if (taken := backend.target(request["arch"])) != request["arch"]:
            send(Noted(f"Numba's toolkit does not know {request['arch']}, so its kernels were compiled for {taken}"))
    if "function" in request:
        _check_function(request, backends, send)
        return
    file = FileRequest(request, send, _EXTENSION_API, ignored_variables=[SIMULATOR_VARIABLE])
    check = FileCheck(file.project, request["path"], backends, request["signatures"])
    file.answer([site for site in find_sites(file.source) if site.kind != "ufunc"], check.site)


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
            named = named_dtypes(project.source(path)) if os.path.isfile(path) else set()
            for result in variants.guessed([Call(annotated_arguments(kernel.function))], named):
                send(result)
    except Unavailable as failure:
        send(failed(name, path, request["line"], failure))
