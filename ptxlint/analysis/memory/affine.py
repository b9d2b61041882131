"""An address as sorted scaled terms plus a constant, for any block shape.

    in + 16 * (ctaid.x * ntid.x + tid.x) + 4    is    1*in, 16*ctaid.x*ntid.x, 16*tid.x, and the constant 4

Two addresses with the same terms are a known distance apart. What is not a sum or a product is an atom, and equal
computations share one. A loop counter or pointer with an invariant step is `first + step * iterations`.

It assumes, as compilers do of a signed index, that nothing overflows: conversions between 32 and 64 bits, and `cvta`,
change nothing. A Numba stride that is nearly always the item size is taken to be so, and the sum says that it was.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import gcd, prod
from typing import NamedTuple

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.ir.graph import Loop
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.ir.solver import Solver
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.pointers import Pointers
from ptxlint.analysis.ranges.queries import Ranges
from ptxlint.ptx.integers import as_signed
from ptxlint.ptx.opcodes import Kind

Term = tuple[tuple[int, ...], int]
"""A product of atoms, which index `Addresses.atoms`, and its scale."""

_MOST_TERMS = 24
_MOST_FACTORS = 5
_MOST_INDUCTIONS = 8


class Sum(NamedTuple):
    terms: tuple[Term, ...] = ()
    constant: int = 0
    assumed: frozenset[Parameter] = frozenset()
    """The strides that were taken to be the item size."""

    @property
    def divisor(self) -> int:
        """Of every value that the terms can add up to; 0 where there are none."""
        return gcd(*(scale for _, scale in self.terms))

    def equals(self, other: "Sum") -> bool:
        return self.terms == other.terms and self.constant == other.constant

    def shifted(self, distance: int) -> "Sum":
        return Sum(self.terms, self.constant + distance, self.assumed) if distance else self

    def plus(self, other: "Sum", factor: int = 1) -> "Sum":
        scales = dict(self.terms)
        for atoms, scale in other.terms:
            scales[atoms] = scales.get(atoms, 0) + factor * scale
        return Sum(_sorted_terms(scales), self.constant + factor * other.constant, self.assumed | other.assumed)

    def times(self, other: "Sum") -> "Sum":
        scales: dict[tuple[int, ...], int] = {}
        for atoms, scale in (*self.terms, ((), self.constant)):
            for others, other_scale in (*other.terms, ((), other.constant)):
                if scale and other_scale:
                    product = tuple(sorted(atoms + others)) if atoms and others else atoms or others
                    scales[product] = scales.get(product, 0) + scale * other_scale
        constant = scales.pop((), 0)
        return Sum(_sorted_terms(scales), constant, self.assumed | other.assumed)

    def substituted(self, atom: int, replacement: "Sum") -> "Sum":
        """Powers of `atom` are left as they are."""
        holders = [(atoms, scale) for atoms, scale in self.terms if atoms.count(atom) == 1]
        factor = {tuple(other for other in atoms if other != atom): scale for atoms, scale in holders}
        constant = factor.pop((), 0)
        return self.plus(Sum(tuple(holders)), -1).plus(Sum(_sorted_terms(factor), constant).times(replacement))

    @property
    def is_small(self) -> bool:
        return (
            len(self.terms) <= _MOST_TERMS
            and abs(self.constant) >> 64 == 0
            and all(len(atoms) <= _MOST_FACTORS and abs(scale) >> 64 == 0 for atoms, scale in self.terms)
        )


def _sorted_terms(scales: Mapping[tuple[int, ...], int]) -> tuple[Term, ...]:
    return tuple(sorted(term for term in scales.items() if term[1]))


class Atom(NamedTuple):
    value: Value | None
    """None for the count of a loop's finished iterations."""
    loop: Loop | None
    """The innermost loop in which it changes."""


