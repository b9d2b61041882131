"""The races in global memory that count in Triton and Warp, whose compilers choose strides and threads.

An invented stride need not fit its rows, and Triton gives one element to several threads. So only an update or a
clearing is reported, and only where the code shows that threads meet whatever the strides are.
"""

from ptxlint.analysis.faults.keys import is_sign_correction
from ptxlint.analysis.faults.races import Distance, Hazard, ObservedRace, is_clearing
from ptxlint.analysis.faults.sharing import is_common, is_data
from ptxlint.analysis.faults.updates import likely_collision, updates_in
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.core.language import Language
from ptxlint.ptx.opcodes import Kind

_COUNTED = (Hazard.LOST_UPDATE, Hazard.LOST_CHOICE, Hazard.STORE_AND_ATOMIC, Hazard.CLEARED_AGAIN)


def has_compiled_layout(launched: Launched) -> bool:
    return launched.kernel.language in (Language.TRITON, Language.WARP)


def may_race(launched: Launched) -> bool:
    """False if no race of the kernel could count. A Warp kernel that uses no `wp.tid()` is written for one thread."""
    accesses = [access for access in launched.kernel.accesses if access.space == "global"]
    if all(is_common(launched, access.base, "global") for access in accesses):
        return False
    return any(launched.once(is_clearing, access) for access in accesses) or any(
        launched.once(likely_collision, update, "global") or _is_shared_at_any_stride(launched, update.store)
        for update in launched.kernel.once(updates_in, "global")
    )


def is_reported(launched: Launched, race: ObservedRace) -> bool:
    if race.collision:
        return True
    access = race.second.access
    if access is None or race.hazard not in _COUNTED:
        return False
    if launched.kernel.language is Language.TRITON and race.distance is not Distance.BLOCKS:
        return bool(_unused_axes(launched, access, with_conditions=True))
    is_steered = access.kind is Kind.ATOMIC and launched.once(is_data, access.base, "global")
    return is_steered or _is_shared_at_any_stride(launched, access)


def _is_shared_at_any_stride(launched: Launched, access: Access) -> bool:
    """True if the address leaves out an axis of the grid or, in Warp, only one subscript differs between threads."""
    if _unused_axes(launched, access, with_conditions=False):
        return True
    addresses = launched.kernel.addresses
    terms = (addresses.values_in([term]) for term in addresses.at(access).terms)
    varying = [factors for factors in terms if not all(is_common(launched, factor, "global") for factor in factors)]
    subscripts = [factors for factors in varying if not any(map(is_sign_correction, factors))]
    return launched.kernel.language is Language.WARP and len(subscripts) == 1


def _unused_axes(launched: Launched, access: Access, *, with_conditions: bool) -> set[str]:
    """Returns the registers of the block's index that the kernel reads, but this access does not depend on."""
    dependence = launched.kernel.dependence
    sources = dependence.of_effect(access.value) if with_conditions else dependence.of(access.base)
    read = {name for name in launched.kernel.ssa.specials if name.startswith("%ctaid")}
    return read - {source.name for source in sources}
