"""Indices that are formed in 32 bits, and compared with a count that has 64.

    mad.lo.s32   %r1, %ctaid.x, %ntid.x, %tid.x      the index wraps here
    cvt.s64.s32  %rd1, %r1
    setp.lt.u64  %p1, %rd1, n                        though `n` may be larger

Only the count of a whole array is of interest. One extent among several, such as a number of rows, is often given 64
bits too, but never needs them.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from ptxlint.analysis.ir.parameters import Parameter
from ptxlint.analysis.ir.values import Op, Value, inside, is_arithmetic, is_loaded, is_special, location_of
from ptxlint.analysis.ir.walk import behind, data_of, walk
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.proofs.known_values import launch_facts
from ptxlint.analysis.proofs.narrow_indices import has_a_division, is_integer, is_product, multiplies_variables
from ptxlint.core.formulas import Formula, HostSizes, evaluate, parts, unknowns
from ptxlint.core.language import Language

_LONGEST_SLICE = 60
_HUGE = 1 << 48
_LOW_HALF = 0xFFFFFFFF
_SUMS: frozenset[Op] = frozenset(("add", "sub", "mul", "mad", "shl", "or", "cvt", "phi"))
_PRODUCTS: frozenset[Op] = frozenset(("mul", "mad", "shl"))


class IndexKind(Enum):
    GRID_STRIDE = auto()
    """The counter of a loop that steps by the grid's size."""
    THREAD = auto()
    """A thread's place in the grid, or a multiple of it."""
    COUNTER = auto()
    """The counter of any other loop."""


class NarrowIndex(NamedTuple):
    kind: IndexKind
    at: Value
    """The counter's step, or the product with the block's index."""
    narrow: Value
    steps: list[Value]
    """The sums and products that lead to `narrow`."""
    is_signed: bool
    test: Value
    bound: Value
    """The count, as the test has it."""
    parameters: list[Parameter]
    """Those that the count comes from."""
    is_count_cut: bool
    """True if the count is cut to 32 bits before the test."""
    spans_the_array: bool
    """False if the count may well be one extent among several."""

    @property
    def most(self) -> int:
        return (1 << 32 - self.is_signed) - 1

    @property
    def largest_count(self) -> int:
        """A counter has to reach the count itself, and a thread's index only the last element."""
        return self.most + (self.kind is IndexKind.THREAD)


def find_narrow_indices(kernel: Kernel) -> list[NarrowIndex]:
    """Grid-stride counters come first, since the index that starts one is mended with it."""
    found = []
    for test in kernel.values_of("setp"):
        code = test.opcode
        if not code.is_float and code.bits in (32, 64) and code.comparison not in ("eq", "ne"):
            first, second = map(inside, test.args[:2])
            found += [*_compared(kernel, test, first, second), *_compared(kernel, test, second, first)]
    # A block's share of the array ends at `min(begin + tile, n)`, or has `n - begin` elements left.
    for step in kernel.values_of("min", "sub"):
        if not step.opcode.is_float and step.opcode.bits == 64:
            first, second = map(inside, step.args[:2])
            found += _compared(kernel, step, second, first)
            found += _compared(kernel, step, first, second) if step.op == "min" else ()
    return sorted(found, key=lambda index: index.kind.value)


def known_count(launched: Launched, index: NarrowIndex) -> int | None:
    """Returns the count as the launch gives it, before any cut."""
    if index.is_count_cut:
        number = launched.arguments.number(index.parameters[0]) if len(index.parameters) == 1 else None
        return number if isinstance(number, int) else None
    lanes = launched.once(launch_facts).lanes.of(index.bound)
    return lanes.base if lanes.unknown is None else None


def may_be_large(launched: Launched, index: NarrowIndex) -> bool:
    """True if the type of a count that the launch leaves open shows that it is meant to pass 2^31.

    Numba gives every size 64 bits, whatever its author means.
    """
    kernel = launched.kernel
    if not index.spans_the_array or kernel.language is Language.NUMBA:
        return False
    if not index.is_count_cut and kernel.ranges.integer(index.bound, index.test.block).high <= index.largest_count:
        return False
    if len(index.parameters) != 1:
        return True
    position, sites = index.parameters[0].position, launched.launch.host_sizes
    is_bounded = bool(sites) and all(_is_bounded(site, position, index.largest_count) for site in sites)
    return position not in launched.launch.int_arguments and not is_bounded


