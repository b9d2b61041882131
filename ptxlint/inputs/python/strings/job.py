"""What the worker does for strings: works out the text, the options and the launches of each site."""

from __future__ import annotations

import ast
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..evaluate.failures import StatementFailed, Unavailable
from ..evaluate.growth import MAX_TEXT
from ..evaluate.runs import may_be_same_run, runs_of
from ..evaluate.scopes import Origin, Scope, lineage
from ..evaluate.source import last_name
from ..signature.arguments import Argument
from ..signature.reader import ArgumentReader
from ..worker.messages import Failed, Message, SeenCall, SeenLaunch, Send, Skipped
from ..worker.serve import FileRequest, Handler, Request
from . import wrappers
from .clients import client_calls
from .guesses import GUESSES, Branch, Guesser, Hole, as_text
from .launches import Launches, Use, find_uses
from .messages import Code, LeftOut, Program
from .sites import COMPILERS, Site, find_sites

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
        calls = {file.module: file.source.calls, **client_calls(file.module, file.project, sites)}
        self._uses = find_uses(calls, self._tracer, sites)
        self._launches = Launches(file.project, sites)

    def check(self, site: Site) -> Iterator[Message]:
        if site.is_only_named:
            return
        index = self._sites.index(site)
        runs = runs_of(self._file.module, site.node, self._tracer)
        results = [(scope, result) for scope in runs.scopes for result in self._codes(site, scope)]
        for_others, is_every_call_settled = self._for_other_files(site)
        if for_others and is_every_call_settled:
            # A function that nothing in this file calls, and that launches nothing, only serves those files.
            results = [
                (scope, result)
                for scope, result in results
                if _is_settled(result) or _is_run_by_module(scope) or self._uses_of(site, scope)
            ]
        codes = [*(result for _, result in results if isinstance(result, Code)), *for_others]
        # Beside a text that some call settles, one with guessed values would add doubtful findings and little else.
        kept = [code for code in codes if not code.failure] or codes
        yield from _with_own_calls(list({repr(code): code for code in kept}.values()))
        unsettled = [(scope, result) for scope, result in results if not any(result is code for code in kept)]
        if kept:
            reasons = [*(_describe_unsettled(*each) for each in unsettled), *runs.left_out]
            yield from (LeftOut(index, reason) for reason in dict.fromkeys(reasons))
        elif site.is_call:  # The client names a string that no call compiles.
            yield next((result for _, result in unsettled if isinstance(result, Failed)), unsettled[0][1])

    def _for_other_files(self, site: Site) -> tuple[list[Code], bool]:
        """Returns the texts that other files get from a helper and launch, and whether they ask it for no others."""
        if site.compiler.is_elementwise:
            return [], False
        scopes = [scope for node, scope in self._uses if node is site.node and self._is_called_elsewhere(scope)]
        launched = [scope for scope in scopes if self._uses[Origin(site.node, scope)]]
        results = [result for scope in launched for result in self._codes(site, scope)]
        codes = [result for result in results if isinstance(result, Code) and _is_settled(result)]
        return codes, len(launched) == len(scopes) and len(codes) == len(results)

    def _is_called_elsewhere(self, scope: Scope) -> bool:
        """True if a call in another file leads to this scope, or to one around it."""
        callers = [outer.call.scope for outer in lineage(scope) if outer.call]
        return any(caller.source is not self._file.source or self._is_called_elsewhere(caller) for caller in callers)

    def _is_same_run(self, scope: Scope, traced: Scope) -> bool:
        """Another file's call may give the text other values than any run in this file has."""
        if self._is_called_elsewhere(scope) or self._is_called_elsewhere(traced):
            return scope is traced
        return may_be_same_run(scope, traced, self._tracer)

    def _uses_of(self, site: Site, scope: Scope) -> list[Use]:
        return [
            use
            for (node, traced), uses in self._uses.items()
            if node is site.node and self._is_same_run(scope, traced)
            for use in uses
        ]

    def _passed(self, site: Site, scope: Scope) -> list[Sequence[Argument]]:
        """What each call of an ElementwiseKernel passes, since CuPy writes a kernel for each set of types."""
        if not site.compiler.is_elementwise or site.compiler.dialect != "cupy":
            return [()]
        reader = ArgumentReader(self._tracer)
        uses = (use for use in self._uses_of(site, scope) if use.is_sole)
        plain = (use for use in uses if not any(isinstance(each, ast.Starred) for each in use.call.args))
        return [[reader.read(each, use.scope).as_type() for each in use.call.args] for use in plain] or [()]

    def _codes(self, site: Site, scope: Scope) -> Iterator[Code | Failed | Skipped]:
        for passed in self._passed(site, scope):
            branch = Branch()
            while branch.number < branch.count:
                yield self._code(site, scope, passed, branch)
                branch.number += 1

    def _code(self, site: Site, scope: Scope, passed: Sequence[Argument], branch: Branch) -> Code | Failed | Skipped:
        path, node = self._file.source.path, site.arguments.get(site.compiler.code)
        if node is None or any(isinstance(each, ast.Starred) for each in site.arguments.values()):
            return self._forwarding(site)
        failure, is_passed_in = None, False
        try:
            for part in _parts(site).values():
                scope.evaluate(part)
        except Unavailable as error:
            failure = self._file.failed(site.name, site.line, error)
            if isinstance(error, StatementFailed) and isinstance(error.error, MemoryError):
                return failure
            is_passed_in = not isinstance(error, StatementFailed)
        # A string that no call compiles may be a template, which another file fills in.
        may_have_holes = bool(failure) or not site.is_call
        try:
            programs, guessed, has_guessed_text = self._programs(
                site, scope, passed, branch, may_have_holes=may_have_holes
            )
        except (KeyError, ValueError):
            return failure or Failed(
                site.name, path, site.line, "its parameters cannot be read", "give each a type and a name"
            )
        if not programs:
            return failure if failure and not is_passed_in else self._forwarding(site)
        if any(len(program.text) > MAX_TEXT for program in programs):
            cause = f"its code is over the limit of {MAX_TEXT >> 20} MB for a string"
            return Failed(site.name, path, site.line, cause, "write it to a .cu file, and check that")
        launches, calls = ([], []) if guessed or site.compiler.is_elementwise else self._read_uses(site, scope)
        is_extern_c = self._is_extern_c(site, scope)
        index = self._sites.index(site)
        return Code(index, programs, is_extern_c, launches, guessed, failure, calls, has_guessed_text)

    def _programs(
        self, site: Site, scope: Scope, passed: Sequence[Argument], branch: Branch, *, may_have_holes: bool
    ) -> tuple[list[Program], str, bool]:
        """One for each guess, what they assume, and whether that is more than types.

        There is none if the code itself is unknown, and not just values in it.
        """
        programs = []
        for index, guess in enumerate(GUESSES):
            guesser = Guesser(self._tracer, guess, branch)
            text: str | None
            if site.compiler.is_elementwise:
                texts, assumed = _elementwise_texts(site, scope, guesser, passed)
                text = texts[index % len(texts)] if texts else None
            else:
                node, assumed = site.arguments[site.compiler.code], ""
                text = guesser.code(node, scope) if may_have_holes else as_text(scope.evaluate(node))
            if text is not None:
                programs.append(_with_options(text, site, scope, guesser))
            if not (guessed := _describe(guesser.guessed) or assumed):
                break
        return list(dict.fromkeys(programs)), guessed, bool(guesser.guessed)

    def _is_extern_c(self, site: Site, scope: Scope) -> bool:
        if site.compiler.dialect != "pycuda" or site.compiler.is_elementwise:
            return False
        given = site.arguments.get("no_extern_c")
        return not given or not Guesser(self._tracer, GUESSES[0], Branch()).value(given, scope)

    def _read_uses(self, site: Site, scope: Scope) -> tuple[list[tuple[str, SeenLaunch]], list[tuple[str, SeenCall]]]:
        parts = [each for name, each in site.arguments.items() if name in (site.compiler.code, *_OPTIONS)]
        is_constant = all(len(self._tracer.constants(Origin(each, scope))) == 1 for each in parts)
        read = [(use.kernel, self._launches.read(use, site, is_constant)) for use in self._uses_of(site, scope)]
        launches = [(kernel, launch) for kernel, (own, _) in read for launch in own]
        return launches, [(kernel, call) for kernel, (_, call) in read if call]

    def _forwarding(self, site: Site) -> Skipped:
        reason = (
            "the code that is compiled here comes from a caller elsewhere; each string is checked where it is written"
        )
        return Skipped(self._file.source.path, site.line, reason)


