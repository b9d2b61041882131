"""The generator's straight-line code. A prefix gives a register's type: %r 32 bits, %rd 64, %f float, %p predicate."""

import struct

SMALL = (0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 12, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 96, 100, 128, 255, 256, 1024)
AWKWARD = (-1, -2, -4, -16, -32, -33, -100, 65535, 65536, 0x40000000, 0x7FFFFFFF, -0x80000000, 0x55555555)
REALS = (0.0, 1.0, -1.0, 0.5, -0.5, 2.0, 3.0, 0.1, 1e-3, 6.2831853, 100.0, -87.0, 1e10, 1e30, 1e-30, 1e-40)
FULL_MASK = "-1"


class Expressions:
    """Each method writes some instructions and returns the register that holds their result."""

    def __init__(self, random, weights):
        self.random = random
        self.weights = weights
        self.lines = []
        self.registers = {"r": [], "rd": [], "f": [], "p": []}
        """Those that every path to this point has assigned."""
        self.steady = set()
        """Those that are likely the same in all threads. It only steers choices, so that uniform code is common."""
        self.count = 0
        self.depth = 0
        self.only_steady = False

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *choices):
        return self.random.choice(choices)

    def weighted(self, *names):
        """Calls one of the named methods, by this program's own taste."""
        return getattr(self, self.random.choices(names, [self.weights[name] for name in names])[0])()

    def emit(self, opcode, *operands, guard=""):
        self.lines.append(f"{guard and f'@{guard} '}{opcode} {', '.join(map(str, operands))}".rstrip() + ";")

    def fresh(self, kind):
        self.count += 1
        return f"%{kind}{self.count}"

    def define(self, kind, opcode, *operands, shared=True):
        register = self.fresh(kind)
        self.emit(opcode, register, *operands)
        if shared:
            self.registers[kind].append(register)
        sources = [str(operand).strip("![]").partition("+")[0] for operand in operands]
        if all(source in self.steady or not source.startswith("%") or "ctaid" in source for source in sources):
            self.steady.add(register)
        return register

    def pick(self, kind):
        pool = self.registers[kind]
        if self.only_steady:
            pool = [register for register in pool if register in self.steady] or pool
        return self.random.choice(pool[-4:] if self.chance(0.5) else pool)

    def constant(self):
        return self.random.choice(AWKWARD if self.chance(self.weights["awkward"] / 20) else SMALL)

    def operand(self, kind):
        if self.chance(0.45):
            return self.pick(kind)
        if kind == "f":
            return "0f" + struct.pack(">f", self.random.choice(REALS)).hex().upper()
        return self.constant()

    def _integer_type(self):
        kind, bits = ("rd", 64) if self.chance(0.25) else ("r", 32)
        return kind, bits, f"{self.one_of('s', 'u')}{bits}"

    def value(self):
        self.only_steady = self.chance(0.25)
        self.weighted(
            *("linear", "product", "shift", "bitwise", "division", "extreme", "bit_field", "conversion", "select"),
            *("special", "wrapped_index", "load", "local", "atomic", "shuffle", "butterfly", "vote", "reduction"),
            *("real", "real_function", "real_conversion", "condition"),
        )
        self.only_steady = False

    def special(self):
        names = "tid.x tid.x tid.y tid.z ntid.x ntid.y ctaid.x ctaid.y nctaid.x laneid warpid lanemask_lt"
        return self.define("r", "mov.u32", self.one_of("WARP_SZ", self.constant(), *(f"%{n}" for n in names.split())))

    def linear(self):
        kind, bits, _ = self._integer_type()
        if self.chance(0.1):
            return self.define(kind, self.one_of(f"neg.s{bits}", f"not.b{bits}"), self.pick(kind))
        operands = self.random.sample([self.pick(kind), self.operand(kind)], 2)
        return self.define(kind, f"{self.one_of('add', 'add', 'sub')}.s{bits}", *operands)

    def product(self):
        kind, _, type_ = self._integer_type()
        if self.chance(0.3):
            name, addend = self.one_of(("mul", ()), ("mad", (self.pick("rd"),)))
            return self.define("rd", f"{name}.wide.{type_[0]}32", self.pick("r"), self.operand("r"), *addend)
        name, addend = self.one_of(("mul", ()), ("mad", (self.operand(kind),)))
        half = "hi" if self.chance(0.1) else "lo"
        return self.define(kind, f"{name}.{half}.{type_}", self.pick(kind), self.operand(kind), *addend)

    def shift(self):
        kind, bits, type_ = self._integer_type()
        count = self.pick("r") if self.chance(0.15) else self.one_of(1, 1, 2, 2, 3, 4, 5, 5, 5, 6, 8, bits - 1, bits)
        return self.define(kind, self.one_of(f"shl.b{bits}", f"shr.{type_}", f"shr.{type_}"), self.pick(kind), count)

    def bitwise(self):
        kind, bits, _ = self._integer_type()
        other = self.one_of(1, 3, 7, 15, 31, -4, -32, 32) if self.chance(0.4) else self.operand(kind)
        return self.define(kind, f"{self.one_of('and', 'and', 'or', 'xor')}.b{bits}", self.pick(kind), other)

    def division(self):
        kind, bits, type_ = self._integer_type()
        divisor = self.constant() or 32
        if self.chance(0.3):
            divisor = self.define(kind, f"or.b{bits}", self.pick(kind), self.one_of(1, 4, 32))
        return self.define(kind, f"{self.one_of('div', 'rem')}.{type_}", self.pick(kind), divisor)

    def extreme(self):
        kind, bits, type_ = self._integer_type()
        if self.chance(0.2):
            return self.define(kind, f"abs.s{bits}", self.pick(kind))
        return self.define(kind, f"{self.one_of('min', 'max')}.{type_}", self.pick(kind), self.operand(kind))

    def bit_field(self):
        field = self.one_of(0, 1, 2, 5, 8), self.one_of(1, 2, 3, 5, 8, 16)
        if self.chance(0.3):
            return self.define("r", self.one_of("bfe.u32", "bfe.s32"), self.pick("r"), *field)
        if self.chance(0.4):
            return self.define("r", "bfi.b32", self.pick("r"), self.operand("r"), *field)
        return self.define("r", self.one_of("popc.b32", "clz.b32", "brev.b32"), self.pick("r"))

    def conversion(self):
        if self.chance(0.1):
            return self.define("rd", "mov.b64", f"{{{self.pick('r')}, {self.pick('r')}}}")
        if self.chance(0.1):
            halves = self.fresh("r"), self.fresh("r")
            self.emit("mov.b64", f"{{{', '.join(halves)}}}", self.pick("rd"))
            self.registers["r"] += halves
            return halves[0]
        target, opcode, source = self.one_of(
            *[("rd", "cvt.s64.s32", "r"), ("rd", "cvt.u64.u32", "r"), ("r", "cvt.u32.u64", "rd")] * 3,
            *[("rd", "cvt.u64.s32", "r"), ("rd", "cvt.s64.u32", "r"), ("rd", "cvt.s64.s32", "rd")],
            *[("r", "cvt.s32.s8", "r"), ("r", "cvt.u32.u16", "r"), ("r", "cvt.s32.s16", "r"), ("r", "cvt.u32.u8", "r")],
            *[("r", "cvt.sat.s32.s64", "rd"), ("r", "cvt.sat.u32.s32", "r")],
        )
        return self.define(target, opcode, self.pick(source))

    def select(self):
        kind, type_ = self.one_of(("r", "b32"), ("r", "s32"), ("rd", "b64"), ("f", "f32"))
        return self.define(kind, f"selp.{type_}", self.operand(kind), self.operand(kind), self.condition())

    def wrapped_index(self):
        """Numba's `i + ((i >> 63) & n)`."""
        index = self.pick("rd")
        sign = self.define("rd", "shr.s64", index, 63)
        return self.define("rd", "add.s64", self.define("rd", "and.b64", sign, self.pick("rd")), index)

    def condition(self):
        if self.registers["p"] and self.chance(0.15):
            return self.pick("p")
        if self.registers["p"] and self.chance(0.2):
            if self.chance(0.2):
                return self.define("p", "not.pred", self.pick("p"))
            return self.define("p", f"{self.one_of('and', 'or', 'xor')}.pred", self.comparison(), self.pick("p"))
        return self.comparison()

    def comparison(self):
        kind, _, type_ = self._integer_type()
        order = self.one_of("eq", "ne", "lt", "le", "gt", "ge")
        if self.chance(self.weights["real"] / 20):
            kind, type_, order = "f", "f32", order + self.one_of("", "u")
        operands = [self.pick(kind), self.operand(kind)]
        if self.chance(0.15):
            operands.reverse()
        if self.registers["p"] and self.chance(0.07):
            other = self.one_of("", "!") + self.pick("p")
            return self.define("p", f"setp.{order}.{self.one_of('and', 'or', 'xor')}.{type_}", *operands, other)
        if self.chance(0.05):
            pair = self.fresh("p"), self.fresh("p")
            self.emit(f"setp.{order}.{type_}", "|".join(pair), *operands)
            self.registers["p"] += pair
            return pair[1]
        return self.define("p", f"setp.{order}.{type_}", *operands)

    def real(self):
        name = self.one_of("add", "sub", "mul", "mul.ftz", "add.sat", "min", "max", "div.rn", "copysign", "fma.rn")
        first = self.pick("f")
        second = first if self.chance(0.2) else self.operand("f")
        operands = self.random.sample([first, second], 2) + [self.operand("f")] * (name == "fma.rn")
        return self.define("f", f"{name}.f32", *operands)

    def real_function(self):
        approximate = (f"{name}.approx" for name in ("ex2", "lg2", "sin", "cos", "tanh", "rsqrt"))
        name = self.one_of("neg", "abs", "sqrt.rn", "rcp.rn", "ex2.approx.ftz", "cvt.sat.f32", *approximate)
        return self.define("f", f"{name}.f32", self.pick("f"))

    def real_conversion(self):
        if self.chance(0.1):
            wide = self.define("fd", "cvt.f64.f32", self.pick("f"), shared=False)
            wide = self.define("fd", self.one_of("mul.f64", "add.f64"), wide, "0dBFF8000000000000", shared=False)
            return self.define("f", "cvt.rn.f32.f64", wide)
        if self.chance(0.1):
            bits = self.define("r", "mov.b32", self.pick("f"))
            name, mask = self.one_of(("and", "0x7FFFFFFF"), ("xor", "0x80000000"), ("or", "0x80000000"))
            return self.define("f", "mov.b32", self.define("r", f"{name}.b32", bits, mask))
        target, opcode, source = self.one_of(
            *[("f", "cvt.rn.f32.s32", "r"), ("f", "cvt.rn.f32.u32", "r"), ("f", "cvt.rn.f32.s64", "rd")] * 2,
            *[("r", "cvt.rzi.s32.f32", "f"), ("r", "cvt.rzi.u32.f32", "f"), ("r", "cvt.rni.s32.f32", "f")],
            *[("f", f"cvt.{rounding}.f32.f32", "f") for rounding in ("rmi", "rpi", "rni", "rzi")],
            ("f", "mov.b32", "r"),
        )
        return self.define(target, opcode, self.pick(source))

    def address(self, base, size):
        if self.chance(0.3):
            offset = self.define("rd", "shl.b64", self.pick("rd"), size.bit_length() - 1, shared=False)
        else:
            stride = size * self.one_of(1, 1, 1, 2, 3, 32) if self.chance(0.9) else 1
            offset = self.define("rd", f"mul.wide.{self.one_of('s', 'u')}32", self.pick("r"), stride, shared=False)
        return f"[{self.define('rd', 'add.s64', base, offset, shared=False)}+{size * self.one_of(0, 0, 1, 4, -1)}]"

    def load(self):
        if self.chance(0.2):
            tile = self.define("r", "mov.u32", "tile", shared=False)
            at = self.define("r", "mad.lo.s32", self.pick("r"), self.one_of(4, 8, 132), tile, shared=False)
            return self.define("r", "ld.shared.u32", f"[{at}]")
        if self.chance(0.1):
            pair = self.fresh("r"), self.fresh("r")
            self.emit("ld.global.v2.u32", f"{{{', '.join(pair)}}}", self.address("%input", 8))
            self.registers["r"] += pair
            return pair[0]
        kind, type_ = self.one_of(
            *[("r", t) for t in ("u32", "u32", "u8", "s8", "u16", "s16")], ("rd", "u64"), ("f", "f32")
        )
        space = self.one_of(".global", ".global", ".global.nc", "")
        return self.define(kind, f"ld{space}.{type_}", self.address("%input", int(type_[1:]) // 8))

    def local(self):
        """Every thread has its own, so one address holds many values."""
        at, space = self.define("rd", "mov.u64", "depot", shared=False), ".local"
        if self.chance(0.5):
            at, space = self.define("rd", "cvta.local.u64", at, shared=False), ""
        self.emit(f"st{space}.u32", f"[{at}+4]", self.pick("r"))
        if self.chance(0.3):
            self.emit(f"st{space}.u32", f"[{at}+4]", self.pick("r"), guard=self.condition())
        return self.define("r", f"ld{space}.u32", f"[{at}+4]")

    def atomic(self):
        return self.define("r", "atom.global.add.u32", "[%output]", self.one_of(1, self.pick("r")))

    def member_mask(self):
        if self.chance(0.12):
            lane = self.define("r", "mov.u32", "%laneid")
            return self.define("r", "selp.b32", "0xFFFF", "0xFFFF0000", self.define("p", "setp.lt.u32", lane, 16))
        return self.define("r", "activemask.b32") if self.chance(0.8 if self.depth else 0.1) else FULL_MASK

    def shuffle(self):
        mode = self.one_of("idx", "idx", "idx", "up", "down", "bfly")
        control = (32 - self.one_of(32, 32, 32, 16, 8)) << 8 | (0 if mode == "up" else self.one_of(31, 31, 31, 31, 7))
        lane = self.pick("r") if self.chance(0.3) else self.one_of(0, 0, 1, 2, 5, 16, 31)
        result, in_range = self.fresh("r"), self.fresh("p")
        self.emit(f"shfl.sync.{mode}.b32", f"{result}|{in_range}", self.pick("r"), lane, control, self.member_mask())
        self.registers["r"].append(result)
        self.registers["p"].append(in_range)
        return result

    def butterfly(self):
        """A warp-wide reduction, or a near miss of one."""
        if self.depth:
            return self.vote()
        distances = self.random.sample([16, 8, 4, 2, 1], 5)
        names = [self.one_of("add.s32", "max.s32", "min.u32", "xor.b32", "or.b32")] * 5
        modes, controls = ["bfly"] * 5, [31] * 5
        if self.chance(0.5):
            spoilt, wrong = self.one_of((distances, 3), (distances, 4), (names, "sub.s32"), (modes, "down"))
            if self.chance(0.3):
                spoilt, wrong = self.one_of((names, "mul.lo.s32"), (controls, 0x181F), (controls, 15))
            spoilt[self.random.randrange(5)] = wrong
        total = self.pick("r")
        for distance, name, mode, control in zip(distances, names, modes, controls, strict=True):
            other = self.define("r", f"shfl.sync.{mode}.b32", total, distance, control, FULL_MASK, shared=False)
            total = self.define("r", name, *self.random.sample([total, other], 2))
        return total

    def vote(self):
        if self.chance(0.4):
            return self.define("r", "vote.sync.ballot.b32", self.condition(), self.member_mask())
        mode = self.one_of("any", "all", "uni")
        return self.define("p", f"vote.sync.{mode}.pred", self.condition(), self.member_mask())

    def reduction(self):
        if not self.depth and self.chance(0.2):
            return self.define("r", "bar.red.popc.u32", 0, self.condition())
        if self.chance(0.2):
            return self.define("r", "match.any.sync.b32", self.pick("r"), self.member_mask())
        name = self.one_of("add.s32", "min.s32", "max.u32", "and.b32", "or.b32")
        return self.define("r", f"redux.sync.{name}", self.pick("r"), self.member_mask())
