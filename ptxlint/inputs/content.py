"""Recognises what a file holds from its first bytes: GCC's `.o` files are PTX text, and executables have no suffix."""

import re
from enum import Enum, auto

HEAD_BYTES = 1 << 16
"""Enough to pass the licence at the top of a PTX file."""

FATBIN_MAGIC = b"\x50\xed\x55\xba"


class Kind(Enum):
    PTX = auto()
    ELF = auto()
    FATBIN = auto()
    WINDOWS = auto()
    ARCHIVE = auto()
    THIN_ARCHIVE = auto()
    ZIP = auto()


_MAGICS = (
    (b"\x7fELF", Kind.ELF),
    (FATBIN_MAGIC, Kind.FATBIN),
    (b"MZ\x90\x00", Kind.WINDOWS),
    (b"\x64\x86", Kind.WINDOWS),  # An x86-64 COFF object.
    (b"!<arch>\n", Kind.ARCHIVE),
    (b"!<thin>\n", Kind.THIN_ARCHIVE),
    (b"PK\x03\x04", Kind.ZIP),
)
_PTX_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|//[^\r\n]*+|/\*(?>.*?\*/))*+\.version\s+\d", re.DOTALL)


def kind_of(head: bytes) -> Kind | None:
    for magic, kind in _MAGICS:
        if head.startswith(magic):
            return kind
    return Kind.PTX if _PTX_START.match(head) else None


def entry_names(ptx: str) -> list[str]:
    """The kernels that a module defines, without parsing it."""
    return re.findall(r"\.entry(?<!\.extern\s\.entry)\s+([\w$%]+)", ptx)


def decode(data: bytes) -> str:
    """Text with plain newlines, and without the NULs that NVRTC, Warp and fatbins leave at the end."""
    return data.rstrip(b"\0").decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")
