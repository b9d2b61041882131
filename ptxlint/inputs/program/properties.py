"""What the stand-in device says of itself. Programs choose their grids by it, so it follows a real GPU of `--arch`."""

import re
from pathlib import Path
from typing import NamedTuple

from ptxlint.core.block import MAX_BLOCK_SHAPE, MAX_BLOCK_THREADS
from ptxlint.core.errors import UsageError
from ptxlint.core.gpu import DEFAULT_SHARED_BYTES, GPUS, MAX_GRID, REGISTERS_OF_AN_SM, WARP_SIZE, Gpu

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Board(NamedTuple):
    multiprocessors: int
    gigabytes: int
    l2_megabytes: int


_BOARDS = {
    70: Board(80, 32, 6),  # V100
    75: Board(40, 16, 4),  # T4
    80: Board(108, 80, 40),  # A100
    86: Board(82, 24, 6),  # RTX 3090
    89: Board(128, 24, 72),  # RTX 4090
    90: Board(132, 80, 50),  # H100
    100: Board(148, 180, 126),  # B200
    120: Board(170, 32, 96),  # RTX 5090
}
"""By compute capability. One that is not listed takes the board before it."""


class Model(NamedTuple):
    capability: int
    gpu: Gpu
    board: Board

    @property
    def name(self) -> str:
        return f"ptxlint's stand-in for sm_{self.capability}"

    @property
    def memory_bytes(self) -> int:
        return self.board.gigabytes << 30


def model_of(arch: str) -> Model:
    capability = int(re.sub(r"\D", "", arch))
    if capability not in GPUS:
        known = ", ".join(f"sm_{number}" for number in GPUS)
        raise UsageError(f"`ptxlint run` cannot stand in for {arch}; give --arch one of {known}")
    return Model(capability, GPUS[capability], _BOARDS[max(number for number in _BOARDS if number <= capability)])


def machine_bytes() -> int:
    """The memory and swap of this machine, or its container's limit."""
    kilobytes = re.findall(r"^(?:Mem|Swap)Total: +(\d+)", Path("/proc/meminfo").read_text(), re.MULTILINE)
    limits = [path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.is_file()]
    return min([sum(map(int, kilobytes)) << 10, *(int(limit) for limit in limits if limit.isdigit())])


