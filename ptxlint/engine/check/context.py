"""One module, and all that is known of its kernels from outside their code: names, language, launches, machine code."""

import os
import re
from collections.abc import Mapping
from functools import cached_property, partial

from ptxlint.analysis.facts import Provenance
from ptxlint.analysis.ir.inline import inline_calls
from ptxlint.analysis.kernel import Kernel
from ptxlint.core.errors import InputError
from ptxlint.core.language import Language
from ptxlint.core.launch import Launch
from ptxlint.core.report import Notice, Shortfall
from ptxlint.core.settings import Settings, StatedLaunch
from ptxlint.core.sources import C_SUFFIXES, OPENCL_SUFFIXES, Sources, suffix
from ptxlint.engine.check.launches import Launches, merge_launches, unknown_arguments
from ptxlint.engine.check.places import Places
from ptxlint.engine.check.recorded import has_same_arrays, has_same_parameters, is_as_stated, with_recorded
from ptxlint.inputs.record import FILE_NAME, Entry, Record, kernel_name, read_record
from ptxlint.inputs.unit import KernelHints, Unit
from ptxlint.ptx.model import Function, Location
from ptxlint.ptx.names import aliases, is_mangled, is_numba_name, readable_name
from ptxlint.ptx.reader import read_module
from ptxlint.source.kernels import parameter_names
from ptxlint.source.queries.files import SourceFiles
from ptxlint.source.queries.line import Line
from ptxlint.source.structs import definitions_for
from ptxlint.toolchain.machine import MachineCode, MachineFunction

_ESTIMATED = "so which branches survive, and what stays in registers, is estimated"
_BANNER_BYTES = 300


