"""Reads a kernel's parameter names from its declaration, since PTX only numbers them."""

import re
from collections.abc import Sequence

from ptxlint.inputs.c_text import blank_comments, kernel_declarations, split_arguments

_LINES_BEFORE = 40
_LINES_AFTER = 60
_TYPE_WORD = re.compile(r"bool|char|short|int|long|float|double|(?:un)?signed|void|auto|_*restrict_*")
_QUALIFIERS = re.compile(r"\b(?:const|volatile|struct|enum|typename|_*(?:global|local|constant)|__grid_constant__)\b")
_POINTER_TO_ARRAY = re.compile(r"\(\s*[*&][\w\s]*?(\w+)\s*\)\s*[\[(]")
_TYPE_THEN_NAME = re.compile(r"[\w>*&)]\s*(?<=[\s>*&)])([A-Za-z_]\w*)\s*(?:\[[^\]]*\]\s*)*$")


def parameter_names(lines: Sequence[str], line: int) -> tuple[str, ...]:
    """The names of the kernel whose declaration holds, or last precedes, the 1-based `line`; () when unsure."""
    if not 1 <= line <= len(lines):
        return ()
    first = max(0, line - 1 - _LINES_BEFORE)
    text = blank_comments("\n".join(each.rstrip("\n") for each in lines[first : line + _LINES_AFTER]))
    rows = text.split("\n")
    line_end = len("\n".join(rows[: line - first]))
    line_start = text.rfind("\n", 0, line_end) + 1
    started = [each for each in kernel_declarations(text) if each.start <= line_end]
    if not started or sum(each.start >= line_start for each in started) > 1:
        return ()
    declaration = started[-1]
    if "#" in declaration.parameters or _has_ended(text[declaration.end : line_start]):
        return ()
    names = tuple(_name_of(each) for each in split_arguments(declaration.parameters, brackets="(<[{"))
    return names if all(names) else ()


def _has_ended(body: str) -> bool:
    """Whether the function is over before the line that was asked about."""
    depth = 0
    for mark in re.findall(r"[{};]", body):
        depth += {"{": 1, "}": -1, ";": 0}[mark]
        if depth <= 0:
            return True
    return False


def _name_of(parameter: str) -> str:
    declarator = parameter.partition("=")[0].strip()
    if "..." in declarator:
        return ""
    match = _POINTER_TO_ARRAY.search(declarator) or _TYPE_THEN_NAME.search(_QUALIFIERS.sub("", declarator).strip())
    return match[1] if match and not _TYPE_WORD.fullmatch(match[1]) else ""


def python_parameter_names(lines: Sequence[str], line: int) -> tuple[str, ...]:
    """The same for a Python function, whose `line` is that of its `def` or of a decorator."""
    definition = re.search(
        r"^\s*def \w+\((.*?)\)\s*(?:->.*?)?:", "\n".join(lines[line - 1 :][:_LINES_AFTER]), re.M | re.S
    )
    if definition is None or line < 1:
        return ()
    arguments = split_arguments(re.sub(r"#.*", "", definition[1]), brackets="([{")
    return tuple(name[0] for argument in arguments if (name := re.match(r"\w+", argument.strip())))
