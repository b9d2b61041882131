"""Holds what the analysis says of addresses, pointers and aliasing against each thread's real accesses."""

from collections import Counter
from math import prod

from ptxlint.analysis.memory.aliasing import Overlap
from ptxlint.ptx.opcodes import Kind
from tests.soundness.claims import analysed
from tests.soundness.interpreter import SYMBOLS, WINDOWS, run

_LOW = 2**32
"""Each space is a window at a multiple of this, and the analysis takes `cvta` to change nothing."""


def judge(case):
    """Raises AssertionError at the first false claim. Counts the claims that could have been false, by kind."""
    kernel, (launch,), tested = analysed(case.text), case.launches, Counter()
    steps, _ = run(case.text, launch)
    values = {value.instruction.line: value for value in kernel.ssa.values if value.instruction}
    blocks = {each.line: block for block in kernel.graph.blocks for each in (*block.instructions, block.branch) if each}
    count = prod(case.block)
    for thread in (0, count // 2, count - 1):
        own = _Thread(kernel, launch, tested)
        for step in (step for step in steps if thread in step.threads):
            line, position = step.statement.line, step.threads.index(thread)
            if line in blocks:
                own.enter(blocks[line], line)
            try:
                own.step(values.get(line), step, position)
            except AssertionError as error:
                raise AssertionError(f"line {line}, thread {thread}: {error}") from None
    return tested


class _Thread:
    def __init__(self, kernel, launch, tested):
        self.kernel, self.tested = kernel, tested
        self.starts = {name: launch.arguments[name] for name in ("input", "output")} | SYMBOLS
        self.atoms = {}
        self.iterations = {}
        self.block = None
        self.accesses = []
        """Each with its address."""

    def enter(self, block, line):
        if block.is_header and line == block.instructions[0].line:
            self.iterations[block.loop] = self.iterations[block.loop] + 1 if self.block in block.loop else 0
        self.block = block

    def step(self, value, step, position):
        if value is None:
            return
        operands = step.statement.operands[value.opcode.writes :]
        for operand, argument in zip(operands, value.args, strict=True):
            if (name := operand.strip("[]").partition("+")[0]) in step.before and name[:2] == "%r":
                self.hold(argument, step.before[name][position])
        for numbers in step.after.values() if value.op != "setp" else ():
            self.hold(value, numbers[position])
        for access in self.kernel.accesses_of.get(value, ()):
            self.access(access, step.addresses[position])

    def hold(self, value, number):
        addresses = self.kernel.addresses
        plain = addresses.of(value)
        atoms, scale = plain.terms[0] if len(plain.terms) == 1 else ((), 0)
        if (len(atoms), scale, plain.constant) == (1, 1, 0) and addresses.atoms[atoms[0]].value.op == value.op:
            self.atoms[atoms[0]] = number
        for kind, claim in (("address", plain), ("induction", addresses.expanded(value))):
            factors = [[self.atom(atom) for atom in atoms] for atoms, _ in claim.terms]
            if number is not None and not any(None in each for each in factors):
                total = claim.constant + sum(
                    prod(each) * term[1] for each, term in zip(factors, claim.terms, strict=True)
                )
                assert (total - number) % _LOW == 0, f"{value} is {number}, and not {claim} with {factors}"
                self.tested[kind] += len(claim.terms) > 1 and (kind == "address" or claim != plain)

    def atom(self, atom):
        value, loop = self.kernel.addresses.atoms[atom]
        return self.iterations.get(loop) if value is None else self.atoms.get(atom)

    def access(self, access, address):
        aliasing, array = self.kernel.aliasing, self.array_at(address)
        space = {"left": "shared", "right": "shared", "depot": "local"}.get(array, "global")
        assert access.space in (space, "generic"), f"an access to {array} is called {access.space}"
        self.tested["generic space"] += access.space != "generic" and not access.value.opcode.space
        names = [root.name for root in aliasing.arrays(access)]
        assert array in names or not names, f"an access to {array} is said to be in {names}"
        variable = self.kernel.pointers.variable(access.base)
        assert variable is None or variable.name == array, f"an access to {array} is said to be in {variable.name}"
        self.tested["array"] += bool(names)
        latest = {earlier[0].value: index for index, earlier in enumerate(self.accesses)}
        for index in sorted(latest.values())[-8:]:
            self.compare(index, access, address % _LOW)
        self.accesses.append((access, address % _LOW))

    def compare(self, index, second, there):
        aliasing, (first, here) = self.kernel.aliasing, self.accesses[index]
        if first.value.order >= second.value.order or not first.value.block.dominates(second.value.block):
            return
        if (between := aliasing.stores_between(first, second)) is not None:
            stores = [access for access, _ in self.accesses[index + 1 :] if access.kind is Kind.STORE]
            assert all(store in between for store in stores), f"a store after line {first.instruction.line} is missed"
            self.tested["stores between"] += bool(stores)
        overlap, where = aliasing.overlap(first, second), f"line {first.instruction.line}"
        if overlap is Overlap.EXACTLY:
            assert (here, first.size) == (there, second.size), f"{where} has another address"
        elif overlap is not Overlap.PERHAPS:
            assert here + first.size <= there or there + second.size <= here, f"{where} overlaps"
        self.tested[overlap] += 1

    def array_at(self, address):
        on_chip = address - next((window for window in WINDOWS.values() if address // _LOW == window // _LOW), 0)
        return min(self.starts, key=lambda name: abs(self.starts[name] - on_chip))
