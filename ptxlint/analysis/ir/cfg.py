"""Builds the control-flow graph: blocks, dominators, post-dominators and loops.

Every decision has two ways: a guarded `bra`, `ret`, `exit` or `trap` is a branch, and a jump table becomes a chain of
comparisons. A header gets one edge from outside and one back edge, through empty blocks where it had more.
"""

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.ir.dominators import immediate_dominators
from ptxlint.analysis.ir.graph import Block, Graph, Loop
from ptxlint.core.errors import LimitError
from ptxlint.core.graphs import reverse_postorder
from ptxlint.core.limits import MAX_NESTING
from ptxlint.ptx.body import quoted, syntax_error
from ptxlint.ptx.model import Body, Instruction
from ptxlint.ptx.opcodes import Kind, opcode


def build_graph(body: Body, module_name: str, budget: Budget) -> Graph:
    entry, exit_block = _Splitter(body, module_name).split()
    blocks = _with_dominators(entry, budget)
    if _separate_inner_loops(blocks):
        blocks = _with_dominators(entry, budget)
    if _simplify_headers(blocks):
        blocks = _with_dominators(entry, budget)
    loops = _find_loops(blocks, budget)
    blocks.sort(key=_place_beside_its_loop)
    for index, block in enumerate(blocks):
        block.index = index
    _fill_loops(blocks, budget)
    _find_post_dominators(exit_block, loops, budget)
    return Graph(blocks, loops, exit_block)


class _Splitter:
    def __init__(self, body: Body, module_name: str) -> None:
        self._body = body
        self._module_name = module_name
        self._exit = Block()
        self._starts = {index: Block() for index in body.labels.values()}

    def split(self) -> tuple[Block, Block]:
        instructions, starts = self._body.instructions, self._starts
        entry = Block()
        current: Block | None = entry
        for index, instruction in enumerate(instructions):
            if index in starts:
                if current is not None:
                    current.successors = [starts[index]]
                current = starts[index]
                current.forbids_unrolling = index in self._body.not_unrolled
            if current is None:
                continue
            if instruction.opcode.kind is Kind.CONTROL:
                current = self._end(current, instruction, index + 1)
            else:
                current.instructions.append(instruction)
        for last in (current, starts.get(len(instructions))):
            if last is not None:
                last.successors = [self._exit]
        return entry, self._exit

    def _end(self, block: Block, instruction: Instruction, following: int) -> Block | None:
        """Returns the block that execution falls into."""
        target = self._target(instruction)
        if instruction.guard is None:
            block.jump, block.successors = instruction, [target]
            return None
        if self._starts.get(following) is target:
            return block
        fallen_into = Block()
        block.branch, block.successors = instruction, [target, fallen_into]
        return fallen_into

    def _target(self, instruction: Instruction) -> Block:
        name, operands = instruction.opcode.name, instruction.operands
        if name == "trap":
            return Block()
        if name in ("ret", "exit"):
            return self._exit
        if name == "bra":
            return self._labelled(operands[0] if operands else "", instruction)
        table = self._body.jump_tables.get(str(operands[-1])) if operands else None
        if not table:
            raise syntax_error(self._module_name, instruction.line, "this brx.idx names no list of .branchtargets")
        chain = self._labelled(table[-1], instruction)
        for case in reversed(range(len(table) - 1)):
            test, predicate = Block(), f"case {case} on line {instruction.line}"
            where = instruction.line, instruction.location
            test.instructions = [Instruction(opcode("setp.eq.u32"), (predicate, operands[0], case), None, *where)]
            test.branch = Instruction(instruction.opcode, (), predicate, *where)
            taken = Block()
            taken.successors = [self._labelled(table[case], instruction)]
            test.successors = [taken, chain]
            chain = test
        return chain

    def _labelled(self, label: object, instruction: Instruction) -> Block:
        index = self._body.labels.get(str(label))
        if index is None:
            raise syntax_error(self._module_name, instruction.line, f"there is no label {quoted(str(label))}")
        return self._starts[index]


