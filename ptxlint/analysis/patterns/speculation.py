r"""Which branches only skip code that every lane could run: cheap, with no effect, and with no load that a test guards.

      a?  --\                a?            A chain is a series of tests that all skip to one place: `a && b && c`,
      b?  ---|              /  \           nested `if`s, or early returns. Its body, if it has one, stays conditional.
      c?  ---|             X    b?
      body   |             |   /  \        A short choice is a whole tree of arms, down to where they all meet. Each
        \    |             |  Y    Z       path must store to the same addresses, and take the same divisions and
         join               \ |   /        roots, so that the straight-line form does each of those once.
                              join

A test guards a load if the two are computed from a common value, as in `j < n && a[j] > 0`. That is an estimate for
advice. A flag may also say that an array is not there, so a fix needs its own proof.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.arms import is_subroutine, past_jumps
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value, whole
from ptxlint.analysis.ir.walk import computed_from, walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.ptx.opcodes import Kind

_LONGEST_ARM = 11
_LARGEST_CHOICE = 24
"""In PTX instructions: of one arm that has no further test, and of all the arms together."""
_LONGEST_CHAIN = 64
"""A longer series of tests counts as several chains, since each load is compared with all that come before it."""


class Chain(NamedTuple):
    head: Block
    operands: tuple[Block, ...]
    """The blocks that compute the later tests, in order. The last ends in no branch if the chain yields a value."""

    @property
    def skipping_tests(self) -> tuple[Block, ...]:
        """The branches that go when the tests are joined."""
        return self.head, *self.operands[:-1]

    @property
    def starts_with_a_flag(self) -> bool:
        """True if the first test is for equality. Such a test is often there because whole warps fail it."""
        condition = self.head.condition
        return condition is not None and any(test.opcode.comparison in ("eq", "ne") for test in comparisons(condition))


class ShortChoice(NamedTuple):
    head: Block
    arms: tuple[Block, ...]
    """All the blocks between the head and the join, in order."""
    stores: int
    subroutines: int
    """Both count those on each path."""

    @property
    def tests(self) -> list[Block]:
        return [block for block in (self.head, *self.arms) if block.condition is not None]


def chain_from(kernel: Kernel, head: Block) -> Chain | None:
    """Returns the tests after that of `head`, up to the first that cannot be made in every lane."""
    blocks = [head]
    while blocks[-1].condition is not None and not blocks[-1].is_loop_exit and len(blocks) < _LONGEST_CHAIN:
        operand = kernel.arms.next_link(blocks[-1]) or _last_operand(kernel, blocks[-1])
        if operand is None or kernel.arms.own(operand).subroutines:
            break
        if not all(_may_load_always(kernel, load, blocks) for load in accesses_in(kernel, operand, Kind.LOAD)):
            break
        blocks.append(operand)
    return Chain(head, tuple(blocks[1:])) if blocks[1:] else None


def short_choice_at(kernel: Kernel, head: Block) -> ShortChoice | None:
    first, second = kernel.arms.of(head)
    if first.effects + second.effects + first.loops + second.loops or first.size + second.size > _LARGEST_CHOICE:
        return None
    # A lone arm that loads is there to save the load.
    if not (first.size and second.size) and first.loads + second.loads:
        return None
    if (arms := _arms_up_to_join(kernel, head)) is None:
        return None
    tests = [block for block in (head, *arms) if block.condition is not None]
    for block in arms:
        guards = [test for test in tests if test.index < block.index]
        if kernel.arms.own(block).size > _LONGEST_ARM:
            return None
        if not all(_may_load_always(kernel, load, guards) for load in accesses_in(kernel, block, Kind.LOAD)):
            return None
    if (steps := _steps_of_every_path(kernel, head, arms)) is None:
        return None
    subroutines = sum(count for step, count in steps.items() if isinstance(step, str))
    return ShortChoice(head, arms, steps.total() - subroutines, subroutines)


def accesses_in(kernel: Kernel, block: Block, kind: Kind) -> list[Access]:
    accesses = (access for value in block.values for access in kernel.accesses_of.get(value, ()))
    return [access for access in accesses if access.kind is kind and access.space != "param"]


def _last_operand(kernel: Kernel, test: Block) -> Block | None:
    """Returns the lone arm of `test`, if all that it yields is the outcome of comparisons, as in `x = a && b`."""
    sides = [past_jumps(successor) for successor in test.successors]
    for block, other in (sides, sides[::-1]):
        is_lone_arm = block.condition is None and [past_jumps(after) for after in block.successors] == [other]
        if is_lone_arm and test.dominates(block) and kernel.arms.only_tests(block):
            return block if _yields_comparisons(kernel, block) else None
    return None


def _yields_comparisons(kernel: Kernel, block: Block) -> bool:
    def own_operands(value: Value) -> list[Value]:
        return [] if value.op == "setp" else [argument for argument in value.args if argument.block is block]

    results = [value for value in block.values if any(user.block is not block for user in kernel.users[value])]
    behind = list(walk(results, own_operands))
    return any(value.op == "setp" for value in behind) and not any(map(_is_data, behind))


def _is_data(value: Value) -> bool:
    """A select between two constants is only a comparison's outcome in another type."""
    if value.op == "setp" or (value.op == "selp" and all(side.op == "const" for side in value.args[:2])):
        return False
    return value.opcode.kind is Kind.LOAD or value.opcode.is_float


