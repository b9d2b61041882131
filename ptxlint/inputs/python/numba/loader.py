"""A Python file, or a live kernel, -> one Unit a kernel and signature."""

import os
import sys
import time
from collections.abc import Iterator, Sequence

from ptxlint.core.errors import InputError, UsageError
from ptxlint.core.paths import shown_path
from ptxlint.core.settings import Settings
from ptxlint.inputs.python.evaluate.source import Source
from ptxlint.inputs.python.numba.messages import KINDS, UNCALLED
from ptxlint.inputs.python.numba.results import loaded
from ptxlint.inputs.python.numba.sites import Kind, Site
from ptxlint.inputs.python.worker.client import ask_for_sites, interruption, request_for
from ptxlint.inputs.python.worker.interpreter import choose_interpreter, own_interpreter
from ptxlint.inputs.python.worker.messages import Failed
from ptxlint.inputs.python.worker.process import Job, ask
from ptxlint.inputs.record import read_record
from ptxlint.inputs.unit import Loaded, Skip

PACKAGES = ("numba_cuda", "numba_cuda_mlir")
"""Numba by itself compiles only for the CPU."""


def load_numba(source: Source, sites: Sequence[Site], settings: Settings) -> Iterator[Loaded]:
    if kernels := [site for site in sites if site.may_be_kernel]:
        interpreter = choose_interpreter(settings, PACKAGES)
        uses_mlir = any(origin.startswith("numba_cuda_mlir") for origin in source.imports.values())
        job = _job("numba_cuda_mlir" if uses_mlir else "numba")
        recorded = {(entry.kernel, entry.parameters, entry.types) for entry in read_record().in_files(source.path)}
        extra = {"signatures": settings.signatures, "recorded": sorted(recorded), "search": interpreter.borrowed}
        messages = list(ask_for_sites(interpreter.path, job, source.path, kernels, settings, extra))
        yield from loaded(source.path, messages, interpreter, settings)
    for site in sites:
        if site.kind is Kind.DEVICE:
            yield Skip(source.path, site.line, UNCALLED.format(site.name))
        elif site.kind is Kind.REDUCTION:
            yield Skip(source.path, site.line, f"`{site.name}` is a `cuda.reduce` function, whose kernels Numba writes")


def _job(package: str) -> Job:
    return Job("numba.job", (package,), KINDS)


def load_kernel(kernel: object, signature: object, settings: Settings) -> Iterator[Loaded]:
    """`kernel` is what `cuda.jit` returned, or a plain function. With no `signature`, its own or a guess is used."""
    import base64
    import pickle

    from ptxlint.inputs.python.numba.shipping import backend_package, pack
    from ptxlint.inputs.python.signature.functions import python_function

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
            f"{shown_path(path)}:{line}: kernel `{name}` reads a value that cannot be pickled ({error}); "
            "use `ptxlint run`"
        ) from None
    interpreter = own_interpreter()
    request = request_for(path, settings) | {"function": packed, "name": name, "line": line, "search": sys.path}
    reply = ask(interpreter.path, _job(backend_package(kernel)), request, time.monotonic() + settings.timeout)
    messages = reply.messages
    if reply.crash or reply.timed_out:
        messages.append(Failed(name, path, line, *interruption(reply, settings)))
    return loaded(shown_path(path), messages, interpreter, settings)
