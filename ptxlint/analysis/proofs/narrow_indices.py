"""Offsets into global memory that are computed in 32 bits and only then widened, and the products within them.

    mad.lo.s32    %r3, %ctaid.x, width, %tid.x        a product of an index and a size
    mul.wide.s32  %rd1, %r3, 4                        the widening, too late

Only their ranking depends on the launch. `overflows` puts a launch's numbers in.
"""

from collections.abc import Iterator, Sequence
from math import log2
from typing import NamedTuple

from ptxlint.analysis.ir.parameters import Parameter
from ptxlint.analysis.ir.values import Op, Value, inside, is_arithmetic, location_of, whole
from ptxlint.analysis.ir.walk import behind, data_of, walk
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.core.language import Language
from ptxlint.ptx.opcodes import Kind

_LONGEST_SLICE = 60
_TYPICAL_BITS = 10
_TYPICAL_BITS_IN_A_BLOCK = 7
"""For a thread's index, a block's size and a loop's count."""
_SUMS: frozenset[Op] = frozenset(("add", "sub", "mul", "mad", "shl", "phi", "selp"))


class Widening(NamedTuple):
    value: Value
    narrow: Value
    """Its 32-bit operand."""
    is_signed: bool
    arithmetic: list[Value]
    """The 32-bit sums and products that lead to `narrow`, nearest first."""

    @property
    def most(self) -> int:
        return (1 << 32 - self.is_signed) - 1


class Product(NamedTuple):
    """A block's index, or a loaded one, times a size that is known only at run time."""

    value: Value
    site: Value
    widening: Widening
    size: Parameter | None
    """The parameter that the size comes from, if it is just one."""
    wide_product: Value | None
    """Where the same index is multiplied in 64 bits, which shows that large offsets are expected."""
    is_declared_wide: bool
    """Its source line gives the result a 64-bit type, yet multiplies nothing in 64 bits."""
    size_names: frozenset[str]
    """The names of all the parameters that the size comes from."""

    @property
    def expects_large_offsets(self) -> bool:
        """True if the author uses 64 bits for this very offset or index, and so has arrays that need them."""
        return self.is_declared_wide or self.wide_product is not None


def find_widenings(kernel: Kernel) -> list[Widening]:
    found: dict[tuple[Value, bool], Widening] = {}
    bases = [inside(access.base) for access in kernel.accesses if access.space == "global"]
    covered: set[Value] = set()
    for value in walk(bases, wide_operands):
        kernel.budgets["indices"].spend(1)
        for narrow in map(inside, _narrow_operands(value)):
            if (key := (narrow, value.opcode.is_signed)) not in found:
                # Unrolled code makes long chains of sums, whose far end belongs to just one of the widenings.
                near = behind(narrow, _is_narrow_sum, _LONGEST_SLICE)
                new = behind(narrow, lambda source: _is_narrow_sum(source) and source not in covered)
                arithmetic = [number for number in dict.fromkeys([*near, *new]) if _is_narrow_sum(number)]
                covered.update(arithmetic)
                kernel.budgets["indices"].spend(len(arithmetic))
                found[key] = Widening(value, narrow, value.opcode.is_signed, arithmetic)
    computed = (candidate for candidate in found.values() if candidate.arithmetic)
    return sorted(computed, key=lambda candidate: candidate.value.order)


def find_products(kernel: Kernel) -> list[Product]:
    """Each once, with its first widening. Those that the ranges of their operands keep small are left out."""
    candidates: dict[Value, Widening] = {}
    for widening in kernel.once(find_widenings):
        candidates |= {step: widening for step in widening.arithmetic if is_product(step) and step not in candidates}
    products = []
    for value, widening in candidates.items():
        factors = next(_factors(kernel, value), None) if multiplies_variables(value) else None
        if factors and _can_exceed(kernel, value, widening.most):
            index, (size, *others) = factors
            parameter = None if others or size.number else kernel.parameters.get(size.name)
            wide = None if size.opcode.bits == 64 else kernel.once(_strided_indices).get(index)
            site = site_of(kernel, value, widening)
            sources = filter(None, (kernel.parameters.get(leaf.name) for leaf in (size, *others)))
            names = frozenset(source.name for source in sources if source.name)
            products.append(Product(value, site, widening, parameter, wide, _is_declared_wide(kernel, site), names))
    return products


def undoes_a_division(product: Value) -> bool:
    """True for `x / n * n`, which is at most `x`. A compiler makes one of each `x % n` that stands beside `x / n`."""
    first, second = map(inside, product.args[:2])
    return any(
        quotient.op == "div" and inside(quotient.args[1]) is divisor
        for quotient, divisor in ((first, second), (second, first))
    )


def typical_bits(launched: Launched, product: Product) -> float:
    """How many bits the product takes, if each index and each open size is about a thousand. It only ranks products."""
    kernel = launched.kernel
    addresses = kernel.addresses

    def bits(atom: int) -> float:
        value = addresses.atoms[atom].value
        parameter = kernel.parameters.get(value.name) if value and value.op == "param" and not value.number else None
        if parameter and (number := launched.arguments.number(parameter)):
            return log2(abs(number))
        if value is None or value.name.startswith(("%tid", "%ntid")):
            return _TYPICAL_BITS_IN_A_BLOCK
        span = kernel.ranges.integer(value, value.block, 32)
        return min(log2(max(-span.low, span.high, 1)), _TYPICAL_BITS)

    own = addresses.expanded(product.value).terms
    # A constant factor is often applied last, as a shift.
    scales = dict(addresses.expanded(product.widening.narrow).terms)
    sizes = (log2(max(abs(scale), abs(scales.get(atoms, 0)))) + sum(map(bits, atoms)) for atoms, scale in own)
    return max(sizes, default=0)


