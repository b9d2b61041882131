"""Which branches would be better as straight-line code, and what that would save.

Straight-line code saves the warp's split and reconvergence, the second copy of a store or a division, and the wait of a
load for the test before it. It costs the instructions and the traffic that whole warps skip today.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptxlint.analysis.cost.branches import (
    DIVERGING_SLOTS,
    LONG_ARM,
    DivergentBranch,
    divergent_branches,
    is_users_choice,
)
from ptxlint.analysis.cost.demand import Demand
from ptxlint.analysis.cost.issue import issue_slots
from ptxlint.analysis.cost.splits import branch_splits
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.ir.arms import Lowering, before_jumps, is_subroutine
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.values import is_special, whole
from ptxlint.analysis.ir.walk import computed_from
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.patterns.speculation import (
    Chain,
    ShortChoice,
    accesses_in,
    chain_from,
    short_choice_at,
)
from ptxlint.analysis.run import Run
from ptxlint.ptx.model import Instruction
from ptxlint.ptx.opcodes import Kind

_CACHE_LINE = 128
_SKIPPING_SLOTS = 4
"""For a branch around a lone arm, which needs no switch between arms. A select for a cutoff gained 4% on an H100."""


class MissedSelect(NamedTuple):
    shape: Chain | ShortChoice
    instruction: Instruction
    """The first test that a load waits for, or else the first branch that ptxas keeps."""
    branch: DivergentBranch | None
    """None where lanes agree or ptxas predicates the test, so that only the waiting loads cost."""
    saving: float
    is_in_hot_loop: bool
    waiting_loads: Sequence[Access] = ()
    """The first load of each operand that goes to memory once an earlier operand's load has come back."""


def missed_selects(subject: Run | Launched) -> list[MissedSelect]:
    """Returns the outermost missed selects, in order."""
    kernel, work = subject.kernel, subject.once(Work)
    found: list[MissedSelect] = []
    replaced = set[Block]()
    for block in kernel.graph.blocks:
        if block.branch is None or block in replaced or not work.runs(block):
            continue
        if select := _select_at(subject, block, block.branch):
            found.append(select)
            replaced.update(_replaced(kernel, select.shape))
    return found


def replaceable_branches(subject: Run | Launched) -> set[Block]:
    return {block for select in subject.once(missed_selects) for block in _replaced(subject.kernel, select.shape)}


def _replaced(kernel: Kernel, shape: Chain | ShortChoice) -> Sequence[Block]:
    """A chain's last test stays, but is no matter of its own unless its body is long."""
    if isinstance(shape, ShortChoice):
        return shape.tests
    last = shape.operands[-1]
    has_short_body = last.condition is not None and all(arm.size < LONG_ARM for arm in kernel.arms.of(last))
    return (*shape.skipping_tests, last) if has_short_body else shape.skipping_tests


def _select_at(subject: Run | Launched, block: Block, instruction: Instruction) -> MissedSelect | None:
    kernel, branch = subject.kernel, subject.once(divergent_branches).get(block)
    chain = kernel.once(chain_from, block)
    waiting = list(_waiting_loads(subject.typical, chain)) if chain else []
    # A predicated load waits for its predicate too, so it does not matter here whether ptxas keeps the branch.
    if chain and waiting and is_users_choice(kernel, block, instruction) and not kernel.arms.is_error_check(block):
        saving = _saving_of_chain(subject, chain, branch, waiting)
        return MissedSelect(chain, instruction, branch, saving, _is_in_hot_loop(kernel, block), waiting)
    if branch is None or not _may_be_a_select(branch):
        return None
    choice = kernel.once(short_choice_at, block)
    if choice and not (chain and _is_only_a_chain(choice, chain)):
        choice = _with_predicated_tests(subject, choice)
        saving = _saving_of_choice(subject, choice, branch)
        return MissedSelect(choice, instruction, branch, saving, _is_in_hot_loop(kernel, block))
    if chain and branch.split.is_by_data and branch.lowering is Lowering.BRANCH:
        saving = _saving_of_chain(subject, chain, branch, ())
        return MissedSelect(chain, instruction, branch, saving, _is_in_hot_loop(kernel, block))
    return None


def _may_be_a_select(branch: DivergentBranch) -> bool:
    """False for a jump table, and for a predicated `EXIT` unless the lanes that leave there have run an arm too."""
    return branch.instruction.opcode.name != "brx" and (branch.lowering is Lowering.BRANCH or branch.is_two_sided)


def _is_only_a_chain(choice: ShortChoice, chain: Chain) -> bool:
    return set(chain.operands) == {arm for arm in choice.arms if arm.values or arm.branch}


