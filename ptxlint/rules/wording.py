"""Evidence and phrases that several rules share."""

from collections.abc import Iterable
from typing import NamedTuple

from ptxlint.analysis.cost.paths import Path, Paths
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.core.finding import LAUNCHED_HERE, Evidence, Frame
from ptxlint.core.language import Language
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
    if parameter is None or not parameter.name:
        return None
    return parameter if _is_warp_array(kernel, parameter) or not is_struct(kernel, parameter) else None


class Stride(NamedTuple):
    name: str
    """Such as `` `ld` ``."""
    distance: str
    """Such as "a stride (`ld`)"."""


def stride_words(launched: Launched, path: Path) -> Stride:
    """Names the run-time factor of the lanes' index, if the source has a name for it."""
    for parameter in launched.once(Paths).stride_parameters(path):
        name = parameter_text(parameter)
        if _is_warp_array(launched.kernel, parameter):
            return Stride(f"{name}'s row length", f"a row of {name}")
        if not is_struct(launched.kernel, parameter):
            kind = "a row" if parameter.role in (Role.STRIDE, Role.EXTENT) else "a stride"
            return Stride(name, f"{kind} ({name})")
    return Stride("the run-time stride", "a run-time stride")


def _is_warp_array(kernel: Kernel, parameter: Parameter) -> bool:
    """Warp passes an array as one struct of its data, shape and strides, just as it passes a `wp.struct`."""
    if kernel.language is not Language.WARP or not parameter.name:
        return False
    head = kernel.source(kernel.body.first_location)
    return head is not None and "array" in head.annotation(parameter.name)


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


def launch_line(launched: Launched) -> list[tuple[Frame, str]]:
    """Returns the label for the launch, if its place is known."""
    return [(launched.launch.frame, LAUNCHED_HERE)] if launched.launch.frame else []


def product_text(factors: Iterable[Parameter]) -> str:
    return " * ".join(map(parameter_text, factors)).replace("` * `", " * ")
