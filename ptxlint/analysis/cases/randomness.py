"""Which values are pseudo-random numbers. Lanes disagree about those whatever the seeds are.

A generator is known by its mixing step: a product with a large odd constant, as in a congruential generator, PCG,
Philox or a hash, or a left shift that is xor-ed into the state, as in xorshift, XORWOW and xoroshiro. A sum or an xor
with a random number is random too, and so is a load from an array in which the kernel stores such numbers, which is
the generator's state.

Numbers that another kernel or the host drew are data like any other.
"""

from collections.abc import Hashable, Iterable, Iterator

from ptxlint.analysis.ir.values import Value, inside, is_arithmetic, whole
from ptxlint.analysis.ir.walk import behind, walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.ptx.opcodes import Kind

_LEAST_MULTIPLIER = 1 << 20
"""Smaller constants are strides and fixed-point weights."""
_KNOWN_MULTIPLIERS = frozenset((16807, 48271, 65539, 69069, 69621, 214013, 0xD2511F53, 0xCD9E8D57))
"""The classic congruential generators' are small, and Philox keeps the high half of its products."""
_LARGEST_DIVISOR = 1 << 16
_MOST_STEPS_TO_A_XORSHIFT = 8
_KEEP_RANDOMNESS = frozenset(("add", "sub", "xor", "exit", "phi"))


def random_values(kernel: Kernel) -> set[Value]:
    def combinations(value: Value) -> Iterator[Value]:
        return (user for user in kernel.users[value] if user.op in _KEEP_RANDOMNESS and not user.opcode.is_float)

    mixed = set(walk(_mixing_steps(kernel), combinations))
    return mixed | set(_loads_of_states(kernel, mixed))


def generator_states(kernel: Kernel) -> set[Hashable]:
    """Returns the identities of the arrays whose values are mixed, with no other data, and stored back."""
    identities, states = kernel.aliasing.identities, set[Hashable]()
    steps = set(_mixing_steps(kernel))
    for store in (access for access in kernel.accesses if steps and access.kind is Kind.STORE):
        sources = {whole(source) for data in store.data for source in behind(data, is_arithmetic)}
        arrays = {identities(load) for source in sources for load in kernel.accesses_of.get(source, ())}
        if arrays == {identities(store)} and not steps.isdisjoint(sources):
            states |= arrays
    return states


def _mixing_steps(kernel: Kernel) -> Iterator[Value]:
    yield from filter(_is_scrambling_product, kernel.values_of("mul", "mad"))
    yield from (value for value in kernel.values_of("xor") if _is_xorshift(kernel, value))


def is_xorshift_seed(kernel: Kernel, copies: Iterable[Value]) -> bool:
    """Such a generator needs all the bits of its seed: a small one gives only small numbers at first."""

    def mixing_steps(value: Value) -> Iterator[Value]:
        return (user for user in kernel.users[value] if user.op in ("xor", "shl") and not user.opcode.is_float)

    steps = walk((step for copy in copies for step in mixing_steps(copy)), mixing_steps, _MOST_STEPS_TO_A_XORSHIFT)
    return any(step.op == "xor" and _is_xorshift(kernel, step) for step in steps)


def _is_scrambling_product(product: Value) -> bool:
    code = product.opcode
    constant = next((factor for factor in product.args[:2] if factor.op == "const"), None)
    if constant is None or code.is_float or code.bits < 32:
        return False
    modulus = 1 << code.bits
    multiplier = constant.number % modulus
    if multiplier in _KNOWN_MULTIPLIERS:
        return True
    # A division by a constant keeps the high half of a product, and a test for a multiple uses the divisor's inverse.
    if "lo" not in code.qualifiers or multiplier % 2 == 0 or _magnitude(multiplier, modulus) < _LEAST_MULTIPLIER:
        return False
    return _magnitude(pow(multiplier, -1, modulus), modulus) > _LARGEST_DIVISOR


def _magnitude(number: int, modulus: int) -> int:
    return min(number, modulus - number)


def _is_xorshift(kernel: Kernel, xor: Value) -> bool:
    shifts = (operand for operand in xor.args if operand.op == "shl" and operand.args[1].op == "const")
    return any(_is_xored(kernel, shift.args[0]) and not _spreads_bits(kernel, xor, shift) for shift in shifts)


def _is_xored(kernel: Kernel, value: Value) -> bool:
    return any(neighbour.op == "xor" for neighbour in (value, *kernel.users[value]))


def _spreads_bits(kernel: Kernel, xor: Value, shift: Value) -> bool:
    """True for a step of a Morton code, such as `(x ^ x << 8) & mask`."""
    masks = (mask.number for user in kernel.users[xor] if user.op == "and" for mask in user.args if mask.op == "const")
    has_gaps = any(mask & mask + 1 for mask in masks)
    return has_gaps and shift.args[1].number.bit_count() == 1


def _loads_of_states(kernel: Kernel, mixed: set[Value]) -> Iterator[Value]:
    stores = (access for access in kernel.accesses if not mixed.isdisjoint(map(inside, access.data)))
    states = set(map(kernel.aliasing.identities, stores))
    for access in kernel.accesses:
        if access.kind is Kind.LOAD and states and kernel.aliasing.identities(access) in states:
            yield access.value
