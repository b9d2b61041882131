"""The modules that a program has loaded, and their kernels, with all that was seen of each."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec

from ptxlint.core.calls import Declared
from ptxlint.core.errors import InputError
from ptxlint.core.finding import Frame
from ptxlint.core.language import Language
from ptxlint.core.launch import Part
from ptxlint.core.settings import Settings
from ptxlint.core.sources import suffix
from ptxlint.execute.results import Execution, Race, Site
from ptxlint.execute.translate import Linked
from ptxlint.inputs.binary import fatbin
from ptxlint.inputs.binary.budget import Budget
from ptxlint.inputs.content import decode
from ptxlint.inputs.observed import Observed
from ptxlint.inputs.unit import Skip
from ptxlint.ptx.body import file_directives
from ptxlint.ptx.model import Function, Location, Module
from ptxlint.ptx.names import brief_name, readable_name
from ptxlint.ptx.reader import read_module
from ptxlint.toolchain.libraries import Libraries
from ptxlint.toolchain.machine import MachineFunction
from ptxlint.toolchain.options import arch_distance, code_changing_ptxas_options
from ptxlint.toolchain.ptxas import PtxasError, assemble

_COMPILE_COUNTER = re.compile(r"B\d+v\d+B")
_LONGEST_NAME = 80
_NO_PTX = (
    "has kernels only as machine code, with no PTX to execute; build it with `-arch=sm_90` or "
    "`-gencode arch=compute_90,code=compute_90`, or in CMake with CMAKE_CUDA_ARCHITECTURES=90"
)


class KernelDescription(msgspec.Struct, frozen=True):
    """`runtime/python/device.py` says what the fields of this and of `Description` mean."""

    display_name: str | None = None
    parameter_names: tuple[str, ...] = ()
    slots: tuple[tuple[int, Part, int, int, str, str, int, bool], ...] = ()
    types: tuple[str, ...] = ()
    declared_types: tuple[Declared, ...] = ()


class Description(msgspec.Struct, frozen=True):
    input: str | None = None
    name: str | None = None
    language: Language | None = None
    folder: str = "."
    fast_math_flag: str | None = None
    ptxas: str | None = None
    ptxas_options: tuple[str, ...] = ()
    library_folders: tuple[str, ...] = ()
    kernels: Mapping[str, KernelDescription] = {}
    is_library: bool = False
    shared_object: str | None = None
    """The one that holds the fatbins, unless the executable does. Only the CUDA runtime gives it."""


class Text(NamedTuple):
    ptx: str
    ptxas_options: tuple[str, ...] = ()


def ptx_of(data: bytes, capability: int, program: str) -> Text:
    """From a fatbin, the PTX that a GPU of this compute capability would compile, or else the nearest newer one."""
    containers = fatbin.read_containers(data, 0, len(data), Budget(len(data)))
    entries = [entry for container in containers for entry in container if entry.kind == fatbin.PTX]
    if not entries:
        raise InputError(f"{program} {_NO_PTX}")
    entry = min(entries, key=lambda each: (each.arch > capability, arch_distance(str(each.arch), str(capability))))
    return Text(decode(entry.read()), code_changing_ptxas_options(entry.options.split()))


class Piece:
    """One of the PTX modules that are linked together."""

    def __init__(self, text: Text, description: Description, program: str) -> None:
        """`program` is the executable that loaded it."""
        self.text = text
        self.description = description
        names = file_directives(text.ptx).items()
        self._paths = {number: os.path.abspath(os.path.join(description.folder, name)) for number, name in names}
        sources = (path for path in self._paths.values() if suffix(path) == ".cu")
        self.input = description.input or next(sources, program)
        self.module: Module = read_module(text.ptx, self.input)
        self._libraries = Libraries(self.input, description.library_folders)

    @property
    def ptxas_options(self) -> tuple[str, ...]:
        return self.description.ptxas_options or self.text.ptxas_options

    @cached_property
    def canonical_text(self) -> str:
        """Without the numbers that Numba gives its functions, in the order that each process compiles them."""
        return _COMPILE_COUNTER.sub("", self.text.ptx)

    def frame(self, location: Location | None) -> Frame | None:
        """The innermost that is the user's."""
        for each in location.chain() if location else ():
            if each.line and (path := self._paths.get(each.file)) and self._libraries.is_own(path):
                return Frame(path, each.line, each.column)
        return None

    def described(self, entry: str) -> KernelDescription:
        kernels = self.description.kernels
        return kernels.get(entry) or kernels.get("") or KernelDescription()

    def shown_name(self, entry: str) -> str:
        name = self.described(entry).display_name or brief_name(readable_name(entry))
        template, has_arguments, _ = name.partition("<")
        return f"{template}<...>" if has_arguments and len(name) > _LONGEST_NAME else name


class LoadedModule:
    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = pieces
        self.linked = Linked([piece.module for piece in pieces])
        self.image = self.linked.image()
        self.kernels: dict[str, LoadedKernel] = {}

    def frame(self, site: Site) -> Frame | None:
        """The user's line at an instruction, or else at the last one before it that has such a line."""
        piece = self.pieces[site.module]
        instructions = piece.module.functions[site.function].read_body().instructions
        frames = (piece.frame(each.location) for each in reversed(instructions) if each.line <= site.line)
        return next(filter(None, frames), None)


class LoadedKernel:
    def __init__(self, module: LoadedModule, piece: Piece, function: Function, settings: Settings) -> None:
        self.module = module
        self.piece = piece
        self.function = function
        self.translated = module.linked.program(function.name)
        self.observed: list[Observed] = []
        self._settings = settings

    @cached_property
    def name(self) -> str:
        return self.piece.shown_name(self.function.name)

    @cached_property
    def frame(self) -> Frame | None:
        return self.piece.frame(self.function.read_body().first_location)

    def part_skipped(self, reason: str, brief: str) -> Skip:
        path, line, *_ = self.frame or Frame(self.piece.input, 1)
        return Skip(path, line, reason, is_part=True, kernel=self.name.partition("<")[0], brief=brief)

    def frames_elsewhere(self, execution: Execution) -> dict[Site, Frame]:
        sites = {fault.actor.site for fault in execution.faults}
        sites |= {fault.earlier.site for fault in execution.faults if isinstance(fault, Race)}
        foreign = (site for site in sites if self.module.pieces[site.module] is not self.piece)
        return {site: frame for site in foreign if (frame := self.module.frame(site))}

    @cached_property
    def machine(self) -> MachineFunction | None:
        """None if ptxas is off, missing or failing. The check that follows the run says which."""
        piece, settings = self.piece, self._settings
        if settings.ptxas == "off":
            return None
        try:
            code = assemble(
                piece.text.ptx,
                arch=settings.arch,
                ptxas=piece.description.ptxas,
                options=piece.ptxas_options,
                entries=(self.function.name,),
                timeout=settings.timeout,
            )
        except PtxasError:
            return None
        return code.functions.get(self.function.name)
