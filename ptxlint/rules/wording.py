"""Evidence and phrases that several rules share."""

from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.core.finding import Evidence
from ptxlint.ptx.model import Instruction
from ptxlint.rules.rule import WITHOUT_PTXAS


def parameter_text(parameter: Parameter) -> str:
    """`` `ld` ``, `` `a.shape[1]` `` or `parameter 3`."""
    if parameter.role is Role.EXTENT:
        part = ".size" if parameter.axis is None else f".shape[{parameter.axis}]"
    elif parameter.role is Role.STRIDE:
        part = f".strides[{parameter.axis}]"
    elif parameter.role is Role.ITEMSIZE:
        part = ".itemsize"
    else:
        part = ""
    part = parameter.member + part
    if parameter.name is not None:
        return f"`{parameter.name}{part}`"
    numbered = f"parameter {parameter.position + 1}"
    return f"`{part.removeprefix('.')}` of {numbered}" if part else numbered


def of_array(kernel: Kernel, access: Access) -> str:
    """The words " of `image`", or nothing unless one named parameter leads to the access."""
    parameter = named_array(kernel, access)
    return f" of {parameter_text(parameter)}" if parameter else ""


def named_array(kernel: Kernel, access: Access) -> Parameter | None:
    """Returns the parameter that the source calls the access's array by."""
    parameter = kernel.aliasing.parameter(access)
    return parameter if parameter and parameter.name and not is_struct(kernel, parameter) else None


def is_struct(kernel: Kernel, parameter: Parameter) -> bool:
    """True for a struct or a lambda that is passed by value. Its name is not that of an array or a stride in it."""
    return any(
        variable.extents and kernel.parameters[variable.name] == parameter for variable in kernel.function.parameters
    )


def pointing_at(cause: Value | None, text: str) -> tuple[tuple[Instruction, str], ...]:
    return ((cause.instruction, text),) if cause is not None and cause.instruction is not None else ()


def ptxas_assumptions(kernel: Kernel) -> tuple[str, ...]:
    return (WITHOUT_PTXAS,) if kernel.machine is None else ()


def fast_math_cause(kernel: Kernel, function: str) -> tuple[Evidence, ...]:
    """The source may show a plain call, and give no hint that it is approximate."""
    flag = approximating_flag(kernel, is_division=function == "division")
    return (Evidence("note", f"`{flag}` turns a plain {function} into this approximation"),) if flag else ()


def approximating_flag(kernel: Kernel, *, is_division: bool) -> str | None:
    """The build's flag, unless it only flushes denormals, as CuPy's does, or only bears on division."""
    flag = kernel.fast_math_flag or ""
    is_narrow = "ftz" in flag or "denorm" in flag or ("prec-div" in flag and not is_division)
    return flag if flag and not is_narrow else None
