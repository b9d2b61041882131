"""Decodes the few machine instructions that rules ask about: conditional jumps, votes, and accesses with their widths.

NVIDIA does not publish the encoding. The fields below were read off nvdisasm's listings and are the same on every
architecture in `ARCHITECTURES`; `benchmarks/sass_agreement.py` compares the two, instruction by instruction.

    bits  0..8   operation          bits 73..75  size of an access
    bits  9..11  form of operands   bits 87..89  a jump's predicate operand: `@P0 BRA !P1, target`
    bits 12..15  guard              bits 24..26  a jump's uniform predicate: `BRA.U UP0, target`
"""

import struct
from collections.abc import Iterator
from enum import Enum

ARCHITECTURES = (75, 80, 86, 87, 88, 89, 90, 100, 103, 107, 110, 120, 121)
"""The architectures on which the decoding has been compared with nvdisasm. No other is assembled for."""

INSTRUCTION_BYTES = 16


class Effect(Enum):
    BRANCH = "branch"
    EXIT = "exit"
    SHARED = "shared"
    GLOBAL = "global"
    LOCAL = "local"
    VOTE = "vote"
    """The instruction counts a warp's active lanes, as ptxas does to make one atomic of theirs."""


_ALWAYS, _NEVER = 0x7, 0xF  # The predicates PT and !PT.
_UNIFORM_BRA = 0x547

_JUMPS = {
    0x142: Effect.BRANCH,  # BREAK
    0x143: Effect.BRANCH,  # CALL.ABS
    0x144: Effect.BRANCH,  # CALL.REL, by which code for sm_8x leaves long loops
    0x147: Effect.BRANCH,  # BRA
    0x14D: Effect.EXIT,  # EXIT
    0x150: Effect.EXIT,  # RET
}
_TABLE_JUMPS = (0x149, 0x158)  # BRX and BRXU choose a target, so they are conditional with no predicate.
_VOTES = (0x006, 0x086)  # VOTE and VOTEU

_PLAIN_WIDTHS = (1, 1, 2, 2, 4, 8, 16, 16)  # U8, S8, U16, S16, 32, 64, 128, U.128
_ATOMIC_WIDTHS = (4, 4, 8, 8, 16, 16, 16, 16)  # U32, S32, U64, S64, 128
_WIDEST = (32,) * 8
_ACCESSES = {
    0x17E: (Effect.GLOBAL, _WIDEST),  # LDG.256
    0x17F: (Effect.GLOBAL, _WIDEST),  # STG.256
    0x180: (Effect.GLOBAL, _PLAIN_WIDTHS),  # LD
    0x181: (Effect.GLOBAL, _PLAIN_WIDTHS),  # LDG
    0x183: (Effect.LOCAL, _PLAIN_WIDTHS),  # LDL
    0x184: (Effect.SHARED, _PLAIN_WIDTHS),  # LDS
    0x185: (Effect.GLOBAL, _PLAIN_WIDTHS),  # ST
    0x186: (Effect.GLOBAL, _PLAIN_WIDTHS),  # STG
    0x187: (Effect.LOCAL, _PLAIN_WIDTHS),  # STL
    0x188: (Effect.SHARED, _PLAIN_WIDTHS),  # STS
    0x18C: (Effect.SHARED, _ATOMIC_WIDTHS),  # ATOMS
    0x18D: (Effect.SHARED, _ATOMIC_WIDTHS),  # ATOMS.CAS
}


def decode(code: bytes) -> Iterator[tuple[int, Effect, int]]:
    """(index, effect, bytes a lane moves or 0) of each instruction in `code` that has one of the effects."""
    for index, (low, high) in enumerate(struct.iter_unpack("<QQ", code)):
        operation, guard = low & 0x1FF, low >> 12 & 0xF
        if guard == _NEVER:  # ptxas pads asynchronous copies with `@!PT LDS`.
            continue
        if operation in _VOTES:
            yield index, Effect.VOTE, 0
        elif operation in _ACCESSES:
            effect, widths = _ACCESSES[operation]
            yield index, effect, widths[high >> 9 & 7]
        elif operation in _JUMPS:
            uniform_predicate = low >> 24 & 7 if low & 0xFFF == _UNIFORM_BRA else _ALWAYS
            if (guard, high >> 23 & 7, uniform_predicate) != (_ALWAYS, _ALWAYS, _ALWAYS):
                yield index, _JUMPS[operation], 0
        elif operation in _TABLE_JUMPS:
            yield index, Effect.BRANCH, 0
