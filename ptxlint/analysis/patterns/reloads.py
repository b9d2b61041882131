"""Which global loads fetch a value again only because a store to another array might have changed it.

A load repeats an earlier one that always runs before it, or its own last iteration if its address is the same in each.
Between the two there must be no fence, and no store that may really overlap it: only stores through other pointers.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.aliasing import Overlap, is_ordinary
from ptxlint.ptx.opcodes import Kind


class Reload(NamedTuple):
    load: Access
    earlier: Access | None
    """None where the load repeats itself, in each iteration of its loop."""
    stores: list[Access]
    """The stores that may alias the load, in order."""


def has_invariant_address(kernel: Kernel, load: Access) -> bool:
    """True if its loop does not change its address, as for each copy that unrolling made of such a load."""
    loop = load.value.block.loop
    return loop is not None and not kernel.addresses.moves_in(load, loop)


def find_reloads(kernel: Kernel) -> Iterator[Reload]:
    accesses = [access for access in kernel.accesses if access.space == "global"]
    stores = [access for access in accesses if access.kind is Kind.STORE]
    loads = [access for access in accesses if access.kind is Kind.LOAD and _may_be_overwritten(access)]
    if not stores or not any(load.value.order > stores[0].value.order or load.value.block.loop for load in loads):
        return
    available: dict[object, list[Access]] = defaultdict(list)
    for load in loads:
        address, block = kernel.addresses.at(load), load.value.block
        same = available[address.terms, address.constant, load.size]
        while same and not same[-1].value.block.dominates(block):
            same.pop()
        earlier, between = None, None
        if same:
            earlier = same[-1]
            between = kernel.aliasing.stores_between(earlier, load)
        elif (
            block.loop is not None
            and _runs_in_each_iteration(load)
            and kernel.addresses.is_invariant(address, block.loop)
        ):
            between = kernel.aliasing.stores_in(block.loop)
        if between and (aliases := _false_dependences(kernel, load, between)) and _survives(kernel, load):
            yield Reload(load, earlier, aliases)
        if load.value.guard is None:
            same.append(load)


def _may_be_overwritten(load: Access) -> bool:
    return load.value.op == "ld" and is_ordinary(load) and "nc" not in load.value.opcode.qualifiers


def _runs_in_each_iteration(load: Access) -> bool:
    """The compiler leaves a conditional load in its loop whatever the stores are, since it might fault."""
    block = load.value.block
    return block.loop is not None and load.value.guard is None and block.dominates(block.loop.header.predecessors[-1])


def _false_dependences(kernel: Kernel, load: Access, stores: Sequence[Access]) -> list[Access]:
    """Empty if any store may really change the value."""
    aliases = []
    for store in stores:
        overlap = kernel.aliasing.overlap(load, store)
        if overlap in (Overlap.PERHAPS, Overlap.EXACTLY):
            return []
        if overlap is Overlap.IF_ARRAYS_DO:
            aliases.append(store)
    return aliases


def _survives(kernel: Kernel, load: Access) -> bool:
    return kernel.machine is None or load.instruction.line in kernel.machine.global_widths
