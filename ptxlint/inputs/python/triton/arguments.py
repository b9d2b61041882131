"""Gives each parameter of a Triton kernel the type or the constant that a launch would.

What no launch, configuration or default settles is guessed so that the guess raises no finding: tiles are small, and a
stride is 1, which is the value that Triton specialises for.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .launches import OPTIONS, Arguments, Given
from .roles import Role, Roles
from .tuples import item_name

_REAL_NAME = re.compile(r"eps|scale|alpha|beta|gamma|temp|softcap|smooth|dropout|prob|\blr\b|^p$", re.IGNORECASE)
_FLAG_NAME = re.compile(r"(?:is|has|use|do|with|return|even|store|save)_", re.IGNORECASE)
_ROW, _TILE = 128, 32
_USUAL_ALIGNMENT = 16
CONSTANT = "constexpr"


class Guess(NamedTuple):
    turn: int = 0
    """Which outcome the tests of guessed constants take: 0 for true flags and the first of several modes."""
    real: str = "fp32"
    unrolled: int = 2
    other: int = 32
    has_constant_strides: bool = True
    has_constant_factors: bool = True
    """If false, a guessed constant that multiplies an index is an unknown number."""


GUESSES = (
    Guess(),
    Guess(turn=1),
    Guess(unrolled=16, other=1024),
    Guess(real="fp16", other=1024),
    Guess(has_constant_strides=False),
)
"""Best first. `tl.dot` needs sides of 16, and a `static_assert` may want a length that whole tiles divide."""


class Leaf(NamedTuple):
    """A parameter, or an item of one that is a tuple."""

    path: tuple[int, ...]
    name: str
    type: str
    value: Any = NotImplemented
    is_aligned: bool = False
    is_guessed: bool = False
    """True for a `tl.constexpr` that no launch gives."""


class Signature(NamedTuple):
    types: dict[str, Any]
    """A tuple has a tuple of types."""
    leaves: list[Leaf]
    options: dict[str, int]

    @property
    def constants(self) -> dict[tuple[int, ...], Any]:
        return {leaf.path: leaf.value for leaf in self.leaves if leaf.type == CONSTANT}

    @property
    def passed(self) -> list[Leaf]:
        """The parameters of the PTX."""
        return [leaf for leaf in self.leaves if leaf.type != CONSTANT]

    @property
    def guessed(self) -> list[str]:
        return [f"{leaf.name}={leaf.value}" for leaf in self.leaves if leaf.is_guessed]

    @property
    def key(self) -> str:
        """Equal for two that compile alike."""
        return repr((self.types, self.constants, [leaf.is_aligned for leaf in self.passed], self.options))


class _Place(NamedTuple):
    """Where a leaf stands, and what is known of it."""

    parameter: Any
    path: tuple[int, ...]
    name: str
    known: Given
    used: set[Role]


class Signatures:
    """Those of one kernel under one launch."""

    def __init__(self, kernel: Any, given: Arguments, language: Any) -> None:
        """`kernel` is a JITFunction, and `language` is `triton.language`."""
        self._kernel = kernel
        self._given = given
        self._language = language
        self.roles = _roles(kernel.fn, frozenset(name for name, known in given.items() if known.is_number))

    def under(self, guess: Guess) -> Signature:
        leaves: list[Leaf] = []

        def type_of(place: _Place) -> Any:
            if (items := self._items(place)) is not None:
                return tuple(map(type_of, items))
            leaves.append(self._leaf(place, guess))
            return leaves[-1].type

        types = {place.name: type_of(place) for place in self._parameters()}
        options = {name: value for name in OPTIONS if isinstance(value := self._given.get(name, Given()).value, int)}
        strides = self._open_strides()
        if any(leaf.type == CONSTANT and leaf.path in strides for leaf in leaves):
            # Beside an index whose stride is only guessed to be 1, any other stride would look like a row's pitch.
            leaves = [leaf._replace(value=1) if leaf.path in strides else leaf for leaf in leaves]
        return Signature(types, leaves, options)

    def turns(self, signature: Signature) -> int:
        """How many it takes to see the code on each side of the guessed flags and modes."""
        names = [leaf.name for leaf in signature.leaves if leaf.is_guessed]
        sides = [2 for name in names if Role.TWO_SIDED in self.roles.of.get(name, ())]
        return max([1, *sides, *(len(self.roles.compared_with[name]) for name in names)])

    def has_open_factor(self) -> bool:
        """True if something that may be an increment of 1, and is no stride, multiplies an index."""
        return any(_is_open_factor(place) and not _is_stride(place) for place in self._places())

    def _open_strides(self) -> set[tuple[int, ...]]:
        places = (place for place in self._places() if Role.POINTER not in place.used)
        return {place.path for place in places if place.known.value is NotImplemented and _is_stride(place)}

    def _parameters(self) -> Iterator[_Place]:
        for index, parameter in enumerate(self._kernel.params):
            takes_default = parameter.has_default and self._given
            known = self._given.get(parameter.name) or Given(parameter.default if takes_default else NotImplemented)
            yield _Place(parameter, (index,), parameter.name, known, self.roles.of.get(parameter.name, set()))

    def _places(self) -> Iterator[_Place]:
        for place in self._parameters():
            yield from self._items(place) or [place]

    def _items(self, place: _Place) -> list[_Place] | None:
        """None unless it is a tuple whose items have types of their own."""
        parameter, known = place.parameter, place.known
        if parameter.is_constexpr or known.value is None:
            return None
        items = known.items
        if items is None and isinstance(known.value, tuple):
            items = tuple(map(Given, known.value))
        if items is None and place.name in self.roles.lengths:
            items = (known._replace(dtype=None),) * self.roles.lengths[place.name]
        return None if items is None else self._each_item(place, items)

    def _each_item(self, place: _Place, items: tuple[Given, ...]) -> list[_Place]:
        return [
            _Place(
                place.parameter,
                (*place.path, index),
                item_name(place.name, index),
                item,
                self.roles.of_item(place.name, index, len(items)),
            )
            for index, item in enumerate(items)
        ]

    def _leaf(self, place: _Place, guess: Guess) -> Leaf:
        parameter, path, name, known, used = place
        if parameter.is_constexpr and known.value is NotImplemented:
            if parameter.has_default and name not in self._given:
                return Leaf(path, name, CONSTANT, parameter.default, is_guessed=True)
            if not guess.has_constant_factors and _is_open_factor(place):
                return Leaf(path, name, "i32")
            return Leaf(path, name, CONSTANT, self._guessed_constant(place, guess), is_guessed=True)
        if parameter.is_constexpr or known.value is None or isinstance(known.value, str | self._language.dtype):
            return Leaf(path, name, CONSTANT, known.value)
        # As for a launch with torch's tensors and the usual sizes.
        is_aligned = not parameter.do_not_specialize and not parameter.do_not_specialize_on_alignment
        if Role.POINTER in used:
            element = _element(known.dtype, "i32" if Role.TO_INTEGERS in used else guess.real)
            return Leaf(path, name, f"*{element}", is_aligned=is_aligned)
        if _is_specialized_to_one(place, guess):
            return Leaf(path, name, CONSTANT, 1)
        kind = _scalar(place)
        is_multiple = known.value is NotImplemented or known.value % _USUAL_ALIGNMENT == 0
        return Leaf(path, name, kind, known.value, is_aligned and kind in ("i32", "i64") and is_multiple)

    def _guessed_constant(self, place: _Place, guess: Guess) -> Any:
        _, _, name, known, used = place
        if known.items is not None or name in self.roles.lengths:
            items = self._each_item(place, known.items or (known,) * self.roles.lengths[name])
            return tuple(
                self._guessed_constant(item, guess) if item.known.value is NotImplemented else item.known.value
                for item in items
            )
        if Role.DTYPE in used:
            return self._language.float32
        if Role.PRECISION in used:
            return "tf32"
        if Role.UNROLLED in used:
            return guess.unrolled
        if Role.SIZE in used:
            return _ROW if sum(Role.SIZE in each for each in self.roles.of.values()) == 1 else _TILE
        if _is_stride(place):
            return 1
        modes = self.roles.compared_with[name]
        if guess.turn < len(modes):
            return modes[guess.turn]
        if modes and Role.INTEGER not in used:
            return f"not {modes[0]}" if isinstance(modes[0], str) and Role.TWO_SIDED in used else modes[0]
        if Role.INTEGER not in used and (Role.FLAG in used or _FLAG_NAME.match(name)):
            return guess.turn == 0
        return 0.5 if Role.INTEGER not in used and _REAL_NAME.search(name) else guess.other


@functools.cache
def _roles(function: Any, numbers: frozenset[str]) -> Roles:
    return Roles(function, numbers.__contains__)


def _is_stride(place: _Place) -> bool:
    return place.known.is_stride or is_stride_name(place.name)


def is_stride_name(name: str) -> bool:
    return "stride" in name.lower() or bool(re.fullmatch(r"s_\w+|ld[a-z]", name))


def _is_open_factor(place: _Place) -> bool:
    is_factor = {Role.FACTOR, Role.INTEGER} <= place.used and place.used.isdisjoint((Role.SIZE, Role.UNROLLED))
    return is_factor and place.known.value is NotImplemented


def _is_specialized_to_one(place: _Place, guess: Guess) -> bool:
    """Triton makes a constant of an integer argument of 1, unless it is told not to, or the parameter has a type."""
    parameter, value = place.parameter, place.known.value
    if parameter.do_not_specialize or parameter.annotation_type:
        return False
    if value is NotImplemented:
        return guess.has_constant_strides and _is_stride(place) and Role.RECEIVER not in place.used
    return value == 1 and not isinstance(value, float | bool)


def _element(dtype: str | None, otherwise: str) -> str:
    match = re.fullmatch(r"(float|int|uint)(\d+)", dtype or "")
    return {"float": "fp", "int": "i", "uint": "u"}[match[1]] + match[2] if match else otherwise


def _scalar(place: _Place) -> str:
    value = place.known.value
    if annotated := place.parameter.annotation_type:
        return str(annotated)
    if isinstance(value, bool):
        return "i1"
    if isinstance(value, int):
        return "i32" if abs(value) < 1 << 31 else "i64"
    is_real = isinstance(value, float) or (Role.INTEGER not in place.used and _REAL_NAME.search(place.name))
    return "fp32" if is_real else "i32"
