"""Says in a few words what the invented cases show at each branch and each access of a kernel, and what that costs."""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.cost.atomics import contended_atomics, costs_of
from ptxlint.analysis.cost.branches import divergent_branches
from ptxlint.analysis.cost.deciders import Decider, decider_of
from ptxlint.analysis.cost.occupancy import occupancy_of
from ptxlint.analysis.cost.paths import Path, Paths
from ptxlint.analysis.cost.splits import branch_splits
from ptxlint.analysis.cost.traffic import AccessTraffic, Traffic
from ptxlint.analysis.cost.trips import uneven_loops
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.ir.arms import Lowering
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.kernel import Launched
from ptxlint.core.block import shape_text
from ptxlint.core.listing import Request
from ptxlint.core.phrases import counted, listed
from ptxlint.ptx.model import Instruction
from ptxlint.rules.wording import parameter_text

_DECIDERS = {
    Decider.RANDOM: "diverges by a random number",
    Decider.SMOOTH: "diverges at the edge of a region",
    Decider.ATOMIC: "diverges by an atomic's result",
    Decider.DATA: "diverges by data",
}
_LOWERINGS = {Lowering.PREDICATED: ", predicated", Lowering.EXIT: ", predicated exit", Lowering.BRANCH: ""}


class Annotation(NamedTuple):
    remark: str
    is_costly: bool = False
    lanes: tuple[int | None, ...] = ()
    requests: tuple[Request, ...] = ()


def annotate(launched: Launched) -> dict[Instruction, Annotation]:
    costs: dict[Instruction, float] = {}
    for instruction, cost in _costs(launched):
        costs[instruction] = costs.get(instruction, 0) + cost
    found: dict[Instruction, Annotation] = {}
    for instruction, annotation in _remarks(launched):
        # An asynchronous copy has two accesses.
        if first := found.get(instruction):
            remark, requests = f"{first.remark}; {annotation.remark}", first.requests + annotation.requests
            annotation = annotation._replace(remark=remark, requests=requests)
        found[instruction] = annotation
    for instruction in costs.keys() & found.keys():
        remark = f"{found[instruction].remark}, costs {_percent(costs[instruction])}"
        found[instruction] = found[instruction]._replace(remark=remark, is_costly=True)
    return found


def block_counts(launched: Launched) -> Iterator[tuple[Instruction, str]]:
    """The first instruction of each block of code, with how often the block runs."""
    work = launched.once(Work)
    warps = max(work.runs(launched.kernel.graph.blocks[0]), 1)
    for block in launched.kernel.graph.blocks:
        if first := next(iter(block.instructions), block.branch):
            runs = work.runs(block) / warps
            share = f"its instructions are {_percent(work.share_of_block(block))} of the kernel's time"
            times = "once" if runs == 1 else f"{runs:,.0f} times" if runs >= 10 else f"{runs:.2g} times"
            yield first, f"runs {times} a warp; {share}" if runs else "was not run"


def block_text(launched: Launched) -> str:
    return shape_text(launched.shape) + ("" if launched.is_known else " (assumed; --block sets it)")


def resources(launched: Launched) -> str:
    machine = launched.kernel.machine
    if machine is None:
        return "registers, stack, spills and shared memory are not known without ptxas"
    spills = f"{machine.spill_store_bytes} bytes of spill stores and {machine.spill_load_bytes} of spill loads"
    memory = f"{machine.stack_bytes} bytes of stack, {spills}, {machine.shared_bytes} bytes of shared memory"
    return f"{machine.registers} registers, {memory}"


