"""From PTX to the flat code that the executor runs. `native/program.cpp` reads it."""

from collections.abc import Sequence
from typing import NamedTuple

from ptxlint.core.errors import InputError, LimitError
from ptxlint.core.gpu import rounded_up
from ptxlint.execute.functions import FlatFunction
from ptxlint.execute.image import write_image
from ptxlint.execute.names import GROUP_SCRATCH
from ptxlint.execute.registers import Registers
from ptxlint.execute.results import Site
from ptxlint.execute.steps import Slot, Step
from ptxlint.execute.symbols import Symbols
from ptxlint.execute.wire import Base, Constant, Wire
from ptxlint.ptx.model import Function, Module, Variable

_DYNAMIC_ALIGNMENT = 16
_MOST_ITEMS = 16
"""Of a load, whose flags say which of them are used."""
SHARED_SLOT_BYTES = 1 << 21
"""The executor keeps shared variables this far apart. The rest of an address is what it would be on a GPU."""


class Translated(NamedTuple):
    code: bytes
    sites: list[Site]
    """The executor's results give positions in this."""
    shared_offsets: dict[str | None, int]
    """Where each shared variable starts, by its name. None stands for the dynamic arrays."""


class Linked:
    """Modules that are loaded together, each of which may use what the others define. Raises InputError."""

    def __init__(self, modules: Sequence[Module], *, has_sparse_variables: bool = False) -> None:
        """A sparse variable is one with no initialiser, which then holds what a launch's `Controls` say."""
        self.modules = modules
        self._has_sparse_variables = has_sparse_variables
        self._image: bytes | None = None
        self._programs: dict[str, Translated] = {}
        self._symbols = Symbols(modules)

    def image(self) -> bytes:
        """Raises InputError."""
        if self._image is None:
            self._image = write_image(self._symbols, is_sparse=self._has_sparse_variables)
        return self._image

    def kernel(self, name: str) -> Function:
        """Raises InputError."""
        return self._symbols.functions[self._number(name)][1]

    def program(self, name: str) -> Translated:
        """A kernel, with every function that it may call. Raises InputError."""
        try:
            if name not in self._programs:
                self._programs[name] = _ProgramWriter(self._symbols, self._number(name)).write()
            return self._programs[name]
        except OverflowError:
            raise LimitError(f"kernel `{name}` declares over 4 GB of parameters, shared or local memory") from None

    def _number(self, name: str) -> int:
        address = self._symbols.address(0, name)
        if address is None or address.base is not Base.FUNCTION:
            raise InputError(f"{self.modules[0].name} has no kernel `{name}`")
        return address.number


def parameter_offsets(kernel: Function) -> list[int]:
    """Where a launch puts each parameter."""
    offsets, end = [], 0
    for parameter in kernel.parameters:
        offsets.append(rounded_up(end, parameter.alignment))
        end = offsets[-1] + parameter.size
    return offsets


class _ProgramWriter:
    def __init__(self, symbols: Symbols, kernel: int) -> None:
        self._symbols = symbols
        self._numbers = [kernel]
        self._kernel = symbols.functions[kernel][1]
        self._offsets = parameter_offsets(self._kernel)
        self._sites: list[Site] = []
        self._shared: dict[object, Variable] = {}
        self._constants: dict[Constant, int] = {}
        self._forms: dict[tuple[str, tuple[int, ...]], int] = {}

    def write(self) -> Translated:
        functions = self._functions()
        wire = Wire()
        wire.words(len(self._offsets))
        for offset, parameter in zip(self._offsets, self._kernel.parameters, strict=True):
            wire.words(offset, parameter.size)
        shared_offsets = self._write_shared(wire)
        wire.words(len(self._constants))
        for constant in self._constants:
            wire.constant(constant)
        wire.words(len(self._forms))
        for opcode, sizes in self._forms:
            wire.text(opcode)
            wire.words(len(sizes), *sizes)
        wire.words(len(self._numbers), *functions)
        return Translated(bytes(wire), self._sites, shared_offsets)

    def _functions(self) -> list[int]:
        words: list[int] = []
        wanted = set(self._numbers)
        for number in self._numbers:
            function = FlatFunction(self._symbols, number, self._sites, self._place)
            words += (number, *self._words(function))
            # A pointer may have been made by another kernel, or stand in a table.
            everything = range(len(self._symbols.functions))
            for callee in everything if function.calls_indirectly else function.names.functions:
                if callee not in wanted and not self._symbols.functions[callee][1].is_kernel:
                    wanted.add(callee)
                    self._numbers.append(callee)
        return words

    def _words(self, function: FlatFunction) -> list[int]:
        registers, frame = Registers(function.blocks), function.names.frame
        words = [registers.count, frame.first_local, frame.local_bytes, frame.size, frame.outgoing_bytes]
        words.append(sum(map(len, function.blocks)))
        for block in function.blocks:
            for step in block:
                self._add_step(words, step, registers)
        return words

    def _add_step(self, words: list[int], step: Step, registers: Registers) -> None:
        form = self._forms.setdefault((step.opcode, step.sizes), len(self._forms))
        flags = step.is_counted | (step.guard is not None) << 1 | step.is_negated << 2
        for item in range(min(step.results, _MOST_ITEMS)):
            flags |= (step.slots[item] in registers.read) << 3 + item
        words += form, step.site, step.results, flags
        if step.guard is not None:
            words.append(self._slot(step.guard, registers))
        if step.opcode == "bra":
            words.append(step.target)
        for slot in step.slots:
            words.append(2 * registers.numbers[slot] if type(slot) is str else self._slot(slot, registers))

    def _slot(self, slot: Slot, registers: Registers) -> int:
        if isinstance(slot, str):
            return 2 * registers.numbers[slot]
        return 2 * self._constants.setdefault(slot, len(self._constants)) + 1

    def _place(self, key: object, variable: Variable) -> Constant:
        if variable.space == "param":
            offsets = dict(zip(self._kernel.parameters, self._offsets, strict=True))
            return Constant(offsets.get(variable, -1), Base.PARAMETERS)
        # All the dynamic arrays are one.
        key = None if variable.is_dynamic_shared else key
        known = self._shared.setdefault(key, variable)
        self._shared[key] = known._replace(alignment=max(known.alignment, variable.alignment))
        return Constant(0, Base.SHARED, list(self._shared).index(key))

    def _write_shared(self, wire: Wire) -> dict[str | None, int]:
        offsets, end = {}, 0
        # The kernel's own static variables come first, then reserved memory, and then the dynamic array.
        for key, variable in sorted(self._shared.items(), key=lambda item: (item[0] is None, item[1] == GROUP_SCRATCH)):
            offsets[key] = rounded_up(end, max(variable.alignment, _DYNAMIC_ALIGNMENT if key is None else 1))
            end = offsets[key] + variable.size
        wire.words(len(self._shared))
        for key, variable in self._shared.items():
            wire.text(variable.name)
            wire.words(offsets[key], variable.size)
        return {None if key is None else variable.name: offsets[key] for key, variable in self._shared.items()}