def attributes(model: Model) -> list[tuple[int, str, int]]:
    """The number, the name and the value of each `CUdevice_attribute` that is not 0."""
    gpu, board = model.gpu, model.board
    persisting_bytes = (board.l2_megabytes << 20) * 5 // 8 if model.capability >= 80 else 0
    return [
        (1, "MAX_THREADS_PER_BLOCK", MAX_BLOCK_THREADS),
        (2, "MAX_BLOCK_DIM_X", MAX_BLOCK_SHAPE[0]),
        (3, "MAX_BLOCK_DIM_Y", MAX_BLOCK_SHAPE[1]),
        (4, "MAX_BLOCK_DIM_Z", MAX_BLOCK_SHAPE[2]),
        (5, "MAX_GRID_DIM_X", MAX_GRID[0]),
        (6, "MAX_GRID_DIM_Y", MAX_GRID[1]),
        (7, "MAX_GRID_DIM_Z", MAX_GRID[2]),
        (8, "MAX_SHARED_MEMORY_PER_BLOCK", DEFAULT_SHARED_BYTES),
        (9, "TOTAL_CONSTANT_MEMORY", 65536),
        (10, "WARP_SIZE", WARP_SIZE),
        (11, "MAX_PITCH", 2**31 - 1),
        (12, "MAX_REGISTERS_PER_BLOCK", REGISTERS_OF_AN_SM),
        (13, "CLOCK_RATE", 1_980_000),
        (14, "TEXTURE_ALIGNMENT", 512),
        (15, "GPU_OVERLAP", 1),
        (16, "MULTIPROCESSOR_COUNT", board.multiprocessors),
        (19, "CAN_MAP_HOST_MEMORY", 1),
        (21, "MAXIMUM_TEXTURE1D_WIDTH", 131072),
        (22, "MAXIMUM_TEXTURE2D_WIDTH", 131072),
        (23, "MAXIMUM_TEXTURE2D_HEIGHT", 65536),
        (24, "MAXIMUM_TEXTURE3D_WIDTH", 16384),
        (25, "MAXIMUM_TEXTURE3D_HEIGHT", 16384),
        (26, "MAXIMUM_TEXTURE3D_DEPTH", 16384),
        (27, "MAXIMUM_TEXTURE2D_LAYERED_WIDTH", 32768),
        (28, "MAXIMUM_TEXTURE2D_LAYERED_HEIGHT", 32768),
        (29, "MAXIMUM_TEXTURE2D_LAYERED_LAYERS", 2048),
        (30, "SURFACE_ALIGNMENT", 512),
        (31, "CONCURRENT_KERNELS", 1),
        (36, "MEMORY_CLOCK_RATE", 2_619_000),
        (37, "GLOBAL_MEMORY_BUS_WIDTH", 5120),
        (38, "L2_CACHE_SIZE", board.l2_megabytes << 20),
        (39, "MAX_THREADS_PER_MULTIPROCESSOR", gpu.warps * WARP_SIZE),
        (40, "ASYNC_ENGINE_COUNT", 2),
        (41, "UNIFIED_ADDRESSING", 1),
        (42, "MAXIMUM_TEXTURE1D_LAYERED_WIDTH", 32768),
        (43, "MAXIMUM_TEXTURE1D_LAYERED_LAYERS", 2048),
        (45, "MAXIMUM_TEXTURE2D_GATHER_WIDTH", 32768),
        (46, "MAXIMUM_TEXTURE2D_GATHER_HEIGHT", 32768),
        (51, "TEXTURE_PITCH_ALIGNMENT", 32),
        (52, "MAXIMUM_TEXTURECUBEMAP_WIDTH", 32768),
        (53, "MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH", 32768),
        (54, "MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS", 2046),
        (55, "MAXIMUM_SURFACE1D_WIDTH", 32768),
        (56, "MAXIMUM_SURFACE2D_WIDTH", 131072),
        (57, "MAXIMUM_SURFACE2D_HEIGHT", 65536),
        (58, "MAXIMUM_SURFACE3D_WIDTH", 16384),
        (59, "MAXIMUM_SURFACE3D_HEIGHT", 16384),
        (60, "MAXIMUM_SURFACE3D_DEPTH", 16384),
        (61, "MAXIMUM_SURFACE1D_LAYERED_WIDTH", 32768),
        (62, "MAXIMUM_SURFACE1D_LAYERED_LAYERS", 2048),
        (63, "MAXIMUM_SURFACE2D_LAYERED_WIDTH", 32768),
        (64, "MAXIMUM_SURFACE2D_LAYERED_HEIGHT", 32768),
        (65, "MAXIMUM_SURFACE2D_LAYERED_LAYERS", 2048),
        (66, "MAXIMUM_SURFACECUBEMAP_WIDTH", 32768),
        (67, "MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH", 32768),
        (68, "MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS", 2046),
        (69, "MAXIMUM_TEXTURE1D_LINEAR_WIDTH", 2**28),
        (70, "MAXIMUM_TEXTURE2D_LINEAR_WIDTH", 131072),
        (71, "MAXIMUM_TEXTURE2D_LINEAR_HEIGHT", 65000),
        (72, "MAXIMUM_TEXTURE2D_LINEAR_PITCH", 2097120),
        (73, "MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH", 32768),
        (74, "MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT", 32768),
        (75, "COMPUTE_CAPABILITY_MAJOR", model.capability // 10),
        (76, "COMPUTE_CAPABILITY_MINOR", model.capability % 10),
        (77, "MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH", 32768),
        (78, "STREAM_PRIORITIES_SUPPORTED", 1),
        (79, "GLOBAL_L1_CACHE_SUPPORTED", 1),
        (80, "LOCAL_L1_CACHE_SUPPORTED", 1),
        (81, "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR", gpu.shared_bytes),
        (82, "MAX_REGISTERS_PER_MULTIPROCESSOR", REGISTERS_OF_AN_SM),
        (83, "MANAGED_MEMORY", 1),
        (87, "SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO", 2),
        (89, "CONCURRENT_MANAGED_ACCESS", 1),
        (90, "COMPUTE_PREEMPTION_SUPPORTED", 1),
        (91, "CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM", 1),
        (95, "COOPERATIVE_LAUNCH", 1),
        (97, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN", gpu.shared_bytes - gpu.reserved_bytes),
        (99, "HOST_REGISTER_SUPPORTED", 1),
        (106, "MAX_BLOCKS_PER_MULTIPROCESSOR", gpu.blocks),
        (108, "MAX_PERSISTING_L2_CACHE_SIZE", persisting_bytes),
        (109, "MAX_ACCESS_POLICY_WINDOW_SIZE", 4 * persisting_bytes),
        (111, "RESERVED_SHARED_MEMORY_PER_BLOCK", gpu.reserved_bytes),
        (115, "MEMORY_POOLS_SUPPORTED", 1),
    ]
