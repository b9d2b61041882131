"""The plain updates of a kernel, such as `a[k] += x`, and why threads very likely meet at one whose `k` is data.

No invented data can tell whether real indices repeat. The code often can: a count would be pointless if they did not,
a bin holds many values, and an array may have fewer elements than there are threads to update it.
"""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from itertools import dropwhile, takewhile
from typing import NamedTuple

from ptxlint.analysis.cases.crowding import Crowding, crowding
from ptxlint.analysis.faults.keys import Binning, Key, key_of, wrapped_index
from ptxlint.analysis.faults.sharing import conditions_of, is_common, is_computed, is_data, operands_of, results_of
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value, inside, whole
from ptxlint.analysis.ir.walk import behind, data_of
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.ranges.guards import Place
from ptxlint.core.language import Language
from ptxlint.ptx.opcodes import Kind

_PASS_ON = frozenset(("cvt", "selp", "phi", "part", "pack", "unpack"))
_ELECTIONS = frozenset(("vote", "match", "elect", "shfl", "activemask"))


class Update(NamedTuple):
    """A load and a store of one element. The store's value, or whether it runs, rests on the load."""

    load: Access
    store: Access
    """It has the load's address, even where that reaches it by way of shared memory."""
    data: tuple[Value, ...]
    """What is stored."""
    is_handed_over: bool = False
    """True if one thread loads and another stores, as where Triton changes a tile's layout between the two."""

    @classmethod
    def of(cls, load: Access, store: Access) -> "Update":
        return cls(load, store, tuple(store.data))


class Operation(NamedTuple):
    """What an update does to the element."""

    name: str
    """add, or, and, xor, max or min, as the atomics are named. It is empty for any other."""
    is_float: bool = False
    operand: Value | None = None
    """None where several steps lead to the new value."""


class Sign(Enum):
    COUNT = auto()
    BIN = auto()
    FEW_ELEMENTS = auto()
    MATCHES = auto()
    """One element counts the threads whose two loaded numbers are equal, which invented ones seldom are."""
    WRAPPED_INDEX = auto()
    """The element is the thread's index in the grid, modulo a size."""
    REPEATED_ELSEWHERE = auto()
    """The kernel counts by the same index, or uses it in an atomic."""


class Collision(NamedTuple):
    """Why threads very likely pick one element."""

    sign: Sign
    binning: Binning | None = None
    crowding: Crowding | None = None
    sibling: Access | None = None


def updates_in(kernel: Kernel, space: str) -> list[Update]:
    accesses = [access for access in kernel.accesses if access.space == space and access.is_plain]
    loads = defaultdict(list)
    for load in (access for access in accesses if access.kind is Kind.LOAD):
        loads[kernel.addresses.at(load)[:2]].append(load)
    candidates = []
    for store in (access for access in accesses if loads and access.kind is Kind.STORE):
        candidates += [Update.of(load, store) for load in loads.get(kernel.addresses.at(store)[:2], ())]
        for address in _handed_over(kernel, store.base):
            moved = store._replace(base=address)
            data = [value for own in store.data for value in _handed_over(kernel, own)]
            for load in loads.get(kernel.addresses.at(moved)[:2], ()):
                own_data = tuple(value for value in data if load.value in operands_of(value))
                candidates.append(Update(load, moved, own_data, is_handed_over=True))
    return [update for update in candidates if update.load.value in kernel.once(_sources, update.store, update.data)]


def update_of(kernel: Kernel, load: Access, store: Access) -> Update:
    return kernel.once(_by_instructions, store.space).get((load.value, store.value)) or Update.of(load, store)


def _by_instructions(kernel: Kernel, space: str) -> dict[tuple[Value, Value], Update]:
    return {(update.load.value, update.store.value): update for update in kernel.once(updates_in, space)}


