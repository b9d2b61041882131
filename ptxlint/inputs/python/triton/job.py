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
from ..decorated.messages import Compiled, Entry
from ..evaluate.calls import scopes_around
from ..evaluate.failures import Unavailable
from ..worker.messages import Message, SeenLaunch, Send, Skipped
from ..worker.serve import FileRequest, Handler, Request
from . import arguments
from .arguments import Signature
from .roles import Role, Roles
from .sites import Site, find_sites

_INLINE_ASSEMBLY = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_REMOVED = re.compile(r"been removed|module 'triton[\w.]*' has no attribute")
_MOST_NAMED = 4


def start() -> Handler:
    triton = imported("triton", "triton")
    if not isinstance(triton, Unavailable):
        # These save time, and a release that lacks them loses only that. The first hashes all of Triton.
        with contextlib.suppress(ImportError, AttributeError):
            importlib.import_module("triton.runtime.cache").triton_key()
        with contextlib.suppress(ImportError, AttributeError):
            importlib.import_module("triton.backends.nvidia.compiler").CUDABackend.make_cubin = lambda *_: b""
    return functools.partial(_handle, triton)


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
        self._tracer = file.project.tracer
        self._globals = Globals()
        if not isinstance(triton, Unavailable):
            triton.jit = self._globals.before(triton.jit)

    def check(self, site: Site) -> Iterator[Message]:
        try:
            yield self._checked(site)
        except Unavailable as error:
            yield self._file.failed(site.name, site.line, error)

    def _checked(self, site: Site) -> Message:
        if isinstance(self._triton, Unavailable):
            raise self._triton
        project, language = self._file.project, self._triton.language
        scope = scopes_around(self._file.module, site.node)[0]
        # The other decorators choose among configurations, for which they may ask the device.
        definition = copy.copy(site.node)
        definition.decorator_list = [site.jit]
        kernel = scope.run(definition)[site.name]
        launch = arguments.find_launch(site, scope, project, self._tracer)
        given = arguments.read_launch(launch, kernel.arg_names, project, self._tracer, language) if launch else {}
        given |= arguments.read_configuration(site, scope)
        roles = Roles(kernel.fn, lambda name: name in given and given[name].is_number)
        if descriptors := [name for name, used in roles.of.items() if Role.DESCRIPTOR in used]:
            reason = f"kernel `{site.name}` takes the tensor descriptor `{descriptors[0]}`, which is not supported"
            return Skipped(self._file.source.path, site.line, reason)
        failures: list[tuple[Signature, Exception]] = []
        for signature in arguments.signatures(kernel, given, roles, language):
            if all(signature != tried for tried, _ in failures):
                try:
                    return self._compiled(site, kernel, signature)
                except Exception as error:
                    failures.append((signature, error))
        if not launch and "program_id" not in kernel.src:
            reason = (
                f"`{site.name}` is never launched, and does not compile as a kernel; it may be another file's helper"
            )
            return Skipped(self._file.source.path, site.line, reason)
        raise self._explained(*failures[0])

    def _compiled(self, site: Site, kernel: Any, signature: Signature) -> Compiled:
        triton, types = self._triton, signature.types
        # As for a launch with torch's tensors and the usual sizes.
        aligned = [
            name
            for name, kind in types.items()
            if kind[0] == "*" or (kind in ("i32", "i64") and signature.numbers.get(name, 0) % 16 == 0)
        ]
        attributes = {(kernel.arg_names.index(name),): [["tt.divisibility", 16]] for name in aligned}
        source = triton.compiler.ASTSource(kernel, types, signature.constants, attributes)
        target = importlib.import_module("triton.backends.compiler").GPUTarget("cuda", self._capability, 32)
        ptx = triton.compile(source, target=target, options=signature.options).asm["ptx"]
        # Within a load or a store that takes several lines of assembly, the source line goes up by one with each.
        ptx = _INLINE_ASSEMBLY.sub(lambda block: re.sub(r"(?m)^\s*?\.loc\s.*", "", block[0]), ptx)
        entry = re.search(r"\.entry\s+([\w$]+)\s*\(([^)]*)", ptx)
        assert entry
        names = [name for name, kind in types.items() if kind != "constexpr"]
        launch = SeenLaunch(arguments=tuple(map(signature.numbers.get, names)))
        names += ["scratch"] * (entry[2].count(".param") - len(names))
        folder = os.path.dirname(triton.__file__)
        entries = [Entry(entry[1], site.name, names, _assumed(signature), [launch] if signature.numbers else [])]
        return Compiled(ptx, entries, folder, ptxas=os.path.join(folder, "backends", "nvidia", "bin", "ptxas"))

    def _explained(self, signature: Signature, error: BaseException) -> Unavailable:
        while error.__cause__:
            error = error.__cause__
        if isinstance(error, Unavailable):
            return error
        message = (
            getattr(error, "error_message", None)
            or f"{type(error).__name__}: {str(error).strip().rpartition(chr(10))[2]}"
        )
        types = ", ".join(f"{name}: {kind}" for name, kind in signature.types.items() if kind[0] == "*")
        tried = "; ".join(filter(None, [types, ", ".join(signature.guessed)]))
        advice = (
            f"if it is correct, a guess was wrong ({tried}): launch it with constants, or give its parameters defaults"
        )
        if _REMOVED.search(message):
            advice = f"this is Triton {self._triton.__version__}; use --python for the release that it was written for"
        return self._globals.explained(f"Triton rejects it: {message}", advice)


def _assumed(signature: Signature) -> list[str]:
    guessed = signature.guessed[:_MOST_NAMED] + ["..."] * bool(signature.guessed[_MOST_NAMED:])
    return [f"the guessed constants {', '.join(guessed)}"] if guessed else []
