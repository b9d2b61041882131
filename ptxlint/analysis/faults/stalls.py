"""The waits of a launch that can never end, and what a loop among them waits for."""

from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.execute.results import Stall


def stalls(run: Run, kind: str) -> list[Stall]:
    """In the order of the code."""
    found = [fault for fault in run.execution.faults if isinstance(fault, Stall) and fault.kind == kind]
    return sorted(found, key=lambda stall: stall.actor.site.line)


def awaited_load(run: Run, stall: Stall) -> Access | None:
    """The load or atomic that decides whether a spinning thread leaves its loop."""
    kernel, copies = run.kernel, set(run.copies(stall.actor.site))
    blocks = (
        block for block in kernel.graph.blocks if not copies.isdisjoint((*block.instructions, block.branch, block.jump))
    )
    loop = next((block.loop for block in blocks if block.loop), None)
    if loop is None:
        return None
    sources = walk(kernel.gates.leaving(loop), lambda value: value.args if value.block in loop else ())
    return next(
        (kernel.accesses_of[value][0] for value in sources if value in kernel.accesses_of and value.block in loop), None
    )
