"""Runs the DWARF line program of `.nv_debug_line_sass`, whose lines are lines of the PTX.

pyelftools reads line programs too, but only those of `.debug_line`, and importing it costs more than a small check.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _CONST_ADD_PC, _FIXED_ADVANCE_PC = 0, 1, 2, 3, 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2


class LineSequence(NamedTuple):
    """The rows of one stretch of code."""

    operand_offset: int
    """Where in the section its start address is stored. The relocation at that place names the function."""
    rows: list[tuple[int, int]]
    """(address, line). A row holds until the next; of rows with one address, the last counts."""


def read_sequences(section: bytes) -> Iterator[LineSequence]:
    start = 0
    while start < len(section):
        end = start + 4 + struct.unpack_from("<I", section, start)[0]
        yield from _run_unit(section, start, end)
        start = end


def _run_unit(data: bytes, start: int, end: int) -> Iterator[LineSequence]:
    version, header_length = struct.unpack_from("<HI", data, start + 4)
    if version not in (2, 3):
        raise ValueError(f"its line table is of DWARF version {version}")
    address_step, _, line_base, line_range, opcode_base = struct.unpack_from("<BBbBB", data, start + 10)
    operand_counts = data[start + 14 : start + 14 + opcode_base]  # Indexed by opcode, which starts at 1.

    at = start + 10 + header_length
    address, line, sequence = 0, 1, LineSequence(-1, [])
    while at < end:
        opcode = data[at]
        at += 1
        if opcode >= opcode_base:
            address_advance, line_advance = divmod(opcode - opcode_base, line_range)
            address += address_advance * address_step
            line += line_base + line_advance
            sequence.rows.append((address, line))
        elif opcode == _ADVANCE_LINE:
            advance, at = _leb128(data, at, signed=True)
            line += advance
        elif opcode == _ADVANCE_PC:
            advance, at = _leb128(data, at)
            address += advance * address_step
        elif opcode == _COPY:
            sequence.rows.append((address, line))
        elif opcode == _CONST_ADD_PC:
            address += (255 - opcode_base) // line_range * address_step
        elif opcode == _FIXED_ADVANCE_PC:
            address += struct.unpack_from("<H", data, at)[0]
            at += 2
        elif opcode == _EXTENDED:
            size, at = _leb128(data, at)
            if data[at] == _SET_ADDRESS:
                address = int.from_bytes(data[at + 1 : at + size], "little")
                sequence = LineSequence(at + 1, [])
            elif data[at] == _END_SEQUENCE:
                yield sequence
                address, line, sequence = 0, 1, LineSequence(-1, [])
            at += size
        else:
            for _ in range(operand_counts[opcode]):
                _, at = _leb128(data, at)


def _leb128(data: bytes, at: int, *, signed: bool = False) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return (value - (1 << shift) if signed and byte & 0x40 else value), at
