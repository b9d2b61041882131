"""Reads the generator's PTX, one statement a line, and orders its blocks. It shares nothing with ptxlint."""

import re
from typing import NamedTuple

_FUNCTION = re.compile(r"\.(?:visible \.entry|func(?: \(\.param \.b32 result\))?) (\w+)\(")
_STATEMENT = re.compile(r"(?:@(!?%\w+) )?([a-z][\w.]*)(?: (.*))?;")


class Statement(NamedTuple):
    line: int
    guard: str | None
    opcode: str
    name: str
    operands: list[str]


class Cycle(NamedTuple):
    """Blocks that can reach each other. `order` starts with the header, and holds blocks and inner cycles."""

    order: list


class Routine:
    def __init__(self):
        self.blocks = [[]]
        self.labels = {}
        self.tables = {}

    def successors(self, index):
        last = self.blocks[index][-1] if self.blocks[index] else None
        falls = last is None or last.guard or last.name not in ("bra", "brx", "ret", "exit")
        targets = []
        if last and last.name in ("bra", "brx"):
            targets = self.tables[last.operands[1]] if last.name == "brx" else last.operands
        return [self.labels[label] for label in targets] + ([index + 1] if falls else [])

    def order(self):
        """The reachable blocks, each after all that lead to it, but for the edges back to a cycle's header."""
        return self._order(self._reached(0, range(len(self.blocks))) | {0})

    def _order(self, blocks):
        reached = {block: self._reached(block, blocks) for block in blocks}
        order, placed = [], set()
        for block in sorted(blocks, key=lambda block: (-len(reached[block] | {block}), block)):
            if block in placed:
                continue
            cycle = {other for other in reached[block] if block in reached[other]}
            placed |= cycle
            if cycle:
                live = self._reached(0, range(len(self.blocks))) | {0}
                header = min(entry for outer in live - cycle for entry in self.successors(outer) if entry in cycle)
                order.append(Cycle([header, *self._order(cycle - {header})]))
            else:
                order.append(block)
        return order

    def _reached(self, start, within):
        seen, stack = set(), [start]
        while stack:
            for block in self.successors(stack.pop()):
                if block in within and block not in seen:
                    seen.add(block)
                    stack.append(block)
        return seen


def read_program(text):
    routines, routine = {}, None
    for line, words in enumerate(map(str.strip, text.split("\n")), 1):
        if function := _FUNCTION.match(words):
            routine = routines[function[1]] = Routine()
        elif ": .branchtargets " in words:
            table, targets = words.removesuffix(";").split(": .branchtargets ")
            routine.tables[table] = targets.split(", ")
        elif words.endswith(":"):
            routine.labels[words[:-1]] = len(routine.blocks)
            routine.blocks.append([])
        elif statement := _STATEMENT.fullmatch(words):
            guard, opcode, operands = statement.groups("")
            name = opcode.split(".")[0]
            operands = re.findall(r"\{.*?\}|[^\s,()]+", operands)
            routine.blocks[-1].append(Statement(line, guard or None, opcode, name, operands))
            if name in ("bra", "brx", "ret", "exit"):
                routine.blocks.append([])
    return routines
