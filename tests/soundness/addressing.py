"""Makes a kernel that is mostly pointer arithmetic, from a seed.

Its indices stay small, so that nothing overflows and no pointer strays into another array: the analyses of memory
assume both. After each join it reads every variable, which lets the judge see what each phi holds.
"""

from random import Random

from tests.soundness.generator import Case
from tests.soundness.interpreter import Launch

_LARGEST_INDEX = 1 << 14
_BLOCKS = (32, 1, 1), (7, 1, 1), (4, 3, 1)


def generate(seed):
    random = Random(seed)
    head = [".version 8.0", ".target sm_80", ".address_size 64"]
    head += [f".shared .align 16 .b8 {name}[4096];" for name in ("left", "right")]
    head += [".visible .entry kernel(.param .u64 input, .param .u64 output, .param .u32 n)", "{"]
    head += [".reg .pred %p<900>; .reg .b32 %r<900>; .reg .b64 %rd<900>;", ".local .align 16 .b8 depot[4096];"]
    block = random.choice(_BLOCKS)
    arguments = {"input": 0x7F00_4000_0000, "output": 0x7F80_6000_0000, "n": random.randrange(20)}
    launch = Launch(block, (4, 1, 1), (random.randrange(4), 0, 0), arguments, seed)
    return Case("\n".join([*head, *_Kernel(random).lines, "ret;", "}", ""]), block, [launch])