def _with_own_calls(codes: Sequence[Code]) -> list[Code]:
    """Drops each call that several texts have, as in a loop over types: it may launch only one of them."""
    texts: dict[object, set[object]] = defaultdict(set)
    for code in codes:
        for call in code.calls:
            texts[call].add(tuple(code.programs))
    return [code._replace(calls=[call for call in code.calls if len(texts[call]) == 1]) for code in codes]


def _is_run_by_module(scope: Scope) -> bool:
    return _is_run_by_module(scope.call.scope) if scope.call else scope.parent is None


def _is_settled(result: Code | Failed | Skipped) -> bool:
    return isinstance(result, Code) and not result.failure and not result.guessed


def _parts(site: Site) -> dict[str, ast.expr]:
    """The arguments that go into the text."""
    names = _ELEMENTWISE_PARTS if site.compiler.is_elementwise else [site.compiler.code]
    return {name: site.arguments[name] for name in names if name in site.arguments}


def _elementwise_texts(site: Site, scope: Scope, guesser: Guesser, passed: Sequence[Argument]) -> tuple[list[str], str]:
    """The texts to try, and what they assume."""
    values = {name: guesser.value(each, scope) for name, each in _parts(site).items()}
    if any(isinstance(each, Hole) for name, each in values.items() if name != "name"):
        return [], ""
    given = {name: guesser.filled(as_text(each)) for name, each in values.items()}
    given["name"] = re.sub(r"^\d|\W", "_", given.get("name", "kernel"))
    if site.compiler.dialect == "pycuda":
        return [wrappers.pycuda_kernel(given)], ""
    return wrappers.cupy_kernels(given, passed)