def occupancy(launched: Launched) -> str:
    """Empty without ptxas, and on an architecture whose limits are not known."""
    found, machine = occupancy_of(launched), launched.kernel.machine
    if found is None or machine is None:
        return ""
    resident = f"{counted(found.blocks, 'block')} and {found.warps} of {found.most_warps} warps on an {machine.arch} SM"
    variables = (launched.kernel.pointers.variable(access.base) for access in launched.kernel.accesses)
    has_dynamic = any(variable and variable.is_dynamic_shared for variable in variables)
    doubt = ", not counting dynamic shared memory" if has_dynamic and launched.launch.shared_bytes is None else ""
    return f"occupancy {found.warps / found.most_warps:.0%}: {resident}, limited by {listed(found.limits)}{doubt}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def _costs(launched: Launched) -> Iterator[tuple[Instruction, float]]:
    yield from ((branch.instruction, branch.cost) for branch in launched.once(divergent_branches).values())
    for loop in launched.once(uneven_loops):
        yield from ((block.branch, loop.cost / len(loop.exits)) for block in loop.exits if block.branch)
    traffic = launched.once(Traffic)
    for wastes in (traffic.wastes("global"), traffic.wastes("shared")):
        yield from ((waste.access.instruction, waste.cost) for waste in wastes)
    atomics = contended_atomics(launched)
    yield from zip((atomic.access.instruction for atomic in atomics), costs_of(launched, atomics), strict=True)


def _remarks(launched: Launched) -> Iterator[tuple[Instruction, Annotation]]:
    kernel = launched.kernel
    for block in kernel.graph.blocks:
        if block.branch is not None and block.condition is not None:
            yield block.branch, _branch(launched, block)
    for traffic in launched.once(Traffic).accesses:
        yield traffic.access.instruction, _access(launched, traffic)
    for access in kernel.accesses:
        if access.space == "local" and kernel.machine is not None:
            is_kept = access.instruction.line in kernel.machine.local_lines
            yield access.instruction, Annotation("local memory" if is_kept else "kept in registers", is_kept)


def _branch(launched: Launched, block: Block) -> Annotation:
    kernel, found = launched.kernel, launched.once(branch_splits).get(block)
    lowering, lanes = kernel.arms.lowering(block, kernel.machine), tuple[int | None, ...]()
    if found is None:
        split = _without_a_split(launched, block)
    elif found.decider is Decider.INDEX:
        branch = launched.once(divergent_branches).get(block)
        side = branch.body if branch else int(block.loop is None or block.successors[1] in block.loop)
        split, lanes = f"splits {_percent(found.share)} of warps", found.lanes(side)
    else:
        split = _DECIDERS[found.decider]
    kind = "loop exit" if block.is_loop_exit else "branch"
    owner = "library " if kernel.library.owns_branch(block) else ""
    estimated = " (estimated)" if kernel.machine is None and lowering is not Lowering.BRANCH else ""
    return Annotation(f"{owner}{kind}: {split}{_LOWERINGS[lowering]}{estimated}", lanes=lanes)


def _without_a_split(launched: Launched, block: Block) -> str:
    """Lanes that agree on invented data may not agree on real data."""
    case = launched.once(Work).counted(block)
    if case is None or case.is_at_edge or block.condition is None:
        return "not reached by a typical block"
    is_by_data = decider_of(launched, block.condition, case.run) is not Decider.INDEX
    return "may diverge by data" if is_by_data else "no warp splits"


def _access(launched: Launched, traffic: AccessTraffic) -> Annotation:
    usage = launched.once(Traffic).as_compiled(traffic)
    if usage is None:
        return Annotation("shared: merged into a wider access")
    path, (taken, ideal) = launched.once(Paths).to(traffic.access.base), usage.per_request
    unit = "sectors" if traffic.space == "global" else "wavefronts"
    request = Request(traffic.space, float(taken), float(ideal), path.load is not None)
    remark = f"{traffic.space}: {_stride(launched, traffic, path)}, {unit} {taken} (ideal {ideal})"
    return Annotation(remark, requests=(request,))


def _stride(launched: Launched, traffic: AccessTraffic, path: Path) -> str:
    if path.load is not None:
        return "gather by each lane's data"
    if not traffic.worst.step:
        return "one address"
    if path.run_time_factor is not None:
        parameters = launched.once(Paths).stride_parameters(path)
        return f"stride {parameter_text(parameters[0])}" if parameters else "run-time stride"
    return f"stride {traffic.worst.step} bytes" if traffic.worst.is_regular else "no regular stride"
