"""What the interpreter notes of the launches that it meets."""

from collections.abc import Mapping
from typing import NamedTuple

from ptxlint.inputs.cuda.launches.terms import Path, Unknown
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
    names: Mapping[Unknown, str]
    """The variables of the launching function that hold these."""