def _with_options(text: str, site: Site, scope: Scope, guesser: Guesser) -> Program:
    def words(*names: str) -> list[str]:
        values = [guesser.value(site.arguments[name], scope) for name in names if name in site.arguments]
        items = [each for value in values if isinstance(value, list | tuple | set) for each in value]
        return [os.fspath(each) for each in items if isinstance(each, str | os.PathLike)]

    options = [*words(*_OPTIONS), *(f"-I{folder}" for folder in words(*_INCLUDE_FOLDERS))]
    if isinstance(site.node, ast.Call) and last_name(site.node.func) == "DynamicSourceModule":
        options.append("-rdc=true")
    instances = tuple(guesser.instance(name, text) for name in words("name_expressions"))
    return Program(text, tuple(guesser.option(word, text) for word in options), instances)


def _describe_unsettled(scope: Scope, result: Code | Failed | Skipped) -> str:
    failure = result.failure if isinstance(result, Code) else result
    cause = failure.cause if isinstance(failure, Failed) else "its code comes from a caller elsewhere"
    line = getattr(scope.call.node, "lineno", None) if scope.call else None
    return f"for {f'the call at line {line}' if line else 'some of its values'}, since {cause}"


def _describe(expressions: Sequence[str]) -> str:
    names = [f"`{each if len(each) <= 30 else each[:27] + '...'}`" for each in dict.fromkeys(expressions)]
    listed = ", ".join(names[:_MOST_NAMED]) + (" and more" if names[_MOST_NAMED:] else "")
    return f"only a run would give {listed}" if names else ""
