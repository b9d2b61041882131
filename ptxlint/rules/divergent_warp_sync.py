"""A shuffle, vote, warp sync or matrix instruction counts on lanes that do not take part.

## What it finds

- A `shfl`, `vote`, `match`, `redux`, `elect` or `bar.warp` whose mask names a lane that takes another path, or a lane
  that gives another mask.
- A lane that is missing from its own mask, as when a width is passed as the mask.
- A shuffle whose mask is the very value that it shuffles.
- A shuffle that reads a lane which is absent or outside the mask, where that value is then stored. A mask from a ballot
  or `activemask` does not make such a read defined.
- A shuffle that reads a lane which a block of 10, 16 or 48 threads does not have, where that value is then stored. It
  is a warning, and needs a known block. It is silent where `width`, the offsets or a test of the source lane keep such
  values out of the result. A plain sum is a note, since today's GPUs give 0 for such a lane.
- An `mma`, `wmma`, `ldmatrix` or `stmatrix` that only part of a warp reaches.

A missing lane is an error where the code and the known launch alone decide who is missing, and a warning where data or
a bound decides. Lanes that a tail guard removes are not waited for, so a shuffle that may read one is a note.

It is silent on conditions that whole warps or the mask's lanes share, after a test that the whole warp is there, where
the other path runs the same operation with the same mask, and on a reduction whose idle lanes read outside the mask and
drop the result.

Under `ptxlint run` it is an error where lanes wait for others that then wait elsewhere. The launch goes on without
them.

## Why it matters

The instruction waits for every lane that its mask names and that has not exited. The result is undefined if one never
comes, and a shuffle that reads an absent lane gets whatever happens to be there.

## Measured cost

On an H100, 97% of the bad samples' results are wrong. The fixed versions are right.

On an H200, in 100,000 blocks of 10 and of 16 threads, a lane that the block lacks always read as 0. A sum came out
right, and a maximum of negative numbers was always wrong.

## Bad

```cuda
if (lane >= offset) sum += __shfl_up_sync(0xffffffff, sum, offset);
```

## Good

```cuda
float below = __shfl_up_sync(0xffffffff, sum, offset);
if (lane >= offset) sum += below;
```

## When to ignore it

When every launch makes the condition the same across each warp, as a size that is a multiple of 32 does.
"""

from collections.abc import Hashable, Iterator

from ptxlint.analysis.agreement import Agreement
from ptxlint.analysis.faults.stalls import stalls
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.proofs.undefined_values import is_a_step_of_a_sum
from ptxlint.analysis.proofs.warp_syncs import Fault, WarpFault, warp_faults
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.core.phrases import counted
from ptxlint.ptx.opcodes import Opcode, opcode
from ptxlint.rules.rule import Advice, Checks, Diagnosis, Harm
from ptxlint.rules.run_wording import actor_name
from ptxlint.rules.sync_wording import arrival_evidence, confidence_of, divergence_labels, surest_of_each
from ptxlint.rules.wording import launch_line, pointing_at

_NAMES = {"shfl": "shuffle", "vote": "vote", "redux": "warp reduction", "bar": "warp sync"}
_ALL_LANES = "let all lanes run it, and put only its use under the condition"
# A narrower mask is no fix for a shuffle: it would read the same absent lanes, and no longer say so.
_FOR_SHUFFLE = Advice(f"{_ALL_LANES}; a lane with no value of its own can give a neutral one, such as 0")
_FOR_OTHERS = Advice(
    f"{_ALL_LANES}, or take the mask from a ballot of the condition before the branch",
    cuda=f"{_ALL_LANES}, or take the mask from a `__ballot_sync` of the condition before the branch",
    numba=f"{_ALL_LANES}, or take the mask from a `cuda.ballot_sync` of the condition before the branch",
    ptx=f"{_ALL_LANES}, or take the mask from a `vote.sync.ballot` of the condition before the branch",
)
_WORDS = {
    Fault.NAMES_ABSENT_LANE: ("the mask of this {} names lanes that do not reach it", "not reached by every lane"),
    Fault.OMITS_OWN_LANE: ("lanes run this {} that are not in its mask", "the mask leaves out lanes that are here"),
    Fault.MASKS_DIFFER: ("lanes that wait for each other at this {} give different masks", "the masks do not match"),
    Fault.MASK_IS_THE_VALUE: ("the mask of this {} is the value that it shuffles", "the value is also the mask"),
    Fault.READS_ABSENT_LANE: ("this {} reads a lane that does not take part", "gives an undefined value"),
    Fault.READS_PAST_THE_BLOCK: ("this {} reads a lane that the block does not have", "gives an undefined value"),
    Fault.PART_OF_WARP: ("only part of a warp reaches this {}", "needs all 32 lanes"),
}
_READS = (Fault.READS_ABSENT_LANE, Fault.READS_PAST_THE_BLOCK)
_ADVICE = {
    Fault.OMITS_OWN_LANE: Advice("give each lane that takes part a bit in the mask: `0xffffffff` for the whole warp"),
    Fault.MASK_IS_THE_VALUE: Advice("give the lanes that take part as the mask: `0xffffffff` for the whole warp"),
    Fault.MASKS_DIFFER: Advice("give all the lanes that take part the same mask, which names just those lanes"),
    Fault.READS_PAST_THE_BLOCK: Advice(
        "launch a multiple of 32 threads a block, and let the spare ones give a neutral value; "
        "or use the result only where the lane that it comes from exists"
    ),
    Fault.PART_OF_WARP: Advice(
        "let whole warps run it: make the condition the same across each warp, and pad the data"
    ),
}


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    for found in _surest_faults(launched):
        sync, split = found.sync, found.split
        message, label = _WORDS[found.fault]
        if found.confidence is Confidence.POSSIBLE:
            message = message.replace("reads", "may read")
        partner = "the value is stored here" if found.fault in _READS else "the others wait here"
        related = [*divergence_labels(launched.kernel, split, sync), *pointing_at(found.partner, partner)]
        if found.fault is Fault.READS_PAST_THE_BLOCK:
            related += launch_line(launched)
        yield Diagnosis(
            sync.instruction,
            confidence_of(found.confidence, launched),
            message.format(_name(sync.opcode)),
            _ADVICE.get(found.fault, _FOR_SHUFFLE if sync.op == "shfl" else _FOR_OTHERS),
            label=label,
            related=related,
            evidence=(*([arrival_evidence(launched, split)] if split else []), *_witness(launched, found)),
            harm=Harm.MAY_BE_MEANT if _adds_zero(launched, found) else Harm.BREAKS,
        )


