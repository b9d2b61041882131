"""What the worker does for Triton: compiles each kernel as far as PTX, with no driver and no torch."""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import os
import re
import tempfile
from collections.abc import Iterator
from typing import Any

from ..decorated.functions import Globals, imported
from ..evaluate.calls import has_more_calls
from ..evaluate.failures import Unavailable, install_advice
from ..evaluate.runs import failed_runs, runs_of
from ..evaluate.scopes import Scope
from ..signature.functions import fingerprint
from ..signature.launches import unlaunched_calls
from ..worker.messages import Message, Send, Skipped, part_skipped
from ..worker.serve import FileRequest, Handler, Request
from .arguments import Signature, Signatures
from .coverage import covering
from .launches import Reading, find_launches, flags_of_absent, read_configurations, read_launch
from .offsets import offsets_under
from .rejections import innermost, is_of_another_release, reason_of, rejection_of
from .roles import Role
from .sites import Site, find_sites
from .variants import Variants

_OLDEST = (3, 3)
"""It brought the form of signature that is used here."""


def start() -> Handler:
    triton = _new_enough(imported("triton", "triton"))
    if not isinstance(triton, Unavailable):
        # These save time, and a release that lacks them loses only that. The first hashes all of Triton.
        with contextlib.suppress(ImportError, AttributeError):
            importlib.import_module("triton.runtime.cache").triton_key()
        with contextlib.suppress(ImportError, AttributeError):
            importlib.import_module("triton.backends.nvidia.compiler").CUDABackend.make_cubin = lambda *_: b""
    return functools.partial(_handle, triton)


def _new_enough(triton: Any) -> Any:
    release = re.match(r"(\d+)\.(\d+)", getattr(triton, "__version__", ""))
    if not release or (int(release[1]), int(release[2])) >= _OLDEST:
        return triton
    oldest = ".".join(map(str, _OLDEST))
    cause = f"Triton {triton.__version__} is too old: ptxlint needs {oldest} or later"
    return Unavailable(cause, install_advice(f"pip install 'triton>={oldest}'"))


def _handle(triton: Any, request: Request, send: Send) -> None:
    # The user's own cache must never hold what is compiled here, which has no machine code.
    with tempfile.TemporaryDirectory(prefix="ptxlint-") as cache:
        os.environ.update(TRITON_CACHE_DIR=cache, TRITON_INTERPRET="0", TRITON_DISABLE_LINE_INFO="0")
        file = FileRequest(request, send, compilers=["triton"])
        file.answer(find_sites(file.source), _Kernels(triton, file, request["arch"]).check)


class _Kernels:
    def __init__(self, triton: Any, file: FileRequest, arch: str) -> None:
        self._triton = triton
        self._file = file
        self._capability = int(re.sub(r"\D", "", arch))
        self._globals = Globals()
        if not isinstance(triton, Unavailable):
            triton.jit = self._globals.before(triton.jit)

    def check(self, site: Site) -> Iterator[Message]:
        if isinstance(self._triton, Unavailable):
            yield self._file.failed(site.name, site.line, self._triton)
            return
        # The other decorators choose among configurations, for which they may ask the device.
        definition = copy.copy(site.node)
        definition.decorator_list = [site.jit]
        scopes, left_out = runs_of(self._file.module, site.node, self._file.project.tracer)
        made: dict[object, tuple[Any, list[Scope]]] = {}
        failures = []
        for scope in scopes:
            try:
                kernel = scope.run(definition)[site.name]
            except Unavailable as error:
                failures.append(error)
            else:
                made.setdefault(fingerprint(kernel.fn), (kernel, []))[1].append(scope)
        if failures and not made:
            yield self._file.failed(site.name, site.line, failures[0])
            return
        yield from (self._left_out(site, part) for part in left_out + failed_runs(failures))
        for kernel, runs in made.values():
            yield from self._checked(site, kernel, runs)

    def _left_out(self, site: Site, part: str) -> Skipped:
        return part_skipped(self._file.source.path, site.line, site.name, part)

    def _checked(self, site: Site, kernel: Any, runs: list[Scope]) -> Iterator[Message]:
        project, language, path = self._file.project, self._triton.language, self._file.source.path
        launches = find_launches(site, runs, project)
        cases = [case for launch in launches for case in read_launch(launch, kernel.arg_names, project, language)]
        if any(has_more_calls(scope.module, call) for call, scope in launches) or None in cases:
            yield self._left_out(site, "for some launches, since there are too many ways to reach them")
        configurations = read_configurations(site, runs[0])
        readings = [case for case in cases if case and case.arguments] or [Reading({})]
        passed = [reading.arguments | flags_of_absent(site, reading.arguments) for reading in readings]
        givens = [[arguments | configuration for configuration in configurations] for arguments in passed]
        signatures = [Signatures(kernel, given, language) for given, *_ in givens]
        if descriptors := [name for name, used in signatures[0].roles.of.items() if Role.DESCRIPTOR in used]:
            reason = f"kernel `{site.name}` takes the tensor descriptor `{descriptors[0]}`, which is not supported"
            yield Skipped(path, site.line, reason)
            return
        variants = Variants(self._triton, kernel, site.name, self._capability)
        for index in covering(signatures, kernel.fn):
            variants.add(signatures[index], givens[index][1:], readings[index])
        offsets = [
            offset
            for signature, (given, *_), reading in zip(signatures, givens, readings, strict=True)
            for offset in offsets_under(kernel, signature, given, reading)
        ]
        compiled = list(variants.compiled(list(dict.fromkeys(offsets))))
        calls = unlaunched_calls(site.node, site.name, self._file.module, project) if site.needs_a_launch else []
        yield from (module._replace(calls=calls) for module in compiled)
        yield from (self._left_out(site, part) for part in variants.left_out)
        if compiled:
            causes = (self._explained(kernel, *rejected).cause for rejected in variants.rejected)
            yield from (self._left_out(site, f"for one of its launches: {cause}") for cause in causes)
        elif launches or "program_id" in kernel.src:
            yield self._file.failed(site.name, site.line, self._explained(kernel, *variants.rejected[0]))
        else:
            reason = "is never launched, and does not compile as a kernel; it may be another file's helper"
            yield Skipped(path, site.line, f"`{site.name}` {reason}")

    def _explained(self, kernel: Any, signature: Signature, error: BaseException) -> Unavailable:
        if isinstance(unavailable := innermost(error), Unavailable):
            return unavailable
        message, version = reason_of(error), self._triton.__version__
        types = ", ".join(f"{name}: {kind}" for _, name, kind, *_ in signature.leaves if kind[0] == "*")
        tried = "; ".join(filter(None, [types, ", ".join(signature.guessed)]))
        advice = (
            f"if it is correct, a guess was wrong ({tried}): launch it with constants, or give its parameters defaults"
        )
        if is_of_another_release(message):
            advice = f"this is Triton {version}; use --python for the release that it was written for"
        rejection = rejection_of(self._triton, kernel, signature, error)
        return self._globals.explained(f"Triton rejects it: {message}", advice, rejection)
