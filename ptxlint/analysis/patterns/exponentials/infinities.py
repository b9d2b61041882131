"""Which exponentials may be infinite, and which later values that makes infinite, also by way of an array."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ptxlint.analysis.float_sources import SCALINGS, SUMS, floats_behind, range_of
from ptxlint.analysis.ir.values import Value, inside, is_loaded, whole
from ptxlint.analysis.ir.walk import data_of, walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.library.exponential_calls import Exponential, find_exponentials
from ptxlint.ptx.opcodes import Kind

_LARGEST_FLOAT = 2.0**128
EXPONENT_STEPS = ("mul", "div", "add", "sub", "fma", "neg", "abs", "cvt")
_KEEPING_INFINITY = (SCALINGS | SUMS | {"copysign"}) - {"abs"}
"""`erfc`, `asinh` and others divide by their argument's magnitude, and test it themselves."""


def exponentials_in(kernel: Kernel) -> dict[Value, Exponential]:
    return find_exponentials(kernel, kernel.approximations)


def unbounded_exponentials(kernel: Kernel) -> dict[Value, Exponential]:
    return {
        value: exponential
        for value, exponential in kernel.once(exponentials_in).items()
        if exponential.exponent(kernel).high >= exponential.threshold and not _is_bounded_as_a_half(kernel, exponential)
    }


def _is_bounded_as_a_half(kernel: Kernel, exponential: Exponential) -> bool:
    """Ranges are not followed through 16-bit floats, so any clamp or choice among those counts as a bound."""
    steps = floats_behind(kernel, exponential.argument, lambda step: step.op in EXPONENT_STEPS)
    return any(step.op in ("min", "max", "abs", "selp") and "16" in step.opcode.type for step in steps)


def exponentials_behind(kernel: Kernel, value: Value) -> list[Exponential]:
    """Returns the exponentials that may be infinite, and would make `value` so, also by way of an array."""
    return kernel.once(_followed_back, value) if kernel.once(unbounded_exponentials) else []


def _followed_back(kernel: Kernel, value: Value) -> list[Exponential]:
    exponentials = kernel.once(unbounded_exponentials)

    def passes(step: Value) -> bool:
        is_on_bits = step.op in ("add", "sub", "mul") and not step.opcode.is_float
        is_followed = step.op in _KEEPING_INFINITY and not is_on_bits and step in kernel.once(after_exponentials)
        return is_followed and step not in exponentials and range_of(kernel, step).magnitude >= _LARGEST_FLOAT

    def sources(step: Value) -> list[Value]:
        if is_loaded(step):
            return kernel.once(_stored_before, step) if step in kernel.once(after_exponentials) else []
        return [source for source in floats_behind(kernel, step, passes) if source in exponentials or is_loaded(source)]

    return [exponentials[step] for step in walk([inside(value)], sources) if step in exponentials]


def after_exponentials(kernel: Kernel) -> set[Value]:
    """All that is computed from an unbounded exponential, or loaded from an array after it has been given one."""

    def following(value: Value) -> list[Value]:
        users = kernel.users[value]
        kernel.budgets["floats"].spend(1)
        stores = (store for user in users for store in kernel.accesses_of.get(user, ()) if store.kind is not Kind.LOAD)
        arrays = {kernel.pointers.identity(array) for store in stores for array in kernel.aliasing.arrays(store)}
        loaded = []
        for unreached in (loads[array] for array in arrays):
            while unreached and unreached[-1].order > value.order:
                loaded.append(unreached.pop())
        return [*(user for user in users if user not in kernel.accesses_of), *loaded]

    loads: dict[object, list[Value]] = defaultdict(list)
    for access in kernel.accesses:
        for array in kernel.aliasing.arrays(access) if access.kind is Kind.LOAD else ():
            loads[kernel.pointers.identity(array)].append(access.value)
    return set(walk(kernel.once(unbounded_exponentials), following))


def has_only_exponentials(kernel: Kernel, total: Value) -> bool:
    """True for the sum of a softmax, and false for a formula in which an exponential is one term among others."""
    after = kernel.once(after_exponentials)
    # An accurate exponential is scaled by a power of two, which a shift makes.
    return all(step in after or step.op in ("const", "shl", "undefined") for step in _steps_of(kernel, total))


def is_accumulated(kernel: Kernel, total: Value) -> bool:
    """True for a sum that is taken in a loop, across a warp or through memory."""
    return any(step.is_loop_phi or step.op == "shfl" or is_loaded(step) for step in _steps_of(kernel, total))


def _steps_of(kernel: Kernel, total: Value) -> Iterator[Value]:
    """Yields the steps from the exponentials to `total`, and their other operands."""
    after, exponentials = kernel.once(after_exponentials), kernel.once(unbounded_exponentials)

    def operands(step: Value) -> Iterable[Value]:
        if step in exponentials or step not in after or step.op == "shl":
            return ()
        if is_loaded(step):
            return filter(after.__contains__, kernel.once(_stored_before, step))
        return map(inside, step.args[:1] if step.op == "shfl" else data_of(step))

    return walk([total], operands)


def _stored_before(kernel: Kernel, load: Value) -> list[Value]:
    """Returns what the kernel has written to the array that `load` reads."""
    reads = kernel.accesses_of.get(whole(load), ())
    arrays = {kernel.pointers.identity(array) for read in reads for array in kernel.aliasing.arrays(read)}
    kernel.budgets["floats"].spend(len(kernel.accesses) // 8)
    return [
        inside(data)
        for store in kernel.accesses
        if store.kind is not Kind.LOAD and store.value.order < load.order
        if not arrays.isdisjoint(map(kernel.pointers.identity, kernel.aliasing.arrays(store)))
        for data in store.data
    ]
