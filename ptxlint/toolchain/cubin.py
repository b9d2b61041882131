"""Splits a cubin that ptxas has just written into functions, and each function's code by PTX line."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ptxlint.toolchain.line_table import read_sequences

_LINE_TABLE = ".nv_debug_line_sass"
_TEXT = ".text."
_SIZED_ATTRIBUTE, _REGISTER_COUNT = 0x04, 0x2F
_PTXAS_ROUTINE = "$__cuda_"
"""In the names of the routines that ptxas appends to a kernel, for division and the like."""


_Rows = dict[int, list[tuple[int, int]]]
"""(offset, line), by the index of a section of code."""


class CodeRun(NamedTuple):
    """Consecutive instructions that came from one PTX line."""

    line: int
    offset: int
    """From the start of the function."""
    code: bytes


class FunctionCode(NamedTuple):
    registers: int
    runs: list[CodeRun]


class _Section(NamedTuple):
    name: str
    data: bytes


class _Symbol(NamedTuple):
    name: str
    section: int
    value: int


def read_code(cubin: bytes) -> dict[str, FunctionCode]:
    """Each function that came from the PTX, by name. Raises ValueError on a cubin of a form that is not known."""
    try:
        sections = _sections(cubin)
        by_name = {section.name: section.data for section in sections}
        symbols = _symbols(by_name)

        # Most of these routines have no rows, so their many branches would fall to the kernel's last line.
        routines: _Rows = defaultdict(list)
        for symbol in symbols:
            if _PTXAS_ROUTINE in symbol.name:
                routines[symbol.section] += [(symbol.value, 0)]

        registers = {symbols[symbol].section: count for symbol, count in _register_counts(by_name.get(".nv.info", b""))}
        functions = {}
        for index, rows in _rows_by_section(by_name, symbols).items():
            name, code = sections[index]
            starts = sorted(dict([*routines[index], *rows, (len(code), 0)]).items())
            runs = [CodeRun(line, start, code[start:end]) for (start, line), (end, _) in pairwise(starts) if line]
            functions[name.removeprefix(_TEXT)] = FunctionCode(registers[index], runs)
        return functions
    except (struct.error, LookupError, ZeroDivisionError) as error:
        raise ValueError("it is cut short or malformed") from error


def _rows_by_section(by_name: dict[str, bytes], symbols: list[_Symbol]) -> _Rows:
    relocations = {
        offset: (symbols[info >> 32], sum(addend))
        for prefix, layout in ((".rel", "<QQ"), (".rela", "<QQq"))
        for offset, info, *addend in struct.iter_unpack(layout, by_name.get(prefix + _LINE_TABLE, b""))
    }
    rows: _Rows = defaultdict(list)
    for sequence in read_sequences(by_name.get(_LINE_TABLE, b"")):
        if sequence.operand_offset in relocations:
            symbol, addend = relocations[sequence.operand_offset]
            rows[symbol.section] += [(symbol.value + addend + address, line) for address, line in sequence.rows]
    return rows


def _register_counts(info: bytes) -> Iterator[tuple[int, int]]:
    """(symbol, registers). An attribute is a form, a kind and 16 bits, which in one form count its further bytes."""
    at = 0
    while at < len(info):
        form, kind, size = struct.unpack_from("<BBH", info, at)
        if kind == _REGISTER_COUNT:
            yield struct.unpack_from("<II", info, at + 4)
        at += 4 + (size if form == _SIZED_ATTRIBUTE else 0)


def _sections(cubin: bytes) -> list[_Section]:
    if not cubin.startswith(b"\x7fELF\x02\x01"):
        raise ValueError("it is not a 64-bit ELF file")
    (table,) = struct.unpack_from("<Q", cubin, 0x28)
    count, names_index = struct.unpack_from("<HH", cubin, 0x3C)
    headers = list(struct.iter_unpack("<I20xQQ24x", cubin[table : table + 64 * count]))  # Name, offset and size.
    names = headers[names_index][1]
    return [_Section(_string(cubin, names + name), cubin[offset : offset + size]) for name, offset, size in headers]


def _symbols(by_name: dict[str, bytes]) -> list[_Symbol]:
    entries = struct.iter_unpack("<I2xHQ8x", by_name[".symtab"])
    return [_Symbol(_string(by_name[".strtab"], name), section, value) for name, section, value in entries]


def _string(data: bytes, start: int) -> str:
    return data[start : data.index(0, start)].decode("latin-1")
