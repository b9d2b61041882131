"""A Python file, or a live kernel, -> one Unit a kernel and signature."""

import os
import re
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ptxlint.core.errors import InputError, UsageError
from ptxlint.core.settings import Settings
from ptxlint.inputs.numba.interpreter import choose_interpreter, own_interpreter, python_key
from ptxlint.inputs.numba.results import loaded, shown
from ptxlint.inputs.numba.worker.messages import Failed, Message, Noted, Started
from ptxlint.inputs.numba.worker.sites import Site, find_sites
from ptxlint.inputs.numba.worker.source import Source, read_text
from ptxlint.inputs.unit import Loaded

if TYPE_CHECKING:
    from ptxlint.inputs.numba.process import Reply

__all__ = ["defines_kernels", "load_kernel", "load_python", "python_key"]

DEFAULT_ARCH = "sm_90"
# The word, or the shape of a launch, for a file that takes its decorator from another.
_CLUE = re.compile(r"cuda|\w\[[^\n]*,[^\n]*\]\(")
_JIT = re.compile(r"\bcuda\.jit\b")


def defines_kernels(path: str) -> bool:
    """True too of a broken file that seems to, so that a folder's check does not pass over it."""
    text = ""
    try:
        text = read_text(path)
        return bool(_CLUE.search(text) and find_sites(_parse(path, text)))
    except InputError:
        return bool(_JIT.search(text))
    except OSError:
        return True


def load_python(path: str, settings: Settings) -> Iterator[Loaded]:
    source = _parse(path, read_text(path))
    sites = find_sites(source)
    messages: list[Message] = [
        Noted(
            f"{path}:{site.line}: `{site.name}` is a ufunc or reduction, whose kernel Numba writes; it is not checked"
        )
        for site in sites
        if site.kind == "ufunc"
    ]
    ptxas = None
    if any(site.kind != "ufunc" for site in sites):
        interpreter = choose_interpreter(settings)
        uses_mlir = any(origin.startswith("numba_cuda_mlir") for origin in source.imports.values())
        messages += _compile(path, sites, interpreter.path, "numba_cuda_mlir" if uses_mlir else "numba", settings)
        ptxas = interpreter.ptxas
    yield from loaded(path, messages, ptxas, settings)


def load_kernel(kernel: object, signature: object, settings: Settings) -> Iterator[Loaded]:
    """`kernel` is what `cuda.jit` returned, or a plain function. With no `signature`, its own or a guess is used."""
    import base64
    import pickle

    from ptxlint.inputs.numba.process import ask
    from ptxlint.inputs.numba.worker.functions import python_function
    from ptxlint.inputs.numba.worker.shipping import backend_package, pack

    function = python_function(kernel)
    if not function or getattr(kernel, "targetoptions", {}).get("device"):
        raise UsageError(f"check_kernel takes a Numba kernel, not {kernel!r}")
    name, path, line = (
        function.__name__,
        os.path.abspath(function.__code__.co_filename),
        function.__code__.co_firstlineno,
    )
    try:
        packed = base64.b64encode(pack(kernel, signature)).decode()
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"{shown(path)}:{line}: kernel `{name}` reads a value that cannot be pickled ({error}); use `ptxlint run`"
        ) from None
    interpreter = own_interpreter()
    request = _request(path, settings) | {"function": packed, "name": name, "line": line, "search": sys.path}
    reply = ask(interpreter.path, backend_package(kernel), request, time.monotonic() + settings.timeout)
    messages = reply.messages
    if reply.crash or reply.timed_out:
        messages.append(Failed(name, path, line, *_interruption(reply, settings)))
    return loaded(shown(path), messages, interpreter.ptxas, settings)


def _parse(path: str, text: str) -> Source:
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):
            return Source(path, text)
    except SyntaxError as error:
        cause = f"{path}:{error.lineno or 1}: not valid Python {sys.version_info[0]}.{sys.version_info[1]}: {error.msg}"
        raise InputError(f"{cause}; mend it, or install ptxlint in the Python that the file is written for") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{path}: not valid Python: {error}") from None


def _request(path: str, settings: Settings) -> dict[str, object]:
    return {"path": os.path.abspath(path), "folder": os.getcwd(), "arch": settings.arch or DEFAULT_ARCH}


def _compile(path: str, sites: list[Site], python: str, package: str, settings: Settings) -> Iterator[Message]:
    """After a crash, the rest of the file is taken up again from the next kernel."""
    from ptxlint.inputs.numba.process import ask

    deadline = time.monotonic() + settings.timeout
    first = 0
    while first < len(sites):
        reply = ask(
            python, package, _request(path, settings) | {"signatures": settings.signatures, "first": first}, deadline
        )
        yield from reply.messages
        if not reply.crash and not reply.timed_out:
            return
        started = [message.site for message in reply.messages if isinstance(message, Started)]
        culprit = started[-1] if started else first
        first = culprit + 1 if started and reply.crash else len(sites)
        for site in sites[culprit:first]:
            if site.kind != "ufunc":
                cause, advice = _interruption(reply, settings)
                if started and site is not sites[culprit]:
                    cause = f"the file's time ran out at `{sites[culprit].name}`"
                yield Failed(site.name, os.path.abspath(path), site.line, cause, advice)


def _interruption(reply: "Reply", settings: Settings) -> tuple[str, str]:
    if reply.timed_out:
        return (
            f"it was not compiled within {settings.timeout:g} seconds",
            "raise --timeout, or look for a constant that never finishes",
        )
    return (
        f"the Python that was compiling it {reply.crash}",
        "see whether it compiles under Numba alone, and if so report this as a bug",
    )