class Context:
    def __init__(self, unit: Unit, settings: Settings, shard: tuple[int, int] = (0, 1)) -> None:
        """`shard` is (this one's number, how many share the module)."""
        self.unit = unit
        self.settings = settings
        self.module = read_module(unit.text, unit.name)
        self.places = Places(unit, self.module)
        self.notices: list[Notice] = []
        self._sources = Sources([os.curdir, os.path.dirname(unit.input) or os.curdir])
        self._source_files = SourceFiles(self._sources)
        self._is_run = any(hints.observed for hints in unit.hints.values())
        wanted = sorted(
            filter(self._is_wanted, self.module.kernels), key=lambda function: function.line - function.end_line
        )
        self.functions = sorted(wanted[shard[0] :: shard[1]], key=lambda function: function.line)

    def notice(self, message: str, *, transient: bool = False, shortfall: Shortfall | None = None) -> None:
        self.notices.append(Notice(self.unit.input, message, transient, shortfall))

    def hints(self, function: Function) -> KernelHints:
        return self.unit.hints.get(function.name) or KernelHints()

    def display_name(self, function: Function) -> str:
        return self.hints(function).display_name or readable_name(function.name)

    def kernel(self, function: Function) -> Kernel:
        inlined = inline_calls(self.module, function)
        start = inlined.body.first_location
        path = self.places.paths.get(start.file, "") if start else ""
        language = self.unit.language or self._language(function, path)
        provenance = Provenance(
            language,
            self.unit.fast_math_flag,
            partial(self._parameter_names, function, path, start.line if start else 0),
            partial(self._machine_function, function, inlined.callees),
            slots=self.hints(function).slots,
            find_definitions=partial(definitions_for, self._sources, [path, *self.unit.own_files]),
            find_source=partial(self._source_line, language in (Language.CUDA, Language.OPENCL)),
            is_own=self.places.is_own,
            calls=self.hints(function).calls,
            declared_types=self.hints(function).declared_types,
            narrow_offsets=self.hints(function).narrow_offsets,
        )
        return Kernel(inlined, provenance)

    def judged_launches(self, kernel: Kernel) -> Launches:
        function, settings = kernel.function, self.settings
        by_name = dict(settings.kernel_launches)
        names = [function.name, *aliases(self.display_name(function))] if by_name else []
        stated = next((by_name[name] for name in names if name in by_name), StatedLaunch())
        for name in unknown_arguments(kernel, stated):
            self.notice(
                f"the configuration gives `{name}` a value, but kernel `{names[1]}` has no such scalar parameter"
            )
        stated = stated._replace(block=stated.block or settings.block)
        # A block that the user states spares the host compiler.
        found = self.hints(function).launches if stated.block else self.launches(function)
        launches = merge_launches(kernel, found, stated)
        if entries := [entry for entry in self._recorded(kernel) if is_as_stated(entry, stated)]:
            return merge_launches(kernel, with_recorded(found, entries), stated)._replace(unrecorded=launches)
        return launches

    def launches(self, function: Function) -> tuple[Launch, ...]:
        """The best that are known. Where the hints have `has_open_launch`, this may compile the host code, once."""
        hints = self.hints(function)
        if hints.observed:
            return tuple(dict.fromkeys((*hints.launches, *(observed.launch for observed in hints.observed))))
        return self._found_launches.get(function.name, hints.launches) if hints.has_open_launch else hints.launches

    def _recorded(self, kernel: Kernel) -> list[Entry]:
        function, name = kernel.function, kernel_name(kernel.function)
        path = self.places.of_kernel(kernel.body, function.line).frames[0].path
        entries = [entry for entry in self._record.in_files(path, self.unit.input) if entry.kernel == name]
        fitting = [entry for entry in entries if has_same_parameters(entry, kernel)]
        if entries and not fitting and sum(kernel_name(other) == name for other in self.module.kernels) == 1:
            self.notice(
                f"{FILE_NAME} has launches of `{name}` with other parameters, so they are not used; "
                "renew them with `ptxlint run --record`"
            )
        types = self.hints(function).types
        return [entry for entry in fitting if has_same_arrays(entry, types)] if types else fitting

    @cached_property
    def _record(self) -> Record:
        return Record("", ()) if self._is_run else read_record()

    @cached_property
    def _found_launches(self) -> Mapping[str, tuple[Launch, ...]]:
        return self.unit.find_launches() if self.unit.find_launches else {}

    def _is_wanted(self, function: Function) -> bool:
        if self._is_run and not self.hints(function).observed:
            return False
        pattern = self.settings.kernel
        return not pattern or any(re.search(pattern, name) for name in (function.name, self.display_name(function)))

    def _language(self, function: Function, path: str) -> Language:
        if is_numba_name(function.name):
            return Language.NUMBA
        if suffix(path) in OPENCL_SUFFIXES:
            return Language.OPENCL
        if suffix(path) in C_SUFFIXES or (not path and is_mangled(function.name)):
            return Language.CUDA
        is_generated = "Generated by" in self.unit.text[:_BANNER_BYTES] or self.unit.name != self.unit.input != "-"
        return Language.OTHER if is_generated or suffix(path) not in ("", ".ptx") else Language.PTX

    def _source_line(self, is_c: bool, location: Location) -> Line | None:
        return self._source_files.line(self.places.paths.get(location.file, ""), location.line, is_c=is_c)

    def _parameter_names(self, function: Function, path: str, line: int) -> tuple[str, ...]:
        if names := self.hints(function).parameter_names:
            return names
        lines = self._sources.lines(path) if path else None
        if not lines:
            return ()
        return parameter_names("\n".join(lines), suffix(path), line)

    def _machine_function(self, function: Function, callees: set[str]) -> MachineFunction | None:
        code = self._machine_code
        if isinstance(code, InputError):
            raise code
        own = code.functions.get(function.name) if code else None
        if code is None or own is None:
            return None
        for callee in filter(None, map(code.functions.get, sorted(callees))):
            own = own._replace(
                branch_lines=own.branch_lines | callee.branch_lines,
                exit_lines=own.exit_lines | callee.exit_lines,
                shared_widths={**callee.shared_widths, **own.shared_widths},
                global_widths={**callee.global_widths, **own.global_widths},
                local_lines=own.local_lines | callee.local_lines,
                vote_lines=own.vote_lines | callee.vote_lines,
            )
        return own

    @cached_property
    def _machine_code(self) -> MachineCode | InputError | None:
        """ptxas runs when a rule first needs it, and once for all of the module's kernels."""
        unit, settings = self.unit, self.settings
        if self.module.is_debug:
            return None
        if settings.ptxas == "off":
            self.notice(f"ptxas is off, {_ESTIMATED}", shortfall=Shortfall.NO_PTXAS)
            return None
        from ptxlint.toolchain.ptxas import PtxasError, PtxasMissing, PtxasRejected, assemble

        is_whole = len(self.functions) == len(self.module.kernels)
        try:
            code = assemble(
                unit.text,
                arch=settings.arch,
                ptxas=unit.ptxas,
                options=unit.ptxas_options,
                entries=None if is_whole else tuple(function.name for function in self.functions),
                timeout=settings.timeout,
            )
            if settings.arch and code.arch.rstrip("af") != settings.arch.rstrip("af"):
                self.notice(
                    f"ptxas cannot assemble it for {settings.arch}, so registers and spills are those of {code.arch}"
                )
            return code
        except PtxasMissing as error:
            if settings.ptxas == "on":
                return InputError(f"--ptxas is on, but {error}")
            self.notice(f"there is no ptxas, {_ESTIMATED}; {error.advice}", shortfall=Shortfall.NO_PTXAS)
        except PtxasError as error:
            self.notice(
                f"{error}, {_ESTIMATED}", transient=not isinstance(error, PtxasRejected), shortfall=Shortfall.NO_PTXAS
            )
        return None
