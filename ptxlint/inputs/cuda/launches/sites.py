"""What the interpreter notes of the launches and the opt-ins that it meets."""

from typing import NamedTuple

from ptxlint.core.launch import Launch
from ptxlint.inputs.cuda.launches.terms import Path, Term
from ptxlint.inputs.cuda.launches.values import FunctionName, Value


class Site(NamedTuple):
    """One launch, as it was met with one set of values."""

    kernel: FunctionName
    grid: Value
    block: Value
    shared_bytes: Value
    arguments: tuple[Value, ...]
    rows: tuple[int, int]
    """The launch's first and last line in the program's text, from 0."""
    is_by_address: bool
    """The arguments' bytes are copied, with no conversion to the parameters' types."""
    path: Path
    variables: tuple[tuple[str, Term], ...]
    """The launching function's that are not constants, in the order of their declarations."""
    order: int
    """Among the launches and the opt-ins."""
    unclamped: Launch = Launch()
    """It has only the facts about unclamped sizes."""


class OptIn(NamedTuple):
    """A call that may raise a kernel's limit on dynamic shared memory."""

    kernel: FunctionName | None
    """None if it may be any."""
    amount: Value
    row: int
    path: Path
    order: int
    is_in_method: bool
