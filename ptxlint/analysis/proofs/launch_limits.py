"""The limits that a launch exceeds, so that the driver refuses it. What is not known counts as its least."""

from collections.abc import Iterator
from enum import Enum, auto
from math import prod
from typing import NamedTuple

from ptxlint.analysis.kernel import Kernel
from ptxlint.core.block import MAX_BLOCK_SHAPE, MAX_BLOCK_THREADS, padded
from ptxlint.core.gpu import (
    DEFAULT_SHARED_BYTES,
    MAX_GRID,
    MAX_OPT_IN_BYTES,
    MAX_SHARED_BYTES,
    MAX_THREAD_REGISTERS,
    WARP_SIZE,
    gpu_of,
    resident_warps,
)
from ptxlint.core.launch import Launch, Unclamped

_LARGEST_INT = (1 << 31) - 1


class Limit(Enum):
    EMPTY = auto()
    BLOCK_THREADS = auto()
    BLOCK_DEPTH = auto()
    GRID = auto()
    LAUNCH_BOUNDS = auto()
    REQUIRED_BLOCK = auto()
    REGISTERS = auto()
    STATIC_SHARED = auto()
    SHARED_WITHOUT_OPT_IN = auto()
    SHARED_ON_ANY_GPU = auto()
    SHARED_ON_THIS_GPU = auto()
    SHARED_WITHOUT_OVERSIZING = auto()
    SHARED_OVER_OPT_IN = auto()
    OPT_IN_REFUSED = auto()


class Excess(NamedTuple):
    limit: Limit
    asked: int
    allowed: int
    axis: str = ""


class Risk(NamedTuple):
    """A limit that the launch exceeds once the problem is large enough."""

    limit: Limit
    sizes: tuple[Unclamped, ...]
    allowed: int
    room: int
    """What the launch's constants and the kernel's static arrays leave of `allowed`."""
    axis: str = ""

    @property
    def largest(self) -> int:
        """The largest product of the sizes that fits, give or take a rounding."""
        return self.room * prod(size.divisor for size in self.sizes) // prod(size.factor for size in self.sizes)

    @property
    def fails_by_default(self) -> bool:
        return prod(size.by_default or 0 for size in self.sizes) > self.room


def risks(kernel: Kernel, launch: Launch) -> Iterator[Risk]:
    """Yields those of the block, the grid and shared memory. An extent that is stated or recorded has none."""
    sizes = tuple(size for size, own in zip(launch.unclamped_block, launch.block, strict=True) if size and own is None)
    if sizes:
        allowed = min(MAX_BLOCK_THREADS, prod(kernel.function.directives.get("maxntid", (MAX_BLOCK_THREADS,))))
        room = allowed // max(1, prod(filter(None, launch.block)))
        if sizes == launch.unclamped_block[2:] and not any(launch.unclamped_block[:2]) and room > MAX_BLOCK_SHAPE[2]:
            yield Risk(Limit.BLOCK_DEPTH, sizes, MAX_BLOCK_SHAPE[2], MAX_BLOCK_SHAPE[2])
        else:
            limit = Limit.BLOCK_THREADS if allowed == MAX_BLOCK_THREADS else Limit.LAUNCH_BOUNDS
            yield Risk(limit, sizes, allowed, room)
    for axis, size, own, most in zip("xyz", launch.unclamped_grid, launch.grid, MAX_GRID, strict=True):
        risk = Risk(Limit.GRID, (size,), most, most, axis) if size and own is None and axis != "x" else None
        if risk and risk.largest < _LARGEST_INT:
            yield risk
    if (size := launch.unclamped_shared) and launch.shared_bytes is None:
        if launch.opted_in_bytes is not None:
            limit, allowed = Limit.SHARED_OVER_OPT_IN, launch.opted_in_bytes
            room = allowed
        elif not launch.may_opt_in:
            limit, allowed = Limit.SHARED_WITHOUT_OPT_IN, DEFAULT_SHARED_BYTES
            room = allowed - static_shared_bytes(kernel)
        else:
            return
        if room > 0 and (size.most is None or size.most > room):
            yield Risk(limit, (size,), allowed, room)


def excesses(kernel: Kernel, launch: Launch) -> Iterator[Excess]:
    """At most one of the block, one of the grid and one of shared memory, since each takes its own fix."""
    return filter(None, (_of_block(kernel, launch), _of_grid(launch), _of_shared_memory(kernel, launch)))


