"""The one opcode table, and what an opcode's qualifiers say."""

import re
from collections.abc import Callable
from enum import Enum, auto
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

from ptxlint.ptx.tiles import MATRIX_ROW_BYTES, Tile, tile_of


class Kind(Enum):
    PURE = auto()
    """Each thread's result is a function of that thread's operands."""
    LOAD = auto()
    STORE = auto()
    ATOMIC = auto()
    COLLECTIVE = auto()
    """The result depends on other lanes of the warp."""
    BARRIER = auto()
    CONTROL = auto()
    CALL = auto()
    EFFECT = auto()
    """No register is written. Analyses that do not read `Opcode.effects` assume that any memory may change."""
    OPAQUE = auto()
    """Like an effect, but with a result, which is unknown. Opcodes that the table lacks are of this kind."""


class Form(Enum):
    """How an instruction's address operand leads to the bytes that a lane touches."""

    SCALAR = auto()
    """Each lane moves data between its own address and its own registers."""
    COPY = auto()
    """`cp.async`: each lane moves data between its own two addresses. An operand gives the size."""
    ROWS = auto()
    """`ldmatrix` and `stmatrix`: each of the first 8, 16 or 32 lanes names one row."""
    TILE = auto()
    """`wmma`: the warp names a tile by its start and its stride."""


class Effect(NamedTuple):
    """What an instruction does at one of its addresses."""

    address: int
    """Counts the instruction's address operands from 0."""
    kind: Kind
    """LOAD, STORE or ATOMIC."""
    space: str | None
    """None for a generic address."""
    size: int
    """The bytes that one lane moves at once; 0 for a copy."""
    form: Form = Form.SCALAR
    is_async: bool = False
    """The bytes move some time later, and only a wait says that they have."""
    tile: Tile | None = None


# The names are types, so that mypy rejects a comparison with a mistyped one.
# fmt: off
_Unary = Literal[
    "abs", "bfind", "brev", "clz", "cnot", "cos", "cvta", "ex2", "lg2", "neg", "not", "popc", "rcp", "rsqrt", "sin",
    "sqrt", "tanh", "testp",
]
_Binary = Literal["add", "and", "copysign", "div", "mul", "mul24", "or", "rem", "shl", "shr", "sub", "xor"]
_Ternary = Literal["bfe", "fma", "mad", "mad24", "prmt", "selp", "shf", "slct"]
_OneOrMore = Literal["cvt", "mapa", "mov"]
_TwoOrMore = Literal["max", "min", "set", "setp"]
_FourOrMore = Literal["bfi", "lop3"]
_OtherPure = Literal[
    "bmsk", "clmad", "createpolicy", "dp2a", "dp4a", "fns", "getctarank", "isspacep", "istypep", "sad", "suq", "szext",
    "tex", "tld4", "txq", "vabsdiff", "vabsdiff2", "vabsdiff4", "vadd", "vadd2", "vadd4", "vavrg2", "vavrg4", "vmad",
    "vmax", "vmax2", "vmax4", "vmin", "vmin2", "vmin4", "vset", "vset2", "vset4", "vshl", "vshr", "vsub", "vsub2",
    "vsub4",
]
_Load = Literal["ld", "ldu"]
_Store = Literal["st"]
_Atomic = Literal["atom", "red"]
_Shuffle = Literal["shfl"]
_Vote = Literal["vote"]
_Reduction = Literal["match", "redux"]
_OtherCollective = Literal["activemask", "elect", "mma", "movmatrix"]
_Barrier = Literal["bar", "barrier"]
_Control = Literal["bra", "brx", "exit", "ret", "trap"]
_Call = Literal["call"]
_Effect = Literal[
    "applypriority", "brkpt", "cp", "discard", "fence", "griddepcontrol", "membar", "nanosleep", "pmevent", "prefetch",
    "prefetchu", "setmaxnreg", "stackrestore", "stmatrix", "sured", "sust", "tensormap",
]
_Opaque = Literal[
    "addc", "alloca", "clusterlaunchcontrol", "ldmatrix", "madc", "mbarrier", "multimem", "stacksave", "subc", "suld",
    "tcgen05", "wgmma", "wmma", "unlisted",
]
Name = Literal[
    _Unary, _Binary, _Ternary, _OneOrMore, _TwoOrMore, _FourOrMore, _OtherPure, _Load, _Store, _Atomic, _Shuffle, _Vote,
    _Reduction, _OtherCollective, _Barrier, _Control, _Call, _Effect, _Opaque,
]
# fmt: on


class _Row(NamedTuple):
    name: Name
    kind: Kind
    arity: range


