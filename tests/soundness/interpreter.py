"""Runs one block of a generated kernel, and records what each thread held at each instruction.

All threads of the block move in step, and meet again as early as they can: at the first common block within the same
iteration of each cycle around it. Hardware may keep them further apart, but never closer, so this is the hardest test
of a claim that threads agree. Global memory is read-only and holds a hash of the address; there are no races.
"""

import math
import zlib
from collections import defaultdict
from typing import NamedTuple

from tests.soundness.arithmetic import encode, operation, types_of, width
from tests.soundness.program import Cycle, Statement, read_program

WARP = 32
SYMBOLS = {"tile": 0x400, "depot": 0xFFFC00, "left": 0x1000_0000, "right": 0x2000_0000}
LOCAL_WINDOW = 0x7E00_0000_0000
WINDOWS = {"cvta.local.u64": LOCAL_WINDOW, "cvta.shared.u64": 0x7D00_0000_0000}
_MAX_STEPS = 1500


class Launch(NamedTuple):
    block: tuple[int, int, int]
    grid: tuple[int, int, int]
    block_index: tuple[int, int, int]
    arguments: dict[str, int]
    memory_seed: int = 0


class Step(NamedTuple):
    """One execution of a statement. Values are listed for `threads`, and are None where undefined."""

    function: str
    statement: Statement
    threads: list[int]
    """Those that came here together, whatever their guard."""
    enabled: list[int]
    """Those of them whose guard held."""
    before: dict[str, list]
    """The registers that it reads."""
    after: dict[str, list]
    """The registers that it writes."""
    addresses: list | None


class _StopError(Exception):
    """The run is too long, or its path is undefined from here. What was recorded so far stands."""


def run(text, launch):
    machine = _Machine(read_program(text), launch)
    try:
        _Frame(machine, "kernel", {name: [value] * machine.size for name, value in launch.arguments.items()}).run(
            list(range(machine.size))
        )
    except _StopError:
        return machine.steps, False
    return machine.steps, True


