"""Finds the branches at which one thread of each pair does the pair's work, as in a butterfly or a bitonic sort.

An argument gives the distance between the partners. Half of the threads are idle whatever it is, but the typical case
has a large one, at which no warp splits. So the kernel is run again with two small distances.
"""

from collections import Counter
from collections.abc import Iterator

from ptxlint.analysis.cases.case import Case, Pin, invented_inputs
from ptxlint.analysis.cases.uses import Meaning, Uses
from ptxlint.analysis.cost.flow import Flow
from ptxlint.analysis.ir.arms import past_jumps
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import MOVES, Value, is_arithmetic
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.ptx.opcodes import Kind

_DISTANCES = (2, 4)
"""Partners that are this far apart lie in one warp. Two distances rule out a split by chance."""
_SELECTIONS = frozenset(("and", "rem", "div", "shr"))
_MOST_BEHIND_A_TEST = 48


def trial_with_near_partners(launched: Launched, block: Block) -> Trial | None:
    """Returns a trial in which every warp splits in halves at the branch, if it is of this kind."""
    if block.condition is None or block.is_loop_exit or not _has_one_arm_that_stores_a_pair(launched.kernel, block):
        return None
    trials = launched.once(Trials)
    for distance in _selecting_parameters(launched, block.condition):
        cases = [Case(pins=(Pin(distance, number),), is_counted=True) for number in _DISTANCES]
        if all(_halves_every_warp(trials.of(case), block) for case in cases):
            return trials.of(cases[-1])
    return None


def has_xor_partner(kernel: Kernel, condition: Value) -> bool:
    """True for `(i ^ distance) > i`. The launches or the iterations of a butterfly take every power of two for it."""
    if any(_compares_with_own_xor(*test.args[:2]) for test in comparisons(condition)):
        return True
    sources = behind(condition, is_arithmetic, _MOST_BEHIND_A_TEST)
    return any(source.op == "param" and kernel.once(Uses).of(source).meaning is Meaning.DISTANCE for source in sources)


def _compares_with_own_xor(left: Value, right: Value) -> bool:
    return (left.op == "xor" and right in left.args) or (right.op == "xor" and left in right.args)


def exchanges_a_pair(kernel: Kernel, block: Block) -> bool:
    """True if the branch's one arm only puts two elements in order. A step of a scan stores a sum instead."""
    if not _has_one_arm_that_stores_a_pair(kernel, block):
        return False
    data = (value for store in _stores_of_lone_arm(kernel, block) for value in store.data)
    sources = (source for value in data for source in behind(value, _passes_an_element_on, _MOST_BEHIND_A_TEST))
    return all(_passes_an_element_on(source) or source.opcode.kind is Kind.LOAD for source in sources)


def _passes_an_element_on(value: Value) -> bool:
    return value.op in (*MOVES, "min", "max")


def _has_one_arm_that_stores_a_pair(kernel: Kernel, block: Block) -> bool:
    arms = kernel.arms.of(block)
    if all(arm.size for arm in arms) or max(arm.stores for arm in arms) < 2:
        return False
    arrays = Counter(map(kernel.aliasing.identities, _stores_of_lone_arm(kernel, block)))
    return max(arrays.values(), default=0) >= 2


def _stores_of_lone_arm(kernel: Kernel, block: Block) -> list[Access]:
    start = past_jumps(block.successors[0 if kernel.arms.of(block)[0].size else 1])
    return [access for access in kernel.accesses_under(start) if access.kind is Kind.STORE]


def _selecting_parameters(launched: Launched, condition: Value) -> Iterator[Value]:
    """Yields the open parameters that pick bits, a quotient or a remainder of the index."""
    lanes = launched.facts.lanes
    sources = list(behind(condition, is_arithmetic, _MOST_BEHIND_A_TEST))
    if any(source.opcode.kind is Kind.LOAD and source.op != "param" for source in sources):
        return
    selections = (source for source in sources if source.op in _SELECTIONS and source.opcode.type != "pred")
    for selection in (selection for selection in selections if not lanes.of(selection).is_warp_uniform):
        inputs = invented_inputs(launched, *(arg for arg in selection.args if lanes.of(arg).is_warp_uniform))
        if len(inputs) == 1 and inputs[0].op == "param":
            yield inputs[0]


def _halves_every_warp(trial: Trial, block: Block) -> bool:
    count = trial.once(Flow).at_branch(block)
    return count is not None and count.splits == count.runs and 2 * count.taken_lanes == count.lanes
