"""Words for what an execution showed: a thread, an element of an array, and the values that were invented."""

from collections import defaultdict
from collections.abc import Iterable
from math import prod
from typing import NamedTuple

from ptxlint.analysis.cases.case import invented_sources
from ptxlint.analysis.ir.parameters import Role
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.dependence import is_data
from ptxlint.analysis.run import Run
from ptxlint.analysis.trials import Trial
from ptxlint.core.block import BlockShape, index_of
from ptxlint.core.language import Language
from ptxlint.core.phrases import counted
from ptxlint.ptx.model import Location, Variable
from ptxlint.ptx.names import variable_name
from ptxlint.rules.declarations import shared_declaration
from ptxlint.rules.wording import parameter_text

DATA_LEADS_HERE = "the input data leads here"
_MOST_NAMED = 3


class ArrayName(NamedTuple):
    """An on-chip array as its author knows it."""

    name: str | None
    space: str
    extents: tuple[int, ...]
    """Empty where the declaration does not tell."""
    item_bytes: int
    is_python: bool = False
    declaration: Location | None = None
    is_scalar: bool = False

    def __str__(self) -> str:
        return f"`{self.name}`" if self.name else f"a {'constant' if self.space == 'const' else self.space} array"

    def element(self, offset: int) -> str:
        """`` `tile[3][0]` ``, or else ``element 96 of `tile` ``."""
        number = offset // self.item_bytes
        if self.is_scalar and not offset:
            return str(self)
        if not self.extents or not self.name:
            return f"element {number} of {self}"
        index = [number // prod(self.extents[axis + 1 :]) for axis in range(len(self.extents))]
        texts = [
            str(at % extent if axis else at) for axis, (at, extent) in enumerate(zip(index, self.extents, strict=True))
        ]
        return f"`{self.name}[{(', ' if self.is_python else '][').join(texts)}]`"

    def capacity(self, size: int) -> str:
        return (
            " x ".join(map(str, self.extents)) + " elements"
            if self.extents[1:]
            else counted(size // self.item_bytes, "element")
        )


def array_name(kernel: Kernel, variable: Variable, access_bytes: int) -> ArrayName:
    is_python = kernel.language is Language.NUMBA
    uses = kernel.once(_uses_of_variables)[variable]
    declaration = shared_declaration(kernel, variable, uses) if variable.space == "shared" else None
    if declaration is None:
        name = None if is_python or variable.space == "local" else variable_name(variable.name)
        return ArrayName(name, variable.space, (), access_bytes, is_scalar=variable.size == access_bytes)
    name, at, extents = declaration
    first, *inner = extents or [None]
    known = [extent for extent in inner if extent]
    item_bytes = variable.size // (first * prod(known)) if first and len(known) == len(inner) else access_bytes
    if len(known) < len(inner) or not item_bytes or variable.size % (item_bytes * prod(known)):
        return ArrayName(name, variable.space, (), access_bytes, is_python, at)
    return ArrayName(
        name, variable.space, (variable.size // item_bytes // prod(known), *known), item_bytes, is_python, at
    )


def _uses_of_variables(kernel: Kernel) -> dict[Variable | None, list[Access]]:
    uses = defaultdict(list)
    for access in kernel.accesses:
        uses[kernel.pointers.variable(access.base)].append(access)
    return uses


def thread_name(thread: int, shape: BlockShape) -> str:
    index = list(index_of(thread, shape))
    return f"thread {coordinates(index, 3 if shape[2] > 1 else 2 if shape[1] > 1 else 1)}"


def coordinates(index: list[int], rank: int) -> str:
    return str(index[0]) if rank == 1 else f"({', '.join(map(str, index[:rank]))})"


def assumptions(run: Run, operations: Iterable[Value], block: int = 0) -> tuple[str, ...]:
    """Returns what was invented of the inputs that decide these operations. `block` is the witness's block."""
    if not isinstance(run, Trial):
        return ()
    sources = invented_sources(run.launched, operations)
    parameters = [parameter for parameter in run.kernel.ssa.parameters if parameter in sources]
    numbers = list(dict.fromkeys(filter(None, (_assumed_number(run, parameter) for parameter in parameters))))
    assumed = numbers[:_MOST_NAMED]
    if numbers[_MOST_NAMED:]:
        assumed.append("the other sizes are alike")
    if block and not numbers and not all(run.launched.launch.grid):
        assumed.append("the grid has several blocks")
    if any(map(is_data, sources)):
        assumed.append(DATA_LEADS_HERE)
    return tuple(assumed)


def _assumed_number(trial: Trial, value: Value) -> str | None:
    """An array's strides go unsaid, since they follow from its shape."""
    parameter, number = trial.kernel.parameters.get(value.name), trial.numbers.get(value)
    if parameter is None or number is None or parameter.role not in (Role.SCALAR, Role.EXTENT):
        return None
    is_field = len(trial.parameter_bytes[value.name]) > max(value.opcode.bits // 8, 1)
    subject = f"the field at byte {value.number} of " if is_field else ""
    return f"{subject}{parameter_text(parameter)} is {number}"