def _with_dominators(entry: Block, budget: Budget) -> list[Block]:
    blocks = reverse_postorder(entry, lambda block: block.successors)
    for index, block in enumerate(blocks):
        block.index, block.predecessors = index, []
    for block in blocks:
        for successor in block.successors:
            successor.predecessors.append(block)
    dominators = immediate_dominators(blocks, lambda block: block.predecessors, budget)
    sizes = dict.fromkeys(blocks, 1)
    for block in reversed(blocks[1:]):
        block.dominator = dominators[block]
        sizes[dominators[block]] += sizes[block]
    entry.entered = entry.left = 0
    for block in blocks[1:]:
        parent = dominators[block]
        block.entered = block.left = parent.left + 1
        parent.left += sizes[block]
    return blocks


def _separate_inner_loops(blocks: list[Block]) -> bool:
    """A `do ... while` that opens another loop's body shares its header. Lanes meet again after it, so it is a loop."""
    changed = False
    for header in blocks:
        latches = [block for block in header.predecessors if header.dominates(block)] if header.predecessors[2:] else []
        inner = min(latches, key=lambda block: block.index, default=None)
        if inner is None or len(latches) < 2 or not all(map(inner.dominates, latches)):
            continue
        # After a branch that may pass it by, such as the loop's own test, an early way back is a `continue`.
        targets = (target for block in blocks[header.index : inner.index] for target in block.successors)
        if all(header.index < target.index <= inner.index for target in targets):
            _funnel([source for source in header.predecessors if source is not inner], header)
            changed = True
    return changed


def _simplify_headers(blocks: list[Block]) -> bool:
    changed = False
    for header in blocks:
        if len(header.predecessors) < 3:
            continue
        latches = [block for block in header.predecessors if header.dominates(block)]
        entries = [block for block in header.predecessors if not header.dominates(block)]
        for sources in (entries, latches):
            if latches and len(sources) > 1:
                _funnel(sources, header)
                changed = True
    return changed


def _funnel(sources: list[Block], header: Block) -> None:
    """Leads the edges from `sources` to `header` through one new block."""
    funnel = Block()
    funnel.successors = [header]
    for source in sources:
        source.successors = [funnel if target is header else target for target in source.successors]


def _find_loops(blocks: list[Block], budget: Budget) -> list[Loop]:
    loops = []
    for header in reversed(blocks):
        retreating = [block for block in header.predecessors if block.index >= header.index]
        if not retreating:
            continue
        if not all(map(header.dominates, retreating)):
            header.is_irreducible = True
            continue
        loop = header.loop = Loop(header)
        loops.append(loop)
        while retreating:
            block = retreating.pop()
            inner = block.loop
            budget.spend(1)
            while inner is not None and inner.parent is not None:
                inner = inner.parent
            if inner is None:
                block.loop = loop
                retreating += block.predecessors
            elif inner is not loop:
                inner.parent = loop
                retreating.append(inner.header.predecessors[0])
    loops.reverse()
    for loop in loops:
        loop.depth = loop.parent.depth + 1 if loop.parent else 1
        if loop.depth > MAX_NESTING:
            raise LimitError(f"its loops nest over {MAX_NESTING} deep, which is ptxlint's limit")
    return loops


def _place_beside_its_loop(block: Block) -> list[int]:
    return [*(loop.header.index for loop in reversed(block.loops())), block.index]


def _fill_loops(blocks: list[Block], budget: Budget) -> None:
    for block in blocks:
        budget.spend(block.loop.depth if block.loop else 0)
        for loop in block.loops():
            loop.blocks.append(block)
    for block in blocks:
        for loop in block.loops():
            if all(successor in loop for successor in block.successors):
                break
            loop.exits.append(block)


def _find_post_dominators(exit_block: Block, loops: list[Loop], budget: Budget) -> None:
    # An endless loop is taken to end after its latch, so that the branches inside it still have join points.
    endless = [loop.header.predecessors[1] for loop in loops if not loop.exits]
    order = reverse_postorder(
        exit_block, lambda block: block.predecessors + endless if block is exit_block else block.predecessors
    )
    ends = set(endless)
    outgoing = immediate_dominators(order, lambda block: [exit_block] if block in ends else block.successors, budget)
    for block, post_dominator in outgoing.items():
        block.post_dominator = post_dominator
