"""Whether the host allocates more of an array than a 32-bit offset into it can reach."""

from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.proofs.narrow_indices import Widening
from ptxlint.core.formulas import evaluate


def elements_out_of_reach(launched: Launched, access: Access, widening: Widening) -> int | None:
    """Returns the array's elements, if they are too many and the offset is all that moves the access through it."""
    kernel = launched.kernel
    parameter = kernel.aliasing.parameter(access)
    item_bytes = _bytes_per_step(launched, access, widening)
    if parameter is None or not item_bytes:
        return None
    for sizes in launched.launch.host_sizes:
        allocation = sizes.allocation(parameter.position)
        size = evaluate(("-", allocation.size, allocation.offset), {}) if allocation else None
        if size is not None and size // item_bytes > widening.most + 1:
            return int(size // item_bytes)
    return None


def _bytes_per_step(launched: Launched, access: Access, widening: Widening) -> int | None:
    """Returns None unless the address is one pointer plus a multiple of the offset."""
    addresses = launched.kernel.addresses
    address, offset = addresses.at(access), addresses.expanded(widening.narrow)
    if not offset.terms:
        return None
    atoms, scale = offset.terms[0]
    step = dict(address.terms).get(atoms, 0) // scale
    return step if step > 0 and len(address.plus(offset, -step).terms) == 1 else None
