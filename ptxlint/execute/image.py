"""The variables of linked modules with their initial bytes, for the executor to allocate."""

import re
from enum import IntEnum
from math import prod
from typing import NamedTuple

from ptxlint.execute.symbols import Symbols
from ptxlint.execute.wire import Base, Constant, Wire
from ptxlint.ptx.body import quoted, syntax_error
from ptxlint.ptx.constants import bits_of_real, evaluate
from ptxlint.ptx.model import Real, Variable
from ptxlint.ptx.opcodes import type_bits
from ptxlint.ptx.operands import NAME

_ITEM = re.compile(r"[{}]|[^{},]++")
_BYTES = re.compile(r"\{([\d,\s]*+)\}")
_ADDRESS = re.compile(
    rf"(?:(?P<mask>0[xX]\w+)\s*\()?\s*(?:generic\s*\(\s*(?P<generic>{NAME})\s*\)|(?P<name>{NAME}))(?P<offset>[^()]*)\)?"
)
_MOST_INITIAL_BYTES = 1 << 30


class _Relocation(NamedTuple):
    """Some bytes of an address, which go at `place`."""

    place: Constant
    address: Constant
    first_byte: int
    size: int


class _Placement(IntEnum):
    """As in `native/memory/memory.h`."""

    ZEROED = 1
    HOST_VISIBLE = 2
    SPARSE = 3


def write_image(symbols: Symbols, *, is_sparse: bool) -> bytes:
    """With `is_sparse`, the variables that have no initialiser are. Raises InputError."""
    wire, relocations = Wire(), []
    wire.words(len(symbols.variables))
    for number, (module, variable) in enumerate(symbols.variables):
        initializer = _Initializer(symbols, module, number, variable)
        try:
            initializer.read()
        except ValueError:
            cause = f"{quoted(variable.initializer)} does not initialise {quoted(variable.name)}"
            raise syntax_error(symbols.modules[module].name, variable.line, cause) from None
        wire.text(variable.name)
        wire.wide(variable.size or len(initializer.data))
        if is_sparse and not variable.initializer:
            wire.words(_Placement.SPARSE)
        else:
            wire.words(_Placement.HOST_VISIBLE if variable.is_managed else _Placement.ZEROED)
        wire.text(bytes(initializer.data))
        relocations += initializer.relocations
    wire.words(len(relocations))
    for place, address, first_byte, size in relocations:
        wire.constant(place)
        wire.constant(address)
        wire.words(first_byte, size)
    return bytes(wire)


class _Initializer:
    def __init__(self, symbols: Symbols, module: int, number: int, variable: Variable) -> None:
        self.data = bytearray()
        self.relocations: list[_Relocation] = []
        self._symbols = symbols
        self._module = module
        self._start = Constant(0, Base.VARIABLE, number)
        self._variable = variable
        self._item_bytes = type_bits(variable.type) // 8

    def read(self) -> None:
        """An opaque variable, such as a `.texref`, has no bytes. Raises ValueError."""
        variable = self._variable
        if self._item_bytes == 1 and (listed := _BYTES.fullmatch(variable.initializer)) and listed[1].strip():
            # Compilers write a table of any type as bytes, and there may be millions.
            self.data += bytes(map(int, listed[1].split(",")))
        elif self._item_bytes:
            self._read_items()
        if len(self.data) > (variable.size or _MOST_INITIAL_BYTES):
            raise ValueError(variable.name)

    def _read_items(self) -> None:
        variable = self._variable
        extents = (*variable.extents, variable.vector) if variable.vector > 1 else variable.extents
        starts: list[int] = []
        for item in filter(None, map(str.strip, _ITEM.findall(variable.initializer))):
            if item == "{":
                starts.append(len(self.data))
            elif item != "}":
                self._read_item(item)
            elif len(starts) > 1:
                # An inner list may be shorter than its row.
                end = starts.pop() + prod(extents[len(starts) :]) * self._item_bytes
                if end > _MOST_INITIAL_BYTES:
                    raise ValueError(variable.name)
                self.data += bytes(end - len(self.data))

    def _read_item(self, item: str) -> None:
        value = 0
        if (named := _ADDRESS.fullmatch(item)) and named["name"] != "WARP_SZ":
            self._relocate(named)
        elif isinstance(number := evaluate(item), Real):
            value = bits_of_real(number, self._variable.type)
        else:
            value = bits_of_real(Real(number), self._variable.type) if self._variable.type[0] == "f" else number
        self.data += (value % (1 << 8 * self._item_bytes)).to_bytes(self._item_bytes, "little")

    def _relocate(self, named: re.Match[str]) -> None:
        """The address of what no module defines stays null."""
        address = self._symbols.address(self._module, named["generic"] or named["name"])
        offset = evaluate(named["offset"]) if named["offset"].strip() else 0
        first_byte = (int(named["mask"] or "ff", 16).bit_length() - 1) // 8
        if isinstance(offset, Real) or not 0 <= first_byte < 8:
            raise ValueError(named[0])
        if address is not None:
            place, size = self._start.plus(len(self.data)), min(self._item_bytes, 8)
            self.relocations.append(_Relocation(place, address.plus(offset), first_byte, size))
