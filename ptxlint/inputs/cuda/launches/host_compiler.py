"""Settles the launches that the source leaves open, with the constants that the host compiler's optimiser finds."""

from collections.abc import Mapping
from dataclasses import dataclass

from ptxlint.core.launch import Launch, with_pooled_sizes
from ptxlint.inputs.cuda.launches.entries import common
from ptxlint.toolchain.host_code import HostLaunch, host_launches
from ptxlint.toolchain.nvcc import NvccCommand


@dataclass(frozen=True)
class HostCompiler:
    """A Unit's `find_launches`."""

    command: NvccCommand
    is_whole_program: bool
    open_kernels: Mapping[str, tuple[Launch, ...]]
    """What the source shows of them, by entry name."""

    def __call__(self) -> dict[str, tuple[Launch, ...]]:
        found = host_launches(self.command, list(self.open_kernels), is_whole_program=self.is_whole_program)
        return {entry: _combined(launches, found.get(entry, [])) for entry, launches in self.open_kernels.items()}


def _combined(in_source: tuple[Launch, ...], in_host: list[HostLaunch]) -> tuple[Launch, ...]:
    """The host compiler sees every `<<<>>>`, but no arguments, and no launch that is a call of the runtime."""
    launches, settled = [], set()
    for host in in_host:
        alike = [each for each in in_source if each.frame and each.frame.line == host.line]
        source = common(alike or [Launch()])
        settled.update(alike)
        (bx, by, bz), (gx, gy, gz) = (
            [theirs if ours is None else ours for ours, theirs in zip(*pair, strict=True)]
            for pair in ((host.block, source.block), (host.grid, source.grid))
        )
        shared_bytes = source.shared_bytes if host.shared_bytes is None else host.shared_bytes
        launches.append(source._replace(block=(bx, by, bz), grid=(gx, gy, gz), shared_bytes=shared_bytes))
    # A launch with no line is what several sites agree on, or stands for a use of the kernel that was not followed.
    kept = [
        each
        for each in in_source
        if None not in each.block or (each not in settled and (each.frame or not in_host or each.is_bare))
    ]
    return with_pooled_sizes([*kept, *launches])
