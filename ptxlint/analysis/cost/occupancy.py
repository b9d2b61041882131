"""How many of a kernel's warps are resident on one SM, and which resource limits them."""

from math import prod

from ptxlint.analysis.kernel import Launched
from ptxlint.core.gpu import Occupancy, gpu_of, occupancy


def occupancy_of(launched: Launched, more_shared_bytes: int = 0) -> Occupancy | None:
    """None without ptxas, or on an unknown architecture. Dynamic shared memory of unknown size counts as none."""
    machine = launched.kernel.machine
    if machine is None or (gpu := gpu_of(machine.arch)) is None:
        return None
    shared_bytes = machine.shared_bytes + (launched.launch.shared_bytes or 0) + more_shared_bytes
    return occupancy(gpu, prod(launched.shape), machine.registers, shared_bytes, machine.barriers)