class _Machine:
    def __init__(self, routines, launch):
        self.routines = routines
        self.orders = {name: routine.order() for name, routine in routines.items()}
        self.launch = launch
        self.size = math.prod(launch.block)
        self.steps = []
        self.alive = set(range(self.size))
        self.local = {}
        self.counters = defaultdict(int)
        x, y, _ = launch.block
        threads = range(self.size)
        self.special = {
            "%tid.x": [thread % x for thread in threads],
            "%tid.y": [thread // x % y for thread in threads],
            "%tid.z": [thread // (x * y) for thread in threads],
            "%laneid": [thread % WARP for thread in threads],
            "%warpid": [thread // WARP for thread in threads],
            "%lanemask_lt": [(1 << thread % WARP) - 1 for thread in threads],
        }
        constants = {"WARP_SZ": WARP, **SYMBOLS}
        for name, values in (("ntid", launch.block), ("nctaid", launch.grid), ("ctaid", launch.block_index)):
            constants |= {f"%{name}.{axis}": value for axis, value in zip("xyz", values, strict=True)}
        self.special |= {name: [value] * self.size for name, value in constants.items()}

    def load(self, address, kind):
        noise = zlib.crc32(f"{self.launch.memory_seed} {address}".encode())
        if kind[0] == "f":
            return encode((noise % 2001 - 1000) * 10.0 ** ((noise >> 16) % 5 - 3), kind)
        return encode((noise >> 8) % 9 - 2 if noise % 4 else noise * 0x9E3779B97F4A7C15 >> 8, kind)


class _Frame:
    def __init__(self, machine, function, parameters):
        self.machine = machine
        self.function = function
        self.routine = machine.routines[function]
        self.registers = defaultdict(lambda: [None] * machine.size, {**machine.special, **parameters})
        self.waiting = defaultdict(list)

    def run(self, threads):
        self.waiting[0] = threads
        self._run_in_order(self.machine.orders[self.function])

    def _run_in_order(self, order):
        for item in order:
            if isinstance(item, Cycle):
                self._run_in_order(item.order)
                while self.waiting[item.order[0]]:
                    self._run_in_order(item.order)
            elif threads := sorted(self.waiting.pop(item, [])):
                for statement in self.routine.blocks[item]:
                    threads = self._step(statement, threads)
                self.waiting[item + 1] += threads

    def _read(self, operand, threads):
        if operand[0] == "!":
            return [None if value is None else value ^ 1 for value in self._read(operand[1:], threads)]
        if operand[0] == "[":
            base, _, offset = operand[1:-1].partition("+")
            return [None if at is None else (at + int(offset or 0)) % 2**64 for at in self._read(base, threads)]
        if operand[0] in "-0123456789":
            number = int(operand[2:], 16) if operand[:2] in ("0f", "0d") else int(operand, 0)
            return [number % 2**64] * len(threads)
        values = self.registers[operand]
        return [values[thread] for thread in threads]

    def _write(self, register, threads, values):
        target = self.registers[register]
        for thread, value in zip(threads, values, strict=True):
            target[thread] = value

    def _snapshot(self, operands, threads):
        names = [
            name.strip("!{}[] ").partition("+")[0] for text in operands for name in text.replace("|", ",").split(",")
        ]
        return {name: self._read(name, threads) for name in names if name[0] == "%"}

    def _step(self, statement, threads):
        """Returns the threads that go on to the next statement."""
        _, guard, _, name, operands = statement
        holds = self._read(guard, threads) if guard else [1] * len(threads)
        if None in holds or len(self.machine.steps) > _MAX_STEPS:
            raise _StopError
        if not threads:
            return threads
        enabled = [thread for thread, passes in zip(threads, holds, strict=True) if passes]
        writes = name not in ("bra", "brx", "ret", "exit", "st", "call") and statement.opcode != "bar.sync"
        before = self._snapshot([*operands[writes:], *filter(None, [guard])], threads)
        address = next((text for text in operands if text[0] == "[" and "param" not in statement.opcode), None)
        step = Step(self.function, statement, threads, enabled, before, {}, address and self._read(address, threads))
        self.machine.steps.append(step)

        if name in ("bra", "brx", "ret", "exit"):
            self._leave(statement, enabled)
            return [thread for thread, passes in zip(threads, holds, strict=True) if not passes]
        if enabled:
            getattr(self, f"_do_{name}", self._compute)(statement, enabled)
        step.after.update(self._snapshot(operands[:writes], threads))
        return [thread for thread in threads if thread in self.machine.alive]

    def _leave(self, statement, threads):
        if statement.name == "bra":
            self.waiting[self.routine.labels[statement.operands[0]]] += threads
        elif statement.name == "brx":
            for thread, choice in zip(threads, self._read(statement.operands[0], threads), strict=True):
                if choice is None:
                    raise _StopError
                self.waiting[self.routine.labels[self.routine.tables[statement.operands[1]][choice]]].append(thread)
        elif statement.name == "exit" or self.function == "kernel":
            self.machine.alive -= set(threads)

    def _compute(self, statement, threads):
        target, *sources = statement.operands
        if target[0] == "{":
            whole = self._read(sources[0], threads)
            for half, shift in zip(target[1:-1].split(", "), (0, 32), strict=True):
                self._write(half, threads, [None if value is None else value >> shift & 0xFFFFFFFF for value in whole])
            return
        function = operation(statement.opcode)
        if sources[0][0] == "{":
            function, sources = (lambda low, high: low | high << 32), sources[0][1:-1].split(", ")
        elif statement.opcode in WINDOWS:
            function = WINDOWS[statement.opcode].__add__
        rows = list(zip(*(self._read(source, threads) for source in sources), strict=True))
        results = {row: None if None in row else function(*row) for row in set(rows)}
        first, _, complement = target.partition("|")
        self._write(first, threads, [results[row] for row in rows])
        if complement:
            self._write(complement, threads, self._read(f"!{first}", threads))

    def _do_ld(self, statement, threads):
        target, address = statement.operands
        if "param" in statement.opcode:
            self._write(target, threads, self._read(address.strip("[]"), threads))
            return
        kind = types_of(statement.opcode)[0]
        for index, register in enumerate(target.strip("{}").split(", ")):
            values = []
            for thread, at in zip(threads, self._read(address, threads), strict=True):
                if at is None or self._is_local(statement, at):
                    values.append(at and self.machine.local.get((thread, at % LOCAL_WINDOW)))
                    continue
                value = self.machine.load(at + index * width(kind) // 8, kind)
                values.append(operation(f"cvt.u32.{kind}")(value) if width(kind) < 32 else value)
            self._write(register, threads, values)

    def _do_st(self, statement, threads):
        address, source = statement.operands
        values = self._read(source, threads)
        if "param" in statement.opcode:
            self._write(address.strip("[]"), threads, values)
            return
        for thread, at, value in zip(threads, self._read(address, threads), values, strict=True):
            if at is None and "global" not in statement.opcode:
                raise _StopError
            if at is not None and self._is_local(statement, at):
                self.machine.local[thread, at % LOCAL_WINDOW] = value

    @staticmethod
    def _is_local(statement, address):
        is_generic = statement.opcode.count(".") == 1
        return "local" in statement.opcode or (is_generic and address >> 32 == LOCAL_WINDOW >> 32)

    def _do_atom(self, statement, threads):
        target, address, amount = statement.operands
        olds = []
        for at, added in zip(self._read(address, threads), self._read(amount, threads), strict=True):
            olds.append(self.machine.counters[at] % 2**32)
            self.machine.counters[at] += added or 0
        self._write(target, threads, olds)

    def _do_call(self, statement, threads):
        result, function, *arguments = statement.operands
        parameters = {f"in{index}": list(self.registers[name]) for index, name in enumerate(arguments)}
        callee = _Frame(self.machine, function, parameters)
        callee.run(threads)
        self.registers[result] = callee.registers["result"]

    def _do_bar(self, statement, threads):
        if "red" in statement.opcode:
            votes = self._read(statement.operands[2], threads)
            is_defined = set(threads) == self.machine.alive and None not in votes
            self._write(statement.operands[0], threads, [sum(votes) if is_defined else None] * len(threads))

    def _do_activemask(self, statement, threads):
        masks = defaultdict(int)
        for thread in threads:
            masks[thread // WARP] |= 1 << thread % WARP
        self._write(statement.operands[0], threads, [masks[thread // WARP] for thread in threads])

    def _teams(self, statement, threads):
        """For each thread, the live threads that its mask names; None unless all are here, with that same mask."""
        masks = {
            thread: mask and mask & 0xFFFFFFFF
            for thread, mask in zip(threads, self._read(statement.operands[-1], threads), strict=True)
        }
        teams = {}
        for warp, mask in {(thread // WARP, mask) for thread, mask in masks.items()}:
            team = [warp * WARP + lane for lane in range(WARP) if (mask or 0) >> lane & 1]
            team = [thread for thread in team if thread in self.machine.alive]
            if all(masks.get(thread) == mask for thread in team):
                teams |= dict.fromkeys(team, tuple(team))
        return [teams.get(thread) for thread in threads]

    def _do_vote(self, statement, threads):
        mode, kind = statement.opcode.split(".")[2:]
        teams, results = self._teams(statement, threads), {None: None}
        for team in set(teams) - {None}:
            values = self._read(statement.operands[1], team)
            if None in values:
                results[team] = None
            elif mode == "ballot":
                results[team] = sum(value << thread % WARP for thread, value in zip(team, values, strict=True))
            elif mode == "uni":
                results[team] = int(len(set(values)) == 1)
            else:
                combine = operation({"any": "or.pred", "all": "and.pred"}.get(mode, f"{mode}.{kind}"))
                results[team] = values[0]
                for value in values[1:]:
                    results[team] = combine(results[team], value)
        self._write(statement.operands[0], threads, [results[team] for team in teams])

    _do_redux = _do_vote

    def _do_match(self, statement, threads):
        values = self.registers[statement.operands[1]]
        results = [
            sum(1 << other % WARP for other in team if values[other] == values[thread])
            if team and all(values[other] is not None for other in team)
            else None
            for thread, team in zip(threads, self._teams(statement, threads), strict=True)
        ]
        self._write(statement.operands[0], threads, results)

    def _do_shfl(self, statement, threads):
        target, source, selector, control, _ = statement.operands
        mode = statement.opcode.split(".")[2]
        segment, clamp = int(control, 0) >> 8 & 31, int(control, 0) & 31
        values, in_range = [], []
        for thread, team, b in zip(
            threads, self._teams(statement, threads), self._read(selector, threads), strict=True
        ):
            if team is None or b is None:
                values.append(None)
                in_range.append(None)
                continue
            lane, b = thread % WARP, b & 31
            bound = lane & segment | clamp & ~segment
            other = {"up": lane - b, "down": lane + b, "bfly": lane ^ b, "idx": lane & segment | b & ~segment}[mode]
            in_range.append(int(other >= bound if mode == "up" else other <= bound))
            partner = thread - lane + other if in_range[-1] else thread
            values.append(self.registers[source][partner] if partner in team else None)
        for register, results in zip(target.split("|"), (values, in_range), strict=False):
            self._write(register, threads, results)
