"""Words for what a launch showed: a thread, how often, and the element of an array that it touched."""

from math import prod
from typing import NamedTuple

from ptxlint.analysis.faults.arrays import Argument, argument_of, variable_of
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.pointees import element_bytes
from ptxlint.analysis.run import Run
from ptxlint.core.block import index_of
from ptxlint.core.finding import Evidence
from ptxlint.core.phrases import counted
from ptxlint.execute.results import Action, Actor, Fault, Region, Space, Use
from ptxlint.ptx.model import Location
from ptxlint.ptx.opcodes import Form
from ptxlint.rules.declarations import local_declaration
from ptxlint.rules.witnesses import ArrayName, array_name, coordinates, thread_name
from ptxlint.rules.wording import parameter_text

VERBS: dict[Action, str] = {"read": "reads", "write": "writes", "update": "updates"}
USES: dict[Use, str] = {"copy": "copies it to global memory", "result": "the result depends on it"}
_NOUNS: dict[Action, str] = {"read": "load", "write": "store", "update": "atomic"}


class Touched(NamedTuple):
    """The memory of a fault, as the kernel's author knows it."""

    array: str
    """Such as `` `a` `` or "an allocation"."""
    element: str
    """Such as `` `a[101]` `` or "byte 404 of an allocation"."""
    capacity: str
    """Such as "`a` has 101 elements"."""
    declaration: Location | None = None

    @property
    def declared_here(self) -> tuple[tuple[Location, str], ...]:
        return ((self.declaration, "declared here"),) if self.declaration else ()


def actor_name(run: Run, actor: Actor, *, with_block: bool = True) -> str:
    """Such as "thread 5 of block (2, 1)". The block of a grid that has only one goes unsaid."""
    thread, grid = thread_name(actor.thread, run.launched.shape), [size or 1 for size in run.launch.grid]
    if not with_block or prod(grid) == 1:
        return thread
    rank = max(axis + 1 for axis, size in enumerate(grid) if size > 1)
    return f"{thread} of block {coordinates(list(index_of(actor.block, grid)), rank)}"


def witness(fault: Fault, text: str, *, is_counted: bool = True) -> Evidence:
    """The first thread that met a fault stands for all. An invented case runs too few blocks for a count."""
    if is_counted and fault.times > 1:
        text += f"; it happens {fault.times:,} times in this launch"
    return Evidence("note", text)


def access_noun(action: Action, access: Access | None) -> str:
    return access.verb if access else _NOUNS[action]


def touched(run: Run, region: Region, space: Space, size: int, access: Access | None) -> Touched:
    """`size` is the bytes that the thread moved."""
    variable = variable_of(run, region, space, access)
    if variable is not None and variable.space != "local":
        is_scalar_access = access is not None and access.form is Form.SCALAR and variable.size != size
        array = array_name(run.kernel, variable, access.value.opcode.bits // 8 if access and is_scalar_access else size)
        return _in_variable(array, region)
    if space == "local":
        # All of a function's local arrays lie in one variable, so an offset into it means nothing to the author.
        declared = local_declaration(run.kernel, access) if access else None
        frame = f"the function's local arrays take {counted(region.size, 'byte')} in all"
        subject = f"`{declared.name}`" if declared else "a local array"
        return Touched(subject, f"byte {region.offset:,} of local memory", frame, declared.at if declared else None)
    if space == "global" and (argument := argument_of(run, region, access)):
        return _in_argument(run, argument, region)
    array_text = {"global": "an allocation", "param": "a parameter", "const": "constant memory"}.get(space)
    return _in_bytes(array_text or "shared memory", region.offset, region.size)


def argument_text(argument: Argument) -> str:
    text = parameter_text(argument.parameter)
    return f"an array in {text}" if argument.is_member else text


def _in_variable(array: ArrayName, region: Region) -> Touched:
    capacity = f"{array} has {array.capacity(region.size)}"
    if array.name and not array.extents and not array.is_scalar:
        array = array._replace(extents=(region.size // array.item_bytes,))
    return Touched(str(array), array.element(region.offset), capacity, array.declaration)


def _in_argument(run: Run, argument: Argument, region: Region) -> Touched:
    parameter, array = argument.parameter, argument_text(argument)
    address = region.address + region.offset
    offset, size = address - argument.address, region.address + region.size - argument.address
    name = parameter.name and parameter.name + parameter.member
    if name and (subscripts := argument.subscripts(address)):
        shape = " x ".join(f"{extent:,}" for extent in argument.shape)
        capacity = f"{shape} elements" if argument.shape[1:] else counted(argument.shape[0], "element")
        return Touched(array, f"`{name}[{', '.join(map(str, subscripts))}]`", f"{array} has {capacity}")
    item_bytes = 0 if argument.is_member else element_bytes(run.kernel, parameter)
    if not name or not item_bytes:
        return _in_bytes(array, offset, size)
    capacity = f"{array} has {counted(size // item_bytes, 'element')} ({counted(size, 'byte')})"
    if argument.address != region.address:
        capacity += f" up to the end of its allocation of {counted(region.size, 'byte')}"
    return Touched(array, f"`{name}[{offset // item_bytes}]`", capacity)


def _in_bytes(array: str, offset: int, size: int) -> Touched:
    owner = "it" if array == "an allocation" else array
    return Touched(array, f"byte {offset:,} of {array}", f"{owner} has {counted(size, 'byte')}")
