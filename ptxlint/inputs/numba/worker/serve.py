"""The worker's main loop. Numba is imported once, and each request is served by a fork.

So every file meets the same pristine Numba, whatever was checked before it, and a crash takes only the fork.
"""

from __future__ import annotations

import base64
import contextlib
import gc
import importlib
import json
import os
import select
import signal
import sys
import traceback
import warnings
from typing import Any

from .backend import Backend, ImportWatcher, Kernel
from .check import FileCheck, annotated_arguments, named_dtypes
from .failures import Unavailable
from .functions import resolve_names
from .messages import Failed, Finished, Message, Noted, Read, Send, Started, encode
from .modules import Project, is_installed
from .scopes import Namespace
from .shipping import unpack
from .sites import find_sites
from .source import Source, read_text
from .variants import Call, Variants

_POLL_SECONDS = 0.5
_DEEPEST_RECURSION = 5000
"""Numba recurses over a kernel's blocks, and here it starts from deeper in the stack than in a script."""


def serve(package: str) -> None:
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(_DEEPEST_RECURSION)

    def send(message: Message) -> None:
        replies.write(encode(message))
        replies.flush()

    backends: list[Backend] = []

    def prepare(backend: Backend) -> None:
        backend.stand_in_for_gpu()
        backend.watch_jit(defer=True)
        backend.ignore_launches()
        backends.append(backend)

    ImportWatcher(prepare)
    gc.disable()
    # Whatever is wrong here is reported against the file's own import.
    with contextlib.suppress(Exception):
        importlib.import_module(f"{package}.cuda")
        # MLIR starts threads at its first compile, and a fork would wait for them for ever.
        if package == "numba":
            _warm_up(backends[0])
    gc.freeze()
    gc.enable()
    for line in requests:
        alive, held = os.pipe()
        if not (child := os.fork()):
            try:
                _handle(json.loads(line), backends, send)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        os.close(held)
        send(Finished(_wait(child, alive, requests.fileno())))
        os.close(alive)
    os.killpg(0, signal.SIGKILL)


def _warm_up(backend: Backend) -> None:
    """The first compile loads Numba's tables and NVVM, which no fork should do again."""
    cuda = backend.cuda

    def kernel(values):  # type: ignore[no-untyped-def]
        values[cuda.grid(1)] += 1

    Variants(Kernel(kernel, {}, [], backend), "").declared("void(float32[::1])")


def _wait(child: int, alive: int, requests: int) -> int:
    while True:
        ready = select.select([alive, requests], [], [], _POLL_SECONDS)[0]
        if requests in ready:
            # ptxlint is gone, since it sends nothing while it waits.
            os.killpg(0, signal.SIGKILL)
        done, status = os.waitpid(child, 0 if ready else os.WNOHANG)
        if done:
            return os.waitstatus_to_exitcode(status)


def _handle(request: dict[str, Any], backends: list[Backend], send: Send) -> None:
    path = request["path"]
    os.chdir(request["folder"])
    sys.argv = [path]
    sys.path += [folder for folder in request.get("search", ()) if folder not in sys.path]
    for backend in backends:
        if (taken := backend.target(request["arch"])) != request["arch"]:
            send(Noted(f"Numba's toolkit does not know {request['arch']}, so its kernels were compiled for {taken}"))
    if "function" in request:
        _check_function(request, backends, send)
        return
    source = Source(path, read_text(path))
    project = Project(path, source)
    project.install()
    variables = _watch_inputs(project.dependencies)
    check = FileCheck(project, path, backends, request["signatures"])
    for index, site in enumerate(find_sites(source)):
        if index >= request["first"] and site.kind != "ufunc":
            send(Started(index))
            for message in check.site(site):
                send(message)
    files = (vars(module).get("__file__") for module in list(sys.modules.values()) if hasattr(module, "__dict__"))
    imported = {file for file in files if isinstance(file, str) and not is_installed(file)}
    own = os.path.dirname(__file__)
    send(Read(sorted(file for file in project.dependencies | imported if os.path.dirname(file) != own)))
    if variables:
        send(Noted(f"its kernels depend on the environment ({', '.join(sorted(variables))})", transient=True))


def _watch_inputs(files: set[str]) -> set[str]:
    """Adds to `files` each that is read from now on, and gives the environment variables that the user's code reads."""
    variables: set[str] = set()

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if (
            event == "open"
            and isinstance(arguments[0], str | os.PathLike)
            and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        ):
            path = os.path.abspath(arguments[0])
            if (
                _is_called_by_user(None)
                and not is_installed(path)
                and not path.startswith(("/proc/", "/sys/", "/dev/"))
                and not path.endswith(".pyc")
            ):
                files.add(path)

    read = type(os.environ).__getitem__

    def watched(environment: Any, name: str) -> Any:
        if name != "NUMBA_ENABLE_CUDASIM" and _is_called_by_user(4):
            variables.add(name)
        return read(environment, name)

    sys.addaudithook(audit)
    type(os.environ).__getitem__ = watched  # type: ignore[method-assign]
    return variables


def _is_called_by_user(depth: int | None) -> bool:
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(2))]
    return any(isinstance(frame.f_globals, Namespace) for frame in frames[:depth])


def _check_function(request: dict[str, Any], backends: list[Backend], send: Send) -> None:
    name, path = request["name"], request["path"]
    project = Project(path)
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
        send(Failed(name, path, request["line"], failure.cause, failure.advice, failure.path, failure.line))
