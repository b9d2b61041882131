"""What the worker does for strings: works out the text, the options and the launches of each site."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from ..evaluate.calls import passes_around
from ..evaluate.failures import StatementFailed, Unavailable
from ..evaluate.growth import MAX_TEXT
from ..evaluate.scopes import Origin, Scope
from ..evaluate.source import last_name
from ..signature.reader import ArgumentReader
from ..worker.messages import Failed, Message, Send, Skipped
from ..worker.serve import FileRequest, Handler, Request
from . import wrappers
from .guesses import GUESSES, Guesser, Hole, as_text
from .launches import Use, find_uses, read_launches
from .messages import Code
from .sites import COMPILERS, Site, find_sites

_MOST_SCOPES = 256
"""Of one site. A loop over kernels and dtypes can make a great many."""
_MOST_NAMED = 3
_SOURCE_FILE = re.compile(r"[\w./ -]+\.(?:cuh?|c|cpp|h|hpp)")
_ELEMENTWISE_PARTS = (
    "in_params",
    "out_params",
    "arguments",
    "operation",
    "name",
    "preamble",
    "loop_prep",
    "after_loop",
)
_OPTIONS = ("options", "extra_cuda_cflags")
_INCLUDE_FOLDERS = ("include_dirs", "extra_include_paths")


def start() -> Handler:
    return _handle


def _handle(request: Request, send: Send) -> None:
    file = FileRequest(request, send)
    file.project.libraries = {each.dialect for each in COMPILERS.values()}
    _choose_working_folder(file)
    sites = find_sites(file.source)
    file.answer(sites, _Strings(file, sites).check)


def _choose_working_folder(file: FileRequest) -> None:
    """A script or a notebook that opens `kernel.cu` is meant to be run in its own folder, if the file is there."""
    folder = os.path.dirname(file.source.path)
    values = (node.value for node in file.source.nodes if isinstance(node, ast.Constant))
    for name in (each for each in values if isinstance(each, str) and _SOURCE_FILE.fullmatch(each)):
        file.project.dependencies.update((os.path.abspath(name), os.path.normpath(os.path.join(folder, name))))
        if not os.path.exists(name) and os.path.exists(os.path.join(folder, name)):
            os.chdir(folder)
            return


class _Strings:
    def __init__(self, file: FileRequest, sites: Sequence[Site]) -> None:
        self._file = file
        self._sites = sites
        self._tracer = file.project.tracer
        self._uses = find_uses(file.module, self._tracer, sites)

    def check(self, site: Site) -> Iterator[Message]:
        launched = [scope for node, scope in self._uses if node is site.node]
        scopes = islice(passes_around(self._file.module, site.node), _MOST_SCOPES)
        results = [self._code(site, scope) for scope in dict.fromkeys([*launched, *scopes])]
        # What some call settles is not guessed at, or reported, for the other calls.
        certain = [each for each in results if isinstance(each, Code) and not each.failure]
        guessed = [each for each in results if isinstance(each, Code)]
        # The client names a string that no call compiles, if it needs to.
        yield from certain or guessed[:1] or (results[:1] if site.is_call else ())

    def _code(self, site: Site, scope: Scope) -> Code | Failed | Skipped:
        path, node = self._file.source.path, site.arguments.get(site.compiler.code)
        if node is None or any(isinstance(each, ast.Starred) for each in site.arguments.values()):
            return self._forwarding(site)
        parts = _ELEMENTWISE_PARTS if site.compiler.is_elementwise else [site.compiler.code]
        nodes = {name: site.arguments[name] for name in parts if name in site.arguments}
        failure, is_passed_in = None, False
        try:
            given = {name: as_text(scope.evaluate(each)) for name, each in nodes.items()}
        except Unavailable as error:
            failure = self._file.failed(site.name, site.line, error)
            if isinstance(error, StatementFailed) and isinstance(error.error, MemoryError):
                return failure
            is_passed_in = not isinstance(error, StatementFailed)
        try:
            # A string that no call compiles may be a template, which another file fills in.
            texts, guessed = (
                self._guessed(site, scope, nodes) if failure or not site.is_call else self._written(site, scope, given)
            )
        except (KeyError, ValueError):
            return failure or Failed(
                site.name, path, site.line, "its parameters cannot be read", "give each a type and a name"
            )
        if not texts:
            return failure if failure and not is_passed_in else self._forwarding(site)
        if max(map(len, texts)) > MAX_TEXT:
            cause = f"its code is over the limit of {MAX_TEXT >> 20} MB for a string"
            return Failed(site.name, path, site.line, cause, "write it to a .cu file, and check that")
        return self._with_options(Code(self._sites.index(site), texts, guessed=guessed, failure=failure), site, scope)

    def _guessed(self, site: Site, scope: Scope, nodes: Mapping[str, ast.expr]) -> tuple[list[str], str]:
        """No texts if the code itself is unknown, and not just some values in it."""
        texts: list[str | None] = []
        for index, guess in enumerate(GUESSES):
            guesser = Guesser(self._tracer, guess)
            if not site.compiler.is_elementwise:
                texts.append(guesser.code(nodes[site.compiler.code], scope))
                continue
            values = {name: guesser.value(each, scope) for name, each in nodes.items()}
            if not any(isinstance(each, Hole) for name, each in values.items() if name != "name"):
                given = {name: guesser.filled(as_text(each)) for name, each in values.items()}
                given["name"] = re.sub(r"^\d|\W", "_", given.get("name", "kernel"))
                written, _ = self._written(site, scope, given)
                texts.append(written[index % len(written)])
        return list(dict.fromkeys(filter(None, texts))), _describe(guesser.guessed)

    def _written(self, site: Site, scope: Scope, given: dict[str, str]) -> tuple[list[str], str]:
        """The texts to try, and what they assume."""
        if not site.compiler.is_elementwise:
            return [given[site.compiler.code]], ""
        if site.compiler.dialect == "pycuda":
            return [wrappers.pycuda_kernel(given)], ""
        reader = ArgumentReader(self._tracer)
        for use in self._uses.get(Origin(site.node, scope.original), ()):
            if use.is_sole and not any(isinstance(each, ast.Starred) for each in use.call.args):
                return wrappers.cupy_kernels(given, [reader.read(each, use.scope) for each in use.call.args])
        return wrappers.cupy_kernels(given, [])

    def _with_options(self, code: Code, site: Site, scope: Scope) -> Code:
        guesser = Guesser(self._tracer, GUESSES[0])

        def words(*names: str) -> list[str]:
            values = [guesser.value(site.arguments[name], scope) for name in names if name in site.arguments]
            items = [each for value in values if isinstance(value, list | tuple | set) for each in value]
            return [guesser.filled(os.fspath(each)) for each in items if isinstance(each, str | os.PathLike)]

        options = [*words(*_OPTIONS), *(f"-I{folder}" for folder in words(*_INCLUDE_FOLDERS))]
        if isinstance(site.node, ast.Call) and last_name(site.node.func) == "DynamicSourceModule":
            options.append("-rdc=true")
        is_extern_c = site.compiler.dialect == "pycuda" and not site.compiler.is_elementwise
        if "no_extern_c" in site.arguments:
            is_extern_c &= not guesser.value(site.arguments["no_extern_c"], scope)
        code = code._replace(options=options, instances=words("name_expressions"), is_extern_c=is_extern_c)
        if guesser.guessed and not code.guessed:
            code = code._replace(guessed=_describe(guesser.guessed))
        return (
            code
            if code.guessed or site.compiler.is_elementwise
            else code._replace(launches=self._launches(site, scope))
        )

    def _launches(self, site: Site, scope: Scope) -> list[Any]:
        parts = [each for name, each in site.arguments.items() if name in (site.compiler.code, *_OPTIONS)]
        is_constant = all(len(self._tracer.constants(Origin(each, scope))) == 1 for each in parts)
        uses: list[Use] = self._uses.get(Origin(site.node, scope.original), [])
        project = self._file.project
        return [
            (use.kernel, each) for use in uses for each in read_launches(use, site, project, is_constant=is_constant)
        ]

    def _forwarding(self, site: Site) -> Skipped:
        reason = (
            "the code that is compiled here comes from a caller elsewhere; each string is checked where it is written"
        )
        return Skipped(self._file.source.path, site.line, reason)


def _describe(expressions: Sequence[str]) -> str:
    names = [f"`{each if len(each) <= 30 else each[:27] + '...'}`" for each in dict.fromkeys(expressions)]
    listed = ", ".join(names[:_MOST_NAMED]) + (" and more" if names[_MOST_NAMED:] else "")
    return f"only a run would give {listed}" if names else ""
