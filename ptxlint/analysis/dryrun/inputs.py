"""The launch that a dry run stands for: what is known of it, and what is made up for the rest."""

from collections.abc import Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.dryrun.operations import Array, is_real_type, uniform, writer
from ptxlint.analysis.dryrun.taint import BLOCK, PARAMETER, POINTER, UNKNOWN
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.ir.values import Value
from ptxlint.core.block import BlockShape
from ptxlint.core.gpu import WARP_SIZE, rounded_up
from ptxlint.core.launch import Launch
from ptxlint.ptx.integers import LANE_MASKS

Register = tuple[Array, int]
"""A vector and its taint."""

LARGE_SIZES = tuple(1024 * odd for odd in range(9, 33, 2))
"""Past the highest index of an interior block, so that tail guards hold; yet a product of two fits in 32 bits."""
DATA_RANGE = 4096
"""Wide enough to scatter a gather, and below every large size."""
ARRAY_SPACING = 1 << 48
_MADE_UP_GRID, _INTERIOR_BLOCK = 6, 2
_AXES = {"x": 0, "y": 1, "z": 2}


class Poison(NamedTuple):
    """Replaces what a load gives some threads, to see whether it matters."""

    byte: int
    threads: Array


class Inputs(NamedTuple):
    launch: Launch
    shape: BlockShape
    grid: tuple[int, int, int]
    block_index: tuple[int, int, int]
    size: int | None = None
    """The value of every integer parameter that the launch leaves open. With None each gets a large one."""
    with_data: bool = False
    """Also compute all that is stored, which most questions do not need."""
    data_range: int = DATA_RANGE
    """The integers in global memory are from 1 to this power of two."""
    poisons: Mapping[int, Poison] | None = None
    """By the load's index among the trace's events."""


def interior_block(launch: Launch, shape: BlockShape) -> Inputs:
    """A block that is at no edge of the grid, if the grid has one."""
    x, y, z = (extent or _MADE_UP_GRID for extent in launch.grid)
    # A known size may be a small one.
    furthest = 1 if any(launch.arguments) or any(launch.shapes) else _INTERIOR_BLOCK
    i, j, k = (min(furthest, (extent - 1) // 2) for extent in (x, y, z))
    return Inputs(launch, shape, (x, y, z), (i, j, k))


def special_register(name: str, inputs: Inputs) -> Register:
    register, _, field = name.partition(".")
    shape, axis = inputs.shape, _AXES.get(field, 0)
    threads = np.arange(lane_count(shape))
    if register == "%tid":
        return (threads // prod(shape[:axis]) % shape[axis] if shape[axis] > 1 else uniform(0)), 0
    if register == "%laneid":
        return threads % WARP_SIZE, 0
    if register in LANE_MASKS:
        return np.resize(np.array([*map(LANE_MASKS[register], range(WARP_SIZE))], np.int64), threads.size), 0
    if register == "%ntid":
        return uniform(shape[axis]), 0
    if register == "%ctaid":
        return uniform(inputs.block_index[axis]), 0 if inputs.launch.grid[axis] == 1 else BLOCK
    if register == "%nctaid":
        return uniform(inputs.grid[axis]), 0 if inputs.launch.grid[axis] else PARAMETER
    if register == "%dynamic_smem_size":
        known = inputs.launch.shared_bytes
        return (uniform(LARGE_SIZES[-1]), PARAMETER) if known is None else (uniform(known), 0)
    return (threads // WARP_SIZE if register == "%warpid" else uniform(1)), UNKNOWN


def lane_count(shape: BlockShape) -> int:
    return rounded_up(prod(shape), WARP_SIZE)


class Arguments:
    def __init__(self, parameters: Mapping[str, Parameter], inputs: Inputs) -> None:
        self._parameters = parameters
        self._inputs = inputs
        self._numbers = {name: number for number, name in enumerate(parameters)}

    def of(self, value: Value, *, is_pointer: bool, plausible: int | None = None) -> Register:
        code, parameter = value.opcode, self._parameters.get(value.name)
        seed = self._numbers.get(value.name, 0) + value.number // 4
        if is_pointer:
            return uniform(((seed * 37 + value.number // 8) % 8191 + 1) * ARRAY_SPACING), POINTER
        number, taint = self._number(parameter) if parameter and not value.number else (None, PARAMETER)
        if code.is_float or isinstance(number, float):
            kind = code.type if code.is_float else f"f{code.bits}"
            real = np.array([0.25 + seed % 16 / 16 if number is None else number], np.float64)
            return (writer(kind)(real), taint) if is_real_type(kind) else (uniform(0), UNKNOWN)
        if number is None:
            factor = self.factor(value)
            number = rounded_up(plausible or (self._made_up(seed) if code.bits > 8 else 1), factor)
        return uniform(int(number)), taint

    def factor(self, value: Value) -> int:
        """A number that the launch makes this parameter a multiple of."""
        parameter, launch = self._parameters.get(value.name), self._inputs.launch
        if parameter is None or parameter.member or value.number:
            return 1
        if parameter.role is Role.SCALAR:
            return launch.factor_of(parameter.position)
        if parameter.role is not Role.EXTENT:
            return 1
        axes = range(len(self._strides(parameter.position, ""))) if parameter.axis is None else [parameter.axis]
        return prod(launch.factor_of(parameter.position, axis) for axis in axes)

    def shape(self, position: int, member: str = "") -> list[tuple[int, int]]:
        """The extents of a Numba array, each with its taint. Arrays of unknown shape are all alike."""
        shapes, rank = self._inputs.launch.shapes, len(self._strides(position, member))
        known = shapes[position] if position < len(shapes) and not member else None
        extents = known if known is not None and len(known) == rank else [None] * rank
        factors = [1 if member else self._inputs.launch.factor_of(position, axis) for axis in range(rank)]
        return [
            (rounded_up(self._made_up(0), factor), PARAMETER) if extent is None else (extent, 0)
            for extent, factor in zip(extents, factors, strict=True)
        ]

    def is_column_major(self, position: int, member: str = "") -> bool:
        strides = self._strides(position, member)
        return len(strides) > 1 and strides[0].usual_value is not None

    def _strides(self, position: int, member: str) -> list[Parameter]:
        strides = (each for each in self._parameters.values() if each.role is Role.STRIDE)
        return [each for each in strides if (each.position, each.member) == (position, member)]

    def _number(self, parameter: Parameter) -> tuple[int | float | None, int]:
        position, arguments = parameter.position, self._inputs.launch.arguments
        if parameter.usual_value is not None:
            return parameter.usual_value, 0
        if parameter.role not in (Role.EXTENT, Role.STRIDE):
            known = arguments[position] if position < len(arguments) and not parameter.member else None
            return known, PARAMETER if known is None else 0
        extents, unit, axis = self.shape(position, parameter.member), 1, parameter.axis
        if parameter.role is Role.STRIDE and axis is not None:
            strides = self._strides(position, parameter.member)
            unit = max(each.usual_value or 1 for each in strides)
            extents = extents[:axis] if strides[0].usual_value else extents[axis + 1 :]
        elif axis is not None:
            extents = extents[axis : axis + 1]
        return unit * prod(extent for extent, _ in extents), max((taint for _, taint in extents), default=0)

    def _made_up(self, seed: int) -> int:
        return LARGE_SIZES[seed % len(LARGE_SIZES)] if self._inputs.size is None else self._inputs.size
