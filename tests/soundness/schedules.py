"""Runs a block one thread at a time, in any order that the ISA allows, and finds races by changing that order.

A thread runs until it must wait. `bar.sync` waits for every thread of the block that has not exited, and
`bar.warp.sync` for every such lane of its mask. Nothing else orders two threads, not even within a warp. Two accesses
race if they share a byte, one writes, they are not both atomic, and two schedules run them in opposite orders.
It shares nothing with ptxlint.
"""

from collections import defaultdict
from itertools import combinations, count
from typing import NamedTuple

from tests.soundness.arithmetic import operation, types_of, width
from tests.soundness.interpreter import SYMBOLS, WARP
from tests.soundness.program import read_program


class Access(NamedTuple):
    thread: int
    line: int
    name: str
    """`ld`, `st` or `atom`."""
    address: int
    size: int
    stored: int | None
    time: int


class Race(NamedTuple):
    first: Access
    second: Access

    @property
    def is_benign(self):
        """Both store the same value to the same bytes."""
        return self.first.name == self.second.name == "st" and self.first[3:6] == self.second[3:6]


class DeadlockError(Exception):
    """Threads wait for others that wait elsewhere."""


def races(text, threads, random):
    """The pairs of accesses whose order differs between the forward schedule, the backward one and a shuffled one."""
    forward = list(range(threads))
    warps = [forward[start : start + WARP] for start in range(0, threads, WARP)]
    shuffled = [thread for warp in random.sample(warps, len(warps)) for thread in random.sample(warp, len(warp))]
    first, *others = (run(text, order) for order in (forward, forward[::-1], shuffled))
    by_byte = defaultdict(list)
    for key, access in first.items():
        for byte in range(access.address, access.address + access.size):
            by_byte[byte].append(key)
    found = set()
    for keys in {tuple(keys) for keys in by_byte.values()}:
        for a, b in combinations(keys, 2):
            names = {first[a].name, first[b].name}
            if a[0] != b[0] and names not in ({"ld"}, {"atom"}) and any(it[a].time > it[b].time for it in others):
                found.add(Race(first[a], first[b]))
    return found


def run(text, order):
    """Always runs the earliest thread of `order` that can. Gives the shared accesses by thread and number, in order."""
    block = _Block(read_program(text)["kernel"], len(order))
    running = {thread: block.thread(thread) for thread in order}
    waiting = {}
    while running:
        thread = next((thread for thread in running if thread not in waiting), None)
        if thread is None:
            raise DeadlockError
        if (team := next(running[thread], None)) is None:
            del running[thread]
        else:
            waiting[thread] = team
        for team in set(waiting.values()):
            if all(waiting.get(member) is team for member in team if member in running):
                waiting = {member: its for member, its in waiting.items() if its is not team}
    return block.accesses


class _Block:
    def __init__(self, routine, size):
        self.routine = routine
        self.size = size
        self.shared = {}
        self.accesses = {}
        self.teams = {}

    def thread(self, thread):
        """Yields the threads that it waits for, at each barrier."""
        registers = {"%tid.x": thread, "%ntid.x": self.size, "%laneid": thread % WARP, "output": 1 << 40, **SYMBOLS}
        numbers = count()

        def read(operand):
            base, _, offset = operand.strip("[]").partition("+")
            return (registers[base] if base in registers else int(base, 0) % 2**32) + int(offset or 0)

        index = 0
        while index < len(self.routine.blocks):
            statements, index = self.routine.blocks[index], index + 1
            for statement in statements:
                _, guard, opcode, name, operands = statement
                if guard and registers[guard.lstrip("!")] == guard.startswith("!"):
                    continue
                if name == "ret":
                    return
                if name == "bra":
                    index = self.routine.labels[operands[0]]
                elif name == "bar":
                    yield self.team(thread, read(operands[0]) if "warp" in opcode else None)
                elif ".shared" in opcode:
                    self.touch((thread, next(numbers)), statement, read, registers)
                elif name != "st":
                    compute = (lambda value: value) if name == "ld" else operation(opcode)
                    registers[operands[0]] = compute(*map(read, operands[1:]))

    def team(self, thread, mask):
        first = thread - thread % WARP
        members = range(self.size) if mask is None else (first + lane for lane in range(WARP) if mask >> lane & 1)
        return self.teams.setdefault((first, mask) if mask else None, _Team(members))

    def touch(self, key, statement, read, registers):
        line, _, opcode, name, operands = statement
        size = width(types_of(opcode)[-1]) // 8
        address = read(operands[name != "st"])
        old = sum(self.shared.get(address + byte, 0) << 8 * byte for byte in range(size))
        stored = None if name == "ld" else (read(operands[-1]) + old * (name == "atom")) % 256**size
        if name != "st":
            registers[operands[0]] = old
        if stored is not None:
            self.shared |= {address + byte: stored >> 8 * byte & 255 for byte in range(size)}
        self.accesses[key] = Access(key[0], line, name, address, size, stored, len(self.accesses))


class _Team(list):
    """The threads that meet at one barrier. It is compared by identity."""

    __hash__ = object.__hash__
