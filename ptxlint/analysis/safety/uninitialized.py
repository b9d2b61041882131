"""Reads of shared memory that no thread has written, and whose values matter.

A write counts if it comes before the barrier that follows the read: where it comes too late, that is a race. An array
is given up on once something may have written it that the run does not show. To see whether a value matters, the block
is run twice more with opposite garbage in its place, and what it writes to global memory is compared.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.dryrun.inputs import Poison
from ptxlint.analysis.dryrun.run import execute
from ptxlint.analysis.dryrun.taint import BLOCK, BOUND, DATA, PARAMETER, UNKNOWN
from ptxlint.analysis.dryrun.trace import Gap, Mask, Placed, Sync, Touch, Trace
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.proofs.protocols import unmodelled_protocols, uses_shared_memory
from ptxlint.analysis.safety.scenarios import SMALL_SIZES, Scenarios
from ptxlint.analysis.safety.shared_cells import SharedCells
from ptxlint.ptx.opcodes import Form, Kind

_GARBAGE = (0x4F, 0xCF)
"""As bytes of an integer or a float of any width, a large positive and a large negative number."""
_MOST_TRIED = 64
"""Each line takes two more runs."""
_FULL_BLOCKS = (2, 0)
"""Before the last one. With none, a tile that each round refills in part has nothing left from the round before."""
_NEVER = 1 << 30


class UnwrittenRead(NamedTuple):
    """The reads of one array by one line."""

    touch: Touch
    trace: Trace
    array: Placed
    thread: int
    address: int
    threads: dict[int, Mask]
    """By the index of each event."""
    taint: int
    """Of the reads, and of all the writes to that array."""


def unwritten_reads(kernel: Kernel, trace: Trace) -> dict[object, UnwrittenRead]:
    """Of this one run, whether or not their values matter."""
    shared = SharedCells(kernel, trace)
    written = np.full(shared.count, _NEVER)
    """The first phase in which each cell is."""
    given_up: dict[int | None, int] = {}
    taints: dict[int | None, int] = {}
    phases, phase = np.zeros(len(shared.touches), np.int64), 0
    for at, event in enumerate(trace.events):
        if type(event) is Sync and event.value.opcode.kind is Kind.BARRIER and not event.visit.detour:
            phase += "warp" not in event.value.opcode.qualifiers and event.mask.sum() == trace.visits[0].mask.sum()
        elif type(event) is Sync and event.value.instruction in kernel.unfollowed:
            given_up.setdefault(None, phase)
        elif type(event) is Gap:
            for row in np.flatnonzero(~shared.reads).tolist():
                if shared.touches[row].visit.block in event.loop and not _only_updates(shared.touches[row]):
                    given_up.setdefault(_start(shared.arrays[row]), phase)
        for row in shared.rows_of.get(at, ()):
            touch, start, phases[row] = shared.touches[row], _start(shared.arrays[row]), phase
            if touch.access.kind is not Kind.LOAD and not _only_updates(touch):
                cells = shared.possible(row)
                written[cells] = np.minimum(written[cells], phase)
                taints[start] = taints.get(start, 0) | touch.taint | touch.control
                if touch.taint & (DATA | UNKNOWN) or (touch.control & UNKNOWN and not touch.visit.detour):
                    given_up.setdefault(start, phase)
    written[0] = -1
    is_unwritten = written[shared.cells] > phases[:, None]
    for rows in shared.rows_of.values():
        if len(rows) > 1:
            # The rest of an access that has some written bytes is a struct's padding.
            is_unwritten[rows.start : rows.stop] = is_unwritten[rows.start : rows.stop].all(axis=0)
    found: dict[object, UnwrittenRead] = {}
    for row in np.flatnonzero(is_unwritten.any(axis=1)).tolist() if shared.touches else ():
        touch, array = shared.touches[row], shared.arrays[row]
        if array is None or touch.visit.detour or (touch.taint | touch.control) & UNKNOWN or touch.taint & DATA:
            continue
        if min(given_up.get(array.address, _NEVER), given_up.get(None, _NEVER)) <= phases[row]:
            continue
        place, thread = touch.access.instruction.location, int(is_unwritten[row].argmax())
        key = array.address, (place.file, place.line) if place else touch.access.base
        taint = touch.taint | touch.control | taints.get(array.address, 0) | taints.get(None, 0)
        address = shared.address(int(shared.cells[row, thread]))
        threads = found.setdefault(key, UnwrittenRead(touch, trace, array, thread, address, {}, taint)).threads
        at = int(shared.events[row])
        threads[at] = threads.get(at, False) | is_unwritten[row]
    return found


def _start(array: Placed | None) -> int | None:
    return array.address if array else None


def _only_updates(touch: Touch) -> bool:
    return touch.access.kind is Kind.ATOMIC and "exch" not in touch.access.value.opcode.qualifiers


def uninitialized_reads(launched: Launched) -> list[UnwrittenRead]:
    """The first that matters, for each array."""
    if not launched.kernel.once(uses_shared_memory) or launched.once(unmodelled_protocols):
        return []
    scenarios, found, tried = launched.once(Scenarios), {}, 0
    scenarios.name_what_is_not_run("unwritten reads")
    for read in _candidates(scenarios):
        if read.array in found:
            continue
        if (tried := tried + 1) > _MOST_TRIED:
            reason = f"unwritten shared memory is read on more lines than ptxlint's limit of {_MOST_TRIED}"
            launched.kernel.left_out.setdefault(reason, read.touch.access.instruction)
            break
        if _matters(scenarios, read):
            found[read.array] = read
    return list(found.values())


def _candidates(scenarios: Scenarios) -> Iterator[UnwrittenRead]:
    interior = scenarios.interior
    in_full_block = scenarios.of(unwritten_reads, interior)
    yield from (read for key, read in in_full_block.items() if _survives(scenarios, key, read))
    guards = 0
    for touch in interior.events:
        if type(touch) is Touch and touch.space == "shared" and touch.access.kind is Kind.STORE:
            guards |= touch.control if touch.control & BLOCK else 0
    last = scenarios.last_block() if guards and not guards & PARAMETER else None
    if last is not None:
        reads = scenarios.of(unwritten_reads, last).items()
        yield from (read for key, read in reads if key not in in_full_block and _survives(scenarios, key, read))
    elif guards & PARAMETER:
        for full_blocks in _FULL_BLOCKS:
            half = scenarios.of(unwritten_reads, _partial_block(scenarios, full_blocks, 2))
            for key, read in half.items():
                is_exact = not read.touch.taint & PARAMETER and not read.taint & DATA
                if (
                    is_exact
                    and key not in in_full_block
                    and key in scenarios.of(unwritten_reads, _partial_block(scenarios, full_blocks, 4))
                ):
                    yield read


def _partial_block(scenarios: Scenarios, full_blocks: int, share: int) -> Trace:
    """The last block of a grid that the made-up sizes do not fill."""
    inputs = scenarios.interior.inputs
    size = full_blocks * max(inputs.shape) + max(max(inputs.shape) // share, 1)
    x, y, z = (-(-size // extent) if axis == 0 or extent > 1 else 1 for axis, extent in enumerate(inputs.shape))
    return scenarios.run(inputs._replace(size=size, grid=(x, y, z), block_index=(x - 1, y - 1, z - 1)))


def _survives(scenarios: Scenarios, key: object, read: UnwrittenRead) -> bool:
    others = []
    if read.taint & BOUND or read.touch.taint & PARAMETER or (read.taint & PARAMETER and not read.taint & BLOCK):
        others += [scenarios.sized(size) for size in (scenarios.threads, SMALL_SIZES[0])]
    if read.touch.taint & PARAMETER or _walks_to_a_made_up_end(scenarios.kernel, read):
        others.append(scenarios.sized(SMALL_SIZES[1]))
    if read.taint & DATA:
        others.append(scenarios.with_small_data(read.trace))
    return all(key in scenarios.of(unwritten_reads, other) for other in others)


def _walks_to_a_made_up_end(kernel: Kernel, read: UnwrittenRead) -> bool:
    """As a filter does over its taps, whose number the launch keeps small."""
    loop = read.touch.visit.block.loop
    if loop is None or kernel.addresses.is_invariant(kernel.addresses.at(read.touch.access), loop):
        return False
    return any(run.loop is loop and run.taint & PARAMETER for run in read.trace.loops)


def _matters(scenarios: Scenarios, read: UnwrittenRead) -> bool:
    access = read.touch.access
    if access.kind is Kind.ATOMIC or access.form is not Form.SCALAR:
        return access.kind is Kind.ATOMIC and _is_read_later(scenarios, read)
    # Other garbage must not be small, or a product of two would hide this one.
    others = scenarios.of(unwritten_reads, read.trace).values()
    background = {at: Poison(_GARBAGE[0], threads) for other in others for at, threads in other.threads.items()}
    outputs = []
    for byte in _GARBAGE:
        poisons = background | {at: Poison(byte, threads) for at, threads in read.threads.items()}
        outputs.append(_output(execute(scenarios.kernel, read.trace.inputs._replace(with_data=True, poisons=poisons))))
    return outputs[0] != outputs[1]


def _is_read_later(scenarios: Scenarios, read: UnwrittenRead) -> bool:
    """A load takes the sum that atomics made on garbage, or a thread takes the atomic's own result."""
    others = scenarios.of(unwritten_reads, read.trace).values()
    loads = [it for it in others if it.array == read.array and it.touch.access.kind is Kind.LOAD]
    return bool(scenarios.kernel.users[read.touch.access.value]) or any(_matters(scenarios, load) for load in loads)


def _output(trace: Trace) -> list[bytes]:
    written = []
    for touch in trace.events:
        if type(touch) is Touch and touch.space == "global" and touch.access.data and not touch.visit.detour:
            bits = (1 << min(touch.access.value.opcode.bits, 63)) - 1
            written += [
                touch.bases[touch.mask].tobytes(),
                *((data[touch.mask] & bits).tobytes() for data in touch.data),
            ]
    return written
