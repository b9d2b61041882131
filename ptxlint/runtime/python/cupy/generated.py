"""`cupy.ElementwiseKernel` and `cupy.ReductionKernel`. The ptxlint process writes the kernel around their code."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import device
from .arrays import ndarray, view_of, wrap
from .compiled import compile_module
from .errors import as_cuda_errors
from .operands import LARGEST_SMALL, Operands, Shape, packed_indexer, read_parameters, require_kernel_name
from .origins import caller, origin

_REDUCING_THREADS = 512
_WARP_SIZE = 32


class _GeneratedKernel:
    def __init__(self, in_params: str, out_params: str, name: str, reduce_dims: bool, options: Sequence[str]) -> None:
        require_kernel_name(name)
        self.in_params = read_parameters(in_params, are_inputs=True)
        self.out_params = read_parameters(out_params, are_inputs=False)
        self.nin = len(self.in_params)
        self.nout = len(self.out_params)
        self.nargs = self.nin + self.nout
        self.name = self.__name__ = name
        self.reduce_dims = reduce_dims
        self.options = options
        self._origin = origin()

    def _launch(
        self,
        kind: str,
        parts: Mapping[str, str],
        operands: Operands,
        shapes: Sequence[Shape],
        blocks: int,
        threads: int,
        more: Sequence[bytes] = (),
    ) -> None:
        """There is an indexer for each of `shapes`, and after those the kernel takes `more`."""
        program = {
            "kind": kind,
            "parts": {**parts, "name": self.name},
            "operands": operands.described(),
            "inputs": self.nin,
            "types": operands.types,
            "indexers": [(len(shape), math.prod(shape) < LARGEST_SMALL) for shape in shapes],
        }
        kernel = compile_module(program, self.options, self._origin).kernel(self.name)
        parameters = [*operands.packed(), *map(packed_indexer, shapes), *more]
        context = device.Context(*caller(), arguments=operands.numbers(), elements=math.prod(shapes[0]))
        with as_cuda_errors():
            kernel.launch((blocks, 1, 1), (threads, 1, 1), parameters, 0, context)


class ElementwiseKernel(_GeneratedKernel):
    def __init__(
        self,
        in_params: str,
        out_params: str,
        operation: str,
        name: str = "kernel",
        reduce_dims: bool = True,
        preamble: str = "",
        no_return: bool = False,
        return_tuple: bool = False,
        *,
        options: Sequence[str] = (),
        loop_prep: str = "",
        after_loop: str = "",
    ) -> None:
        super().__init__(in_params, out_params, name, reduce_dims, options)
        if any(parameter.name == "i" for parameter in (*self.in_params, *self.out_params)):
            raise ValueError("Can not use 'i' as a parameter name")
        self.operation = operation
        self.preamble = preamble
        self.no_return = no_return
        self.return_tuple = return_tuple
        self._parts = {"operation": operation, "preamble": preamble, "loop_prep": loop_prep, "after_loop": after_loop}

    def __call__(self, *args: Any, size: int = -1, stream: object = None, block_size: int = 128) -> Any:
        if block_size <= 0:
            raise ValueError("block_size must be greater than zero")
        operands = Operands(self.name, self.in_params, self.out_params, args)
        indexed = operands.inputs + operands.outputs
        if size != -1 and indexed:
            raise ValueError("Specified 'size' can be used only if all of the ndarray are 'raw'.")
        shape = operands.broadcast(indexed) if size == -1 else (int(size),)
        outputs = operands.make_outputs(shape, is_sized=size != -1)
        if count := math.prod(shape):
            if self.reduce_dims:
                shape = operands.merge_axes(operands.inputs + operands.outputs, shape)
            self._launch("elementwise", self._parts, operands, [shape], -(-count // block_size), min(block_size, count))
        if self.no_return:
            return None
        return outputs[0] if self.nout == 1 and not self.return_tuple else tuple(outputs)


class ReductionKernel(_GeneratedKernel):
    def __init__(
        self,
        in_params: str,
        out_params: str,
        map_expr: str,
        reduce_expr: str,
        post_map_expr: str,
        identity: str | None,
        name: str = "reduce_kernel",
        reduce_type: str | None = None,
        reduce_dims: bool = True,
        preamble: str = "",
        options: Sequence[str] = (),
    ) -> None:
        super().__init__(in_params, out_params, name, reduce_dims, options)
        self.identity = "" if identity is None else str(identity)
        self._parts = {
            "map_expr": map_expr,
            "reduce_expr": reduce_expr,
            "post_map_expr": post_map_expr,
            "identity": self.identity,
            "reduce_type": reduce_type or "",
            "preamble": preamble,
        }

    def __call__(
        self, *args: Any, out: ndarray | None = None, axis: Any = None, keepdims: bool = False, stream: object = None
    ) -> ndarray:
        operands = Operands(self.name, self.in_params, self.out_params, args if out is None else (*args, out))
        shape = operands.broadcast(operands.inputs)
        reduced = _reduced_axes(axis, len(shape))
        kept = [index for index in range(len(shape)) if index not in reduced]
        out_shape = tuple(shape[index] if index in kept else 1 for index in (range(len(shape)) if keepdims else kept))
        result = operands.make_outputs(out_shape)[0]
        if not (outputs := math.prod(out_shape)):
            return result
        if not self.identity and not all(shape):
            raise ValueError(f"zero-size array to reduction operation {self.name} which has no identity")
        for position in operands.inputs:
            operands.values[position] = wrap(view_of(operands.values[position]).transpose(*reduced, *kept))
        in_shape = tuple(shape[index] for index in (*reduced, *kept))
        width = _outputs_of_a_block(view_of(operands.values[operands.inputs[0]]), len(reduced))
        if self.reduce_dims:
            in_shape = operands.merge_axes(operands.inputs, in_shape)
            out_shape = operands.merge_axes(operands.outputs, out_shape)
        blocks, shapes = -(-outputs // width), [in_shape, out_shape]
        self._launch("reduction", self._parts, operands, shapes, blocks, _REDUCING_THREADS, [struct.pack("i", width)])
        return result


def _reduced_axes(axis: Any, count: int) -> list[int]:
    axes = range(count) if axis is None else list(axis) if np.iterable(axis) else [axis]
    if any(not -count <= index < count for index in axes):
        raise np.exceptions.AxisError(f"axis {axis} is out of bounds for array of dimension {count}")
    if len({index % count for index in axes}) < len(axes):
        raise ValueError("duplicate value in 'axis'")
    return sorted(index % count for index in axes)


def _outputs_of_a_block(view: np.ndarray[Any, Any], reduced_axes: int) -> int:
    """A power of two. Where adjacent elements go to different outputs, a warp takes adjacent outputs."""
    length = math.prod(view.shape[:reduced_axes])
    width = max(1, _REDUCING_THREADS >> (length - 1).bit_length())
    kept = zip(view.shape[reduced_axes:], view.strides[reduced_axes:], strict=True)
    adjacent = next((extent for extent, stride in kept if stride == view.itemsize), 1)
    return max(width, 1 << min(adjacent, _WARP_SIZE).bit_length() - 1)
