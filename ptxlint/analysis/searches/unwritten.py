"""Searches for uses of shared memory that nothing wrote: in a full block, and in one that a tail guard cuts short."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptxlint.analysis.cases.case import Case, is_invented
from ptxlint.analysis.cases.tails import partial_blocks, sizes_that_fill_blocks
from ptxlint.analysis.confirm import has_reached, invented_sources
from ptxlint.analysis.faults.unwritten import UnwrittenUse, unwritten_uses
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.library.calls import unfollowed_calls
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.programs import Program
from ptxlint.analysis.proofs.protocols import uses_shared_memory
from ptxlint.analysis.searches.vote import (
    is_proven,
    is_unanimous,
    shows,
    starts,
    unfinished_walks,
    with_longer_loops,
)
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.finding import Confidence
from ptxlint.ptx.opcodes import Kind


class UnwrittenArray(NamedTuple):
    use: UnwrittenUse
    trial: Trial
    confidence: Confidence
    operations: Sequence[Value]
    """The read, and the stores to its array."""
    is_in_partial_block: bool


def unwritten_arrays(launched: Launched) -> Iterator[UnwrittenArray]:
    """Yields the first use that stands, for each array."""
    kernel, trials, found = launched.kernel, launched.once(Trials), set[str]()
    if not kernel.once(uses_shared_memory):
        return
    candidates: list[tuple[Trial, Sequence[Case]]] = [(trial, ()) for trial in starts(launched)]
    if partial := partial_blocks(launched):
        candidates.append((trials.of(partial[0]), partial))
    for trial, tails in candidates:
        for use in _uses(trial):
            array = use.fault.region.name
            if array not in found and (verdict := _judged(trial, use, tails)):
                found.add(array)
                yield verdict


def _uses(trial: Trial) -> Iterator[UnwrittenUse]:
    return (use for use in unwritten_uses(trial, "shared") if use.access)


def _judged(trial: Trial, use: UnwrittenUse, tails: Sequence[Case]) -> UnwrittenArray | None:
    """`tails` are the partial blocks that must all show it, and none if the trial's block is full."""
    launched, kernel, read = trial.launched, trial.kernel, use.access
    if read is None:
        return None
    stores = [store for store in kernel.dependence.stores_for(read) if _initializes(store)]
    if _has_data(launched, read.base) or any(_may_write_more(trial, store) for store in stores):
        return None
    if not all(shows(_uses, launched.once(Trials).of(tail), use) for tail in tails):
        return None
    kept = {pin.value for pin in trial.case.pins} if tails else sizes_that_fill_blocks(launched, [read, *stores])
    if not is_unanimous(_uses, trial, use, use.fault.actor.block, kept):
        return None
    if _has_left_out_a_write(trial, stores):
        reason = "a read of shared memory is not judged, since code that was not run may write it"
        kernel.left_out.setdefault(reason, read.instruction)
        return None
    operations = [read.value, *(store.value for store in stores)]
    is_certain = is_proven(trial, operations) and not _may_be_dropped(launched)
    return UnwrittenArray(use, trial, Confidence.PROVEN if is_certain else Confidence.LIKELY, operations, bool(tails))


def _initializes(store: Access) -> bool:
    """Any other atomic makes its result from what was there."""
    return store.kind is Kind.STORE or "exch" in store.value.opcode.qualifiers


def _has_data(launched: Launched, *values: Value) -> bool:
    return any(map(_is_data, launched.kernel.dependence.of(*values)))


def _is_data(source: Value) -> bool:
    return source.op not in ("param", "special")


def _may_write_more(trial: Trial, store: Access) -> bool:
    """True if real inputs may make it fill what the invented ones left: data steers it, or a mode turns it on."""
    sources = invented_sources(trial.launched, [store.value])
    if any(map(_is_data, sources)):
        return True
    is_for_an_edge = any(source.name.startswith("%ctaid") for source in sources)
    return bool(sources) and not is_for_an_edge and not has_reached(trial, [store.value])


def _has_left_out_a_write(trial: Trial, stores: Sequence[Access]) -> bool:
    """True if a call, an instruction or the rest of a loop was not run, and may write the array."""
    if trial.kernel.once(Program).passed_over or any(unfollowed_calls(trial.kernel)):
        return True
    return bool(unfinished_walks(trial, stores) and unfinished_walks(with_longer_loops(trial), stores))


def _may_be_dropped(launched: Launched) -> bool:
    """True if an invented input decides which threads write a result, so that the real ones may use no such value."""
    results = [access.value for access in launched.kernel.accesses if access.space == "global" and access.data]
    sources = launched.kernel.dependence.of(*(node for result in results for node in (result.block, result.guard)))
    return any(is_invented(launched, source) for source in sources)
