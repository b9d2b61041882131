"""The sections of an ELF file, and the kernels of a cubin."""

import itertools
import struct
from collections.abc import Iterator
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile

from ptxlint.inputs.binary.buffer import Buffer, CorruptError, as_stream

_SYMBOL = struct.Struct("<IBBH16x")
_FUNCTION = 2
_CUDA_ENTRY = 0x10
_LONGEST_SECTION_NAME = 64


class Section(NamedTuple):
    name: str
    """Cut short: a cubin names a section after each kernel."""
    start: int
    end: int


class Elf(NamedTuple):
    is_cubin: bool
    sections: list[Section]
    """The sections that have content in the file."""


def read_elf(data: Buffer) -> Elf:
    try:
        elf = ELFFile(as_stream(data))
        return Elf(elf["e_machine"] == "EM_CUDA", list(_sections(elf, data)))
    except (ELFError, ConstructError, ValueError, OverflowError) as error:
        raise CorruptError("its ELF section table cannot be read") from error


def cubin_kernels(data: Buffer, elf: Elf) -> set[str]:
    """The entry names of the kernels that a cubin defines."""
    sections = {section.name: section for section in elf.sections}
    if ".symtab" not in sections or ".strtab" not in sections:
        return set()
    symbols, names = sections[".symtab"], sections[".strtab"]
    table = data[symbols.start : symbols.end - (symbols.end - symbols.start) % _SYMBOL.size]
    starts = {
        names.start + name
        for name, info, other, section in _SYMBOL.iter_unpack(table)
        if info & 0xF == _FUNCTION and other & _CUDA_ENTRY and section
    }
    # Ending each name no later than the next keeps the total within the size of the table, however it is damaged.
    bounds = [*sorted(starts), names.end]
    return {_string(data[start:end]) for start, end in itertools.pairwise(bounds)}


def _sections(elf: ELFFile, data: Buffer) -> Iterator[Section]:
    """Reads only the headers: pyelftools would parse each section by its type, and follow links between them."""
    count, table, stride = elf.num_sections(), elf["e_shoff"], elf["e_shentsize"]
    size = elf.structs.Elf_Shdr.sizeof()
    if count and (stride < size or table + count * stride > len(data)):
        raise CorruptError("its ELF section table runs past the end")
    offsets = range(table, table + count * stride, stride or 1)
    headers = [elf.structs.Elf_Shdr.parse(data[offset : offset + size]) for offset in offsets]
    if not headers:
        return
    if elf.get_shstrndx() >= count:
        raise CorruptError("its ELF sections have no names")
    names = headers[elf.get_shstrndx()].sh_offset
    for header in headers:
        if header.sh_type in ("SHT_PROGBITS", "SHT_SYMTAB", "SHT_STRTAB"):
            name = _string(data[names + header.sh_name : names + header.sh_name + _LONGEST_SECTION_NAME])
            if header.sh_offset + header.sh_size > len(data):
                raise CorruptError("an ELF section runs past the end")
            yield Section(name, header.sh_offset, header.sh_offset + header.sh_size)


def _string(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace")
