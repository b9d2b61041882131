"""Which of the kernel's parameters or variables a fault's memory belongs to, and where in it the fault lies."""

from typing import NamedTuple

from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.core.gpu import POINTER_BYTES
from ptxlint.execute.results import Action, Region, Site, Space
from ptxlint.ptx.model import Variable
from ptxlint.ptx.opcodes import Kind


class Argument(NamedTuple):
    """A pointer among the launch's parameters."""

    parameter: Parameter
    address: int
    is_member: bool
    """It is a field of a struct."""
    is_allocated: bool
    """It points into device memory."""
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    """In bytes. Only a Numba array has a shape and strides."""

    def subscripts(self, address: int) -> tuple[int, ...] | None:
        """The axis with the longest stride takes any overrun. None if `address` lies between a view's elements."""
        if not self.shape or min(self.strides) <= 0:
            return None
        rest, subscripts = address - self.address, [0] * len(self.shape)
        for axis in sorted(range(len(self.shape)), key=lambda axis: (-self.strides[axis], self.shape[axis] == 1)):
            subscripts[axis], rest = divmod(rest, self.strides[axis])
        return tuple(subscripts) if rest < max(self.parameter.item_bytes, 1) else None


def access_at(run: Run, site: Site, action: Action) -> Access | None:
    """None in a function that the analyses do not follow."""
    return next(iter(accesses_at(run, site, action)), None)


def accesses_at(run: Run, site: Site, action: Action) -> list[Access]:
    """Returns one for each inlined copy of the instruction."""
    return [access for access in run.accesses(site) if (access.kind is Kind.LOAD) == (action == "read")]


def variable_of(run: Run, region: Region, space: Space, access: Access | None) -> Variable | None:
    """All `extern __shared__` arrays start at one address, so only the code says which is meant."""
    kernel = run.kernel
    own = access and kernel.pointers.variable(access.base)
    if own and own.space == space and own.size in (0, region.size):
        return own
    declared = (*kernel.body.variables.values(), *kernel.module.variables.values())
    return next((variable for variable in declared if region.name and variable.name == region.name), None)


def argument_of(run: Run, region: Region | None, access: Access | None) -> Argument | None:
    """The pointer that the access goes through, or else the nearest one below it in its allocation."""
    roots = run.kernel.aliasing.arrays(access) if access else ()
    used = [_argument(run, root.name, root.number) for root in roots if root.op == "param"]
    if region is None:
        return used[0] if len(roots) == len(used) == 1 else None
    names = list(run.parameter_bytes)
    passed = [_argument(run, names[pointer.parameter], pointer.at) for pointer in run.observed.pointers]
    for arguments in (used, passed):
        inside = [
            argument
            for argument in arguments
            if 0 <= argument.address - region.address <= region.size and argument.parameter.role is not Role.HIDDEN
        ]
        below = [argument for argument in inside if argument.address <= region.address + region.offset]
        if inside:
            return max(below or inside, key=lambda argument: argument.address)
    return None


def _argument(run: Run, name: str, at: int) -> Argument:
    parameter, bits = run.kernel.parameters[name], run.parameter_bytes.get(name, b"")
    address = int.from_bytes(bits[at : at + POINTER_BYTES], "little")
    is_allocated = any(pointer.allocation + pointer.offset == address for pointer in run.observed.pointers)
    argument = Argument(parameter, address, len(bits) > POINTER_BYTES, is_allocated)
    if parameter.role is not Role.DATA:
        return argument
    axes = [
        (part, int.from_bytes(run.parameter_bytes[own], "little", signed=True))
        for own, part in run.kernel.parameters.items()
        if (part.position, part.member) == (parameter.position, parameter.member) and part.axis is not None
    ]
    # numba-cuda-mlir counts strides in elements, so its unit stride is usually 1.
    unit = parameter.item_bytes if any(part.usual_value == 1 for part, _ in axes) else 1
    return argument._replace(
        shape=tuple(number for part, number in axes if part.role is Role.EXTENT),
        strides=tuple(number * unit for part, number in axes if part.role is Role.STRIDE),
    )
