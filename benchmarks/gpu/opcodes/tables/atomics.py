"""Atomics. Each thread has a cell of its own, so the order of threads does not matter."""

from collections.abc import Iterator
from itertools import product

from benchmarks.gpu.opcodes.forms import Form, snippet
from benchmarks.gpu.opcodes.operands import KINDS

OPERATIONS = [
    *product(["add"], ("u32", "s32", "u64", "f32", "f64")),
    *product(["add.noftz"], ("f16", "f16x2", "bf16", "bf16x2")),
    *product(("min", "max"), ("u32", "s32", "u64", "s64")),
    *product(("inc", "dec"), ["u32"]),
    *product(("and", "or", "xor", "exch"), ("b32", "b64")),
    *product(["cas"], ("b16", "b32", "b64")),
]
VECTOR_OPERATIONS = [
    ("add", "f32"),
    *product(("add.noftz", "min.noftz", "max.noftz"), ("f16", "f16x2", "bf16", "bf16x2")),
]


def scalar(space: str, operation: str, name: str) -> Iterator[Form]:
    def around(update: str, loaded: str) -> str:
        access = f"{space}.b{KINDS[name].bits}"
        return f"st.{access} [{space}_cell], a0; {update} ld.volatile.{access} {loaded}, [{space}_cell];"

    opcode = f"{space}.{operation}.{name}"
    sources = ["a1", "a2"] if operation == "cas" else ["a1"]
    code = around(f"atom.{opcode} d0, [{space}_cell], {', '.join(sources)};", "d1")
    yield snippet(f"atom.{opcode}", code, [name, name], [name] * (1 + len(sources)))
    if operation not in ("exch", "cas"):
        yield snippet(f"red.{opcode}", around(f"red.{opcode} [{space}_cell], a1;", "d0"), [name], [name, name])


def vector(operation: str, name: str) -> Form:
    opcode = f"atom.global.{operation}.v2.{name}"
    access = f"global.v2.b{KINDS[name].bits}"
    code = f"""st.{access} [global_cell], {{a0, a1}};
    {opcode} {{d0, d1}}, [global_cell], {{a1, a0}};
    ld.volatile.{access} {{d2, d3}}, [global_cell];"""
    return snippet(opcode, code, [name] * 4, [name] * 2)


def forms() -> Iterator[Form]:
    for space, (operation, name) in product(("global", "shared"), OPERATIONS):
        yield from scalar(space, operation, name)
    for operation, name in VECTOR_OPERATIONS:
        yield vector(operation, name)
