"""The types of host code that bear on a launch. They are those of LP64."""

from typing import Literal, NamedTuple


class Type(NamedTuple):
    name: str
    """As a demangled name spells it; "" where that is not known."""
    size: int | None
    kind: Literal["signed", "unsigned", "bool", "float", "record", "auto", "other"]
    struct: str = ""
    """The qualified name of a record that is the user's."""
    item_bytes: int | None = None
    """Only of a pointer: the size of what it points at, or 0 if that is not known."""
    fields: tuple[tuple[str, "Type"], ...] = ()
    """Of a record that is the user's."""

    @property
    def is_integer(self) -> bool:
        return self.kind in ("signed", "unsigned")


BOOL, INT, UNSIGNED = Type("bool", 1, "bool"), Type("int", 4, "signed"), Type("unsigned int", 4, "unsigned")
LONG, SIZE = Type("long", 8, "signed"), Type("unsigned long", 8, "unsigned")
FLOAT, DOUBLE = Type("float", 4, "float"), Type("double", 8, "float")
DIM3, LAUNCH_CONFIG = Type("dim3", 12, "record"), Type("cudaLaunchConfig_t", None, "record")
ARGUMENTS = Type("void* []", None, "record")
AUTO, ENUM, POINTER, OTHER = (
    Type("", None, "auto"),
    Type("", 4, "signed"),
    Type("", 8, "other", item_bytes=0),
    Type("", None, "other"),
)

SOME_NUMBER = Type("", 0, "other")
"""Of arithmetic on a value of no known type."""

_SIZES = {"char": 1, "short": 2, "int": 4, "long": 8, "long long": 8}
_TYPES = {
    type.name: type
    for type in (
        *(Type(name, size, "signed") for name, size in _SIZES.items() if name != "char"),
        *(Type(f"unsigned {name}", size, "unsigned") for name, size in _SIZES.items()),
        *(Type(name, 2, "other") for name in ("__half", "__nv_bfloat16")),
        *(
            Type(f"{name}{count}", size * count, "other")
            for name, size in {"uchar": 1, "char": 1, "int": 4, "uint": 4, "float": 4, "double": 8}.items()
            for count in (2, 3, 4)
        ),
        *(BOOL, FLOAT, DOUBLE, DIM3, LAUNCH_CONFIG, Type("signed char", 1, "signed"), Type("char", 1, "other")),
    )
}
_SYNONYMS = {
    **dict.fromkeys(("unsigned", "uint", "uint32_t"), "unsigned int"),
    **dict.fromkeys(("size_t", "ulong", "uint64_t"), "unsigned long"),
    **dict.fromkeys(("ptrdiff_t", "ssize_t", "int64_t"), "long"),
    "signed": "int",
    "int32_t": "int",
    "int16_t": "short",
    "int8_t": "signed char",
    "half": "__half",
    "uint16_t": "unsigned short",
    "ushort": "unsigned short",
    "uint8_t": "unsigned char",
}
_FIELDS = {
    DIM3: {"x": UNSIGNED, "y": UNSIGNED, "z": UNSIGNED},
    LAUNCH_CONFIG: {"gridDim": DIM3, "blockDim": DIM3, "dynamicSmemBytes": SIZE},
}


def builtin_type(spelling: str) -> Type | None:
    words = spelling.removeprefix("std::").split()
    if len(words) > 1 and ("long" in words or "short" in words):
        words = sorted((word for word in words if word not in ("int", "signed")), key=lambda word: word != "unsigned")
    name = " ".join(words)
    return AUTO if name == "auto" else _TYPES.get(_SYNONYMS.get(name, name))


def narrow_limit(type: Type) -> int | None:
    """The largest value of an integer type that is narrower than `int`."""
    if not type.is_integer or not type.size or type.size >= 4:
        return None
    return (1 << (8 * type.size - (type.kind == "signed"))) - 1


def field_types(type: Type) -> dict[str, Type]:
    return _FIELDS.get(type) or dict(type.fields)


def common_type(left: Type | None, right: Type | None) -> Type | None:
    """By the usual arithmetic conversions."""
    left, right = promoted(left), promoted(right)
    if left is None or right is None:
        return None
    return max(left, right, key=lambda type: (type.kind == "float", type.size, type.kind == "unsigned"))


def promoted(type: Type | None) -> Type | None:
    if type is None or type is SOME_NUMBER:
        return None
    return INT if (type.size or 0) < 4 or type is ENUM else type
