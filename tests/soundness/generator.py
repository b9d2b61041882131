"""Makes a small, valid PTX kernel and some launches of it from a seed.

Each program draws its own weights for the kinds of statement, so that some are all loops and others all arithmetic.
"""

import contextlib
from collections import defaultdict
from random import Random
from typing import NamedTuple

from tests.soundness.arithmetic import encode
from tests.soundness.expressions import AWKWARD, REALS, SMALL, Expressions
from tests.soundness.interpreter import Launch

BLOCKS = (
    *[(32, 1, 1), (64, 1, 1), (64, 1, 1), (96, 1, 1), (128, 1, 1), (48, 1, 1), (7, 1, 1)],
    *[(16, 4, 1), (32, 2, 1), (8, 4, 2), (5, 9, 1), (24, 3, 1)],
)
_MOVES = {"r": "mov.u32", "rd": "mov.u64", "f": "mov.f32", "p": "mov.pred"}
_MAX_DEPTH = 3


class Case(NamedTuple):
    text: str
    block: tuple[int, int, int]
    launches: list[Launch]


def generate(seed, launches=4, without=()):
    """`without` names kinds of statement or value that are left out."""
    random = Random(seed)
    weights = defaultdict(lambda: random.choice([0.01, 1, 1, 2, 6]))
    weights |= {"value": 14, "linear": 6, "reassignment": 5} | dict.fromkeys(without, 0)
    helper, kernel = _Function(random, weights, calls=False), _Function(random, weights, calls=True)
    text = "\n".join(
        [
            ".version 8.0",
            ".target sm_80",
            ".address_size 64",
            ".shared .align 16 .b8 tile[4096];",
            *helper.helper(),
            *kernel.kernel(),
        ]
    )
    block = random.choice(BLOCKS)
    return Case(text + "\n", block, [_launch(random, block) for _ in range(launches)])


def _launch(random, block):
    def integer():
        return random.choice([*SMALL, *SMALL, *AWKWARD, random.randrange(5000), random.getrandbits(31)])

    grid = (random.choice([1, 2, 5, 1000]), random.choice([1, 3]), 1)
    arguments = {
        "input": 0x7F00_0000_0000 + 256 * random.randrange(1000),
        "output": 0x7F80_0000_0000 + 256 * random.randrange(1000),
        "n": encode(integer(), "s32"),
        "m": encode(random.randrange(7), "s32"),
        "size": encode(integer() * random.choice([1, 1, 1, 1 << 20]), "s64"),
        "scale": encode(random.choice(REALS) * random.choice([1, -1.7]), "f32"),
    }
    return Launch(block, grid, tuple(map(random.randrange, grid)), arguments, random.getrandbits(16))


