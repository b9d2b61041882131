"""The one walk over values or blocks, forwards or backwards."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import inf
from typing import TypeVar

from ptxlint.analysis.ir.values import Value, inside, is_arithmetic

Node = TypeVar("Node")
_MOST_FOLLOWED = 128


def walk(starts: Iterable[Node], following: Callable[[Node], Iterable[Node]], limit: float = inf) -> Iterator[Node]:
    """`starts` and what `following` leads to from them, each once, nearest first.

    Once `limit` values are found, they are still yielded but no longer followed. So a walk that yields fewer than
    `limit` values was complete.
    """
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for value in found:
        yield value
        if len(found) < limit:
            for neighbour in following(value):
                if neighbour not in seen:
                    seen.add(neighbour)
                    found.append(neighbour)


def behind(start: Value, passes: Callable[[Value], bool], limit: float = inf) -> Iterator[Value]:
    """`start` and what it is computed from, through the values that `passes` accepts. No `exit` is among them."""
    return walk([inside(start)], lambda value: map(inside, data_of(value)) if passes(value) else (), limit)


def computed_from(values: Iterable[Value]) -> Iterator[Value]:
    """Yields `values` and their operands, back to the loads, the loop counters, the parameters and the indices."""

    def operands(value: Value) -> Sequence[Value]:
        is_followed = value.op in ("part", "exit") or (is_arithmetic(value) and not value.is_loop_phi)
        return value.args if is_followed else ()

    return (value for value in walk(values, operands, _MOST_FOLLOWED) if value.op != "const")


def data_of(value: Value) -> Sequence[Value]:
    """The arguments of `value`, less a select's condition."""
    return value.args[:2] if value.op in ("selp", "slct") else value.args
