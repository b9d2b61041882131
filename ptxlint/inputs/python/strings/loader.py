"""The strings of a Python file -> one Unit for each text that they give."""

import ast
import os
import re
from collections.abc import Iterator, Sequence

from ptxlint.core.errors import InputError
from ptxlint.core.finding import Frame
from ptxlint.core.paths import shown_path
from ptxlint.core.settings import Settings
from ptxlint.inputs.c.compiling import SourceError
from ptxlint.inputs.python.evaluate.literals import GLOBAL
from ptxlint.inputs.python.evaluate.source import Source
from ptxlint.inputs.python.strings import dialects, pieces
from ptxlint.inputs.python.strings.compiling import compile_form, first_that_compiles
from ptxlint.inputs.python.strings.lines import Lines, one_statement_a_line
from ptxlint.inputs.python.strings.messages import Code, LeftOut, Program
from ptxlint.inputs.python.strings.rejections import rejected_string
from ptxlint.inputs.python.strings.sites import Site, lines_with
from ptxlint.inputs.python.worker.client import as_call, as_launch, ask_for_sites, common_results
from ptxlint.inputs.python.worker.interpreter import choose_interpreter
from ptxlint.inputs.python.worker.messages import Failed, Message, Read
from ptxlint.inputs.python.worker.process import Job
from ptxlint.inputs.unit import Loaded, Problem, Reached, Skip, Unit
from ptxlint.ptx.names import instance_name, readable_name
from ptxlint.source.kernels import kernel_definitions
from ptxlint.source.outline import Outline

_JOB = Job("strings.job", (), (Code, LeftOut))
_KERNEL_HEAD = re.compile(rf"^[^/#*]*{GLOBAL.pattern}.*\(")
MOST_TEXTS = 32
"""Of the same kernels, from one call. Each takes a compile, and the rest are named."""
_PIECE = "this string is a part of a kernel, and no call in this file was seen to compile it"


def load_strings(source: Source, sites: Sequence[Site], settings: Settings) -> Iterator[Loaded]:
    messages: list[Message] = []
    if not all(site.is_only_named for site in sites):
        messages += ask_for_sites(choose_interpreter(settings).path, _JOB, source.path, sites, settings, {})
    strings = _Strings(source, messages, settings)
    codes = _merged([message for message in messages if isinstance(message, Code)], sites)
    left_out = [message for message in messages if isinstance(message, LeftOut)]
    # Only once every whole text is compiled is it known which pieces are in none.
    for index, site in sorted(enumerate(sites), key=lambda each: each[1].is_only_named):
        own = [code for code in codes if code.site == index]
        yield from strings.load(site, own, [each.reason for each in left_out if each.site == index])
    yield from strings.borrowed_pieces()
    yield from common_results(source.path, messages, settings)


def _merged(codes: Sequence[Code], sites: Sequence[Site]) -> list[Code]:
    """A program often makes several RawKernels of one string."""
    merged: dict[object, Code] = {}
    for code in codes:
        programs = tuple(Program(*each) for each in code.programs)
        key = programs, code.is_extern_c, sites[code.site].is_call or -code.site - 1
        first = merged.get(key, code)
        launches = dict.fromkeys([*first.launches, *code.launches])
        calls = dict.fromkeys([*first.calls, *code.calls])
        merged[key] = first._replace(programs=programs, launches=list(launches), calls=list(calls))
    return list(merged.values())


