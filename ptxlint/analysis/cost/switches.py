r"""The many-way choices whose arms hold real work: a `switch`, or an `if` / `elif` ladder on one value.

    k < 2?
   /      \             A compiler makes a tree of tests, or a jump table, of the choice. The tests compare one
k == 0?  k == 2?        selector with bounds that a warp shares, and the arms are the leaves. A warp that holds
 /  \     /  \          every kind of element runs every arm.
A    B   C    D
"""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.cost.flow import Flow
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.ir.arms import Arm, past_jumps
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value, inside, whole
from ptxlint.analysis.ir.walk import computed_from
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.ptx.opcodes import Kind

_HEAVY_ARM = 20
"""In PTX instructions: about one accurate math function. An arm with a loop is heavy too."""
_FEWEST_HEAVY_ARMS = 3
_ADJUSTMENTS = frozenset(("cvt", "add", "sub", "and", "shr", "bfe", "abs"))


class Switch(NamedTuple):
    selector: Value
    tests: tuple[Block, ...]
    """The first dominates the others."""
    arms: dict[Block, Arm]
    """By their first blocks. A way that does nothing is not among them."""

    @property
    def heavy_arms(self) -> int:
        return sum(arm.loops > 0 or arm.size >= _HEAVY_ARM for arm in self.arms.values())

    @property
    def loads_its_selector(self) -> bool:
        """True if the selector stands in memory, or is integer arithmetic on one load, as `id[i] % 6` is.

        The elements can then be sorted by it before the launch.
        """
        sources = {whole(source) for source in computed_from([self.selector]) if source.op != "param"}
        loads = [source for source in sources if source.opcode.kind is Kind.LOAD]
        return len(loads) == 1 and not any(source.opcode.is_float for source in sources if source not in loads)


def heavy_switches(launched: Launched) -> dict[Block, Switch]:
    """Returns the switch that each test belongs to."""
    found: dict[Block, Switch] = {}
    seen = set[Block]()
    for block in launched.kernel.graph.blocks:
        if block not in seen and (selector := _selector(launched, block)):
            switch = _switch_from(launched, block, selector)
            seen.update(switch.tests)
            if switch.heavy_arms >= _FEWEST_HEAVY_ARMS:
                found |= dict.fromkeys(switch.tests, switch)
    return found


def measured_waste(switch: Switch, work: Work) -> float:
    """Returns the share of the work that is saved once each warp holds one kind, by the lanes that ran each arm."""
    arriving = _lanes_in_a_warp(work, switch.tests[0])
    return sum(_share(work, arm) * max(1 - _lanes_in_a_warp(work, arm) / arriving, 0) for arm in switch.arms)


def waste_of_an_even_mix(switch: Switch, work: Work) -> float:
    """Returns that share if every warp runs every arm, which invented data seldom makes it do."""
    reached = [arm for arm in switch.arms if work.runs(arm)]
    counted = sum(_share(work, arm) for arm in reached)
    mixed = sum(_share(work, arm) * max(work.runs(switch.tests[0]) / work.runs(arm), 1) for arm in reached)
    return (1 - 1 / len(switch.arms)) * mixed / max(1 - counted + mixed, 1)


def _share(work: Work, arm: Block) -> float:
    return work.share_of(work.warp_costs_of_arm(arm))


def _lanes_in_a_warp(work: Work, block: Block) -> float:
    counted = work.counted(block)
    passes = counted and counted.run.once(Flow).through(block)
    return passes.lanes / passes.warps if passes else 1


def _switch_from(launched: Launched, head: Block, selector: Value) -> Switch:
    kernel, tests = launched.kernel, [head]
    arms: dict[Block, Arm] = {}
    for test in tests:
        for target, arm in zip(map(past_jumps, test.successors), kernel.arms.of(test), strict=True):
            if not arm.size or target in tests:
                continue
            if _is_a_further_test(kernel, head, target) and _selector(launched, target) is selector:
                tests.append(target)
            else:
                arms[target] = arm
    return Switch(selector, tuple(tests), arms)


def _is_a_further_test(kernel: Kernel, head: Block, block: Block) -> bool:
    return block.loop is head.loop and head.dominates(block) and kernel.arms.only_tests(block)


def _selector(launched: Launched, block: Block) -> Value | None:
    """Returns the one value that differs between lanes in the block's test."""
    if block.condition is None or block.is_loop_exit or launched.kernel.library.owns_branch(block):
        return None
    tests = comparisons(block.condition)
    operands = {_unadjusted(launched, operand) for test in tests for operand in _differing(launched, test)}
    return operands.pop() if len(operands) == 1 else None


def _unadjusted(launched: Launched, value: Value) -> Value:
    """A compiler tests a range of cases as `k - first < count`, and widens a narrow selector for some tests only."""
    while value.op in _ADJUSTMENTS and len(operands := list(_differing(launched, value))) == 1:
        value = operands[0]
    return value


def _differing(launched: Launched, value: Value) -> Iterator[Value]:
    return (inside(operand) for operand in value.args if not launched.facts.lanes.of(operand).is_warp_uniform)
