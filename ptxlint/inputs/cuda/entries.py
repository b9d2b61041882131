"""Ties the entries of a PTX module to the kernels of its source."""

import re
from collections.abc import Collection, Iterator

from ptxlint.inputs.c_text import kernel_declarations
from ptxlint.inputs.content import entry_names
from ptxlint.inputs.unit import Remark

_NESTED_START = re.compile(r"_Z(N?)")
_COMPONENT = re.compile(r"L?(\d{1,4})")


def entries_by_name(ptx: str) -> dict[str, list[str]]:
    """The entries of each kernel, by its name without namespaces or template arguments."""
    entries: dict[str, list[str]] = {}
    for entry in entry_names(ptx):
        entries.setdefault(source_name(entry), []).append(entry)
    return entries


def unused_templates(source: str, compiled_names: Collection[str], where: str) -> Iterator[Remark]:
    """A template that nothing instantiates makes no code, and so cannot be checked. `source` is blanked."""
    for kernel in kernel_declarations(source):
        if kernel.is_template and kernel.has_body and kernel.name not in compiled_names:
            line = source.count("\n", 0, kernel.start) + 1
            yield Remark(
                f"the kernel template {kernel.name} (line {line}) is never instantiated {where}, so it is not checked; "
                f"launch it, or add `template __global__ void {kernel.name}<...>(...);`"
            )


def source_name(entry: str) -> str:
    start = _NESTED_START.search(entry)
    if start is None:
        return entry
    name, position = entry, start.end()
    while component := _COMPONENT.match(entry, position):
        position = component.end() + int(component[1])
        name = entry[component.end() : position]
        if not start[1]:
            break
    return name