def _may_load_always(kernel: Kernel, load: Access, tests: Sequence[Block]) -> bool:
    """False for a load that one of `tests` guards, and for a gather, which costs too much to make in vain."""
    address = set(computed_from([load.base]))
    if not load.is_plain or (load.space != "shared" and any(_is_loaded_index(kernel, value) for value in address)):
        return False
    tested = set(computed_from(test.condition for test in tests if test.condition))
    return _with_starts_of_counters(kernel, address).isdisjoint(_with_starts_of_counters(kernel, tested))


def _with_starts_of_counters(kernel: Kernel, values: set[Value]) -> set[Hashable]:
    """The compiler turns `a[i + k]` into a pointer that steps with the loop, which hides both `i` and `k`."""
    counters = [value for value in values if value.is_loop_phi and kernel.counters.linear(value)]
    starts = computed_from(counter.args[0] for counter in counters)
    return {*values, *starts, *(counter.block.loop for counter in counters)}


def _is_loaded_index(kernel: Kernel, value: Value) -> bool:
    return whole(value).opcode.kind is Kind.LOAD and value.op != "param" and value not in kernel.array_addresses


def _arms_up_to_join(kernel: Kernel, head: Block) -> tuple[Block, ...] | None:
    """None if other code enters an arm, or if an arm leaves the loop."""
    if head.post_dominator is None:
        return None
    blocks = kernel.arms.region(head, head.successors[0]) | kernel.arms.region(head, head.successors[1])
    if not all(block.index > head.index and head.dominates(block) and block.loop is head.loop for block in blocks):
        return None
    owned = [kernel.arms.own(block) for block in blocks]
    if any(own.effects for own in owned) or sum(own.size for own in owned) > _LARGEST_CHOICE:
        return None
    return tuple(sorted(blocks, key=lambda block: block.index))


def _steps_of_every_path(kernel: Kernel, head: Block, arms: Sequence[Block]) -> Counter[Hashable] | None:
    """Returns the addresses that each path stores to and the opcodes of its subroutines, or None if paths differ."""
    from_here: dict[Block, Counter[Hashable]] = {}
    for block in (*reversed(arms), head):
        rests = [from_here.get(successor, Counter()) for successor in block.successors]
        if not rests or rests[0] != rests[-1]:
            return None
        from_here[block] = rests[0] if block is head else rests[0] + Counter(_steps_in(kernel, block))
    return from_here[head]


def _steps_in(kernel: Kernel, block: Block) -> Iterator[Hashable]:
    yield from (instruction.opcode.text for instruction in block.instructions if is_subroutine(instruction))
    for store in accesses_in(kernel, block, Kind.STORE):
        address = kernel.addresses.at(store)
        yield address.terms, address.constant
