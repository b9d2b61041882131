"""Operands for each PTX type: its edge values, and seeded random ones. All are given as bits."""

import itertools
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from random import Random

import numpy as np
from numpy.typing import NDArray

THREADS = 4096
Words = NDArray[np.uint64]


@dataclass(frozen=True)
class Kind:
    name: str
    bits: int
    """The register's width. It is 1 for a predicate."""
    edges: tuple[int, ...]
    draws: tuple[Callable[[Random], int], ...]
    """Each is used for an equal run of the threads that get no edge values."""


def integer(name: str, bits: int) -> Kind:
    size = 1 << bits
    powers = [1 << power for power in (7, 8, 15, 16, 23, 24, 31, 32, 53, 63) if power < bits]
    values = [0, 1, 2, 3, 31, 32, 33, 63, 64, 65, -1, -2, size // 2 + 1, size // 3, *powers]
    values += [power - 1 for power in powers] + [-power for power in powers[3:]] + [(1 << 24) + 1, (1 << 53) + 1]
    draws = (
        lambda random: random.getrandbits(bits),
        lambda random: random.choice((1, -1)) * random.getrandbits(random.randrange(1, bits)) % size,
        lambda random: random.randrange(70),
    )
    return Kind(name, max(bits, 16), tuple(dict.fromkeys(value % size for value in values)), draws)


def floating(name: str, exponent_bits: int, fraction_bits: int) -> Kind:
    sign = 1 << (exponent_bits + fraction_bits)
    smallest = 1 << fraction_bits
    infinity = sign - smallest
    bias = (1 << (exponent_bits - 1)) - 1

    def power(exponent: int) -> int:
        return min(max(bias + exponent, 0) * smallest, infinity)

    one, half = power(0), smallest // 2
    signed = [0, 1, smallest - 1, smallest, one, power(-1), power(1) + half // 2, infinity - 1, infinity]
    signed += [power(31), power(63), infinity + half + 5]
    others = [smallest + 1, half, one - 2, one - 1, one + 1, one + half, power(-fraction_bits - 1), power(bias)]
    others += [power(bias - 1), power(7), power(16), power(31) - 1, power(32), power(64), infinity + 1, sign - 1]
    edges = dict.fromkeys([*signed, *(sign | value for value in signed), *others])

    def near(centre: int, reach: int, is_short: bool = False) -> Callable[[Random], int]:
        def draw(random: Random) -> int:
            dropped = random.randrange(fraction_bits) if is_short else 0
            magnitude = power(centre + random.randint(-reach, reach)) + (
                random.getrandbits(fraction_bits) >> dropped << dropped
            )
            return random.choice((0, sign)) | min(magnitude, infinity - 1)

        return draw

    draws = (
        lambda random: random.randrange(2 * sign),
        near(0, 3),
        near(0, min(bias // 2, 34), is_short=True),  # short fractions make ties
        near(0, min(bias // 2, 14)),
        near(-bias // 2, 3),  # products underflow
        near(-bias, 3),
        lambda random: one + random.choice((1, -1)) * random.getrandbits(random.randint(1, fraction_bits)),
    )
    return Kind(name, exponent_bits + fraction_bits + 1, tuple(edges), draws)


def pair(element: Kind) -> Kind:
    def twice(draw: Callable[[Random], int]) -> Callable[[Random], int]:
        return lambda random: draw(random) | draw(random) << element.bits

    edges = tuple(low | high << element.bits for low, high in zip(element.edges, reversed(element.edges), strict=True))
    return Kind(f"{element.name}x2", 2 * element.bits, edges, tuple(map(twice, element.draws)))


def between(type_name: str, low: float, high: float) -> Kind:
    """Evenly spread values of "f32" or "f64"."""

    def draw(random: Random) -> int:
        packed = struct.pack("<f" if type_name == "f32" else "<d", random.uniform(low, high))
        return int.from_bytes(packed, "little")

    return Kind(type_name, int(type_name[1:]), (), (draw,))


_HALVES = [floating("f16", 5, 10), floating("bf16", 8, 7)]
_KINDS = [
    Kind("pred", 1, (0, 1), (lambda random: random.getrandbits(1),)),
    *(integer(f"{letter}{bits}", bits) for letter in "bsu" for bits in (8, 16, 32, 64)),
    *(pair(integer(name, 16)) for name in ("s16", "u16")),
    *_HALVES,
    *map(pair, _HALVES),
    floating("f32", 8, 23),
    floating("f64", 11, 52),
    integer("tf32", 32),
    integer("e4m3x2", 16),
    integer("e5m2x2", 16),
]
KINDS = {kind.name: kind for kind in _KINDS}


@cache
def operands(kinds: Sequence[Kind], seed: int) -> Words:
    """A row for each thread. Up to half of them combine edge values."""
    random = Random(" ".join(kind.name for kind in kinds) + "+" * seed)
    rows = list(itertools.product(*(kind.edges for kind in kinds[:3])))
    if len(rows) > THREADS // 2:
        rows = random.sample(rows, THREADS // 2)
    rows = [(*row, *(random.choice(kind.edges) for kind in kinds[3:])) for row in rows]
    remaining = THREADS - len(rows)
    for position in range(remaining):
        rows.append(tuple(kind.draws[position * len(kind.draws) // remaining](random) for kind in kinds))
    return np.array(rows, np.uint64)