class _Strings:
    def __init__(self, source: Source, messages: Sequence[Message], settings: Settings) -> None:
        self._source = source
        self._path = os.path.abspath(source.path)
        self._settings = settings
        read = (path for message in messages if isinstance(message, Read) for path in message.paths)
        self._lines = Lines(source, self._path, read)
        self._reached: set[int] = set()
        """The lines of this file that a compiled text came from."""
        self._texts: set[str] = set()
        self._named: set[ast.AST] = set()
        """The functions in which a string was skipped. The other pieces there belong to the same kernel."""

    def load(self, site: Site, codes: Sequence[Code], left_out: Sequence[str]) -> Iterator[Loaded]:
        if site.is_call and site.is_only_named:
            yield Skip(self._path, site.line, "it is not known whose ElementwiseKernel this is; import it from there")
            return
        if site.is_only_named:
            yield from self._name_piece(site)
            return
        is_unused = not site.is_call and self._reached.isdisjoint(lines_with(GLOBAL, self._source, site) or [site.line])
        groups: dict[tuple[str, ...], list[Code]] = {}
        for code in codes if site.is_call or is_unused else ():
            groups.setdefault(tuple(_kernel_names(code.programs[0].text)), []).append(code)
        kept = [group[:MOST_TEXTS] for group in groups.values()]
        if site.is_call:
            yield from (result for group in kept for result in self._load_variants(site, group))
        else:
            yield from self._load_string(site, [code for group in kept for code in group], is_unused=is_unused)
        if site.is_call or is_unused:
            more = sum(map(len, groups.values())) - sum(map(len, kept))
            past_limit = [f"for {more} of its texts, past the first {MOST_TEXTS} of each kernel"] if more else []
            for reason in [*past_limit, *left_out]:
                yield Skip(self._path, site.line, f"`{site.name}` is not checked {reason}", is_part=True)

    def borrowed_pieces(self) -> Iterator[Reached]:
        return pieces.borrowed_pieces(self._lines.other_sources, self._texts)

    def _load_variants(self, site: Site, codes: Sequence[Code]) -> Iterator[Loaded]:
        is_built, problems = False, []
        for code in codes:
            results = self._load(site, code)
            is_built |= not all(isinstance(each, Problem) for each in results)
            problems += [each for each in results if isinstance(each, Problem)]
            yield from (each for each in results if not isinstance(each, Problem))
        # CuPy compiles at the first launch, so a correct program may make texts that no compiler would take.
        # And the sides of several tests may not go together.
        if is_built and (site.compiler.dialect == "cupy" or any(code.failure for code in codes)):
            causes = (each.message.partition(": ")[2].rpartition("; ")[0] or each.message for each in problems)
            yield from (Skip(self._path, site.line, f"for some of its values, {why}", is_part=True) for why in causes)
        else:
            yield from dict.fromkeys(problems)

    def _load(self, site: Site, code: Code) -> list[Loaded]:
        kernels = _kernel_names(code.programs[0].text) or [site.name]
        try:
            return self._compiled(site, code)
        except SourceError as error:
            if code.failure and not error.missing_header:
                return common_results(self._source.path, [Failed(*code.failure)], self._settings)
            cause, uncompiled = self._explained(error, code), rejected_string(error, site, code, kernels, self._path)
        except InputError as error:
            cause, uncompiled = str(error).removeprefix(f"{self._source.path}: "), None
        names = ", ".join(f"`{name}`" for name in kernels)
        noun, verb = ("kernels", "were") if "," in names else ("kernel", "was")
        frame = Frame(self._source.path, site.line)
        return [Problem(f"{frame.position}: {noun} {names} {verb} not checked: {cause}", frame, uncompiled)]

    def _load_string(self, site: Site, codes: Sequence[Code], *, is_unused: bool) -> Iterator[Loaded]:
        """A string that no call in this file was seen to compile is checked by itself, if it is a whole program."""
        lines = lines_with(GLOBAL, self._source, site) or [site.line]
        is_built, causes = not is_unused, []
        for code in codes:
            try:
                results = self._compiled(site, code)
            except SourceError as error:
                causes.append(f"by itself it does not compile ({str(error).rpartition('; ')[0] or error})")
                continue
            except InputError as error:
                yield Problem(str(error))
                return
            if any(isinstance(each, Unit | Skip) for each in results):
                is_built = True
                yield from results
            else:
                causes.append("it defines no kernel by itself")
        if is_built:
            yield from (Skip(self._path, site.line, f"for some of its values, {why}", is_part=True) for why in causes)
            unreached = (line for line in lines_with(_KERNEL_HEAD, self._source, site) if line not in self._reached)
            yield from (Skip(self._path, line, "this kernel is in no text that was compiled") for line in unreached)
            return
        self._named.add(self._owner(site))
        cause = causes[0] if causes else "its text cannot be worked out"
        for line in lines:
            yield Skip(self._path, line, f"no call in this file was seen to compile this string's kernel, and {cause}")

    def _name_piece(self, site: Site) -> Iterator[Skip]:
        line, owner = pieces.piece_line(self._source, site), self._owner(site)
        if not (line in self._reached or owner in self._named or pieces.is_in_any(site, self._texts)):
            self._named.add(owner)
            yield Skip(self._path, line, _PIECE)

    def _owner(self, site: Site) -> ast.AST:
        function = next(self._source.enclosing(site.node), None)
        return function if isinstance(function, ast.FunctionDef) else site.node

    def _compiled(self, site: Site, code: Code) -> list[Loaded]:
        builds, errors = [], []
        for program in code.programs:
            try:
                builds.append(self._first_form(site, code, program._replace(text=one_statement_a_line(program.text))))
            except SourceError as error:
                errors.append(error)
                if error.missing_header:
                    break
            if len(builds) == 2:
                break
        is_text_guessed = len({program.text for program in code.programs}) > 1 and not site.compiler.is_elementwise
        if len(builds) < (2 if is_text_guessed else 1):
            raise errors[0]
        # A guess that no other can be tried against is still a guess.
        compared = builds[-1] if len(builds) > 1 or (errors and not site.compiler.is_elementwise) else []
        others = tuple(each for each in compared if isinstance(each, Unit))
        return [self._described(each, site, code, others) if isinstance(each, Unit) else each for each in builds[0]]

    def _first_form(self, site: Site, code: Code, program: Program) -> list[Loaded]:
        forms = dialects.forms(program, site.compiler, is_extern_c=code.is_extern_c)
        if dialects.uses_torch(program.text, site.compiler.dialect):
            return self._with_torch_if_needed(site, *forms)
        return first_that_compiles(forms, lambda form: self._form(site, form))

    def _with_torch_if_needed(self, site: Site, without_torch: dialects.Form, whole: dialects.Form) -> list[Loaded]:
        try:
            results = self._form(site, without_torch)
        except SourceError:
            return self._form(site, whole)
        # Only the host code instantiates the templates.
        left_out = [each for each in results if isinstance(each, Skip)]
        try:
            return self._form(site, whole) if left_out else results
        except InputError as error:
            cause = str(error).removeprefix(f"{self._source.path}: ")
            places = (f"{shown_path(each.path)}:{each.line}" for each in left_out)
            problems = [
                Problem(f"{place}: this kernel needs its host code, and was not checked: {cause}") for place in places
            ]
            return [*(each for each in results if not isinstance(each, Skip)), *problems]

    def _form(self, site: Site, form: dialects.Form) -> list[Loaded]:
        lines = self._lines.align(form.text, site.line)
        self._texts.add(form.text)
        self._reached.update(line for path, line, _ in lines if path == self._path)
        return compile_form(self._source.path, form, lines, self._settings)

    def _described(self, unit: Unit, site: Site, code: Code, alternatives: tuple[Unit, ...]) -> Unit:
        hints = dict(unit.hints)
        for entry, each in hints.items():
            names = (entry, instance_name(readable_name(entry)).replace(" ", ""))
            seen = tuple(as_launch(launch) for name, launch in code.launches if name.replace(" ", "") in names)
            assumes = (f"guessed values, since {code.guessed}",) if code.guessed else ()
            launches = (*(() if code.guessed else each.launches), *seen)
            calls = tuple(as_call(call) for name, call in code.calls if name.replace(" ", "") in names)
            hints[entry] = each._replace(launches=launches, assumes=assumes, calls=calls)
        return unit._replace(
            name=f"{unit.input}[{site.name}].ptx",
            hints=hints,
            alternatives=alternatives,
            settle_with="a call that gives the real values, or `arguments` under `[factories.NAME]`",
        )

    @staticmethod
    def _explained(error: SourceError, code: Code) -> str:
        if error.missing_header:
            return str(error)
        guess = f" with guessed values ({code.guessed})" if code.guessed else ""
        return f"it does not compile{guess}: {error}"


def _kernel_names(text: str) -> list[str]:
    return [each.name for each in kernel_definitions(Outline(text, ".cu").code_lines)]
