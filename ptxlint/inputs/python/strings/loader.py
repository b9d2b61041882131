"""The strings of a Python file -> one Unit for each text that they give."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence

from ptxlint.core.errors import InputError
from ptxlint.core.finding import Frame
from ptxlint.core.paths import shown_path
from ptxlint.core.settings import Settings
from ptxlint.inputs.c.compiling import SourceError
from ptxlint.inputs.content import entry_names
from ptxlint.inputs.cuda.embedded import Text, load_embedded
from ptxlint.inputs.python.evaluate.source import Source
from ptxlint.inputs.python.strings import dialects
from ptxlint.inputs.python.strings.lines import Lines, one_statement_a_line
from ptxlint.inputs.python.strings.messages import Code
from ptxlint.inputs.python.strings.sites import Site
from ptxlint.inputs.python.worker.client import as_launch, ask_for_sites, common_results
from ptxlint.inputs.python.worker.interpreter import choose_interpreter
from ptxlint.inputs.python.worker.messages import Failed, Message, Read
from ptxlint.inputs.python.worker.process import Job
from ptxlint.inputs.unit import KernelHints, Loaded, Problem, Skip, Unit
from ptxlint.ptx.names import instance_name, readable_name, source_name
from ptxlint.source.kernels import kernel_definitions, parameter_names
from ptxlint.source.outline import Outline

_JOB = Job("strings.job", (), (Code,))
_KERNEL = re.compile(r"\b__global__\b")
_MOST_TEXTS = 4
"""Of the same kernels, from one call. More seldom show anything new."""


def load_strings(source: Source, sites: Sequence[Site], settings: Settings) -> Iterator[Loaded]:
    interpreter = choose_interpreter(settings)
    messages = list(ask_for_sites(interpreter.path, _JOB, source.path, sites, settings, {}))
    strings = _Strings(source, messages, settings)
    codes = [message for message in messages if isinstance(message, Code)]
    merged = _merged([each for each in codes if sites[each.site].is_call])
    for index in dict.fromkeys(code.site for code in merged):
        yield from strings.load_call(sites[index], [code for code in merged if code.site == index])
    for index, site in enumerate(sites):
        if not site.is_call:
            yield from strings.load_unused(site, [each for each in codes if each.site == index])
    yield from common_results(source.path, messages, settings)


def _merged(codes: Sequence[Code]) -> list[Code]:
    """A program often makes several RawKernels of one string."""
    merged: dict[object, Code] = {}
    for code in codes:
        key = (*code.texts, *code.options, *code.instances, code.is_extern_c)
        first = merged.get(key, code)
        added = [each for each in code.launches if each not in first.launches]
        merged[key] = first._replace(launches=[*first.launches, *added])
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

    def load_call(self, site: Site, codes: Sequence[Code]) -> Iterator[Loaded]:
        """Every kernel that the call is given is checked. The more there are, the fewer texts of each."""
        groups: dict[tuple[str, ...], list[Code]] = {}
        for code in codes:
            groups.setdefault(tuple(_kernel_names(code.texts[0])), []).append(code)
        for group in groups.values():
            yield from self._load_variants(site, group[:_MOST_TEXTS], max(_MOST_TEXTS // len(groups), 1))

    def _load_variants(self, site: Site, codes: Sequence[Code], wanted: int) -> Iterator[Loaded]:
        built, problems = 0, []
        for code in codes:
            if built < wanted:
                results = self._load(site, code)
                built += not all(isinstance(each, Problem) for each in results)
                problems += [each for each in results if isinstance(each, Problem)]
                yield from (each for each in results if not isinstance(each, Problem))
        if built and site.compiler.dialect == "cupy":
            # CuPy compiles at the first launch, so a correct program may make texts that no compiler would take.
            causes = (each.message.partition(": ")[2].rpartition("; ")[0] or each.message for each in problems)
            yield from (Skip(self._path, site.line, f"for some of its values, {cause}") for cause in causes)
        else:
            yield from dict.fromkeys(problems)

    def _load(self, site: Site, code: Code) -> list[Loaded]:
        try:
            return self._compiled(site, code)
        except SourceError as error:
            if code.failure and not error.missing_header:
                return common_results(self._source.path, [Failed(*code.failure)], self._settings)
            cause = self._explained(error)
        except InputError as error:
            cause = str(error).removeprefix(f"{self._source.path}: ")
        names = ", ".join(f"`{name}`" for name in _kernel_names(code.texts[0]) or [site.name])
        noun, verb = ("kernels", "were") if "," in names else ("kernel", "was")
        frame = Frame(self._source.path, site.line)
        return [Problem(f"{frame.position}: {noun} {names} {verb} not checked: {cause}", frame)]

    def load_unused(self, site: Site, codes: Sequence[Code]) -> list[Loaded]:
        """A string that no call in this file was seen to compile is checked by itself, if it is a whole program."""
        written = self._source.text.split("\n")[site.line - 1 : site.node.end_lineno]
        lines = [number for number, line in enumerate(written, site.line) if _KERNEL.search(line)] or [site.line]
        if not self._reached.isdisjoint(lines):
            return []
        cause = "its text cannot be worked out"
        for code in codes[:1]:
            try:
                results = self._compiled(site, code)
                if any(isinstance(each, Unit | Skip) for each in results):
                    return results
                cause = "it defines no kernel by itself"
            except SourceError as error:
                cause = f"by itself it does not compile ({str(error).rpartition('; ')[0] or error})"
            except InputError as error:
                return [Problem(str(error))]
        return [
            Skip(self._path, line, f"no call in this file was seen to compile this string's kernel, and {cause}")
            for line in lines
        ]

    def _compiled(self, site: Site, code: Code) -> list[Loaded]:
        builds, errors = [], []
        for text in code.texts:
            try:
                builds.append(self._first_form(site, code, one_statement_a_line(text)))
            except SourceError as error:
                errors.append(error)
                if error.missing_header:
                    break
            if len(builds) == 2:
                break
        if len(builds) < min(2, len(code.texts)) and not (builds and site.compiler.is_elementwise):
            raise errors[0]
        others = tuple(each for results in builds[1:] for each in results if isinstance(each, Unit))
        return [self._described(each, site, code, others) if isinstance(each, Unit) else each for each in builds[0]]

    def _first_form(self, site: Site, code: Code, text: str) -> list[Loaded]:
        first, *others = dialects.forms(text, site.compiler.dialect, code)
        if dialects.uses_torch(text, site.compiler.dialect):
            return self._with_torch_if_needed(site, code, first, others[0])
        try:
            return self._form(site, code, first)
        except SourceError:
            for form in others:
                with contextlib.suppress(SourceError):
                    return self._form(site, code, form)
            raise

    def _with_torch_if_needed(self, site: Site, code: Code, without_torch: str, whole: str) -> list[Loaded]:
        try:
            results = self._form(site, code, without_torch)
        except SourceError:
            return self._form(site, code, whole)
        # Only the host code instantiates the templates.
        left_out = [each for each in results if isinstance(each, Skip)]
        try:
            return self._form(site, code, whole) if left_out else results
        except InputError as error:
            cause = str(error).removeprefix(f"{self._source.path}: ")
            places = (f"{shown_path(each.path)}:{each.line}" for each in left_out)
            problems = [
                Problem(f"{place}: this kernel needs its host code, and was not checked: {cause}") for place in places
            ]
            return [*(each for each in results if not isinstance(each, Skip)), *problems]

    def _form(self, site: Site, code: Code, form: str) -> list[Loaded]:
        lines = self._lines.align(form, site.line)
        self._reached.update(line for path, line, _ in lines if path == self._path)
        options = dialects.options_for(site.compiler.dialect, code)
        results = load_embedded(self._source.path, {"string.cu": Text(form, lines)}, options, self._settings)
        return [_with_parameter_names(each, form) if isinstance(each, Unit) else each for each in results]

    def _described(self, unit: Unit, site: Site, code: Code, alternatives: tuple[Unit, ...]) -> Unit:
        hints = dict(unit.hints)
        for entry, each in hints.items():
            names = (entry, instance_name(readable_name(entry)).replace(" ", ""))
            seen = tuple(as_launch(launch) for name, launch in code.launches if name.replace(" ", "") in names)
            assumes = (f"guessed values, since {code.guessed}",) if code.guessed else ()
            hints[entry] = each._replace(launches=(*(() if code.guessed else each.launches), *seen), assumes=assumes)
        return unit._replace(
            name=f"{unit.input}[{site.name}].ptx",
            hints=hints,
            alternatives=alternatives,
            settle_with="a call that gives the real values, or `arguments` under `[factories.NAME]`",
        )

    @staticmethod
    def _explained(error: SourceError) -> str:
        return str(error) if error.missing_header else f"it does not compile: {error}"


def _kernel_names(text: str) -> list[str]:
    return [each.name for each in kernel_definitions(Outline(text, ".cu").code_lines)]


def _with_parameter_names(unit: Unit, text: str) -> Unit:
    """Every entry gets hints. The engine would look for the names in the Python around the string."""
    lines = {each.name: each.line for each in kernel_definitions(Outline(text, ".cu").code_lines)}
    return unit._replace(
        hints={
            entry: unit.hints.get(entry, KernelHints())._replace(
                parameter_names=parameter_names(text, ".cu", lines.get(source_name(entry), 0))
            )
            for entry in entry_names(unit.text)
        }
    )
