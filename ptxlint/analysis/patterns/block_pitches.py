"""Stores whose index steps from block to block by the grid's extent, where the block's is meant.

    i = blockIdx.x * gridDim.x + threadIdx.x

The blocks' elements then overlap if the grid is the smaller, and leave gaps if it is the larger. Two stores are no race
that invented data can judge, so this is read from the address.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.ir.values import Value, is_arithmetic, is_special
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.ptx.opcodes import Kind


class WrongPitch(NamedTuple):
    store: Access
    axis: str
    product: Value | None


def wrong_pitches(launched: Launched) -> Iterator[WrongPitch]:
    """Yields the first store for each axis along which the launch may have several blocks, and fewer than threads."""
    kernel, launch = launched.kernel, launched.launch
    stores = [access for access in kernel.accesses if access.kind is Kind.STORE and access.space == "global"]
    for axis, blocks, threads in zip("xyz", launch.grid, launch.block, strict=True):
        may_overlap = blocks != 1 and threads != 1 and (blocks is None or threads is None or blocks < threads)
        if not may_overlap or f"%nctaid.{axis}" not in kernel.ssa.specials:
            continue
        if store := next((store for store in stores if _steps_by_the_grid(kernel, store, axis)), None):
            products = (step for step in behind(store.base, is_arithmetic) if step.op in ("mul", "mad"))
            by_the_grid = (own for own in products if any(is_special(factor, f"%nctaid.{axis}") for factor in own.args))
            yield WrongPitch(store, axis, next(by_the_grid, None))


def _steps_by_the_grid(kernel: Kernel, store: Access, axis: str) -> bool:
    """True if a thread's index and `blockIdx * gridDim` have the same weight in the address."""
    addresses = kernel.addresses
    terms = [
        (sorted(factor.name or repr(factor) for factor in addresses.values_in([term])), term[1])
        for term in addresses.at(store).terms
    ]
    thread, pitch = f"%tid.{axis}", [f"%ctaid.{axis}", f"%nctaid.{axis}"]
    return any(
        (sorted([*(name for name in names if name != thread), *pitch]), scale) in terms
        for names, scale in terms
        if thread in names
    )