def site_of(kernel: Kernel, value: Value, widening: Widening) -> Value:
    """`value`, or its next use if it has no line of its own: a product that leaves a loop takes the line before it."""
    users = [user for user in (*widening.arithmetic[::-1], widening.value) if value in user.args]
    if not is_product(value) or not users or users[0].block.loop is value.block.loop:
        return value
    line = kernel.source(location_of(value))
    is_unplaced = location_of(users[0]) and not location_of(value)
    is_elsewhere = is_unplaced or _is_beside_wide_product(kernel, value) or (line and not line.multiplies())
    return users[0] if is_elsewhere else value


def is_product(value: Value) -> bool:
    return value.op in ("mul", "mad")


def is_integer(value: Value) -> bool:
    code = value.opcode
    return not code.is_float and code.result_type[:1] != "f" and "hi" not in code.qualifiers


def _is_narrow_sum(value: Value) -> bool:
    return value.op in _SUMS and is_integer(value) and value.opcode.result_bits in (0, 32)


def _narrow_operands(value: Value) -> Sequence[Value]:
    code = value.opcode
    if code.bits != 32 or code.result_bits != 64 or not is_integer(value):
        return ()
    return value.args[:1] if value.op == "cvt" else value.args[:2] if is_product(value) else ()


def wide_operands(value: Value) -> Iterator[Value]:
    if _narrow_operands(value):
        return map(inside, value.args[2:])
    return map(inside, data_of(value) if value.op in _SUMS or value.op == "cvta" else ())


def multiplies_variables(value: Value) -> bool:
    return is_integer(value) and all(factor.op != "const" for factor in value.args[:2])


def _leaves(kernel: Kernel, value: Value) -> set[Value]:
    """The parameters, special registers and loads that `value` is computed from."""
    found = list(behind(value, is_arithmetic, _LONGEST_SLICE))
    kernel.budgets["indices"].spend(len(found))
    return {source for source in found if source.op == "special" or source.opcode.kind in (Kind.LOAD, Kind.ATOMIC)}


def _factors(kernel: Kernel, product: Value) -> Iterator[tuple[Value, list[Value]]]:
    """The ways to read `product` as an index times a size: the index, and the size's parameters or loads."""
    first, second = ((factor, _leaves(kernel, factor)) for factor in product.args[:2])
    for (index, own), (_, other) in ((first, second), (second, first)):
        size = sorted((leaf for leaf in other if leaf.op != "special"), key=lambda leaf: (leaf.name, leaf.order))
        is_index = any(leaf.name.startswith("%ctaid") or _is_loaded(kernel, leaf) for leaf in own)
        if is_index and size and not any(leaf.name.startswith(("%tid", "%ctaid", "%lane")) for leaf in other):
            yield inside(index.args[0] if index.op == "cvt" else index), size


def _is_loaded(kernel: Kernel, leaf: Value) -> bool:
    accesses = kernel.accesses_of.get(whole(leaf), ())
    return any(access.space == "global" for access in accesses)


def _can_exceed(kernel: Kernel, product: Value, most: int) -> bool:
    first, second = (kernel.ranges.integer(factor, product.block, 32) for factor in product.args[:2])
    return max(-first.low, first.high) * max(-second.low, second.high) > most


def _wide_products(kernel: Kernel) -> list[Value]:
    products = kernel.values_of("mul", "mad")
    return [product for product in products if product.opcode.result_bits == 64 and multiplies_variables(product)]


def _strided_indices(kernel: Kernel) -> dict[Value, Value]:
    """Each index that a parameter multiplies in 64 bits, with that product. Numba multiplies everything so."""
    return {
        index: product
        for product in (kernel.once(_wide_products) if kernel.language is not Language.NUMBA else ())
        for index, size in _factors(kernel, product)
        if all(leaf.op == "param" for leaf in size) and _is_deliberate(kernel, index, size)
    }


def _is_deliberate(kernel: Kernel, index: Value, size: list[Value]) -> bool:
    """A cast of an `int` size is the author's choice. A 64-bit size widens whatever it meets, large or small."""
    if any(leaf.opcode.bits == 64 for leaf in size):
        return index.op == "special"
    return not has_a_division(kernel, index)


def has_a_division(kernel: Kernel, index: Value) -> bool:
    """True for a coordinate that is split from a flat index, by a division or by a multiplication in its place."""
    sources = list(behind(index, is_arithmetic, _LONGEST_SLICE))
    kernel.budgets["indices"].spend(len(sources))
    return any(source.op in ("div", "rem") or "hi" in source.opcode.qualifiers for source in sources)


def _is_declared_wide(kernel: Kernel, site: Value) -> bool:
    """The PTX of `size_t at = row * n` is that of `int at = row * n`, so only the source tells them apart."""
    line = kernel.source(location_of(site))
    return line is not None and not _is_beside_wide_product(kernel, site) and line.widens_a_product()


def _is_beside_wide_product(kernel: Kernel, value: Value) -> bool:
    own, others = location_of(value), filter(None, map(location_of, kernel.once(_wide_products)))
    return own is not None and any((other.file, other.line) == (own.file, own.line) for other in others)