def _with_predicated_tests(subject: Run | Launched, choice: ShortChoice) -> ShortChoice:
    """Returns the whole tree, where ptxas predicates its first tests and keeps a later one."""
    splits = subject.once(branch_splits)
    while choice.head.dominator and (earlier := before_jumps(choice.head.dominator)) in splits:
        whole_tree = subject.kernel.once(short_choice_at, earlier) if splits[earlier].is_by_data else None
        if whole_tree is None or choice.head not in whole_tree.arms:
            break
        choice = whole_tree
    return choice


def _is_in_hot_loop(kernel: Kernel, block: Block) -> bool:
    """A grid-stride loop is no hotter than a kernel's body: it runs once for each element."""
    return any(not _strides_over_grid(kernel, loop) for loop in block.loops())


def _strides_over_grid(kernel: Kernel, loop: Loop) -> bool:
    """True for any step that is computed from the grid's size, also for the number of its warps."""
    return any(is_special(value, "%nctaid") for value in computed_from(kernel.counters.of(loop).step_values))


def _waiting_loads(launched: Launched, chain: Chain) -> Iterator[Access]:
    kernel, head = launched.kernel, chain.head
    if not any(accesses_in(kernel, operand, Kind.LOAD) for operand in chain.operands):
        return
    tested = (whole(value) for value in computed_from(filter(None, [head.condition])))
    accesses = (access for value in tested for access in kernel.accesses_of.get(value, ()))
    earlier = [load for load in accesses if load.value.block.loop is head.loop and _goes_to_memory(launched, load, ())]
    if not earlier:
        return
    for operand in chain.operands:
        loads = [load for load in accesses_in(kernel, operand, Kind.LOAD) if _goes_to_memory(launched, load, earlier)]
        yield from loads[:1]
        earlier += loads


def _goes_to_memory(launched: Launched, load: Access, earlier: Sequence[Access]) -> bool:
    """False for what L1 is likely to have: an element that whole warps share, or one beside an earlier load."""
    if load.kind is not Kind.LOAD or load.space not in ("global", "generic"):
        return False
    if launched.facts.lanes.of(load.base).is_warp_uniform:
        return False
    addresses = launched.kernel.addresses
    distances = (addresses.at(load).plus(addresses.at(other), -1) for other in earlier)
    return not any(not distance.terms and abs(distance.constant) < _CACHE_LINE for distance in distances)


def _splitting_share(branch: DivergentBranch | None) -> float:
    """Invented data that misses an arm says nothing, so real data is taken to split half of the warps."""
    if branch is None:
        return 0
    return max(branch.split.share, 0.5) if branch.split.is_invented else branch.split.share


def _saving_of_chain(
    subject: Run | Launched, chain: Chain, branch: DivergentBranch | None, waiting: Sequence[Access]
) -> float:
    kernel, work = subject.kernel, subject.once(Work)
    runs = work.runs(chain.head)
    counted = Demand()
    uncounted = Demand(slots=runs * _splitting_share(branch) * DIVERGING_SLOTS)
    # Invented data and thresholds may reject every lane, where a real test for order lets one of 32 through.
    trusts_counts = isinstance(subject, Run) or chain.starts_with_a_flag
    for operand in chain.operands:
        skipping = max(runs - work.runs(operand), 0)
        # A warp's adjacent elements of `size` bytes span `size` sectors.
        sectors = sum(load.size for load in waiting if load.value.block is operand)
        if sectors:
            counted += Demand(waits=work.load_waits(operand))
        if trusts_counts:
            counted += Demand(kernel.arms.own(operand).size, l2_sectors=sectors, dram_sectors=sectors) * -skipping
        elif sectors:
            uncounted += Demand(waits=skipping)
    return work.share_with_uncounted(counted, uncounted)


def _saving_of_choice(subject: Run | Launched, choice: ShortChoice, branch: DivergentBranch) -> float:
    kernel, work, share = subject.kernel, subject.once(Work), _splitting_share(branch)
    copies = Demand()
    if choice.stores:
        stores = [store for block in choice.arms for store in accesses_in(kernel, block, Kind.STORE)]
        one_store = Demand(slots=1, wavefronts=1, l2_sectors=stores[0].size if stores[0].space != "shared" else 0)
        copies += one_store * (len(stores) - choice.stores)
    if choice.subroutines:
        routines = [step for block in choice.arms for step in block.instructions if is_subroutine(step)]
        copies += Demand(slots=issue_slots(routines[0].opcode)) * (len(routines) - choice.subroutines)
    runs = work.runs(choice.head)
    skipped = sum(kernel.arms.own(block).size for block in choice.arms) / 2
    waits = Demand(waits=sum(map(work.load_waits, choice.arms)))
    counted = copies * (runs * share) + waits + Demand(slots=-runs * (1 - share) * skipped)
    slots = DIVERGING_SLOTS if branch.is_two_sided or len(choice.tests) > 1 else _SKIPPING_SLOTS
    return work.share_with_uncounted(counted, Demand(slots=runs * share * slots))
