"""The video instructions, with each mix of signs and some of their selectors."""

import re
from collections.abc import Iterator
from itertools import product

from benchmarks.gpu.opcodes.forms import Form, snippet

WORDS = ("u32", "s32")
SIGNS = [".".join(types) for types in product(WORDS, repeat=3)]
SCALAR_ENDINGS = (
    " d0, a0, a1",
    ".sat{} d0, a0, a1",
    ".sat{} d0.h1, a0.h0, a1.b2, a2",
    " d0.b1, a0.b3, a1.h1, a2",
    ".sat{}.add d0, a0.b1, a1, a2",
    ".min d0, a0, a1.h0, a2",
    ".max d0, a0.h1, a1.b0, a2",
)
PACKED_ENDINGS = {
    2: (".sat d0, a0, a1, a2", " d0.h1, a0.h21, a1.h03, a2", ".add d0.h0, a0.h33, a1, a2"),
    4: (".sat d0, a0, a1, a2", " d0.b31, a0.b7130, a1.b0246, a2", ".add d0.b210, a0, a1.b5511, a2"),
}


DEPARTURES = (
    r".*\.sat\S* d0\.h1",
    r"v(add|sub|absdiff)\.u32\S*\.sat",
    r"v(add|sub)\S*\.min",
    r"vmad\S*(u32\S*\.(sat|shr15)) d0, a0,",
)
"""The executor follows the ISA. For some operands, what ptxas 13.0 makes of these scalar forms does not."""


def video(line: str) -> Form:
    return snippet(line, f"{line};", ["b32"], ["b32"] * 3)


def scalar() -> Iterator[str]:
    for ending in SCALAR_ENDINGS:
        for opcode, signs in product(("vadd", "vsub", "vabsdiff", "vmin", "vmax"), SIGNS):
            yield f"{opcode}.{signs}{ending.format('')}"
        for opcode, result, source, limit in product(("vshl", "vshr"), WORDS, WORDS, (".clamp", ".wrap")):
            yield f"{opcode}.{result}.{source}.u32" + (ending.format(limit) if "{}" in ending else limit + ending)
        if "sat" not in ending:
            for left, right, relation in product(WORDS, WORDS, ("lt", "ne", "ge")):
                yield f"vset.{left}.{right}.{relation}{ending}"
    endings = (
        " d0, a0, a1, a2",
        ".sat d0, a0, a1, a2",
        ".sat.shr7 d0, -a0.h1, a1.h0, a2",
        ".sat d0, a0.b1, a1.h1, -a2",
    )
    for signs, ending in product(SIGNS, (*endings, ".po.shr15 d0, a0, a1.b2, a2")):
        yield f"vmad.{signs}{ending}"


def packed() -> Iterator[str]:
    for items, endings in PACKED_ENDINGS.items():
        mixes = ("u32.u32.u32", "s32.s32.s32", "u32.s32.u32", "s32.u32.s32")
        for opcode, signs, ending in product(("vadd", "vsub", "vavrg", "vabsdiff", "vmin", "vmax"), mixes, endings):
            yield f"{opcode}{items}.{signs}{ending}"
        for left, right, relation, ending in product(WORDS, WORDS, ("eq", "le", "gt"), endings[1:]):
            yield f"vset{items}.{left}.{right}.{relation}{ending}"


def forms() -> Iterator[Form]:
    yield from (video(line) for line in (*scalar(), *packed()) if not any(re.match(kind, line) for kind in DEPARTURES))
