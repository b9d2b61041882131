"""The one opcode table, and what an opcode's qualifiers say."""

import re
from enum import Enum, auto
from functools import lru_cache


class Kind(Enum):
    PURE = auto()
    """Each thread's result is a function of that thread's operands."""
    LOAD = auto()
    STORE = auto()
    ATOMIC = auto()
    COLLECTIVE = auto()
    """Its result depends on other lanes of the warp."""
    BARRIER = auto()
    CONTROL = auto()
    CALL = auto()
    EFFECT = auto()
    """It writes no register, and may read or write any memory."""
    OPAQUE = auto()
    """Its result is unknown, and it may read or write any memory. Opcodes that the table lacks are of this kind."""


_NAMES = {
    Kind.PURE: """abs add and bfe bfi bfind bmsk brev clmad clz cnot copysign cos createpolicy cvt cvta div dp2a dp4a
        ex2 fma fns getctarank isspacep istypep lg2 lop3 mad mad24 mapa max min mov mul mul24 neg not or popc prmt rcp
        rem rsqrt sad selp set setp shf shl shr sin slct sqrt sub suq szext tanh testp txq xor tex tld4 vabsdiff
        vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vset vset2 vset4 vshl
        vshr vsub vsub2 vsub4""",
    Kind.LOAD: "ld ldu",
    Kind.STORE: "st",
    Kind.ATOMIC: "atom red",
    Kind.COLLECTIVE: "activemask elect match movmatrix redux shfl vote mma",
    Kind.BARRIER: "bar barrier",
    Kind.CONTROL: "bra brx exit ret trap",
    Kind.CALL: "call",
    Kind.EFFECT: """applypriority brkpt cp discard fence griddepcontrol membar nanosleep pmevent prefetch prefetchu
        setmaxnreg stackrestore stmatrix sured sust tensormap""",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_TYPE = re.compile(r"pred|(?:[bsuf]|bf|tf)(\d+)(?:x(\d))?|u?e\dm\d(?:x\d)?")
_SPACES = ("global", "shared", "local", "const", "param")
_COMPARISONS = frozenset("eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan".split())  # noqa: SIM905
_UNSIGNED_SPELLINGS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}


def type_bits(name: str) -> int:
    """The width of a PTX type such as `u32` or `f16x2`; 0 for anything else."""
    match = _TYPE.fullmatch(name)
    if match is None:
        return 0
    if match[1] is None:
        return 1 if name == "pred" else 16
    return min(int(match[1][:4]), 128) * int(match[2] or 1)


class Opcode:
    """An instruction's name and qualifiers. `opcode()` shares one object between all its uses."""

    __slots__ = (
        "bits",
        "comparison",
        "is_float",
        "is_signed",
        "kind",
        "name",
        "qualifiers",
        "result_bits",
        "result_type",
        "space",
        "text",
        "type",
        "vector",
        "writes",
    )

    def __init__(self, text: str) -> None:
        self.text = text
        self.name, *qualifiers = text.split(".")
        self.qualifiers = frozenset(qualifiers)
        self.kind = _KINDS.get(self.name, Kind.OPAQUE)
        types = [qualifier for qualifier in qualifiers if _TYPE.fullmatch(qualifier)] or [""]
        self.type = types[-1]
        """Of the operands. For `cvt` and `set` it is the source's."""
        self.bits = type_bits(self.type)
        self.is_float = self.type != "pred" and self.type.startswith(("f", "bf", "tf", "e", "ue"))
        self.is_signed = self.type.startswith("s")
        self.result_type = self._result_type(types[0])
        self.result_bits = type_bits(self.result_type)
        spaces = [space for qualifier in qualifiers if (space := qualifier.partition("::")[0]) in _SPACES]
        self.space = spaces[0] if spaces else None
        self.vector = next((count for count in (2, 4, 8) if f"v{count}" in self.qualifiers), 1)
        comparison = next((q for q in qualifiers if q in _COMPARISONS), "") if self.name in ("setp", "set") else ""
        self.comparison = _UNSIGNED_SPELLINGS.get(comparison, comparison)
        self.writes = self._writes()
        """Its first operand is a destination, unless that is an address."""

    def _result_type(self, first_type: str) -> str:
        if self.name in ("setp", "testp", "isspacep"):
            return "pred"
        if self.name in ("popc", "clz", "bfind"):
            return "u32"
        if "wide" in self.qualifiers and self.bits:
            return f"{self.type[0]}{2 * self.bits}"
        return first_type

    def _writes(self) -> bool:
        if self.kind is Kind.BARRIER:
            return "red" in self.qualifiers
        if self.name == "tcgen05":
            return "ld" in self.qualifiers
        return self.kind not in (Kind.STORE, Kind.CONTROL, Kind.EFFECT) and self.name != "red"

    def __repr__(self) -> str:
        return self.text


@lru_cache(maxsize=1 << 14)
def opcode(text: str) -> Opcode:
    return Opcode("".join(text.split()))