class _Kernel:
    def __init__(self, random):
        self.random = random
        self.lines = []
        self.count = 0
        self.indices = {}
        """Each register, with a bound on its magnitude."""
        for source in ("%tid.x", "%tid.y", "%ctaid.x", "%ntid.x"):
            self.indices[self.define("r", "mov.u32", source)] = 32
        self.indices[self.define("r", "ld.param.u32", "[n]")] = 32
        self.pointers = [(self.define("rd", "ld.param.u64", f"[{name}]"), "") for name in ("input", "output")]
        """Each register, with the space that an access through it names."""
        self.pointers.append((self.define("rd", "cvta.to.global.u64", self.pointers[0][0]), ".global"))
        for name, space in (("left", ".shared"), ("right", ".shared"), ("depot", ".local")):
            self.pointers.append((self.define("rd", "mov.u64", name), space))
            self.pointers.append((self.define("rd", f"cvta{space}.u64", self.pointers[-1][0]), ""))
        self.statements(random.choice([10, 20, 30]), depth=0)

    def emit(self, opcode, *operands):
        self.lines.append(f"{opcode} {', '.join(map(str, operands))};")

    def define(self, kind, opcode, *operands):
        self.count += 1
        self.emit(opcode, f"%{kind}{self.count}", *operands)
        return f"%{kind}{self.count}"

    def recent(self, pool):
        pool = list(pool)
        return self.random.choice(pool[-3:] if self.random.random() < 0.6 else pool)

    def condition(self):
        order = self.random.choice(["lt", "ge", "eq", "ne"])
        return self.define("p", f"setp.{order}.s32", self.recent(self.indices), self.random.choice([0, 0, 1, 5]))

    def statements(self, count, depth):
        for _ in range(count):
            kinds = [self.index] * 3 + [self.pointer] * 2 + [self.access] * 3 + [self.choice]
            if depth < 2 and self.random.random() < 0.15:
                self.random.choice([self.branch, self.loop])(depth + 1)
            else:
                self.random.choice(kinds)()

    def index(self):
        a, b = self.recent(self.indices), self.recent(self.indices)
        (x, y), small = (self.indices[a], self.indices[b]), self.random.choice([1, 2, 3, 4, 8, -1, -4])
        shift = self.random.choice([1, 2, 3])
        opcode, operands, bound = self.random.choice(
            [
                ("add.s32", (a, b), x + y),
                ("add.s32", (a, small), x + 8),
                ("sub.s32", (a, b), x + y),
                ("mul.lo.s32", (a, small), 8 * x),
                ("mad.lo.s32", (a, b, small), x * y + 8),
                ("shl.b32", (a, shift), 8 * x),
                ("shl.b32", (a, shift), 8 * x),
                ("shr.s32", (a, self.random.choice([shift, shift, 31])), x),
                ("or.b32", (a, abs(small)), x + 8),
                ("and.b32", (a, self.random.choice([7, -4])), x + 8),
                ("not.b32", (a,), x + 1),
                ("neg.s32", (a,), x),
                ("min.s32", (a, b), max(x, y)),
            ]
        )
        if bound <= _LARGEST_INDEX:
            self.indices[self.define("r", opcode, *operands)] = bound

    def pointer(self):
        (base, space), index = self.recent(self.pointers), self.recent(self.indices)
        if self.random.random() < 0.5:
            offset = self.define("rd", "mul.wide.s32", index, self.random.choice([1, 4, 8]))
        else:
            offset = self.define("rd", "shl.b64", self.define("rd", "cvt.s64.s32", index), 2)
        operands = self.random.choice([("add.s64", base, offset), ("add.s64", offset, base), ("sub.s64", base, offset)])
        self.pointers.append((self.define("rd", *operands), space))

    def alike(self):
        """Two pointers that one instruction can use, and their space."""
        first, space = self.recent(self.pointers)
        return first, self.random.choice([other for other, its in self.pointers if its == space]), space

    def choice(self):
        first, second, space = self.alike()
        self.pointers.append((self.define("rd", "selp.b64", first, second, self.condition()), space))

    def access(self):
        (base, space), bits = self.recent(self.pointers), self.random.choice([8, 16, 32, 32])
        address = f"[{base}+{self.random.choice([0, 0, 0, 1, 2, 4, 8, -4])}]"
        if self.random.random() < 0.5:
            self.emit(f"st{space}.u{bits}", address, self.recent(self.indices))
        elif (loaded := self.define("r", f"ld{space}.u{bits}", address)) and space == ".global":
            self.indices[self.define("r", "and.b32", loaded, 15)] = 16

    def nested(self, depth, *moves):
        """Code that may be skipped. It ends with each `(opcode, variable, *operands)`."""
        indices, pointers = dict(self.indices), list(self.pointers)
        self.statements(self.random.choice([2, 4, 8]), depth)
        for move in moves:
            self.emit(*move)
        self.indices, self.pointers = indices, pointers

    def probe(self, pointer, index):
        self.define("rd", "add.s64", pointer, 0)
        self.define("r", "add.s32", index, 0)

    def branch(self, depth):
        (first, second, space), a, b = self.alike(), self.recent(self.indices), self.recent(self.indices)
        pointer, index = self.define("rd", "mov.u64", first), self.define("r", "mov.u32", a)
        label = f"L{self.count}"
        self.emit(f"@{self.condition()} bra", label)
        self.nested(depth, ("mov.u64", pointer, second), ("mov.u32", index, b))
        self.lines.append(f"{label}:")
        self.probe(pointer, index)
        self.pointers.append((pointer, space))
        self.indices[index] = max(self.indices[a], self.indices[b])

    def loop(self, depth):
        (first, second, space), start = self.alike(), self.recent(self.indices)
        pointer, index = self.define("rd", "mov.u64", first), self.define("r", "mov.u32", start)
        trips = self.define("r", "and.b32", self.recent(self.indices), 3)
        step, label = self.random.choice([1, 4, -2, "%r5", "%r1", trips]), f"L{self.count}"
        self.lines.append(f"{label}:")
        self.probe(pointer, index)
        self.define("r", "add.s32", trips, 0)
        self.pointers.append((pointer, space))
        self.indices[index] = self.indices[start] + 4 * 32
        advance = self.random.choice([("add.s64", pointer, pointer, 16)] * 3 + [("mov.u64", pointer, second)])
        self.nested(depth, advance, ("add.s32", index, index, step), ("add.s32", trips, trips, -1))
        self.emit(f"@{self.define('p', 'setp.ge.s32', trips, 0)} bra", label)
        self.probe(pointer, index)
