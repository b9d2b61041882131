"""Searches for uses of shared memory that nothing wrote: in a full block, and in one that a tail guard cuts short."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from ptxlint.analysis.cases.case import Case, invented_sources
from ptxlint.analysis.cases.tails import partial_blocks, sizes_that_fill_blocks
from ptxlint.analysis.confirm import Detector, confirmed
from ptxlint.analysis.faults.premises import Premises, addresses_of
from ptxlint.analysis.faults.unwritten import UnwrittenUse, unwritten_uses
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.leads import typical_and_led
from ptxlint.analysis.library.calls import unfollowed_calls
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.dependence import is_data
from ptxlint.analysis.programs import Program
from ptxlint.analysis.proofs.protocols import uses_shared_memory
from ptxlint.analysis.run import Run
from ptxlint.analysis.searches.long_loops import unfinished_walks, with_longer_loops
from ptxlint.analysis.searches.voters import least_and_all_sizes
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
    verdicts = confirmed(launched, Detector(_uses, _premises, _in_full_blocks), _suspects(typical_and_led(launched)))
    in_full_blocks, tails = len(verdicts), partial_blocks(launched)
    detector = Detector(_uses, _premises, partial(_in_partial_blocks, tails))
    verdicts += confirmed(launched, detector, _suspects(map(trials.of, tails[:1])))
    for number, (use, trial, confidence) in enumerate(verdicts):
        if use.fault.region.name in found:
            continue
        read, *stores = _read_and_stores(kernel, use)
        if _has_left_out_a_write(trial, stores):
            reason = "a read of shared memory is not judged, since code that was not run may write it"
            kernel.left_out.setdefault(reason, read.instruction)
        else:
            found.add(use.fault.region.name)
            operations = [access.value for access in (read, *stores)]
            yield UnwrittenArray(use, trial, confidence, operations, is_in_partial_block=number >= in_full_blocks)


def _uses(run: Run) -> Iterator[UnwrittenUse]:
    return (use for use in unwritten_uses(run, "shared") if use.access)


def _suspects(trials: Iterable[Trial]) -> Iterator[tuple[Trial, UnwrittenUse]]:
    for trial in trials:
        for use in _uses(trial):
            read, *stores = _read_and_stores(trial.kernel, use)
            is_steered_by_data = any(map(is_data, trial.kernel.dependence.of(read.base)))
            if not is_steered_by_data and not any(_may_write_more(trial, store) for store in stores):
                yield trial, use


def _in_full_blocks(trial: Trial, use: UnwrittenUse) -> Iterator[Trial]:
    kept = sizes_that_fill_blocks(trial.launched, _read_and_stores(trial.kernel, use))
    return least_and_all_sizes(trial, use, use.fault.actor.block, kept)


def _in_partial_blocks(tails: Sequence[Case], trial: Trial, use: UnwrittenUse) -> Iterator[Trial]:
    voters = least_and_all_sizes(trial, use, use.fault.actor.block, kept={pin.value for pin in trial.case.pins})
    if first := next(voters, None):
        yield from chain([first], map(trial.launched.once(Trials).of, tails), voters)


def _premises(kernel: Kernel, use: UnwrittenUse) -> Premises:
    """It matters which threads write results, since the real ones may use no such value."""
    accesses = _read_and_stores(kernel, use)
    results = [access for access in kernel.accesses if access.space == "global" and access.data]
    return Premises([access.value for access in (*accesses, *results)], addresses_of(accesses))


def _read_and_stores(kernel: Kernel, use: UnwrittenUse) -> list[Access]:
    return [use.access, *filter(_initializes, kernel.dependence.stores_for(use.access))] if use.access else []


def _initializes(store: Access) -> bool:
    """Any other atomic makes its result from what was there."""
    return store.kind is Kind.STORE or "exch" in store.value.opcode.qualifiers


def _may_write_more(trial: Trial, store: Access) -> bool:
    """True if real inputs may make it fill what the invented ones left: data steers it, or a mode turns it on."""
    sources = invented_sources(trial.launched, [store.value])
    if any(map(is_data, sources)):
        return True
    is_for_an_edge = any(source.name.startswith("%ctaid") for source in sources)
    return bool(sources) and not is_for_an_edge and not trial.has_reached_copies_of([store.value])


def _has_left_out_a_write(trial: Trial, stores: Sequence[Access]) -> bool:
    """True if a call, an instruction or the rest of a loop was not run, and may write the array."""
    if trial.kernel.once(Program).passed_over or any(unfollowed_calls(trial.kernel)):
        return True
    return bool(unfinished_walks(trial, stores) and unfinished_walks(with_longer_loops(trial), stores))
