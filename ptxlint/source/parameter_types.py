"""The types of a C++ kernel's parameters, as the dtypes of the NumPy values that fit them."""

import re
from collections.abc import Iterable, Mapping, Sequence

from ptxlint.core.calls import Declared
from ptxlint.ptx.names import split_items
from ptxlint.source.kernels import KernelDefinition
from ptxlint.source.structs import Definitions

_QUALIFIER = re.compile(r"\b(?:const|volatile|__restrict__|__restrict|__grid_constant__)\b|\b(?:cuda::)?std::")
_COMPLEX = re.compile(r"(?:\w+::)*complex ?< ?(float|double) ?>")
_FIXED_WIDTH = re.compile(r"(u?int(?:8|16|32|64))_t")
_INTEGER_WORDS = {"signed", "unsigned", "char", "short", "int", "long"}
_DTYPES = {
    "float": "float32",
    "double": "float64",
    "half": "float16",
    "__half": "float16",
    "bool": "boolean",
    "size_t": "uint64",
    "ssize_t": "int64",
    "ptrdiff_t": "int64",
    "uint": "uint32",
    "cuComplex": "complex64",
    "cuFloatComplex": "complex64",
    "cuDoubleComplex": "complex128",
}
_DEEPEST = 4
"""Of names that stand for one another."""


class ParameterTypes:
    def __init__(self, text: str, options: Iterable[str]) -> None:
        """`options` are the compiler's."""
        self._definitions = Definitions("string.cu", text)
        defined = re.findall(r"(?:^|\s)(?:-D\s*|--define-macro[= ])(\w+)=?((?:(?!\s-).)*)", " ".join(options))
        self._given: Mapping[str, str] = dict(defined)

    def of(self, kernel: KernelDefinition, names: Sequence[str], compiled: Sequence[str]) -> tuple[Declared, ...]:
        """`compiled` has the types that a mangled name gives, if any. They have a template's arguments filled in."""
        body = "\n".join(self._definitions.text.split("\n")[kernel.first - 1 : kernel.last])
        if compiled:
            declared = [_declared(spelling, spelling) for spelling in compiled]
        elif kernel.is_template:
            return ()
        else:
            items = zip(split_items(kernel.parameters[1:-1]), names, strict=False)
            written = [re.sub(rf"\b{name}\s*(\[[^\]]*\])?\s*$", _pointer_for_array, item) for item, name in items]
            declared = [_declared(spelling, self._expanded(spelling, _DEEPEST)) for spelling in written]
        casts = {position for position, name in enumerate(names) if _is_cast(name, body)}
        return tuple(type._replace(is_cast=position in casts) for position, type in enumerate(declared))

    def _expanded(self, spelling: str, depth: int) -> str:
        """A name with several definitions, as in the arms of an `#if`, becomes a question mark."""

        def meaning(word: re.Match[str]) -> str:
            name = word[0]
            found = {*self._definitions.macros.get(name, ()), *self._definitions.aliases.get(name, ())}
            found = {self._given[name]} if name in self._given else found
            if not found:
                return name
            return self._expanded(found.pop(), depth - 1) if len(found) == 1 and depth else "?"

        return re.sub(r"(?<![\w:])\w+", meaning, spelling)


def _pointer_for_array(declarator: re.Match[str]) -> str:
    return "*" if declarator[1] else ""


def _is_cast(name: str, body: str) -> bool:
    return re.search(rf"\*\s*(?:const\s*)?(?:\)|>\s*\()[\s(&]*{name}\b", body) is not None


def _declared(spelling: str, expanded: str) -> Declared:
    plain = " ".join(_QUALIFIER.sub(" ", expanded).split())
    shown = " ".join(_QUALIFIER.sub(" ", spelling).split()).replace(" *", "*")
    return Declared(shown, _dtype(plain.removesuffix("*").strip()), is_pointer=plain.endswith("*"))


def _dtype(type: str) -> str:
    words = type.split()
    if words and _INTEGER_WORDS.issuperset(words):
        bits = 8 if "char" in words else 16 if "short" in words else 64 if "long" in words else 32
        return f"{'u' if 'unsigned' in words else ''}int{bits}"
    if fixed := _FIXED_WIDTH.fullmatch(type.removeprefix("own_")):
        return fixed[1]
    if number := _COMPLEX.fullmatch(type):
        return "complex64" if number[1] == "float" else "complex128"
    return _DTYPES.get(type, "")