class Addresses(Solver[Sum]):
    def __init__(self, parameters: Mapping[str, Parameter], ranges: Ranges, pointers: Pointers, budget: Budget) -> None:
        super().__init__(budget)
        self.atoms: list[Atom] = []
        self._parameters = parameters
        self._ranges = ranges
        self._pointers = pointers
        self._numbered: dict[object, Sum] = {}
        self._inductions: dict[int, Sum | None] = {}
        self._expanded: dict[Value, Sum] = {}

    def at(self, access: Access) -> Sum:
        return self.expanded(access.base).shifted(access.offset)

    def expanded(self, value: Value) -> Sum:
        """With each induction variable replaced by its first value and its steps."""
        if value not in self._expanded:
            self._expanded[value] = self._expand(self.of(value))
        return self._expanded[value]

    def values_in(self, terms: Iterable[Term]) -> list[Value]:
        return [value for atoms, _ in terms for atom in atoms if (value := self.atoms[atom].value) is not None]

    def number(self, value: Value, numbers: Mapping[Value, int | float]) -> int | None:
        """Returns what an integer comes to, if `numbers` has all that it is a sum of products of."""
        total = self.of(value)
        products = [([self.atoms[atom].value for atom in atoms], scale) for atoms, scale in total.terms]
        if not all(factor in numbers for factors, _ in products for factor in factors):
            return None
        terms = (scale * prod(int(numbers[factor]) for factor in factors if factor) for factors, scale in products)
        return total.constant + sum(terms)

    def is_invariant(self, address: Sum, loop: Loop) -> bool:
        loops = (self.atoms[atom].loop for atoms, _ in address.terms for atom in atoms)
        return not any(inner is not None and inner.header in loop for inner in loops)

    def moves_in(self, access: Access, loop: Loop) -> bool:
        """True if the access's address may differ between the loop's iterations."""
        return not self.is_invariant(self.at(access), loop)

    def choices(self, address: Sum) -> list[tuple[Value, list[Sum]]]:
        """Each select or join among its atoms, with the addresses that it chooses between."""
        found = []
        for atom in dict.fromkeys(atom for atoms, _ in address.terms for atom in atoms):
            value = self.atoms[atom].value
            if value is not None and (arms := arms_of(value)):
                found.append((value, [address.substituted(atom, self.expanded(arm)) for arm in arms]))
        return found

    def inputs(self, value: Value) -> Sequence[Value]:
        code = value.opcode
        is_integer_arithmetic = code.kind is Kind.PURE and not code.is_float and value.op != "part"
        return value.args if is_integer_arithmetic else ()

    def transfer(self, value: Value) -> Sum:
        op = value.op
        if op == "const":
            return Sum((), value.number)
        if op == "param":
            parameter = self._parameters.get(value.name)
            if parameter is not None and parameter.role is Role.STRIDE and parameter.item_bytes:
                return Sum((), parameter.usual_value or 0, frozenset((parameter,)))
            return self._atom((value.name, value.number, value.opcode.bits), value, None)
        if op == "symbol":
            return self._atom(self._pointers.identity(value), value, None)
        if not self.inputs(value):
            return self._atom(value, value, value.block.loop if value.loop is None else value.loop.parent)
        args = [self._operand(value, argument) for argument in value.args]
        result = self._arithmetic(value, args)
        if result is not None and result.is_small:
            return result
        loops = [loop for arg in args for atoms, _ in arg.terms for atom in atoms if (loop := self.atoms[atom].loop)]
        innermost = max(loops, key=lambda loop: loop.depth, default=None)
        return self._atom((value.opcode.text, op, *(arg[:2] for arg in args)), value, innermost)

    def _operand(self, user: Value, argument: Value) -> Sum:
        code = user.opcode
        if argument.op == "const" and code.bits >= 32 and "wide" not in code.qualifiers:
            return Sum((), as_signed(argument.number, code.bits))
        return self.facts[argument]

    def _atom(self, key: object, value: Value | None, loop: Loop | None) -> Sum:
        if key not in self._numbered:
            self._numbered[key] = Sum((((len(self.atoms),), 1),))
            self.atoms.append(Atom(value, loop))
        return self._numbered[key]

    def _arithmetic(self, value: Value, args: list[Sum]) -> Sum | None:
        op, code = value.op, value.opcode
        if op == "selp":
            return args[1] if self._is_never_negative_test(value.args[2], value) else None
        if code.result_bits < 32 or not code.qualifiers.isdisjoint(("hi", "sat")) or code.result_type[0] == "f":
            return None
        if op == "cvta" or (op == "cvt" and code.bits >= 32 and len(args) == 1):
            return args[0]
        if op in ("add", "sub"):
            return args[0].plus(args[1], 1 if op == "add" else -1)
        if op in ("mul", "mad"):
            self._budget.spend(len(args[0].terms) * len(args[1].terms))
            product = args[0].times(args[1])
            return product.plus(args[2]) if op == "mad" else product
        if op in ("neg", "not"):
            return Sum((), -(op == "not")).plus(args[0], -1)
        if op == "and" and Sum() in args:
            return Sum()
        if op in ("shl", "shr", "or", "and") and not args[1].terms:
            return self._with_constant(value, args[0], args[1].constant)
        return None

    def _with_constant(self, value: Value, operand: Sum, number: int) -> Sum | None:
        op, code = value.op, value.opcode
        alignment = lowest_bit(operand.divisor)
        if op == "or":
            fits = 0 <= number < alignment and not operand.constant & number
            return operand.shifted(number) if fits else None
        if op == "and":
            # Clang zero-extends a scaled 32-bit index by masking it.
            step = lowest_bit(number)
            keeps_an_index = code.bits == 64 and number > 0 and (number + step) == step << 32
            return operand if keeps_an_index and gcd(alignment, operand.constant) % step == 0 else None
        if not 0 <= number < code.bits:
            return None
        if op == "shl":
            return Sum().plus(operand, 1 << number)
        if alignment >> number:
            terms = tuple((atoms, scale >> number) for atoms, scale in operand.terms)
            return Sum(terms, operand.constant >> number, operand.assumed)
        return Sum() if number == code.bits - 1 and self._is_never_negative(value.args[0], value) else None

    def _is_never_negative_test(self, condition: Value, user: Value) -> bool:
        """Numba wraps each signed index: it adds the extent if the index is below zero."""
        code = condition.opcode
        if condition.op != "setp" or code.comparison != "lt" or not code.is_signed:
            return False
        index, bound = condition.args
        return bound.op == "const" and bound.number == 0 and self._is_never_negative(index, user)

    def _is_never_negative(self, index: Value, user: Value) -> bool:
        return self._ranges.integer(index, user.block).low >= 0

    def _expand(self, address: Sum) -> Sum:
        for _ in range(_MOST_INDUCTIONS):
            self._budget.spend(len(address.terms))
            atoms = (atom for atoms, _ in address.terms for atom in atoms)
            induction = next(((atom, steps) for atom in atoms if (steps := self._induction(atom))), None)
            if induction is None or not (replaced := address.substituted(*induction)).is_small:
                break
            address = replaced
        return address

    def _induction(self, atom: int) -> Sum | None:
        if atom not in self._inductions:
            self._inductions[atom] = None
            phi, loop = self.atoms[atom]
            counter = self._ranges.counters.linear(phi) if phi is not None else None
            if counter is not None and loop is not None and counter.is_exact:
                step = self.of(counter.next).plus(self.of(counter.phi), -1)
                if self.is_invariant(step, loop):
                    self._inductions[atom] = self.of(counter.first).plus(step.times(self._atom(loop, None, loop)))
        return self._inductions[atom]


def lowest_bit(number: int) -> int:
    return number & -number


def arms_of(value: Value) -> Sequence[Value]:
    """What a select, or a join that closes no cycle, chooses between; nothing for any other value."""
    if value.op in ("selp", "slct"):
        return value.args[:2]
    return value.args if value.op == "phi" and not (value.block.is_header or value.block.is_irreducible) else ()
