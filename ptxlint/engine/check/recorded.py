"""Joins the launches of `ptxlint-launches.json` with those that the source shows.

A recorded launch counts if it agrees with all that the source says of some launch. It gives its block in place of a
guessed one. Its sizes are judged beside the invented ones, so that a test's small arrays hide nothing.
"""

import re
from collections.abc import Iterator, Sequence
from math import prod

from ptxlint.analysis.kernel import Kernel
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.core.language import Language
from ptxlint.core.launch import Buffer, Launch, Multiple
from ptxlint.core.settings import StatedLaunch
from ptxlint.inputs.record import Entry, declared_types

_ARRAY = re.compile(r"(\w+).*\[([:1, ]+)\]")


def has_same_parameters(entry: Entry, kernel: Kernel) -> bool:
    names = {parameter.position: parameter.name for parameter in kernel.parameters.values()}
    if len(entry.types) != len(names):
        return False
    if entry.parameters and all(names.values()) and entry.parameters != tuple(names.values()):
        return False
    return kernel.language is Language.NUMBA or entry.types == declared_types(kernel.function)


def has_same_arrays(entry: Entry, types: Sequence[str]) -> bool:
    """Whether the entry is of the overload of a Numba kernel that was compiled for `types`."""

    def dtype_and_rank(spelled: str) -> object:
        array = _ARRAY.fullmatch(spelled)
        return array and (array[1], array[2].count(","))

    return list(map(dtype_and_rank, entry.types)) == list(map(dtype_and_rank, types))


def is_as_stated(entry: Entry, stated: StatedLaunch) -> bool:
    """Stated arguments would change the sizes that the recorded buffers were made for."""
    scalars = dict(zip(entry.parameters, entry.scalars, strict=False))
    pairs = [(stated.block, entry.block), (stated.grid, entry.grid), (stated.shared_bytes, entry.shared_bytes)]
    has_arguments = all(scalars.get(name) == value for name, value in stated.arguments)
    return has_arguments and all(known in (None, recorded) for known, recorded in pairs)


def with_recorded(found: Sequence[Launch], entries: Sequence[Entry]) -> list[Launch]:
    launches: list[Launch] = []
    for launch in found or [Launch()]:
        fitting = [entry for entry in entries if _agrees(launch, entry)]
        blocks = dict.fromkeys(entry.block for entry in fitting if not _is_toy(entry)) if None in launch.block else {}
        launches += [launch._replace(block=block, is_recorded=True) for block in blocks] or [launch]
        launches += (_as_recorded(launch, entry) for entry in fitting)
    return launches


def _is_toy(entry: Entry) -> bool:
    return prod(entry.grid) == 1 and prod(entry.block) <= WARP_SIZE


def _agrees(launch: Launch, entry: Entry) -> bool:
    if not entry.ragged_axes.isdisjoint(launch.exact_axes):
        return False
    if not all(_is_multiple(entry, each) for each in launch.multiples):
        return False
    return all(known in (None, recorded) or recorded is None for known, recorded in _pairs(launch, entry))


def _is_multiple(entry: Entry, multiple: Multiple) -> bool:
    size = dict(enumerate(entry.scalars)).get(multiple.argument)
    if multiple.axis is not None:
        shape = dict(enumerate(entry.shapes)).get(multiple.argument)
        size = dict(enumerate(shape or ())).get(multiple.axis)
    return not size or size % multiple.factor == 0


def _pairs(launch: Launch, entry: Entry) -> Iterator[tuple[float | None, float | None]]:
    yield from zip((*launch.block, *launch.grid), (*entry.block, *entry.grid), strict=True)
    yield launch.shared_bytes, entry.shared_bytes
    # A float is rounded on its way to the kernel, and seldom steers it.
    yield from (pair for pair in zip(launch.arguments, entry.scalars, strict=False) if isinstance(pair[1], int))
    for shape, recorded in zip(launch.shapes, entry.shapes, strict=False):
        yield from zip(shape or (), recorded or (), strict=False)


def _as_recorded(launch: Launch, entry: Entry) -> Launch:
    known = dict(enumerate(launch.arguments))
    scalars = entry.scalars or (None,) * len(entry.types)
    offsets = entry.offsets or (0,) * len(entry.buffers)
    buffers = zip(entry.buffers, offsets, strict=True)
    return launch._replace(
        block=entry.block,
        grid=entry.grid,
        shared_bytes=entry.shared_bytes,
        arguments=tuple(number if known.get(at) is None else known[at] for at, number in enumerate(scalars)),
        shapes=entry.shapes or launch.shapes,
        buffers=tuple(None if size is None else Buffer(size, offset) for size, offset in buffers),
        is_recorded=True,
    )
