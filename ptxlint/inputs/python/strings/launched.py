"""The kernels around the code of CuPy's ElementwiseKernel and ReductionKernel, for the arguments of one launch.

`runtime/python/cupy/generated.py` packs their parameters, and chooses the grid and the block.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ptxlint.inputs.python.strings.messages import generated
from ptxlint.inputs.python.strings.wrappers import C_TYPES, around_operation, with_cupy_headers

# A block makes `_width` outputs. The threads that share one each fold a part of its inputs, and then join in a tree.
# The inputs' reduced axes come first, so `_j` is an element's number and `_J` its position along those axes.
_REDUCTION_START = """
__shared__ __align__(16) char _storage[512 * sizeof(_type_reduce)];
_type_reduce* _partial = reinterpret_cast<_type_reduce*>(_storage);
const unsigned _tid = threadIdx.x, _shift = __ffs(_width) - 1;
const ptrdiff_t _i = (ptrdiff_t)blockIdx.x * _width + (_tid & (_width - 1));
"""
_REDUCTION_LOOP = """
for (IndexT _J = _tid >> _shift; _i < _out_ind.size(); _J += blockDim.x >> _shift) {
const ptrdiff_t _j = _i + (ptrdiff_t)_J * _out_ind.size();
if (_j >= _in_ind.size()) break;
_in_ind.set(_j);
"""
_REDUCTION_TREE = """
_partial[_tid] = _sum;
for (unsigned _half = blockDim.x / 2; _half >= _width; _half /= 2) {
__syncthreads();
if (_tid < _half) { _type_reduce a = _sum, b = _partial[_tid + _half];
"""
_REDUCTION_END = """
_partial[_tid] = _sum; } }
if (_tid < _width && _i < _out_ind.size()) { _out_ind.set(_i); _type_reduce a = _sum;
"""


class Operand(NamedTuple):
    name: str
    type: str
    """NumPy's name for it, or the one letter of a placeholder."""
    is_raw: bool
    is_constant: bool
    axes: int | None = None
    """None for a scalar."""
    is_contiguous: bool = False
    is_small: bool = False
    """It is indexed in 32 bits."""

    @property
    def c_type(self) -> str:
        return C_TYPES.get(self.type, self.type)

    @property
    def is_indexed(self) -> bool:
        return self.axes is not None and not self.is_raw

    @property
    def declaration(self) -> str:
        kind = self.c_type
        if self.axes is not None:
            kind = f"CArray<{kind}, {self.axes}, {self.is_contiguous:d}, {self.is_small:d}>"
        return f"{'const ' if self.is_constant else ''}{kind} {'_raw_' if self.is_indexed else ''}{self.name}"


class Launched(NamedTuple):
    parts: Mapping[str, str]
    """The constructor's strings, by parameter."""
    operands: Sequence[Operand]
    inputs: int
    """How many of the operands are inputs."""
    types: Mapping[str, str]
    """The dtype of each placeholder."""
    indexers: Sequence[tuple[int, bool]]
    """The number of axes of each, and whether it counts in 32 bits."""


def elementwise_kernel(launched: Launched) -> str:
    head = _head(launched, ["_ind"])
    loop = f"#pragma unroll 1\nCUPY_FOR(i, _ind.size()) {{ _ind.set(i); {_elements(launched.operands, '_ind')}"
    return with_cupy_headers(_aliases(launched) + around_operation(launched.parts, head, loop))


def reduction_kernel(launched: Launched) -> str:
    parts = launched.parts
    inputs, outputs = launched.operands[: launched.inputs], launched.operands[launched.inputs :]
    head = _head(launched, ["_in_ind", "_out_ind"], "const int _width")
    index_type = "int" if launched.indexers[0][1] else "long long"
    reduce_type = parts["reduce_type"] or outputs[0].c_type
    pieces = (
        f"{parts['preamble']}\n",
        generated(f"typedef {index_type} IndexT; typedef {reduce_type} _type_reduce;\n{head}"),
        _around(f"{_REDUCTION_START}_type_reduce _sum = _type_reduce(", parts["identity"], ");"),
        generated(_REDUCTION_LOOP + _elements(inputs, "_in_ind")),
        _around("_type_reduce _mapped = static_cast<_type_reduce>(", parts["map_expr"], ");"),
        _around("{ _type_reduce a = _sum, b = _mapped; _sum = (", parts["reduce_expr"], "); } }"),
        _around(f"{_REDUCTION_TREE}_sum = (", parts["reduce_expr"], ");"),
        _around(_REDUCTION_END + _elements(outputs, "_out_ind"), parts["post_map_expr"], "; } }"),
    )
    return with_cupy_headers(_aliases(launched) + "".join(pieces))


def _around(before: str, code: str, after: str) -> str:
    return f"{generated(before)}{code}\n{generated(after)}"


def _aliases(launched: Launched) -> str:
    return generated(" ".join(f"typedef {C_TYPES[dtype]} {letter};" for letter, dtype in launched.types.items()))


def _head(launched: Launched, indexer_names: Sequence[str], *more: str) -> str:
    indexers = (
        f"CIndexer<{axes}, {is_small:d}> {name}"
        for name, (axes, is_small) in zip(indexer_names, launched.indexers, strict=True)
    )
    parameters = ", ".join([*(operand.declaration for operand in launched.operands), *indexers, *more])
    return f'extern "C" __global__ void {launched.parts["name"]}({parameters}) {{'


def _elements(operands: Iterable[Operand], indexer: str) -> str:
    return " ".join(
        f"{'const ' if each.is_constant else ''}{each.c_type}& {each.name} = _raw_{each.name}[{indexer}.get()];"
        for each in operands
        if each.is_indexed
    )
