"""Confidence, evidence and labels that the rules about barriers and warp-wide instructions share."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.proofs.deciding_tests import blamed_test
from ptxlint.analysis.proofs.splits import Split
from ptxlint.analysis.threads.iterations import Iteration
from ptxlint.analysis.threads.variation import Reason
from ptxlint.analysis.threads.vectors import members, sides_of
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.rules.rule import Position
from ptxlint.rules.witnesses import thread_name
from ptxlint.rules.wording import pointing_at

_REASONS = {
    Reason.INDEX: "the thread's index is tested against a run-time value, which can fall between two threads",
    Reason.DATA: "threads load different data, and that data decides",
    Reason.ATOMIC: "each thread gets its own result from an atomic, and that result decides",
}
Found = TypeVar("Found")


def surest_of_each(
    faults: Iterable[Found], key: Callable[[Found], Hashable], rank: Callable[[Found], int]
) -> list[Found]:
    """Of the faults that have one key, keeps the first whose rank is highest."""
    surest: dict[Hashable, Found] = {}
    for fault in faults:
        surest[key(fault)] = max(surest.get(key(fault), fault), fault, key=rank)
    return list(surest.values())


def confidence_of(under_the_block: Confidence, launched: Launched) -> Confidence:
    return under_the_block if launched.is_known else under_the_block.at_most(Confidence.LIKELY)


def arrival_evidence(launched: Launched, split: Split) -> Evidence:
    """A warp is drawn only if its own lanes disagree."""
    if split.variation is not None:
        return Evidence("note", _REASONS[split.variation.reason])
    present, absent, threads = split.present, split.absent, split.facts.threads
    when = f" in iteration {split.facts.number + 1}" if isinstance(split.facts, Iteration) else ""
    missing = thread_name(next(members(absent)), launched.shape)
    text = f"{present.bit_count()} of {(present | absent).bit_count()} threads reach it{when}, and {missing} does not"
    warp = next(filter(all, zip(threads.warps_of(present), threads.warps_of(absent), strict=True)), None)
    return Evidence("lanes", text, sides_of(*warp), sides=("reach it", "miss it")) if warp else Evidence("note", text)


def divergence_labels(kernel: Kernel, split: Split | None, sync: Value) -> Iterator[tuple[Position, str]]:
    if split is None:
        return
    if split.fork.branch:
        yield blamed_test(kernel, split.fork.branch, sync.instruction), "the others branch away here"
    yield from pointing_at(split.variation.source if split.variation else None, "threads get different values here")
