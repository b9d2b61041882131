"""Completes what is known of a kernel's arguments into a signature, and revises that after a typing error."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from .arguments import RNG_STATE, Argument
from .plausible import Typing
from .usage import Kind, Use, Value

_MIN_NESTED_LENGTH = 3


class Choice(NamedTuple):
    """The guess for one argument, short of its width."""

    kind: Kind
    ndim: int
    doubtful: bool = False
    """True if the argument would compile as an integer and as a float."""


class Guess:
    def __init__(
        self, known: Sequence[Argument], uses: Sequence[Use], choices: dict[Use, Choice] | None = None
    ) -> None:
        self._known = known
        self._uses = uses
        for argument, use in zip(known, uses, strict=True):
            if use.items is not None and argument.items is not None:
                use.items += [Use() for _ in argument.items[len(use.items) :]]
        self._choices = choices or _choose(known, uses)

    @property
    def is_certain(self) -> bool:
        return all(argument.is_complete for argument in self._known)

    @property
    def ranks(self) -> list[int]:
        return [self._choices[use].ndim for use in _paired(self._known, self._uses)]

    @property
    def open_lines(self) -> set[tuple[str, int]]:
        """The lines that an argument of a guessed type reaches."""
        pairs = _paired(self._known, self._uses).items()
        return {line for use, argument in pairs if not argument.is_complete for line in use.lines}

    def signature(self, typing: Typing) -> str:
        def guessed(use: Use) -> Argument:
            if use.items is not None:
                return Argument(items=tuple(map(guessed, use.items)))
            return Argument(self._dtype(use, typing), self._choices[use].ndim)

        def completed(known: Argument, use: Use) -> Argument:
            is_layout_open = known.ndim is None and known.layout == "C"
            return known.completed_by(guessed(use))._replace(layout=typing.layout if is_layout_open else known.layout)

        return f"void({', '.join(map(str, map(completed, self._known, self._uses)))})"

    def revisions(self, places: Sequence[tuple[str, int]]) -> Iterator[Guess]:
        """Guesses that differ in the arguments which reach the lines of an error, the likeliest first."""
        free = _paired(self._known, self._uses)
        suspects: list[Use] = []
        for place in places:
            suspects += [use for use in free if place in use.lines and use not in suspects]
        retypable = [use for use in suspects if not free[use].dtype and not use.fields and not use.is_rng_state]
        arrays = [use for use in retypable if self._choices[use].ndim]
        for kind in (Kind.INTEGER, Kind.COMPLEX, Kind.FLOAT):
            changeable = [use for use in retypable if self._choices[use].kind != kind and not use.needs_integer]
            for group in [*([use] for use in changeable), [use for use in changeable if use in arrays], changeable]:
                yield self._with({use: Choice(kind, self._choices[use].ndim) for use in group})
        for use in suspects:
            if free[use].ndim is None:
                yield self._with({use: self._choices[use]._replace(ndim=self._choices[use].ndim + 1)})

    def _with(self, changes: dict[Use, Choice]) -> Guess:
        return Guess(self._known, self._uses, self._choices | changes)

    def _dtype(self, use: Use, typing: Typing) -> str:
        if use.is_rng_state:
            return RNG_STATE
        if use.fields:
            fields = []
            for name, part in use.fields.items():
                dtype = self._dtype(part, typing)
                shape = (max(part.largest_index + 1, _MIN_NESTED_LENGTH),) * self._choices[part].ndim
                value = f"({dtype}, {shape})" if shape else dtype
                fields.append(f"{name}={value}" if name.isidentifier() else f"**{{{name!r}: {value}}}")
                if typing.is_contrary:
                    fields.append(f"_after_{len(fields)}=int{typing.float_bits}")
            return f"record({', '.join(fields)})"
        kind, ndim, doubtful = self._choices[use]
        if doubtful and typing.is_contrary:
            kind = Kind.INTEGER if kind == Kind.FLOAT else Kind.FLOAT
        if kind == Kind.BOOL:
            return "boolean"
        if kind == Kind.COMPLEX:
            return f"complex{2 * typing.float_bits}"
        narrow = typing.narrow_dtype if ndim and (typing.narrows_outputs or not use.stored) else None
        if narrow and (kind == Kind.FLOAT or "int" in narrow):
            return narrow
        if kind == Kind.INTEGER:
            # A scalar is most often a Python int.
            return f"int{typing.integer_bits}" if ndim or use not in self._uses else "int64"
        return f"float{typing.float_bits}"


def _paired(known: Sequence[Argument], uses: Sequence[Use]) -> dict[Use, Argument]:
    """What is known of each argument, of each field of one, and of each item of a tuple."""
    pairs = {}
    for argument, use in zip_longest(known[: len(uses)], uses, fillvalue=Argument()):
        assert isinstance(use, Use)
        pairs[use] = argument
        pairs |= _paired([], list(use.fields.values())) | _paired(argument.items or [], use.items or [])
    return pairs


def _choose(known: Sequence[Argument], uses: Sequence[Use]) -> dict[Use, Choice]:
    everything = _paired(known, uses)
    dtypes = {use: argument.dtype for use, argument in everything.items() if argument.dtype}
    integers = {use for use in everything if "int" in dtypes.get(use, "int" * (use.needs_integer or use.seems_integer))}
    complexes = {use for use in everything if "complex" in dtypes.get(use, "complex" * use.needs_complex)}

    def is_integer(value: Value, itself: Use) -> bool:
        others = value.terms - {itself}
        return value.kind <= Kind.INTEGER and others <= integers and (value.kind == Kind.INTEGER or bool(others))

    def is_literal(value: Value) -> bool:
        return value.kind in (Kind.BOOL, Kind.LITERAL) and not value.terms

    settled = -1
    while settled != len(integers) + len(complexes):
        settled = len(integers) + len(complexes)
        for use in everything:
            if use in dtypes:
                continue
            if any(value.kind == Kind.COMPLEX or value.sources & complexes for value in use.stored):
                complexes.add(use)
            computed = [value for value in use.stored if not is_literal(value)]
            if computed:
                if all(is_integer(value, use) for value in computed):
                    integers.add(use)
            elif any(value.kind == Kind.INTEGER or is_integer(value, use) for value in use.compared):
                integers.add(use)

    def choice(use: Use) -> Choice:
        if use in complexes and not use.needs_integer:
            return Choice(Kind.COMPLEX, use.ndim)
        if use in integers:
            return Choice(Kind.INTEGER, use.ndim, doubtful=use.ndim > 0 and not use.needs_integer)
        if (
            not use.is_computed_on
            and (use.is_tested or use.stored)
            and all(value.kind == Kind.BOOL for value in use.stored)
        ):
            return Choice(Kind.BOOL, use.ndim)
        return Choice(Kind.FLOAT, use.ndim, doubtful=use.is_exponent and not use.ndim)

    return {use: choice(use) for use in everything}