def _is_bounded(site: HostSizes, position: int, most: int) -> bool:
    """True if the host clamps the argument, as when it launches in chunks, or makes no launch for a huge size."""
    count = site.argument(position)
    names = unknowns(count)
    limits = [test for test in site.conditions if len(unknowns(test)) == 1 and _is_an_ordering(test)]
    trials = [dict.fromkeys(names, 1) | dict.fromkeys(huge, _HUGE) for huge in (names, *([name] for name in names))]
    launched_with = (sizes for sizes in trials if all(evaluate(test, sizes) != 0 for test in limits))
    counts = (evaluate(count, sizes) for sizes in launched_with)
    return all(number is not None and number <= most for number in counts)


def _is_an_ordering(test: Formula) -> bool:
    return any(isinstance(part, tuple) and part[0] in ("<", "<=", ">", ">=") for part in parts(test))


def _compared(kernel: Kernel, test: Value, index: Value, count: Value) -> Iterator[NarrowIndex]:
    sources = _sources(kernel, count)
    is_cut = test.opcode.bits == 32
    if not _is_a_wide_count(kernel, sources, is_cut=is_cut) or _has_a_wide_start(kernel, index):
        return
    named = (kernel.parameters.get(source.name) for source in sources if source.op == "param")
    parameters = list(dict.fromkeys(filter(None, named)))
    for narrow, is_signed in [(index, test.opcode.is_signed)] if is_cut else _widened_terms(index):
        steps = [step for step in behind(narrow, _is_sum, _LONGEST_SLICE) if _is_sum(step)]
        found = _kind_and_place(kernel, steps)
        if found and not has_a_division(kernel, narrow):
            kind, at = found
            has_few_threads = kind is IndexKind.THREAD and not _picks_an_element(kernel, steps)
            spans_the_array = not (kind is IndexKind.COUNTER or has_few_threads or _is_one_coordinate(kernel, narrow))
            yield NarrowIndex(kind, at, narrow, steps, is_signed, test, count, parameters, is_cut, spans_the_array)


def _sources(kernel: Kernel, value: Value) -> list[Value]:
    found = list(behind(value, is_arithmetic, _LONGEST_SLICE))
    kernel.budgets["indices"].spend(len(found))
    return found


def _is_a_wide_count(kernel: Kernel, sources: list[Value], *, is_cut: bool) -> bool:
    if any(source.op == "special" or source.is_loop_phi or source in kernel.array_addresses for source in sources):
        return False
    declared = (kernel.variables[source.name] for source in sources if source.op == "param")
    if any(variable.size == 8 and variable.type in ("u64", "s64", "b64") for variable in declared):
        return not any(source.opcode.is_float for source in sources)
    return not is_cut and any(map(_is_a_wide_size, sources))


def _is_a_wide_size(value: Value) -> bool:
    """True for a member of a struct, a load, and a product such as `size_t(rows) * columns`."""
    is_size = value.op == "param" or is_loaded(value) or _is_a_run_time_product(value)
    return is_size and value.opcode.result_bits == 64 and not value.opcode.is_float


def _is_a_run_time_product(value: Value) -> bool:
    return is_product(value) and multiplies_variables(value)


def _is_sum(value: Value) -> bool:
    return value.op in _SUMS and is_integer(value)


def _narrow_operands(value: Value) -> list[Value]:
    """Returns the 32-bit numbers that `value` extends to 64."""
    code = value.opcode
    if value.op == "and" and code.bits == 64 and value.args[1].op == "const" and value.args[1].number == _LOW_HALF:
        return value.args[:1]
    if _is_sum(value) and code.bits == 32 and code.result_bits == 64:
        return value.args[:2]
    return []


