"""Where an instruction is in the user's source, and which files are not the user's at all."""

import os
import re
from functools import cached_property
from typing import NamedTuple

from ptxlint.core.finding import Frame
from ptxlint.inputs.unit import Unit
from ptxlint.ptx.model import Body, Instruction, Location, Module
from ptxlint.toolchain.libraries import Libraries

_TEMPLATE_LIBRARY = re.compile(r"/(?:cub/|thrust/|cooperative_groups\b)")
_EXCERPT_RADIUS = 3
_LONGEST_EXCERPT_LINE = 160


class Place(NamedTuple):
    frames: tuple[Frame, ...]
    """Innermost first. They are the user's, unless `is_library`."""
    is_library: bool = False
    inlined_from: str = ""
    """The library file that the instruction itself comes from, if any, from its library's folder on."""
    in_ptx: bool = False

    @property
    def in_template_library(self) -> bool:
        return _TEMPLATE_LIBRARY.search(self.inlined_from) is not None


class Places:
    def __init__(self, unit: Unit, module: Module) -> None:
        self._unit = unit
        self.paths = {number: os.path.abspath(os.path.join(unit.folder, name)) for number, name in module.files.items()}
        libraries = Libraries(unit.input, unit.library_folders)
        names = ((number, libraries.name_in_library(path)) for number, path in self.paths.items())
        self._libraries = {number: name for number, name in names if name}
        self._indexed: tuple[Body, dict[Instruction, int]] | None = None

    def is_library_kernel(self, body: Body) -> bool:
        """True if the kernel has line information, but no frame in the user's code."""
        if not self._libraries or self.is_own(body.first_location):
            return False
        locations = {instruction.location for instruction in body.instructions}
        frames = [frame for location in locations if location for frame in self._known(location)]
        return bool(frames) and not any(map(self.is_own, frames))

    def is_called_back(self, instruction: Instruction) -> bool:
        """True if it is in a function of the user's that a library calls, such as a functor."""
        owners = [self.is_own(frame) for frame in self._known(instruction.location)] if instruction.location else []
        return True in owners and False in owners[owners.index(True) :]

    def is_users(self, instruction: Instruction) -> bool:
        """True if the user wrote it, or the intrinsic that it comes from."""
        place = self._place(instruction.location)
        return place is not None and not place.is_library and not place.in_template_library

    def of_kernel(self, body: Body, ptx_line: int) -> Place:
        return self._place(body.first_location) or self._in_ptx(ptx_line)

    def of_location(self, location: Location) -> Place | None:
        return self._place(location)

    def of(self, instruction: Instruction, body: Body) -> Place:
        """One with no line, or only a header's because no call sites were written, goes with the code before it."""
        wants_own = self.is_own(body.first_location)
        place = self._place(instruction.location)
        if place and not (place.is_library and wants_own):
            return place
        if body.first_location is None:
            return place or self._in_ptx(instruction.line)
        for index in reversed(range(self._index(instruction, body))):
            earlier = self._place(body.instructions[index].location)
            if earlier and not (earlier.is_library and wants_own):
                return earlier._replace(inlined_from=place.inlined_from if place else "")
        return self.of_kernel(body, instruction.line)

    def excerpt(self, line: int) -> tuple[tuple[int, str], ...]:
        """The numbered lines of the PTX around `line`."""
        numbers = range(max(line - _EXCERPT_RADIUS, 1), min(line + _EXCERPT_RADIUS, len(self.ptx_lines)) + 1)
        return tuple((number, self.ptx_lines[number - 1][:_LONGEST_EXCERPT_LINE].rstrip("\r\0")) for number in numbers)

    @cached_property
    def ptx_lines(self) -> list[str]:
        return self._unit.text.split("\n")

    def _index(self, instruction: Instruction, body: Body) -> int:
        if self._indexed is None or self._indexed[0] is not body:
            self._indexed = body, {each: index for index, each in enumerate(body.instructions)}
        return self._indexed[1].get(instruction, 0)

    def _place(self, location: Location | None) -> Place | None:
        chain = self._known(location) if location else []
        if not chain:
            return None
        own = [frame for frame in chain if self.is_own(frame)]
        frames = tuple(Frame(self.paths[frame.file], frame.line, frame.column) for frame in own or chain[:1])
        return Place(frames, not own, self._libraries.get(chain[0].file, ""))

    def _in_ptx(self, line: int) -> Place:
        return Place((Frame(self._ptx_path, line),), in_ptx=True)

    @cached_property
    def _ptx_path(self) -> str:
        name = self._unit.name
        return os.path.abspath(name) if os.path.isfile(name) else name

    def _known(self, location: Location) -> list[Location]:
        return [frame for frame in location.chain() if frame.line and frame.file in self.paths]

    def is_own(self, location: Location | None) -> bool:
        return location is not None and location.file in self.paths and location.file not in self._libraries