def _sources(kernel: Kernel, store: Access, data: tuple[Value, ...]) -> set[Value]:
    sources = set(operands_of(*data, *conditions_of(kernel, store)))
    kernel.budgets["races"].spend(len(sources) // 4)
    return sources


def _handed_over(kernel: Kernel, value: Value) -> list[Value]:
    """For a value that Triton reads from shared memory, returns those that the last run of stores there wrote."""
    reads = (read for source in _passed_on(value) for read in kernel.accesses_of.get(source, ()))
    read = next((read for read in reads if read.space == "shared"), None)
    if read is None or kernel.language is not Language.TRITON:
        return []
    earlier = [
        access for access in kernel.accesses if access.space == "shared" and access.value.order < read.value.order
    ]
    since_the_stores = dropwhile(lambda access: access.kind is Kind.LOAD, reversed(earlier))
    stores = takewhile(lambda access: access.kind is Kind.STORE, since_the_stores)
    return [data for store in stores for data in store.value.args[1:]]


def operation_of(kernel: Kernel, update: Update) -> Operation:
    load = update.load
    step = next((value for data in update.data[:1] for value in _passed_on(data) if value.args), None)
    operands = [] if step is None or step is load.value else list(map(inside, step.args))
    old = next((operand for operand in operands if load.value in _passed_on(operand)), None)
    if step is None or old is None:
        return _by_comparison(kernel, update)
    is_float = step.opcode.is_float
    if step.op in ("fma", "mad"):
        return Operation("add" if old is operands[2] else "", is_float)
    if step.op in ("add", "or", "and", "xor", "max", "min") or (step.op == "sub" and old is operands[0]):
        other = operands[1] if old is operands[0] else operands[0]
        return Operation("add" if step.op == "sub" else step.op, is_float, other)
    return Operation("", is_float)


def likely_collision(launched: Launched, update: Update, sharers: str) -> Collision | None:
    """None unless the code shows that two threads pick the same element. See `key_of` for `sharers`."""
    key = launched.once(key_of, update.store, sharers)
    if key.is_data:
        collision = _sign_of_collision(launched, update, key, sharers)
    elif _counts_matches(launched, update, sharers):
        collision = Collision(Sign.MATCHES)
    else:
        is_wrapped = update.store.space == "global" and launched.once(wrapped_index, update.store)
        collision = Collision(Sign.WRAPPED_INDEX) if is_wrapped else None
    if collision is None or _takes_turns(launched, update, sharers):
        return None
    is_harmless = is_idempotent(launched, update, sharers) or _is_gradient_step(launched.kernel, update)
    return None if is_harmless else collision


def _sign_of_collision(launched: Launched, update: Update, key: Key, sharers: str) -> Collision | None:
    if crowded := crowding(launched, update.store, update.load, key.lists):
        return Collision(Sign.FEW_ELEMENTS, crowding=crowded)
    if key.binning:
        return Collision(Sign.BIN, key.binning)
    kernel = launched.kernel
    others = [access for access in _by_the_same_lists(launched, key, sharers) if access != update.store]
    if atomic := next((access for access in others if access.kind is Kind.ATOMIC), None):
        return Collision(Sign.REPEATED_ELSEWHERE, sibling=atomic)
    updates = {own.store: own for space in ("global", "shared") for own in kernel.once(updates_in, space)}
    if any(_treats_as_its_own(launched, store, updates.get(store), key, sharers) for store in (update.store, *others)):
        return None
    if _is_count(kernel, update):
        return Collision(Sign.COUNT)
    count = next((store for store in others if store in updates and _is_count(kernel, updates[store])), None)
    return count and Collision(Sign.REPEATED_ELSEWHERE, sibling=count)


def _counts_matches(launched: Launched, update: Update, sharers: str) -> bool:
    """True for `if (guess[i] == truth[i]) *right += 1`."""
    kernel = launched.kernel
    if not is_common(launched, update.store.base, "shared") or not _is_count(kernel, update):
        return False
    tests = (test for condition in conditions_of(kernel, update.store) for test in comparisons(condition))
    equalities = (test for test in tests if test.opcode.comparison in ("eq", "ne", "neu"))
    return any(all(launched.once(is_data, side, sharers) for side in test.args[:2]) for test in equalities)


def _by_the_same_lists(launched: Launched, key: Key, sharers: str) -> Iterator[Access]:
    """Yields the stores and atomics whose element the same loaded indices pick, and no others."""
    for access in launched.kernel.accesses:
        if access.kind is not Kind.LOAD and access.space != "local" and launched.once(is_data, access.base, sharers):
            other = launched.once(key_of, access, sharers)
            if other.origins == key.origins and other.bins.keys() <= key.bins.keys() | _choices(other):
                yield access


def _choices(key: Key) -> set[Value]:
    """Each of Numba's subscripts has a choice of its own, for a negative index."""
    return {step for step, binning in key.bins.items() if binning is Binning.COMPARISON}


def _treats_as_its_own(launched: Launched, store: Access, update: Update | None, key: Key, sharers: str) -> bool:
    """True if the thread overwrites an element by this index, or steps it by its own data: `x[p] += v[p] * dt`."""
    if update is None:
        return any(data.op != "const" for data in store.data)
    sources = (source for source in operands_of(*update.data) if source is not update.load.value)
    loads = (load for source in sources for load in launched.kernel.accesses_of.get(source, ()))
    own = [load for load in loads if not is_common(launched, load.value, sharers)]
    return bool(own) and all(launched.once(key_of, load, sharers).origins == key.origins for load in own)


def _is_count(kernel: Kernel, update: Update) -> bool:
    """True if it adds a whole constant, or a float's 1, perhaps under a select."""
    name, is_float, operand = kernel.once(operation_of, update)
    if name != "add" or operand is None:
        return False
    steps = [value for value in _passed_on(operand) if value.op not in _PASS_ON]
    if not all(step.op == "const" for step in steps):
        return False
    return not is_float or all(step.number == 0 or {step.real(32), step.real(64)} & {1.0, -1.0} for step in steps)


def _takes_turns(launched: Launched, update: Update, sharers: str) -> bool:
    """True if a test on the way may admit one thread for each element: by a lock, a vote, a colour or a run's head."""
    kernel = launched.kernel
    for condition in conditions_of(kernel, update.store):
        if any(source.opcode.kind is Kind.ATOMIC or source.op in _ELECTIONS for source in operands_of(condition)):
            return True
        for test in (test for test in comparisons(condition) if not test.opcode.is_float):
            if _picks_a_colour(launched, test, update, sharers) or _compares_neighbours(kernel, test):
                return True
    return False


def _picks_a_colour(launched: Launched, test: Value, update: Update, sharers: str) -> bool:
    """True if a loaded number must equal an argument, a loop's counter or the thread's own index."""
    sides = [inside(side) for side in test.args[:2]]
    relations = launched.kernel.ranges.guards.on(sides[sides[0].op == "const"], Place(update.store.value.block))
    if not any(relation.test is test and relation.comparison == "eq" for relation in relations):
        return False
    others = [side for side in sides if not launched.once(is_data, side, sharers)]
    return len(others) == 1 and others[0].op != "const"


def _compares_neighbours(kernel: Kernel, test: Value) -> bool:
    """True for `key[i] != key[i - 1]`, which finds the head of a run of sorted keys."""
    loads = [kernel.accesses_of.get(whole(value)) for side in test.args[:2] for value in _passed_on(side)]
    arrays = [kernel.aliasing.identities(accesses[0]) for accesses in loads if accesses]
    return test.opcode.comparison in ("eq", "ne") and len(set(arrays)) < len(arrays)


def is_idempotent(launched: Launched, update: Update, sharers: str) -> bool:
    """True for a flag, as in `seen[k] |= 1` or `if (!seen[k]) seen[k] = 1`. Whoever stores, the value is the same."""
    name, _, operand = launched.kernel.once(operation_of, update)
    if name in ("or", "and", "max", "min") and operand is not None:
        return is_common(launched, operand, sharers)
    return name not in ("add", "xor") and all(is_common(launched, data, sharers) for data in update.data)


def _is_gradient_step(kernel: Kernel, update: Update) -> bool:
    """True if the step is a product of the array's own values with other data. Hogwild accepts that some are lost."""
    if kernel.once(operation_of, update).name != "add":
        return False
    loaded = kernel.once(_computed_from_loads, None)
    own = kernel.once(_computed_from_loads, kernel.aliasing.identities(update.store))
    steps = (step for data in update.data for step in behind(data, is_computed))
    products = (step for step in steps if step.op in ("mul", "fma") and step.opcode.is_float)
    factors = (set(map(inside, product.args[:2])) for product in products)
    return any(pair <= loaded and not pair.isdisjoint(own) for pair in factors)


def _computed_from_loads(kernel: Kernel, array: object) -> set[Value]:
    """Returns what is loaded from the array, or from any if it is None, and all that is computed from that."""
    loads = (access.value for access in kernel.accesses if array in (None, kernel.aliasing.identities(access)))
    return results_of(kernel, loads)


def _by_comparison(kernel: Kernel, update: Update) -> Operation:
    """Reads `if (x > a[k]) a[k] = x`, and the select that a compiler may make of it."""
    load, store = update.load, update.store
    news = [value for data in update.data[:1] for value in behind(data, lambda step: step.op in _PASS_ON)]
    guards = kernel.ranges.guards
    given = [
        relation
        for select in news
        if select.op == "selp"
        for relation in guards.implied(select.args[2], load.value not in _passed_on(select.args[0]))
    ]
    for new in news:
        for relation in guards.on(new, Place(store.value.block, given)):
            name = {"gt": "max", "ge": "max", "lt": "min", "le": "min"}.get(relation.comparison)
            if name and load.value in _passed_on(relation.other):
                return Operation(name, relation.test.opcode.is_float, new)
    return Operation("")


def _passed_on(value: Value) -> list[Value]:
    """Returns what the value is a copy or a conversion of, or may be by a select."""

    def passes(step: Value) -> bool:
        return step.op in _PASS_ON and bool(data_of(step))

    return [source for source in behind(value, passes) if not passes(source)]