def _widened_terms(index: Value) -> Iterator[tuple[Value, bool]]:
    def operands(value: Value) -> Iterable[Value]:
        if _narrow_operands(value):
            return map(inside, value.args[2:])
        return map(inside, data_of(value)) if _is_sum(value) and not value.is_loop_phi else ()

    for value in walk([index], operands, _LONGEST_SLICE):
        yield from ((inside(narrow), value.opcode.is_signed) for narrow in _narrow_operands(value))


def _kind_and_place(kernel: Kernel, steps: list[Value]) -> tuple[IndexKind, Value] | None:
    if counter := next(filter(None, map(kernel.counters.linear, steps)), None):
        is_grid_stride = _depends_on(kernel, (value for value, _ in counter.step.terms), "%nctaid")
        return IndexKind.GRID_STRIDE if is_grid_stride else IndexKind.COUNTER, inside(counter.next)
    products = [step for step in steps if step.op in _PRODUCTS and _scales_a_block_index(kernel, step)]
    if not products or kernel.once(_has_a_wide_grid_stride):
        return None
    placed = [product for product in products if location_of(product)] or products
    return IndexKind.THREAD, min(placed, key=lambda product: product.order)


def _depends_on(kernel: Kernel, values: Iterable[Value], *registers: str) -> bool:
    return any(is_special(source, *registers) for value in values for source in _sources(kernel, value))


def _scales_a_block_index(kernel: Kernel, product: Value) -> bool:
    """`blockIdx.y * gridDim.x` only numbers the blocks, and `blockIdx.y * blockDim.y` is under 2^26."""
    factors = product.args[:2]
    if any(is_special(factor, "%nctaid") for factor in factors) or not _depends_on(kernel, factors, "%ctaid"):
        return False
    first, second = (kernel.ranges.integer(factor, product.block, 32).high for factor in factors)
    return (first << min(max(second, 0), 32) if product.op == "shl" else first * second) >> 31 > 0


def _has_a_wide_grid_stride(kernel: Kernel) -> bool:
    """Such a loop covers any count with a small grid, so its first index needs no more than 32 bits."""
    counters = filter(None, map(kernel.counters.linear, kernel.values_of("phi")))
    return any(
        inside(counter.next).opcode.result_bits == 64
        and _depends_on(kernel, (value for value, _ in counter.step.terms), "%nctaid")
        for counter in counters
    )


def _is_one_coordinate(kernel: Kernel, narrow: Value) -> bool:
    """True if the grid has another axis, or if a run-time size multiplies the index, as it does a row's."""
    own = {source.name for source in _sources(kernel, narrow)}
    if not kernel.once(_block_indices) <= own:
        return True

    def following(value: Value) -> Iterator[Value]:
        return (user for user in kernel.users[value] if _is_sum(user) or _narrow_operands(user))

    multiples = set(walk([narrow], following, _LONGEST_SLICE))
    users = ((value, user) for value in multiples for user in kernel.users[value])
    return any(_is_a_run_time_product(user) and value in user.args[:2] for value, user in users)


def _picks_an_element(kernel: Kernel, steps: list[Value]) -> bool:
    """False if the index addresses no array, or if each thread goes through a list of its own, such as a sparse row."""
    accesses = [access for access in kernel.accesses if access.space in ("global", "generic")]
    own = {step for step in steps if _depends_on(kernel, [step], "%ctaid")}
    others = [access for access in accesses if own.isdisjoint(behind(access.base, is_arithmetic, _LONGEST_SLICE))]
    return len(others) < len(accesses) and not any(access.value.block.loop for access in others)


def _block_indices(kernel: Kernel) -> set[str]:
    return {value.name for value in kernel.users if is_special(value, "%ctaid")}


def _has_a_wide_start(kernel: Kernel, index: Value) -> bool:
    """True for `first + i`, by which a host covers a large array in several launches."""
    terms = behind(index, lambda step: step.op == "add" and step.opcode.bits == 64, _LONGEST_SLICE)
    return any(term.op == "param" and term.opcode.bits == 64 and term not in kernel.array_addresses for term in terms)
