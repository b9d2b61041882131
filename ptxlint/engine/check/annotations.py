"""Says in a few words what the analysis knows of each branch and each access of a kernel."""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.cost.banks import Banks
from ptxlint.analysis.cost.branches import Branches
from ptxlint.analysis.cost.footprints import Spread, lane_step
from ptxlint.analysis.cost.sectors import Sectors
from ptxlint.analysis.ir.arms import Lowering
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.typical.conditions import Split
from ptxlint.ptx.model import Instruction
from ptxlint.rules.wording import parameter_text

_SPLITS = {
    Split.UNIFORM: "uniform",
    Split.SPECIAL: "tests for NaN or infinity",
    Split.BOUNDARY: "bounds guard",
    Split.UNKNOWN: "may diverge",
    Split.SMOOTH: "diverges at the edge of a region",
    Split.TICKET: "diverges by an atomic's result",
    Split.DATA: "diverges by data",
    Split.LEADER: "one leader lane",
}
_LOWERINGS = {Lowering.PREDICATED: ", predicated", Lowering.EXIT: ", predicated exit", Lowering.BRANCH: ""}
_SPREADS = {Spread.GATHER: "gather by each lane's data", Spread.UNKNOWN: "stride unknown"}


class Annotation(NamedTuple):
    remark: str
    is_costly: bool = False
    lanes: tuple[int | None, ...] = ()


def annotate(launched: Launched) -> Iterator[tuple[Instruction, Annotation]]:
    for block in launched.kernel.graph.blocks:
        if block.branch is not None and block.condition is not None:
            yield block.branch, _branch(launched, block, block.condition)
    for access in launched.kernel.accesses:
        if access.space in ("global", "shared"):
            yield access.instruction, (_global if access.space == "global" else _shared)(launched, access)
        elif access.space == "local" and (machine := launched.kernel.machine) is not None:
            is_kept = access.instruction.line in machine.local_lines
            yield access.instruction, Annotation("local memory" if is_kept else "kept in registers", is_kept)


def resources(kernel: Kernel) -> str:
    machine = kernel.machine
    if machine is None:
        return "registers, stack, spills and shared memory are not known without ptxas"
    spills = f"{machine.spill_store_bytes} bytes of spill stores and {machine.spill_load_bytes} of spill loads"
    memory = f"{machine.stack_bytes} bytes of stack, {spills}, {machine.shared_bytes} bytes of shared memory"
    return f"{machine.registers} registers, {memory}"


def _branch(launched: Launched, block: Block, condition: Value) -> Annotation:
    division, lowering = (
        launched.once(Branches).division(block, condition),
        launched.kernel.arms.lowering(block, launched.kernel.machine),
    )
    if division.split is not Split.PATTERN:
        split = _SPLITS[division.split]
    elif division.split_warps:
        split = f"splits {division.split_warps} of {division.warps} warps"
    else:
        split = "uniform in each warp"
    kind = "loop exit" if block.is_loop_exit else "branch"
    owner = "library " if launched.kernel.library.owns_branch(block) else ""
    estimated = " (estimated)" if launched.kernel.machine is None and lowering is not Lowering.BRANCH else ""
    is_costly = lowering is Lowering.BRANCH and not owner and (division.split is Split.DATA or division.split_warps > 0)
    lanes = division.sides if division.split_warps else ()
    return Annotation(f"{owner}{kind}: {split}{_LOWERINGS[lowering]}{estimated}", is_costly, lanes)


def _global(launched: Launched, access: Access) -> Annotation:
    traffic = launched.once(Sectors).traffic(access)
    if traffic.spread in _SPREADS:
        return Annotation(f"global: {_SPREADS[traffic.spread]}")
    stride = _stride(launched, access, traffic.spread, traffic.step)
    return Annotation(
        f"global: {stride}, sectors {traffic.sectors:.3g} (ideal {traffic.ideal:.3g})", traffic.is_wasteful
    )


def _shared(launched: Launched, access: Access) -> Annotation:
    served = launched.once(Banks).wavefronts(access)
    if served is None:
        return Annotation("shared: merged into a wider access, or never run")
    if served.spread in _SPREADS:
        return Annotation(f"shared: {_SPREADS[served.spread]}")
    stride = _stride(launched, access, served.spread, lane_step(served.worst))
    return Annotation(f"shared: {stride}, wavefronts {served.taken:.3g} (ideal {served.ideal:.3g})", served.is_conflict)


def _stride(launched: Launched, access: Access, spread: Spread, step: int) -> str:
    if spread is Spread.RUN_TIME and step:
        parameter = launched.once(Sectors).stride(access).parameter
        return f"stride {parameter_text(parameter)}" if parameter else "run-time stride"
    return f"stride {step} bytes" if step else "one address"
