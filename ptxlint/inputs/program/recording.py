"""`--record`: chooses a few of each kernel's launches, and merges them with those that were recorded before."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import prod
from typing import TypeVar

from ptxlint.core.block import padded
from ptxlint.core.errors import UsageError
from ptxlint.core.paths import relative_to
from ptxlint.core.phrases import counted, listed_as_code
from ptxlint.core.sources import Sources, suffix
from ptxlint.inputs.observed import Observed
from ptxlint.inputs.program.modules import LoadedKernel
from ptxlint.inputs.record import FILE_NAME, Entry, declared_types, kernel_name, read_record, write_record
from ptxlint.inputs.unit import Problem, Remark
from ptxlint.source.kernels import parameter_names

MOST_LAUNCHES = 4
"""Of one kernel, for one set of types."""
_POINTER_BYTES = 8
_Item = TypeVar("_Item")


def record_launches(kernels: Sequence[LoadedKernel]) -> list[Remark | Problem]:
    """Gives what there is to say. A file that cannot be written costs no finding."""
    try:
        return list(_record(kernels))
    except UsageError as error:
        return [Problem(str(error))]


def _record(kernels: Sequence[LoadedKernel]) -> Iterator[Remark]:
    root, earlier = read_record()
    fresh: dict[object, list[Entry]] = defaultdict(list)
    builds: dict[object, set[str]] = defaultdict(set)
    unplaced = set()
    for kernel in kernels:
        source = _source(kernel)
        if source is None and not kernel.piece.module.files and not kernel.piece.description.is_library:
            unplaced.add(kernel.name)
        for entry in _entries(kernel, source, root) if source else ():
            fresh[_overload(entry)].append(entry)
            if suffix(entry.file) in (".py", ".ipynb"):
                builds[_overload(entry)].add(kernel.piece.canonical_text)
    # A check could not tell which of a factory's kernels a launch belongs to.
    ambiguous = {fresh.pop(key)[0].kernel for key in builds if len(builds[key]) > 1}
    if unplaced:
        named = listed_as_code(sorted(unplaced))
        yield Remark(f"launches of {named} are not recorded, for want of their file: build with -lineinfo")
    if ambiguous:
        named = listed_as_code(sorted(ambiguous))
        yield Remark(f"launches of {named} are not recorded: several different kernels have that name")
    if not fresh:
        yield Remark(f"no launch of a kernel of this project was seen, so {FILE_NAME} was not written")
        return
    new = [entry for entries in fresh.values() for entry in entries]
    groups: dict[object, list[Entry]] = defaultdict(list)
    for entry in [*new, *_still_true(earlier, new, root)]:
        groups[_overload(entry)].append(entry)
    kept = [entry for group in groups.values() for entry in _chosen(group)]
    write_record(kept)
    names = {(entry.file, entry.kernel) for entry in kept}
    yield Remark(f"{FILE_NAME} now has {counted(len(kept), 'launch', 'launches')} of {counted(len(names), 'kernel')}")


def _source(kernel: LoadedKernel) -> str | None:
    """The user's file that defines the kernel."""
    if kernel.piece.description.is_library:
        return None
    if kernel.frame and os.path.isfile(kernel.frame.path):
        return kernel.frame.path
    return kernel.piece.description.input if suffix(kernel.piece.input) == ".py" else None


def _entries(kernel: LoadedKernel, source: str, root: str) -> Iterator[Entry]:
    file = relative_to(source, root)
    if file is None or "-packages/" in file:
        return
    described = kernel.piece.described(kernel.function.name)
    types = described.types or declared_types(kernel.function)
    names = described.parameter_names
    if not names and kernel.frame:
        text = "\n".join(Sources([root]).lines(source) or ())
        names = parameter_names(text, suffix(source), kernel.frame.line)

    def whole(items: Sequence[_Item]) -> tuple[_Item, ...]:
        return tuple(items) if len(items) == len(types) and any(item is not None for item in items) else ()

    for observed in kernel.observed:
        launch = observed.launch
        if observed.refusal or not all((*launch.grid, *launch.block)):
            continue
        buffers, offsets = _buffers(observed) if not described.slots else ((), ())
        yield Entry(
            file,
            kernel_name(kernel.function),
            whole(names),
            types,
            padded([extent or 1 for extent in launch.grid]),
            padded([extent or 1 for extent in launch.block]),
            launch.shared_bytes or 0,
            whole([None if isinstance(number, int) and number >= 2**63 else number for number in launch.arguments]),
            whole([tuple(extent or 0 for extent in shape) if shape else None for shape in launch.shapes]),
            whole(buffers),
            whole(offsets) if any(offsets) else (),
        )


def _buffers(observed: Observed) -> tuple[Sequence[int | None], Sequence[int]]:
    sizes: list[int | None] = [None] * len(observed.parameters)
    offsets = [0] * len(observed.parameters)
    for pointer in observed.pointers:
        if len(observed.parameters[pointer.parameter]) == _POINTER_BYTES:
            sizes[pointer.parameter] = pointer.size
            offsets[pointer.parameter] = pointer.offset
    return sizes, offsets


def _still_true(earlier: Iterable[Entry], new: Sequence[Entry], root: str) -> Iterator[Entry]:
    """An entry goes when its file does, when its kernel's parameters change, or when its sizes are seen again."""
    launched = {(entry.file, entry.kernel) for entry in new}
    declared = set(map(_declaration, new))
    seen_again = {(_overload(entry), _sizes(entry)) for entry in new}
    for entry in earlier:
        is_redeclared = (entry.file, entry.kernel) in launched and _declaration(entry) not in declared
        is_replaced = (_overload(entry), _sizes(entry)) in seen_again
        if os.path.isfile(os.path.join(root, entry.file)) and not is_redeclared and not is_replaced:
            yield entry


def _chosen(entries: Sequence[Entry]) -> list[Entry]:
    """One for each block, then the smallest and the largest. Sizes that leave spare threads come first."""
    distinct = {(entry.grid, entry.block, entry.shared_bytes, _sizes(entry)): entry for entry in reversed(entries)}
    ranked = sorted(distinct.values(), key=lambda entry: (not entry.ragged_axes, -_threads(entry), repr(entry)))
    for_each_block: dict[object, Entry] = {}
    for entry in ranked:
        for_each_block.setdefault(entry.block, entry)
    extremes = min(ranked, key=_threads), max(ranked, key=_threads)
    return list(dict.fromkeys([*for_each_block.values(), *extremes, *ranked]))[:MOST_LAUNCHES]


def _threads(entry: Entry) -> int:
    return prod(entry.grid) * prod(entry.block)


def _sizes(entry: Entry) -> object:
    return tuple(number for number in entry.scalars if isinstance(number, int)), entry.shapes


def _overload(entry: Entry) -> object:
    return entry.file, entry.kernel, entry.types


def _declaration(entry: Entry) -> object:
    """A Numba kernel, which alone has shapes, takes any types."""
    return entry.file, entry.kernel, entry.parameters, () if entry.shapes else entry.types
