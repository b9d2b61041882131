"""A form is a few lines of PTX, with the types of what they read and write. Each becomes one kernel."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.gpu.opcodes.operands import KINDS, THREADS, Kind, Words, operands

BLOCK = 128
CELL_BYTES = 16


@dataclass(frozen=True)
class Bound:
    """Two results agree if they are within either distance. A NaN agrees only with a NaN."""

    ulps: int
    absolute: float = 0.0


@dataclass(frozen=True)
class Form:
    name: str
    ptx: str
    """A module. Its kernel takes a row of 64-bit sources and one of results for each thread, and a cell for each."""
    results: tuple[Kind, ...]
    sources: tuple[Kind, ...]
    bound: Bound | None = None
    """With none, every bit must agree."""
    needs_warp: bool = False
    kernel: str = "form"
    seed: int = 0

    @property
    def operands(self) -> Words:
        return operands(self.sources, self.seed)

    @property
    def key(self) -> str:
        """It changes with the code and the operands, so that an old recording is not taken for this form's."""
        return f"{self.name} {zlib.crc32(self.ptx.encode() + self.operands.tobytes()):08x}"

    @property
    def results_shape(self) -> tuple[int, int]:
        return THREADS, len(self.results)


def kinds(types: Sequence[str | Kind]) -> tuple[Kind, ...]:
    return tuple(KINDS[kind] if isinstance(kind, str) else kind for kind in types)


def snippet(
    name: str,
    code: str,
    results: Sequence[str | Kind],
    sources: Sequence[str | Kind],
    bound: Bound | None = None,
    needs_warp: bool = False,
) -> Form:
    """`code` reads a0, a1, ... and writes d0, d1, ... It may use 16 bytes at `global_cell` and at `shared_cell`."""
    written, read = kinds(results), kinds(sources)
    lines = [_load(f"a{position}", kind, 8 * position) for position, kind in enumerate(read)]
    lines += [f".reg {_register_type(kind)} d{position};" for position, kind in enumerate(written)]
    lines.append(code)
    lines += [_store(f"d{position}", kind, 8 * position) for position, kind in enumerate(written)]
    ptx = _KERNEL.format(
        body="\n    ".join(lines),
        source_bytes=8 * len(read),
        result_bytes=8 * len(written),
        cell_bytes=CELL_BYTES,
        shared_bytes=BLOCK * CELL_BYTES,
    )
    return Form(name, ptx, written, read, bound, needs_warp)


def instruction(opcode: str, result: str, *sources: str | Kind, bound: Bound | None = None, note: str = "") -> Form:
    """`opcode d, a, b, ...`. The note tells apart two forms of one opcode."""
    names = ", ".join(f"a{position}" for position in range(len(sources)))
    return snippet(f"{opcode} {note}".strip(), f"{opcode} d0, {names};", [result], sources, bound)


def _register_type(kind: Kind) -> str:
    return ".pred" if kind.bits == 1 else f".b{kind.bits}"


def _load(name: str, kind: Kind, offset: int) -> str:
    declaration = f".reg {_register_type(kind)} {name};"
    if kind.bits == 1:
        return f"{declaration} ld.global.u32 word, [sources+{offset}]; setp.ne.u32 {name}, word, 0;"
    return f"{declaration} ld.global.b{kind.bits} {name}, [sources+{offset}];"


def _store(name: str, kind: Kind, offset: int) -> str:
    if kind.bits == 1:
        return f"selp.u32 word, 1, 0, {name}; st.global.u32 [results+{offset}], word;"
    return f"st.global.b{kind.bits} [results+{offset}], {name};"


_KERNEL = """\
.version 8.8
.target sm_90
.address_size 64
.visible .entry form(.param .u64 first_source, .param .u64 first_result, .param .u64 first_cell)
{{
    .reg .b64 sources, results, global_cell;
    .reg .b32 thread, block, width, word, shared_cell;
    .shared .align 16 .b8 cells[{shared_bytes}];
    mov.u32 thread, %tid.x;
    mov.u32 block, %ctaid.x;
    mov.u32 width, %ntid.x;
    mov.u32 shared_cell, cells;
    mad.lo.u32 shared_cell, thread, {cell_bytes}, shared_cell;
    mad.lo.u32 thread, block, width, thread;
    ld.param.u64 sources, [first_source];
    ld.param.u64 results, [first_result];
    ld.param.u64 global_cell, [first_cell];
    mad.wide.u32 sources, thread, {source_bytes}, sources;
    mad.wide.u32 results, thread, {result_bytes}, results;
    mad.wide.u32 global_cell, thread, {cell_bytes}, global_cell;
    {body}
    ret;
}}
"""
