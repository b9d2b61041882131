"""Makes a kernel whose threads talk through shared memory, from a seed.

It is written as an author would, with a barrier between each step and the next. Then some barriers are deleted, or
weakened to a warp's, which may or may not leave a race. No address or branch depends on what is loaded, so a thread
makes the same accesses in every schedule.
"""

from random import Random

_WORDS = 512


def generate(seed):
    """The text, and the number of threads."""
    random = Random(seed)
    threads = random.choice([32, 64, 64, 64, 128])
    head = [".version 8.0", ".target sm_80", ".address_size 64"]
    head += [f".shared .align 16 .b8 {name}[{4 * _WORDS}];" for name in ("left", "right")]
    head += [f".visible .entry kernel(.param .u64 output) .reqntid {threads}", "{"]
    head += [".reg .pred %p<900>; .reg .b32 %r<900>, %t, %sum; .reg .b64 %rd<4>;"]
    return "\n".join([*head, *_Kernel(random, threads).lines, "ret;", "}", ""]), threads


class _Kernel:
    def __init__(self, random, threads):
        self.random, self.threads = random, threads
        self.lines = ["mov.u32 %t, %tid.x;", "mov.u32 %sum, %tid.x;"]
        self.count = 0
        self.counter = None
        self.carelessness = random.choice([0, 0.15, 0.3])
        for array in ("left", "right"):
            for half in range(2):
                self.store(array, self.define("add.s32", "%t", half * threads))
        self.emit("bar.sync", 0)
        self.steps(random.choice([2, 3, 4]))
        self.lines += ["ld.param.u64 %rd1, [output];", "mul.wide.u32 %rd2, %t, 4;", "add.s64 %rd3, %rd1, %rd2;"]
        self.emit("st.global.u32", "[%rd3]", "%sum")

    def emit(self, opcode, *operands):
        self.lines.append(f"{opcode} {', '.join(map(str, operands))};")

    def define(self, opcode, *operands, kind="r"):
        self.count += 1
        self.emit(opcode, f"%{kind}{self.count}", *operands)
        return f"%{kind}{self.count}"

    def barrier(self, in_warp=False):
        if self.random.random() >= self.carelessness:
            self.emit(*(("bar.warp.sync", -1) if in_warp else ("bar.sync", 0)))
        elif not in_warp and self.random.random() < 0.4:
            self.emit("bar.warp.sync", self.random.choice([-1, -1, self.half_warp()]))

    def half_warp(self):
        return self.define("shl.b32", "0xFFFF", self.define("and.b32", "%t", 16))

    def steps(self, count):
        for _ in range(count):
            kinds = [self.exchange] * 3 + [self.warp_exchange, self.broadcast, self.histogram, self.flag, self.halves]
            kinds += [] if self.counter else [self.repeat, self.repeat, self.double_buffer, self.tree]
            self.random.choice(kinds)(self.random.choice(["left", "left", "right"]))

    def address(self, array, index, scale=4):
        return f"[{self.define('mad.lo.s32', index, scale, self.define('mov.u32', array))}]"

    def store(self, array, index, guard=""):
        value = self.define("mad.lo.s32", "%sum", 3, self.define("add.s32", "%t", self.count))
        self.emit(f"{guard}st.shared.u32", self.address(array, index), value)

    def load(self, array, index):
        self.emit("add.s32", "%sum", "%sum", self.define("ld.shared.u32", self.address(array, index)))

    def permutation(self):
        kind, last = self.random.choice(["own", "own", "xor", "rotate", "reverse"]), self.threads - 1
        if kind == "xor":
            return self.define("xor.b32", "%t", self.random.choice([1, 8, 16, 32]) & last)
        if kind == "rotate":
            return self.define(
                "and.b32", self.define("add.s32", "%t", self.counter or self.random.choice([1, 33])), last
            )
        return "%t" if kind == "own" else self.define("sub.s32", last, "%t")

    def only(self, comparison, bound, index="%t"):
        return f"@{self.define(f'setp.{comparison}.u32', index, bound, kind='p')} "

    def exchange(self, array):
        self.store(array, self.permutation(), self.only("lt", 24) if self.random.random() < 0.2 else "")
        self.barrier()
        self.load(array, self.permutation() if self.random.random() < 0.8 else self.define("shr.u32", "%t", 1))
        self.barrier()

    def warp_exchange(self, array):
        self.store(array, "%t")
        self.barrier(in_warp=True)
        self.load(array, self.define("xor.b32", "%t", self.random.choice([1, 4, 16])))
        self.barrier()

    def broadcast(self, array):
        slot = self.random.choice([0, 5])
        self.store(array, slot, self.only("eq", self.random.choice([0, self.threads - 1])))
        self.barrier()
        self.load(array, slot)
        self.barrier()

    def histogram(self, array):
        self.emit(f"{self.only('lt', 8)}st.shared.u32", self.address(array, "%t"), 0)
        self.barrier()
        self.define("atom.shared.add.u32", self.address(array, self.define("and.b32", "%t", 7)), 1)
        self.barrier()
        self.load(array, self.define("and.b32", "%t", 3))
        self.barrier()

    def flag(self, array):
        """Every thread stores to one word: harmless if they store one value."""
        self.emit("st.shared.u32", self.address(array, 1), "%t" if self.random.random() < self.carelessness else 1)
        self.barrier()
        self.load(array, 1)
        self.barrier()

    def halves(self, array):
        """Two threads share each word, but no byte."""
        self.emit("st.shared.u16", self.address(array, "%t", 2), self.define("add.s32", "%sum", 1))
        self.barrier()
        self.load(array, self.define("shr.u32", "%t", 1))
        self.barrier()

    def loop(self, first, body, step, test):
        self.counter, label = self.define("mov.u32", first), f"L{self.count}"
        self.lines.append(f"{label}:")
        body()
        self.emit(step, self.counter, self.counter, 1)
        self.emit(f"{self.only(*test, self.counter)}bra", label)
        self.counter = None

    def repeat(self, array):
        self.loop(0, lambda: self.steps(1), "add.s32", ("lt", self.random.choice([2, 3, 6])))

    def double_buffer(self, array):
        """One barrier a round is enough."""

        def body():
            start = self.define("mul.lo.s32", self.define("and.b32", self.counter, 1), self.threads)
            self.store(array, self.define("add.s32", start, "%t"))
            self.barrier()
            self.load(array, self.define("add.s32", start, self.permutation()))

        self.loop(0, body, "add.s32", ("lt", self.random.choice([2, 3, 7])))
        self.barrier()

    def tree(self, array):
        def body():
            label = f"L{self.count}_idle"
            self.emit(f"{self.only('ge', self.counter)}bra", label)
            self.load(array, self.define("add.s32", "%t", self.counter))
            self.store(array, "%t")
            self.lines.append(f"{label}:")
            self.barrier()

        self.loop(self.threads // 2, body, "shr.u32", ("gt", 0))
        self.load(array, 0)
        self.barrier()