def static_shared_bytes(kernel: Kernel) -> int:
    """Of the arrays that the kernel uses, without the padding between them."""
    names = {argument.name for value in kernel.ssa.values for argument in value.args if argument.op == "symbol"}
    return sum(variable.size for variable in {kernel.variables[name] for name in names} if variable.space == "shared")


def assumed_arch(kernel: Kernel) -> str:
    return kernel.machine.arch if kernel.machine else kernel.module.targets[0]


def _of_block(kernel: Kernel, launch: Launch) -> Excess | None:
    directives = kernel.function.directives
    required = padded(directives["reqntid"]) if "reqntid" in directives else (None, None, None)
    block = [fixed if own is None else own for own, fixed in zip(launch.block, required, strict=True)]
    if any(extent is not None and extent < 1 for extent in block):
        return Excess(Limit.EMPTY, 0, 1, "block")
    threads = prod(filter(None, block))
    if threads > MAX_BLOCK_THREADS:
        return Excess(Limit.BLOCK_THREADS, threads, MAX_BLOCK_THREADS)
    if block[2] and block[2] > MAX_BLOCK_SHAPE[2]:
        return Excess(Limit.BLOCK_DEPTH, block[2], MAX_BLOCK_SHAPE[2])
    for axis, own, fixed in zip("xyz", block, required, strict=True):
        if own and fixed and own != fixed:
            return Excess(Limit.REQUIRED_BLOCK, own, fixed, axis)
    if "maxntid" in directives and threads > (bound := prod(directives["maxntid"])):
        return Excess(Limit.LAUNCH_BOUNDS, threads, bound)
    # A small block fits whatever ptxas makes of the kernel, so ptxas need not run.
    is_large = threads > WARP_SIZE * resident_warps(MAX_THREAD_REGISTERS)
    if is_large and kernel.machine and threads > (most := WARP_SIZE * resident_warps(kernel.machine.registers)):
        return Excess(Limit.REGISTERS, threads, most)
    return None


def _of_grid(launch: Launch) -> Excess | None:
    for axis, extent, most in zip("xyz", launch.grid, MAX_GRID, strict=True):
        if extent is not None and not 1 <= extent <= most:
            return Excess(Limit.GRID, extent, most, axis) if extent > 0 else Excess(Limit.EMPTY, 0, 1, "grid")
    return None


def _of_shared_memory(kernel: Kernel, launch: Launch) -> Excess | None:
    static = static_shared_bytes(kernel)
    total = (launch.shared_bytes or 0) + static
    if total > MAX_SHARED_BYTES:
        return Excess(Limit.SHARED_ON_ANY_GPU, total, MAX_SHARED_BYTES)
    if total > MAX_OPT_IN_BYTES and not (launch.may_opt_in and launch.may_oversize):
        return Excess(Limit.SHARED_WITHOUT_OVERSIZING, total, MAX_OPT_IN_BYTES)
    # ptxas accepts more for a target such as sm_90a, and drops an array that is never read.
    is_special = any(target.endswith(("a", "f")) for target in kernel.module.targets)
    if static > DEFAULT_SHARED_BYTES and not is_special and kernel.machine is None:
        return Excess(Limit.STATIC_SHARED, static, DEFAULT_SHARED_BYTES)
    if total <= DEFAULT_SHARED_BYTES or not launch.shared_bytes:
        return None
    if not launch.may_opt_in:
        return Excess(Limit.SHARED_WITHOUT_OPT_IN, total, DEFAULT_SHARED_BYTES)
    if (opted_in := launch.opted_in_bytes) is not None:
        if launch.shared_bytes > opted_in:
            return Excess(Limit.SHARED_OVER_OPT_IN, launch.shared_bytes, opted_in)
        if total <= MAX_OPT_IN_BYTES < opted_in + static:
            return Excess(Limit.OPT_IN_REFUSED, opted_in + static, MAX_OPT_IN_BYTES)
    gpu = gpu_of(assumed_arch(kernel))
    # Without ptxas the target is only the oldest GPU that the code runs on, so few GPUs must allow the size.
    if gpu and total > gpu.most_block_bytes and (kernel.machine or total > MAX_OPT_IN_BYTES):
        return Excess(Limit.SHARED_ON_THIS_GPU, total, gpu.most_block_bytes)
    return None