def _surest_faults(launched: Launched) -> list[WarpFault]:
    """Returns one for each instruction, and one for all those that a condition or a mask causes."""
    agreement = launched.once(Agreement)
    faults = [
        found._replace(confidence=agreement.confidence(found.confidence, found.split))
        for found in warp_faults(launched)
    ]
    faults = surest_of_each(faults, lambda found: found.sync, lambda found: found.confidence.rank)
    return surest_of_each(faults, _cause, lambda found: -1 if _adds_zero(launched, found) else found.confidence.rank)


def _adds_zero(launched: Launched, found: WarpFault) -> bool:
    """True for a sum over lanes that the block lacks. Programs rely on those reading as 0, NVIDIA's samples too."""
    return found.fault is Fault.READS_PAST_THE_BLOCK and is_a_step_of_a_sum(launched.kernel, found.sync)


def _cause(found: WarpFault) -> Hashable:
    return found.split.fork.condition if found.split else (found.fault, found.mask)


def check_run(run: Run) -> Iterator[Diagnosis]:
    for stall in stalls(run, "warp"):
        code = opcode(stall.actor.site.opcode)
        fault = Fault.PART_OF_WARP if "aligned" in code.qualifiers else Fault.NAMES_ABSENT_LANE
        message, label = _WORDS[fault]
        account = f"{stall.waiting} of the {stall.expected} lanes come, and the others wait elsewhere"
        yield Diagnosis(
            run.position(stall.actor.site),
            Confidence.OBSERVED,
            message.format(_name(code)),
            _ADVICE.get(fault, _FOR_SHUFFLE if code.name == "shfl" else _FOR_OTHERS),
            label=label,
            evidence=(Evidence("note", f"in the warp of {actor_name(run, stall.actor)}, {account}"),),
        )


def _name(code: Opcode) -> str:
    return _NAMES.get(code.name) or f"`{code.text.partition('.')[0]}`"


def _witness(launched: Launched, found: WarpFault) -> Iterator[Evidence]:
    lane, other = found.thread % WARP_SIZE, found.other % WARP_SIZE
    mask = "" if found.mask is None else f" with the mask {found.mask:#010x}"
    if found.fault is Fault.OMITS_OWN_LANE:
        yield Evidence("note", f"lane {lane} runs it{mask}")
    elif found.fault is Fault.MASKS_DIFFER:
        yield Evidence("note", f"lane {lane} waits{mask} for lane {other}, which gives another")
    elif found.fault is Fault.MASK_IS_THE_VALUE:
        yield Evidence("note", "lanes whose values differ give different masks, so the result is undefined")
    elif found.fault is Fault.READS_ABSENT_LANE:
        yield Evidence("note", f"lane {lane} reads lane {other}{mask}")
    elif found.fault is Fault.READS_PAST_THE_BLOCK:
        count = launched.facts.threads.count
        last = "" if count < WARP_SIZE else f", so its last warp has {count % WARP_SIZE}"
        yield Evidence("note", f"lane {lane} reads lane {other}, but the block has {counted(count, 'thread')}{last}")
        if _adds_zero(launched, found):
            yield Evidence("note", "an H200 gives 0 for such a lane, so a sum survives today; nothing promises that")
    elif found.split is None:
        yield Evidence("note", f"the block has {launched.facts.threads.count} threads, so its last warp has {other}")


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
