"""The arguments of an ElementwiseKernel or a ReductionKernel: their types, their shapes and their bytes."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .arrays import as_device_array, ndarray, view_of, wrap
from .compiled import scalar_of
from .errors import refuse
from .texture import SurfaceObject

Shape = tuple[int, ...]
LARGEST_SMALL = 1 << 31
"""CuPy indexes an array in 32 bits if it spans no more bytes than this."""


class Parameter(NamedTuple):
    name: str
    type: str
    """NumPy's name for it, or the one letter of a placeholder."""
    is_raw: bool
    is_constant: bool


def read_parameters(text: str, *, are_inputs: bool) -> tuple[Parameter, ...]:
    parameters = []
    for declaration in text.split(",") if text.strip() else ():
        if len(declaration.split()) < 2:
            raise ValueError(f"Syntax error: {declaration}")
        *keywords, kind, name = declaration.split()
        if unknown := set(keywords) - {"raw", "_non_const"}:
            raise ValueError(f'Unknown keyword "{unknown.pop()}"')
        kind = kind if len(kind) == 1 else np.dtype(kind).name
        parameters.append(Parameter(name, kind, "raw" in keywords, are_inputs and "_non_const" not in keywords))
    return tuple(parameters)


def require_kernel_name(name: str) -> None:
    if not re.fullmatch(r"[a-zA-Z_]\w*", name, re.ASCII):
        raise ValueError(f'Invalid kernel name: "{name}"')


class Operands:
    """The values of one call, by parameter. Each is a device array or a NumPy scalar of its parameter's type."""

    def __init__(self, name: str, inputs: Sequence[Parameter], outputs: Sequence[Parameter], args: Sequence[Any]):
        self.parameters = [*inputs, *outputs]
        if len(args) not in (len(inputs), len(self.parameters)):
            raise TypeError(
                f"Wrong number of arguments for {name!r}. It must be either {len(inputs)} or "
                f"{len(self.parameters)} (with outputs), but given {len(args)}."
            )
        self._inputs = len(inputs)
        self.values: list[Any] = [array if (array := as_device_array(each)) is not None else each for each in args]
        if not all(isinstance(value, ndarray) for value in self.values[len(inputs) :]):
            raise TypeError("Output arguments type must be cupy.ndarray")
        self.types = self._placeholders()
        for position, value in enumerate(self.values):
            if isinstance(value, SurfaceObject):
                self.values[position] = np.uint64(value.ptr)
            elif not isinstance(value, ndarray):
                scalar_of(value)
                self.values[position] = np.array(value, self._dtype(self.parameters[position]))[()]

    def _placeholders(self) -> dict[str, str]:
        """Python's and NumPy's scalars decide none."""
        types: dict[str, str] = {}
        for parameter, value in zip(self.parameters, self.values, strict=False):
            if isinstance(value, SurfaceObject):
                types[parameter.type] = "uint64"
            elif isinstance(value, ndarray):
                dtype = view_of(value).dtype
                if dtype.kind == "V":
                    refuse(f"an array of dtype {dtype} in a cupy.ElementwiseKernel or a cupy.ReductionKernel")
                wanted = types.setdefault(parameter.type, dtype.name) if len(parameter.type) == 1 else parameter.type
                if wanted != dtype.name:
                    raise TypeError(f"Type is mismatched. {parameter.name} {dtype} {wanted}")
        return dict(sorted(types.items()))

    def _dtype(self, parameter: Parameter) -> np.dtype[Any]:
        return np.dtype(self.types[parameter.type] if len(parameter.type) == 1 else parameter.type)

    @property
    def inputs(self) -> list[int]:
        """The positions of the inputs that the kernel's loop indexes."""
        return self._indexed(range(self._inputs))

    @property
    def outputs(self) -> list[int]:
        """The same, of the outputs that there are so far."""
        return self._indexed(range(self._inputs, len(self.values)))

    def _indexed(self, positions: range) -> list[int]:
        return [at for at in positions if isinstance(self.values[at], ndarray) and not self.parameters[at].is_raw]

    def broadcast(self, positions: Sequence[int]) -> Shape:
        """Broadcasts the inputs among `positions` to the shape of them all."""
        if not positions:
            raise ValueError("Loop size is undecided.")
        shape = np.broadcast_shapes(*(self.values[position].shape for position in positions))
        for position in self.inputs:
            self.values[position] = wrap(np.broadcast_to(view_of(self.values[position]), shape))
        return shape

    def make_outputs(self, shape: Shape, *, is_sized: bool = False) -> list[ndarray]:
        missing = self.parameters[len(self.values) :]
        if not is_sized and any(parameter.is_raw for parameter in missing):
            raise ValueError("Output array size is Undecided")
        self.values += [ndarray(shape, self._dtype(parameter)) for parameter in missing]
        if any(self.values[position].shape != shape for position in self.outputs):
            raise ValueError("Out shape is mismatched")
        return self.values[self._inputs :]

    def merge_axes(self, positions: Sequence[int], shape: Shape) -> Shape:
        """Joins the neighbouring axes that are contiguous in each of those arrays, and gives the new shape."""
        views = [view_of(self.values[position]) for position in positions]
        if len(shape) < 2 or not views or (len(shape) == 2 and not all(view.flags.c_contiguous for view in views)):
            return shape
        merged: list[int] = []
        outer = 0
        for axis in (axis for axis, length in enumerate(shape) if length != 1):
            if merged and all(view.strides[outer] == view.strides[axis] * shape[axis] for view in views):
                merged[-1] *= shape[axis]
            else:
                merged.append(shape[axis])
            outer = axis
        for position, view in zip(positions, views, strict=True):
            self.values[position] = wrap(view.reshape(merged or 1))
        return tuple(merged or [1])

    def described(self) -> list[dict[str, Any]]:
        """With the fields of `Operand`, in `inputs/python/strings/launched.py`."""
        described = []
        for parameter, value in zip(self.parameters, self.values, strict=True):
            fields = parameter._asdict()
            if isinstance(value, ndarray):
                view = view_of(value)
                span = sum(abs(stride) * length for stride, length in zip(view.strides, view.shape, strict=True))
                is_small = max(span, view.size) <= LARGEST_SMALL
                fields |= {"axes": view.ndim, "is_contiguous": view.flags.c_contiguous, "is_small": is_small}
            described.append(fields)
        return described

    def packed(self) -> list[bytes]:
        return [value.cstruct.packed() if isinstance(value, ndarray) else value.tobytes() for value in self.values]

    def numbers(self) -> list[int | float | None]:
        return [value.item() if isinstance(value, np.integer | np.floating) else None for value in self.values]


def packed_indexer(shape: Shape) -> bytes:
    """A `CIndexer`."""
    return struct.pack(f"{1 + len(shape)}q", math.prod(shape), *shape)