class _Function(Expressions):
    def __init__(self, random, weights, calls):
        super().__init__(random, weights)
        self.calls = calls
        self.variables = []
        """Registers that are assigned again and again."""
        self.escapes = []
        """Labels that may be jumped to from here: of `break`, `continue` and `goto`."""
        self.budget = random.choice([6, 12, 20, 30] if calls else [2, 6])

    def kernel(self):
        self.emit("ld.param.u64", "%input", "[input]")
        self.emit("ld.param.u64", "%output", "[output]")
        if self.chance(0.7):
            self.emit("cvta.to.global.u64", "%input", "%input")
        self.define("r", "ld.param.u32", "[n]")
        self.define("r", "ld.param.u32", "[m]")
        self.define("rd", "ld.param.u64", "[size]")
        self.define("f", "ld.param.f32", "[scale]")
        block, size, thread = (self.define("r", "mov.u32", name) for name in ("%ctaid.x", "%ntid.x", "%tid.x"))
        self.steady.add(size)
        index = self.define("r", "mad.lo.s32", block, size, thread)
        self.define("rd", self.one_of("cvt.s64.s32", "cvt.u64.u32"), self.one_of(index, thread))
        self.define("f", "cvt.rn.f32.u32", self.one_of(index, thread))
        self._body()
        parameters = ".u64 input", ".u64 output", ".u32 n", ".u32 m", ".u64 size", ".f32 scale"
        return self._function(f".visible .entry kernel({', '.join(f'.param {text}' for text in parameters)})")

    def helper(self):
        self.depth = 1  # It may be called by only some lanes.
        self.emit("ld.param.u64", "%input", "[in2]")
        self.emit("ld.param.u64", "%output", "[in3]")
        first = self.define("r", "ld.param.u32", "[in0]")
        self.define("rd", "cvt.s64.s32", self.define("r", "ld.param.u32", "[in1]"))
        self.define("f", "cvt.rn.f32.s32", first)
        self.emit("st.param.b32", "[result]", first)
        self._body()
        self.emit("st.param.b32", "[result]", self.pick("r"))
        parameters = ".param .b32 in0, .param .b32 in1, .param .b64 in2, .param .b64 in3"
        return self._function(f".func (.param .b32 result) helper({parameters})")

    def _body(self):
        for kind in ("r", "r", self.one_of("r", "rd", "f")):
            self.variables.append((kind, self.define(kind, _MOVES[kind], self.operand(kind))))
        if self.chance(0.4):
            self.variables.append(("p", self.comparison()))
        while self.budget > 0:
            self.statement()
        for kind, variable in self.variables:
            self.define(kind, _MOVES[kind], variable)

    def _function(self, head):
        self.emit("ret")
        kinds = {"p": "pred", "r": "b32", "rd": "b64", "f": self.one_of("f32", "b32"), "fd": "f64"}
        declarations = [f".reg .{type_} %{kind}<{self.count + 1}>;" for kind, type_ in kinds.items()]
        declarations += [".reg .b64 %input, %output;", ".local .align 8 .b8 depot[16];"]
        lines = self._scrambled() if self.chance(0.2) else self.lines
        return [head, "{", *(line if line.endswith(":") else f"    {line}" for line in declarations + lines), "}"]

    def _scrambled(self):
        """The same code, with its blocks in any order."""
        pieces = [[]]
        for line in self.lines:
            if line.endswith(":"):
                pieces[-1].append(f"bra.uni {line[:-1]};")
                pieces.append([])
            pieces[-1].append(line)
        return [line for piece in [pieces[0], *self.random.sample(pieces[1:], len(pieces) - 1)] for line in piece]

    def label(self):
        self.count += 1
        return f"L{self.count}"

    def place(self, label):
        self.lines.append(f"{label}:")

    def guard(self):
        self.only_steady = self.chance(0.35)
        guard = self.one_of("", "!") + self.condition()
        self.only_steady = False
        return guard

    @contextlib.contextmanager
    def scope(self, *escapes):
        """Code that may be skipped, so that what it defines cannot be used after it."""
        registers = {kind: list(pool) for kind, pool in self.registers.items()}
        outer = self.escapes
        self.escapes = [*outer, *escapes]
        self.depth += 1
        yield
        self.depth -= 1
        self.registers, self.escapes = registers, outer

    def statements(self):
        for _ in range(self.one_of(1, 1, 2, 3, 4)):
            self.statement()
        if self.chance(0.5):
            self.reassignment()

    def statement(self):
        self.budget -= 1
        names = ["value", "reassignment", "store", "escape", "early_return"] + ["call"] * self.calls
        if self.depth < _MAX_DEPTH and self.budget > 0:
            names += ["branch", "short_circuit", "switch", "goto", "counted_loop", "open_loop", "irreducible"]
        self.weighted(*names)

    def reassignment(self):
        kind, variable = self.random.choice(self.variables)
        guard = self.guard() if self.chance(0.3) else ""
        if kind == "p":
            self.emit("mov.pred", variable, self.one_of(0, 1, self.comparison()), guard=guard)
        elif self.chance(0.5):
            self.emit(_MOVES[kind], variable, self.operand(kind), guard=guard)
        else:
            names = {"r": ("add.s32", "add.s32", "sub.s32", "xor.b32", "mul.lo.s32"), "rd": ("add.s64",)}
            name = self.random.choice(names.get(kind, ("add.f32", "mul.f32", "max.f32")))
            self.emit(name, variable, variable, self.operand(kind), guard=guard)

    def store(self):
        guard = self.guard() if self.chance(0.3) else ""
        self.emit("st.global.u32", self.address("%output", 4), self.pick("r"), guard=guard)

    def call(self):
        arguments = [("b32", self.pick("r")), ("b32", self.pick("r")), ("b64", "%input"), ("b64", "%output")]
        self.lines.append("{")
        for index, (type_, register) in enumerate(arguments):
            self.lines.append(f".param .{type_} param{index};")
            self.emit(f"st.param.{type_}", f"[param{index}]", register)
        self.lines += [".param .b32 retval;", "call (retval), helper, (param0, param1, param2, param3);"]
        self.define("r", "ld.param.b32", "[retval]")
        self.lines.append("}")

    def escape(self):
        if not self.escapes:
            return
        if self.chance(0.6):
            self.emit("bra", self.random.choice(self.escapes), guard=self.guard())
            return
        stay = self.label()
        self.emit("bra", stay, guard=self.guard())
        with self.scope():
            self.reassignment()
            self.emit("bra", self.random.choice(self.escapes))
        self.place(stay)

    def early_return(self):
        if self.chance(0.4):
            self.emit("exit" if self.chance(0.2) else "ret", guard=self.guard())

    def branch(self):
        self._arms(self.label(), self.label(), tests=1)

    def short_circuit(self):
        self._arms(self.label(), self.label(), tests=self.one_of(2, 3))

    def _arms(self, otherwise, end, tests):
        then = self.label()
        with self.scope():
            for _ in range(tests - 1):
                with self.scope():
                    self.emit("bra", self.one_of(then, otherwise), guard=self.guard())
                    if self.chance(0.4):
                        self.reassignment()
            with self.scope():
                self.emit("bra", otherwise, guard=self.guard())
            self.place(then)
            self.statements()
        has_else = self.chance(0.5)
        if has_else:
            self.emit("bra.uni", end)
        self.place(otherwise)
        if has_else:
            with self.scope():
                self.statements()
            self.place(end)

    def switch(self):
        table, end, *cases = (self.label() for _ in range(5))
        choice = self.define("r", "rem.u32", self.pick("r"), len(cases))
        self.lines.append(f"{table}: .branchtargets {', '.join(cases)};")
        self.emit("brx.idx", choice, table)
        for case in cases:
            self.place(case)
            with self.scope(end):
                self.reassignment()
                if self.chance(0.7):
                    self.emit("bra", end)
        self.place(end)

    def goto(self):
        """Jumps that cross each other, which no nest of `if`s would give."""
        labels = [self.label() for _ in range(self.one_of(2, 3))]
        for index, label in enumerate(labels):
            with self.scope(*labels[index:]):
                self.emit("bra", self.random.choice(labels[index:]), guard=self.guard())
                self.statements()
            self.place(label)

    def _small(self, kind):
        """A number that keeps a loop short."""
        if self.chance(0.4):
            return self.one_of(0, 1, 2, 3, 4, 5, 8)
        self.only_steady = self.chance(0.5)
        number = self.define(kind, f"and.b{32 if kind == 'r' else 64}", self.pick(kind), self.one_of(1, 3, 7))
        self.only_steady = False
        return number

    def _loop_header(self):
        """(kind, first value, step, comparison that holds while it runs, bound)."""
        kind, bits = ("rd", 64) if self.chance(0.15) else ("r", 32)
        type_ = f"{self.one_of('s', 'u')}{bits}"
        style = self.one_of("up", "up", "up", "down", "exact", "doubling", "halving", "strided")
        if style == "up":
            step = f"add.s{bits}", self.one_of(1, 1, 2, 3, 4)
            return kind, self._small(kind), step, f"{self.one_of('lt', 'le')}.{type_}", self._small(kind)
        if style == "down":
            step = self.one_of((f"add.s{bits}", -1), (f"sub.s{bits}", 2))
            return kind, self._small(kind), step, f"{self.one_of('gt', 'ge')}.s{bits}", self.one_of(0, 1, -2)
        if style == "exact":
            return kind, -2, (f"add.s{bits}", 1), f"ne.{type_}", self._small(kind)
        size = self.define("r", "mov.u32", "%ntid.x")
        if style == "doubling":
            return "r", 1, self.one_of(("shl.b32", 1), ("mul.lo.s32", 3)), "lt.u32", self.one_of(size, 32, 5)
        if style == "halving":
            return (
                "r",
                self.one_of(size, 16),
                (self.one_of("shr.u32", "shr.s32"), 1),
                self.one_of("gt.s32", "ne.s32"),
                0,
            )
        bound = self.define("r", "and.b32", self.pick("r"), 255)
        return "r", self.define("r", "mov.u32", "%tid.x"), ("add.s32", self.one_of(size, 64)), "lt.s32", bound

    def counted_loop(self):
        kind, first, (advance, step), order, bound = self._loop_header()
        top, latch, end = self.label(), self.label(), self.label()
        counter = self.define(kind, _MOVES[kind], first)
        tests_first = self.chance(0.4)
        if not tests_first and self.chance(0.5):
            self.emit("bra", end, guard="!" + self.define("p", f"setp.{order}", counter, bound))
        self.place(top)
        with self.scope(latch, end):
            if tests_first:
                self.emit("bra", end, guard="!" + self.define("p", f"setp.{order}", counter, bound))
            with self.scope():
                self.depth -= 1
                self.statements()
                self.depth += 1
            self.place(latch)
            self.emit(advance, counter, counter, step)
            self.emit("bra", top, guard="" if tests_first else self.define("p", f"setp.{order}", counter, bound))
        self.place(end)

    def _spend(self, fuel, end):
        self.emit("add.s32", fuel, fuel, 1)
        self.emit("bra", end, guard=self.define("p", "setp.gt.s32", fuel, self.one_of(2, 4, 6), shared=False))

    def open_loop(self):
        """It ends on any condition, and `continue` goes straight to its header."""
        top, end = self.label(), self.label()
        fuel = self.define("r", "mov.u32", 0)
        self.place(top)
        self.value()  # Every path out of the loop has passed this, so its result lives on.
        with self.scope(top, end):
            self._spend(fuel, end)
            self.statements()
            self.emit("bra", top, guard=self.guard())
        self.place(end)

    def irreducible(self):
        first, second, end = self.label(), self.label(), self.label()
        fuel = self.define("r", "mov.u32", 0)
        self.emit("bra", second, guard=self.guard())
        for label in (first, second):
            self.place(label)
            with self.scope(first, second, end):
                self._spend(fuel, end)
                self.statements()
        with self.scope():
            self.emit("bra", first, guard=self.guard())
        self.place(end)
