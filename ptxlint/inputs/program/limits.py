"""What the stand-in GPU allows a kernel, and which launches it refuses."""

import re
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from ptxlint.core.block import MAX_BLOCK_THREADS, BlockShape, block_fault, padded, shape_text
from ptxlint.core.gpu import (
    DEFAULT_SHARED_BYTES,
    MAX_GRID,
    MAX_THREAD_REGISTERS,
    WARP_SIZE,
    occupancy,
    resident_warps,
)
from ptxlint.inputs.program.modules import LoadedKernel
from ptxlint.inputs.program.properties import Model
from ptxlint.runtime.python.device import Attributes, DeviceError, Status

_TYPICAL_REGISTERS = 32
_THREADS_THAT_ALWAYS_FIT = WARP_SIZE * resident_warps(MAX_THREAD_REGISTERS)


class Configuration(NamedTuple):
    grid: BlockShape
    block: BlockShape
    shared_bytes: int
    is_cooperative: bool


def read_configuration(numbers: Sequence[int]) -> Configuration:
    return Configuration(padded(numbers[:3]), padded(numbers[3:6]), numbers[6], bool(numbers[7]))


class Limits:
    def __init__(self, kernel: LoadedKernel, model: Model, static_bytes: int, opted_in_bytes: int) -> None:
        """`opted_in_bytes` is negative unless the program has set its limit on dynamic shared memory."""
        self._kernel = kernel
        self._model = model
        self._static_bytes = static_bytes
        self._opted_in_bytes = opted_in_bytes

    def attributes(self) -> Attributes:
        machine, module = self._kernel.machine, self._kernel.piece.module
        bounds = (self._kernel.function.directives.get(name) for name in ("maxntid", "reqntid"))
        return Attributes(
            static_shared_bytes=self._static,
            most_dynamic_shared_bytes=self._most_dynamic(self._static),
            most_threads=min([MAX_BLOCK_THREADS, self._threads_with_registers, *map(prod, filter(None, bounds))]),
            registers=self._registers,
            local_bytes=machine.stack_bytes if machine else 0,
            const_bytes=sum(variable.size for variable in module.variables.values() if variable.space == "const"),
            target=int(re.sub(r"\D", "", module.targets[0])),
        )

    def resident_blocks(self, threads: int, dynamic_bytes: int) -> int:
        if not 1 <= threads <= MAX_BLOCK_THREADS:
            return 0
        return occupancy(self._model.gpu, threads, self._registers, self._static + dynamic_bytes).blocks

    def check_opt_in(self, dynamic_bytes: int) -> None:
        """This and `check_launch` raise DeviceError for what the driver refuses."""
        most = self._model.gpu.most_block_bytes
        if dynamic_bytes < 0 or (dynamic_bytes + self._static_bytes > most and dynamic_bytes + self._static > most):
            raise DeviceError(
                Status.INVALID_VALUE,
                f"it cannot opt in to {dynamic_bytes:,} bytes of dynamic shared memory beside {self._static:,} static "
                f"bytes, since a block of sm_{self._model.capability} may have {most:,}",
            )

    def check_launch(self, configuration: Configuration) -> None:
        grid, block, shared_bytes, is_cooperative = configuration
        if fault := _grid_fault(grid) or block_fault(block):
            raise DeviceError(Status.INVALID_CONFIGURATION, fault)
        if fault := self._bounds_fault(block) or self._shared_fault(shared_bytes):
            raise DeviceError(Status.INVALID_VALUE, fault)
        threads = prod(block)
        if threads > _THREADS_THAT_ALWAYS_FIT and threads > self._threads_with_registers:
            raise DeviceError(
                Status.OUT_OF_RESOURCES,
                f"a block has {threads:,} threads, and with {self._registers} registers each only "
                f"{self._threads_with_registers:,} fit",
            )
        if is_cooperative:
            most = self.resident_blocks(threads, shared_bytes) * self._model.board.multiprocessors
            if prod(grid) > most:
                raise DeviceError(
                    Status.COOPERATIVE_TOO_LARGE,
                    f"the cooperative launch has {prod(grid):,} blocks, and {most:,} fit on the GPU at one time",
                )

    def _bounds_fault(self, block: BlockShape) -> str | None:
        directives = self._kernel.function.directives
        if "reqntid" in directives and block != (required := padded(directives["reqntid"])):
            return f"a block is {shape_text(block)}, and the kernel requires {shape_text(required)}"
        if "maxntid" in directives and prod(block) > (bound := prod(directives["maxntid"])):
            return f"a block has {prod(block):,} threads, and the kernel's launch bounds allow {bound:,}"
        return None

    def _shared_fault(self, dynamic_bytes: int) -> str | None:
        # ptxas is asked only when the PTX's own arrays do not fit.
        if 0 <= dynamic_bytes <= self._most_dynamic(self._static_bytes):
            return None
        most = self._most_dynamic(self._static)
        if 0 <= dynamic_bytes <= most:
            return None
        reason = "unless the program opts in to more" if self._opted_in_bytes < 0 else "as the program has set"
        return f"it asks for {dynamic_bytes:,} bytes of dynamic shared memory, and may have {most:,} {reason}"

    def _most_dynamic(self, static_bytes: int) -> int:
        return self._opted_in_bytes if self._opted_in_bytes >= 0 else max(DEFAULT_SHARED_BYTES - static_bytes, 0)

    @property
    def _static(self) -> int:
        """ptxas drops a shared array that is never read."""
        machine = self._kernel.machine
        return min(machine.shared_bytes, self._static_bytes) if machine else self._static_bytes

    @property
    def _registers(self) -> int:
        return self._kernel.machine.registers if self._kernel.machine else _TYPICAL_REGISTERS

    @property
    def _threads_with_registers(self) -> int:
        return WARP_SIZE * resident_warps(self._registers)


def _grid_fault(grid: BlockShape) -> str | None:
    for axis, extent, most in zip("xyz", grid, MAX_GRID, strict=True):
        if extent < 1:
            return f"the grid has {extent} blocks in {axis}"
        if extent > most:
            return f"the grid has {extent:,} blocks in {axis}, and CUDA allows {most:,}"
    return None
