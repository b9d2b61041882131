"""The limits of each architecture's multiprocessor (SM), and how many blocks of a kernel fit on one at a time."""

import re
from enum import StrEnum
from typing import NamedTuple

WARP_SIZE = 32
POINTER_BYTES = 8
MAX_GRID = ((1 << 31) - 1, 65535, 65535)
MAX_THREAD_REGISTERS = 255
REGISTERS_OF_AN_SM = 65536
DEFAULT_SHARED_BYTES = 48 * 1024
"""What a block may have, static and dynamic together, unless the program opts in to more."""

_REGISTER_GRANULE = 8
_SCHEDULERS = 4
"""Each has a quarter of the registers, and a warp's all come from one."""


class Gpu(NamedTuple):
    """What one SM holds."""

    warps: int
    blocks: int
    shared_bytes: int
    reserved_bytes: int = 1024
    """Of shared memory, which the driver adds to each block's."""
    shared_granule: int = 128
    barriers: int | None = None
    """None where they never run out."""
    oversized_bytes: int = 0
    """The shared memory of an SM whose kernel is allowed to take most of the L1 cache too. 0 where none can."""

    @property
    def most_block_bytes(self) -> int:
        """The shared memory that a block may opt in to."""
        return max(self.shared_bytes, self.oversized_bytes) - self.reserved_bytes


GPUS = {
    70: Gpu(64, 32, 96 * 1024, 0, 256),
    72: Gpu(64, 32, 96 * 1024, 0, 256),
    75: Gpu(32, 16, 64 * 1024, 0, 256),
    80: Gpu(64, 32, 164 * 1024),
    86: Gpu(48, 16, 100 * 1024),
    87: Gpu(48, 16, 164 * 1024),
    88: Gpu(48, 16, 100 * 1024),
    89: Gpu(48, 24, 100 * 1024),
    90: Gpu(64, 32, 228 * 1024, barriers=64),
    100: Gpu(64, 32, 228 * 1024, barriers=64),
    103: Gpu(64, 32, 228 * 1024, barriers=32),
    107: Gpu(32, 16, 228 * 1024, barriers=16, oversized_bytes=328 * 1024),
    110: Gpu(48, 24, 228 * 1024, barriers=24),
    120: Gpu(48, 24, 100 * 1024, barriers=24),
    121: Gpu(48, 24, 100 * 1024, barriers=24),
}
"""By compute capability."""
MAX_SM_WARPS = max(gpu.warps for gpu in GPUS.values())
MAX_SHARED_BYTES = max(gpu.most_block_bytes for gpu in GPUS.values())
MAX_OPT_IN_BYTES = max(gpu.shared_bytes - gpu.reserved_bytes for gpu in GPUS.values())
"""The most that a block gets on any GPU, unless it is allowed oversized shared memory."""


class Card(NamedTuple):
    """A GPU that stands for its architecture, whose other cards have more multiprocessors or fewer."""

    name: str
    multiprocessors: int


_CARDS = {
    70: Card("V100", 80),
    72: Card("Jetson AGX Xavier", 8),
    75: Card("T4", 40),
    80: Card("A100", 108),
    86: Card("A10", 72),
    87: Card("Jetson AGX Orin", 16),
    89: Card("L4", 58),
    90: Card("H100", 132),
    100: Card("B200", 148),
    103: Card("B200", 148),
    110: Card("Jetson AGX Thor", 20),
    120: Card("RTX 5080", 84),
    121: Card("GB10", 48),
}


class Resource(StrEnum):
    WARPS = "warp slots"
    REGISTERS = "registers"
    SHARED_MEMORY = "shared memory"
    BLOCKS = "block slots"
    BARRIERS = "barriers"


class Occupancy(NamedTuple):
    blocks: int
    warps: int
    """Both count what is resident on one SM. They are 0 if the launch fails."""
    most_warps: int
    limits: tuple[Resource, ...]
    """The resources that have no room for one more block."""


def gpu_of(arch: str) -> Gpu | None:
    """For a name such as `sm_90a`. None for an architecture that the table lacks."""
    return GPUS.get(_capability(arch))


def card_of(arch: str) -> Card:
    """An H100 for an architecture that is not known."""
    return _CARDS.get(_capability(arch), _CARDS[90])


def _capability(arch: str) -> int:
    number = re.search(r"\d+", arch)
    return int(number[0]) if number else 0


def warp_count(threads: int) -> int:
    return -(-threads // WARP_SIZE)


def resident_warps(registers: int) -> int:
    """How many warps the registers of an SM hold, if each thread has `registers`."""
    per_warp = rounded_up(max(registers, 1), _REGISTER_GRANULE) * WARP_SIZE
    return REGISTERS_OF_AN_SM // _SCHEDULERS // per_warp * _SCHEDULERS


def registers_that_fit(warps: int) -> int:
    """The most registers that a thread can have, if an SM is to hold `warps`."""
    per_thread = REGISTERS_OF_AN_SM // (rounded_up(warps, _SCHEDULERS) * WARP_SIZE)
    return min(per_thread // _REGISTER_GRANULE * _REGISTER_GRANULE, MAX_THREAD_REGISTERS)


def occupancy(gpu: Gpu, threads: int, registers: int, shared_bytes: int, barriers: int = 1) -> Occupancy:
    """With the largest carve-out of shared memory, which is the default. `shared_bytes` is static and dynamic."""
    warps = warp_count(threads)
    room = {Resource.WARPS: gpu.warps // warps, Resource.REGISTERS: resident_warps(registers) // warps}
    if allocated := rounded_up(shared_bytes + gpu.reserved_bytes, gpu.shared_granule):
        # A block that needs more than the default must have been allowed the oversized carve-out.
        carve_out = gpu.shared_bytes if allocated <= gpu.shared_bytes else gpu.oversized_bytes
        room[Resource.SHARED_MEMORY] = carve_out // allocated
    room[Resource.BLOCKS] = gpu.blocks
    if gpu.barriers and barriers:
        room[Resource.BARRIERS] = gpu.barriers // barriers
    blocks = min(room.values())
    return Occupancy(blocks, blocks * warps, gpu.warps, tuple(each for each in room if room[each] == blocks))


def rounded_up(number: int, granule: int) -> int:
    return -(-number // granule) * granule
