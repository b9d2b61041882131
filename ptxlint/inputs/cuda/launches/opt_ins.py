"""Which of the program's opt-ins to more dynamic shared memory can be in force at a launch. The last one made is."""

from collections.abc import Sequence

from ptxlint.inputs.cuda.launches.formulas import value_of
from ptxlint.inputs.cuda.launches.sites import OptIn, Site
from ptxlint.inputs.cuda.launches.terms import Origin, Path, Unknown, unknowns
from ptxlint.inputs.cuda.launches.values import term_of

_SAMPLE_SIZES = (96, 1024, 10_000, 1 << 16)


def in_force(site: Site, possible: Sequence[OptIn], certain: Sequence[OptIn]) -> tuple[list[OptIn], bool]:
    """Returns those that may be in force, and whether one of them is certainly made on the way to the launch.

    `possible` may be for the site's kernel, and `certain` are those of them that can be for no other.
    """
    in_loop = any(isinstance(fact.test, Unknown) and fact.test.origin is Origin.LOOP for fact in site.path)
    on_the_way = [made for made in certain if made.order < site.order and _leads_to(made.path, site.path)]
    if on_the_way:
        last = on_the_way[-1].order
        # A method may be called at any time, as such calls are not followed.
        return [
            made
            for made in possible
            if last <= made.order < site.order
            or (in_loop and made.order > last)
            or (made.is_in_method and made.path[:1] != site.path[:1])
        ], True
    too_late = {made.order for made in possible if made.order > site.order and _leads_to(site.path, made.path)}
    return [made for made in possible if in_loop or made.order not in too_late], False


def _leads_to(earlier: Path, later: Path) -> bool:
    """True if no run gets to the later point without passing the earlier one."""
    return 0 < len(earlier) <= len(later) and all(one is other for one, other in zip(earlier, later, strict=False))


def falls_short(opt_in: OptIn, site: Site) -> bool:
    """True if both amounts are computed from the same sizes, and the launch's is the larger for each size tried."""
    allowed, asked = term_of(opt_in.amount), term_of(site.shared_bytes)
    sizes = list(dict.fromkeys(unknowns(asked)))
    if allowed is None or asked is None or not sizes or set(unknowns(allowed)) != set(sizes):
        return False
    for first in range(len(_SAMPLE_SIZES)):
        for stride in (0, 1):
            numbers = {size: _SAMPLE_SIZES[(first + stride * at) % len(_SAMPLE_SIZES)] for at, size in enumerate(sizes)}
            most, taken = value_of(allowed, numbers), value_of(asked, numbers)
            if most is None or taken is None or taken <= most:
                return False
    return True
