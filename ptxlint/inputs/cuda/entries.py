"""Ties the entries of a PTX module to the kernels of its source."""

import re
from collections.abc import Collection, Iterator

from ptxlint.inputs.content import entry_names
from ptxlint.inputs.unit import Skip
from ptxlint.source.kernels import kernel_definitions
from ptxlint.source.outline import Outline
from ptxlint.source.syntax import read_source

_NESTED_START = re.compile(r"_Z(N?)")
_COMPONENT = re.compile(r"L?(\d{1,4})")


def entries_by_name(ptx: str) -> dict[str, list[str]]:
    """The entries of each kernel, by its name without namespaces or template arguments."""
    entries: dict[str, list[str]] = {}
    for entry in entry_names(ptx):
        entries.setdefault(source_name(entry), []).append(entry)
    return entries


def unused_templates(path: str, compiled_names: Collection[str]) -> Iterator[Skip]:
    for kernel in kernel_definitions(Outline(read_source(path), ".cu").code_lines):
        if kernel.is_template and kernel.name not in compiled_names:
            yield Skip(path, kernel.line, f"the kernel template `{kernel.name}` is never instantiated")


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
