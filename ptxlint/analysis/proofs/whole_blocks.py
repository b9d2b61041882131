"""Whether a bound on the index always falls between two blocks, so that no block's threads disagree on it.

    blockIdx.x * 96 + threadIdx.x < n         `n` is a multiple of 96

The two sides differ by a known number in each thread, plus unknown terms that all have some factor. Where the known
numbers lie between two multiples of that factor, the unknown terms alone give the sign. `threads.uniformity` proves
the same for a power of two.
"""

from math import gcd

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.proofs.known_values import known_numbers, launch_facts

_SIGNS = {"lt": 1, "ge": 1, "gt": -1, "le": -1}
"""The sign of `a - b` that makes the comparison a test for a negative number, or its opposite."""


def falls_between_blocks(launched: Launched, condition: Value) -> bool:
    lanes = launched.once(launch_facts).lanes
    tests = (term for term in behind(condition, _is_logic) if not _is_logic(term))
    return all(lanes.of(test).is_block_uniform or _has_one_sign(launched, test) for test in tests)


def _is_logic(value: Value) -> bool:
    return value.op in ("and", "or", "xor", "not")


def _has_one_sign(launched: Launched, test: Value) -> bool:
    if test.op != "setp" or test.opcode.is_float or test.opcode.comparison not in _SIGNS:
        return False
    facts, addresses, known_in = launched.once(launch_facts), launched.kernel.addresses, known_numbers(launched)
    left, right = map(addresses.expanded, test.args[:: _SIGNS[test.opcode.comparison]])
    difference = left.plus(right, -1)
    numbers, factor = [difference.constant] * facts.threads.count, 0
    for atoms, scale in difference.terms:
        products, is_known = [scale] * len(numbers), True
        for value, _ in (addresses.atoms[atom] for atom in atoms):
            if value is None:
                is_known = False  # The count of a loop's iterations.
            elif (own := facts.lanes.of(value)).unknown is None:
                products = [product * (own.base + at) for product, at in zip(products, own.offsets.items, strict=True)]
            elif own.is_block_uniform:
                is_known = False
                multiple = known_in(value) if value.op == "param" else None
                products = [product * (multiple.number if multiple else 1) for product in products]
            else:
                return False
        if is_known:
            numbers = [number + product for number, product in zip(numbers, products, strict=True)]
        elif len(set(products)) > 1:
            return False
        else:
            factor = gcd(factor, products[0])
    return factor > 0 and min(numbers) // factor == max(numbers) // factor
