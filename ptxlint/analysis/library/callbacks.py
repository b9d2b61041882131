"""Did a library choose the addresses that the user's functor accesses?

A library hands a functor a reference or an index, and the load then has the functor's line. Its author can change how
the lanes' addresses lie only if the functor itself spreads or gathers them, or reads a field of a larger element.

Known imprecision: a library's stride that the compiler folds into the functor's own subscript counts as the user's.
"""

from collections.abc import Callable

from ptxlint.analysis.facts import Facts
from ptxlint.analysis.ir.values import Value, inside, is_arithmetic, multiplier, whole
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.memory.accesses import Access
from ptxlint.ptx.model import Instruction

_KEEP_NEIGHBOURS_TOGETHER = frozenset(("add", "sub", "cvt", "cvta", "mov", "phi", "param", "special", "min", "max"))


def has_the_librarys_layout(kernel: Facts, access: Access, is_users: Callable[[Instruction], bool]) -> bool:
    """`access` is in a function of the user's that a library calls."""
    line = kernel.source(access.instruction)
    if line is None or line.reads_field_of_parameter() or (line.subscripted_names() and line.multiplies()):
        return False
    return not any(
        _multiplies_by_parameter(step) or (step.instruction and _spreads(step, access) and is_users(step.instruction))
        for step in behind(access.base, is_arithmetic)
    )


def _multiplies_by_parameter(step: Value) -> bool:
    """A library's strides are constants. One that is hoisted out of the functor's loop takes the library's line."""
    factors = [inside(factor) for factor in step.args[:2]] if step.op in ("mul", "mad") else []
    sources = [inside(factor.args[0]) if factor.op == "cvt" else factor for factor in factors]
    is_by_block = any(source.op in ("const", "special") for source in sources)
    return not is_by_block and any(whole(source).op == "param" for source in sources)


def _spreads(step: Value, access: Access) -> bool:
    """False also for the scaling of an index by the element's size."""
    if step.op in ("mul", "mad", "shl") and (factor := inside(step.args[1])).op == "const":
        return abs(multiplier(step, factor)) > access.size
    return step.op not in _KEEP_NEIGHBOURS_TOGETHER
