"""The numbers that a launch gives a kernel's parameters. A Numba array's size and strides follow from its shape."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from math import prod

from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.core.launch import Launch


class Arguments:
    def __init__(self, parameters: Mapping[str, Parameter], launch: Launch) -> None:
        self._launch = launch
        self._axes: dict[tuple[int, str, Role], list[Parameter]] = defaultdict(list)
        for parameter in parameters.values():
            if parameter.axis is not None:
                self._axes[parameter.position, parameter.member, parameter.role].append(parameter)

    def number(
        self, parameter: Parameter, open_extent: Callable[[Parameter], int | None] = lambda _: None
    ) -> int | float | None:
        """Returns None if the launch leaves it open. `open_extent` may stand in for the launch, for an array's axis."""
        position, arguments = parameter.position, self._launch.arguments
        if parameter.usual_value is not None:
            return parameter.usual_value
        if parameter.role is Role.SCALAR:
            return arguments[position] if position < len(arguments) and not parameter.member else None
        if parameter.role not in (Role.EXTENT, Role.STRIDE):
            return None
        number = 1
        if parameter.role is Role.STRIDE:
            number = max(stride.usual_value or 1 for stride in self.strides(parameter))
        for axis in self._spanned_axes(parameter):
            extent = self._extent(axis)
            extent = open_extent(axis) if extent is None else extent
            if extent is None:
                return None
            number *= extent
        return number

    def factor(self, parameter: Parameter) -> int:
        """Returns a number that the launch makes this parameter a multiple of."""
        if parameter.member or parameter.role not in (Role.SCALAR, Role.EXTENT):
            return 1
        if parameter.role is Role.SCALAR:
            return self._launch.factor_of(parameter.position)
        return prod(self._launch.factor_of(parameter.position, axis.axis) for axis in self._spanned_axes(parameter))

    def shape(self, part: Parameter) -> list[Parameter]:
        """Returns the extents of the array that `part` belongs to."""
        return self._axes[part.position, part.member, Role.EXTENT]

    def strides(self, part: Parameter) -> list[Parameter]:
        return self._axes[part.position, part.member, Role.STRIDE]

    def is_column_major(self, part: Parameter) -> bool:
        strides = self.strides(part)
        return len(strides) > 1 and strides[0].usual_value is not None

    def _spanned_axes(self, parameter: Parameter) -> list[Parameter]:
        """The axes whose extents multiply to an array's size, to one of its extents, or to a stride in elements."""
        shape, axis = self.shape(parameter), parameter.axis
        if axis is None:
            return shape
        if parameter.role is Role.EXTENT:
            return [parameter]
        return shape[:axis] if self.is_column_major(parameter) else shape[axis + 1 :]

    def _extent(self, axis: Parameter) -> int | None:
        shapes = self._launch.shapes
        shape = shapes[axis.position] if axis.position < len(shapes) and not axis.member else None
        return shape[axis.axis or 0] if shape is not None and len(shape) == len(self.shape(axis)) else None