_ANY = 1 << 16
_TABLE = {
    name: _Row(name, kind, range(fewest, most + 1))
    for names, kind, fewest, most in (
        (_Unary, Kind.PURE, 1, 1),
        (_Binary, Kind.PURE, 2, 2),
        (_Ternary, Kind.PURE, 3, 3),
        (_OneOrMore, Kind.PURE, 1, _ANY),
        (_TwoOrMore, Kind.PURE, 2, _ANY),
        (_FourOrMore, Kind.PURE, 4, _ANY),
        (_OtherPure, Kind.PURE, 0, _ANY),
        (_Load, Kind.LOAD, 1, _ANY),
        (_Store, Kind.STORE, 2, _ANY),
        (_Atomic, Kind.ATOMIC, 2, _ANY),
        (_Shuffle, Kind.COLLECTIVE, 3, _ANY),
        (_Vote, Kind.COLLECTIVE, 1, _ANY),
        (_Reduction, Kind.COLLECTIVE, 2, _ANY),
        (_OtherCollective, Kind.COLLECTIVE, 0, _ANY),
        (_Barrier, Kind.BARRIER, 0, _ANY),
        (_Control, Kind.CONTROL, 0, _ANY),
        (_Call, Kind.CALL, 0, _ANY),
        (_Effect, Kind.EFFECT, 0, _ANY),
        (_Opaque, Kind.OPAQUE, 0, _ANY),
    )
    for name in get_args(names)
}


class Omission(Enum):
    """An effect on memory, or on the order of accesses, that `Opcode.effects` leaves out. The value words it."""

    BULK_COPY = "bulk copies (TMA)"
    WARPGROUP_MATRIX = "`wgmma`"
    TENSOR_MEMORY = "`tcgen05`"
    MBARRIER = "`mbarrier`"
    CLUSTER = "the shared memory of other blocks in a cluster"
    MULTIMEM = "`multimem`"
    MATRIX_LAYOUT = "a matrix load or store of this shape and type"
    UNKNOWN = "an instruction that ptxlint does not know"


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
        "arity",
        "bits",
        "comparison",
        "effects",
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
        "unmodelled",
        "vector",
        "writes",
    )

    def __init__(self, text: str) -> None:
        self.text = text
        name, *qualifiers = text.split(".")
        row = _TABLE.get(name) or _TABLE["unlisted"]
        self.name, self.kind = row.name, row.kind
        self.arity = row.arity
        """How many sources it may have, counting each item of a vector."""
        self.qualifiers = frozenset(qualifiers)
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
        """Whether the first operand is a destination, unless that is an address."""
        self.effects = _EFFECTS[self.name](self, spaces) if self.name in _EFFECTS else ()
        self.unmodelled = _unmodelled(self)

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


def _scalar(code: Opcode, _spaces: list[str]) -> tuple[Effect, ...]:
    if code.bits < 8:
        return ()
    return (Effect(0, code.kind, code.space, code.vector * code.bits // 8, is_async="async" in code.qualifiers),)


def _copy(code: Opcode, spaces: list[str]) -> tuple[Effect, ...]:
    if code.qualifiers.isdisjoint(("ca", "cg")) or len(spaces) != 2:
        return ()
    return Effect(1, Kind.LOAD, spaces[1], 0, Form.COPY, True), Effect(0, Kind.STORE, spaces[0], 0, Form.COPY, True)


def _rows(code: Opcode, _spaces: list[str]) -> tuple[Effect, ...]:
    if "m8n8" not in code.qualifiers:
        return ()
    return (Effect(0, Kind.LOAD if code.name == "ldmatrix" else Kind.STORE, "shared", MATRIX_ROW_BYTES, Form.ROWS),)


def _tile(code: Opcode, _spaces: list[str]) -> tuple[Effect, ...]:
    tile = tile_of(code.qualifiers, code.type, code.space)
    if tile is None:
        return ()
    kind = Kind.STORE if "store" in code.qualifiers else Kind.LOAD
    return (Effect(0, kind, code.space, tile.access_bytes, Form.TILE, tile=tile),)


_EFFECTS: dict[Name, Callable[[Opcode, list[str]], tuple[Effect, ...]]] = {
    **dict.fromkeys(get_args(Literal[_Load, _Store, _Atomic]), _scalar),
    "cp": _copy,
    "ldmatrix": _rows,
    "stmatrix": _rows,
    "wmma": _tile,
}
_UNMODELLED: dict[Name, Omission] = {
    "mbarrier": Omission.MBARRIER,
    "multimem": Omission.MULTIMEM,
    "tcgen05": Omission.TENSOR_MEMORY,
    "wgmma": Omission.WARPGROUP_MATRIX,
    "mapa": Omission.CLUSTER,
    "unlisted": Omission.UNKNOWN,
}


def _unmodelled(code: Opcode) -> Omission | None:
    if code.name in _UNMODELLED:
        return _UNMODELLED[code.name]
    if "bulk" in code.qualifiers:
        return None if "prefetch" in code.qualifiers else Omission.BULK_COPY
    if code.name == "cp" and "mbarrier" in code.qualifiers:
        return Omission.MBARRIER
    if code.effects:
        is_remote = "shared::cluster" in code.qualifiers or (code.name != "cp" and "async" in code.qualifiers)
        return Omission.CLUSTER if is_remote else None
    moves_matrix = code.name in ("ldmatrix", "stmatrix") or (code.name == "wmma" and "mma" not in code.qualifiers)
    return Omission.MATRIX_LAYOUT if moves_matrix else None


@lru_cache(maxsize=1 << 14)
def opcode(text: str) -> Opcode:
    return Opcode("".join(text.split()))
