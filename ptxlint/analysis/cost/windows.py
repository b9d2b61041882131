"""Which parameters are the step of a sliding window, as in a convolution or a pooling. Such a step is often 1.

    in[i * step + k]                                 by itself, this is also how a row of pitch `step` is read
    in[i * step - pad + k]                           a row starts at no distance before its own place
    in[(y * step + r) * width + x * step + c]        the rows are `width` long, and the window walks down them too

A parameter that also ends a loop of the address is the length of what that loop walks, and so no step.
"""

from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import is_arithmetic
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.affine import Sum, Term
from ptxlint.core.language import Language


def window_steps(kernel: Kernel) -> set[Parameter]:
    addresses = {kernel.addresses.at(access).terms for access in kernel.accesses if access.space == "global"}
    return {step for terms in addresses for step in _steps_in(kernel, unwrapped(kernel, Sum(terms)))}


def unwrapped(kernel: Kernel, address: Sum) -> Sum:
    """Numba adds the extent to each subscript that is negative. This is the address where none is."""
    for _ in address.terms if kernel.language is Language.NUMBA else ():
        selects = (arms for choice, arms in kernel.addresses.choices(address) if choice.op == "selp")
        address = next((if_false for _, if_false in selects), address)
    return address


def _steps_in(kernel: Kernel, address: Sum) -> set[Parameter]:
    strides, loop_strides, subtracted = set[frozenset[Parameter]](), set[frozenset[Parameter]](), set[Parameter]()
    for term in address.terms:
        sizes = _sizes(kernel, term)
        if len(sizes) < len(term[0]):
            is_walked = any(kernel.addresses.atoms[atom].loop for atom in term[0])
            (loop_strides if is_walked else strides).add(sizes)
        elif len(sizes) == 1 and term[1] < 0:
            subtracted |= sizes
    has_padding = bool(subtracted.difference(*strides, *loop_strides))
    widths = [width for width in loop_strides if width and any(width < stride for stride in strides)]
    candidates = {size for stride in strides if len(stride) == 1 for size in stride if size.role is Role.SCALAR}
    steps = {size for size in candidates if has_padding or any(size not in width for width in widths)}
    return steps.difference(*widths, _loop_bounds(kernel, address)) if steps else steps


def _sizes(kernel: Kernel, term: Term) -> frozenset[Parameter]:
    values = kernel.addresses.values_in((term,))
    return frozenset(kernel.parameters[value.name] for value in values if value.name in kernel.parameters)


def _loop_bounds(kernel: Kernel, address: Sum) -> set[Parameter]:
    atoms = (kernel.addresses.atoms[atom] for numbers, _ in address.terms for atom in numbers)
    loops = {atom.loop for atom in atoms if atom.loop}
    tests = (test for loop in loops for condition in kernel.gates.leaving(loop) for test in comparisons(condition))
    sources = (source for test in tests for source in behind(test, is_arithmetic))
    return {kernel.parameters[source.name] for source in sources if source.name in kernel.parameters}
