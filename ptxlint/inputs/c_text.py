"""The little that can be read from CUDA C++ or OpenCL C without a compiler. Macros are not expanded."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)'""", re.DOTALL)
_KERNEL_MARK = re.compile(r"\b(?:__global__|__kernel|kernel(?=\s+(?:void|__attribute__)\b))\b")
_NAME_BEFORE_LIST = re.compile(r"[^;{}(]*?\b(\w+)\s*+(?:<[^;{}()]*>\s*)?\(")
_ATTRIBUTES = re.compile(r"__\w+__|__declspec")
_CLOSERS = {"(": ")", "<": ">", "[": "]", "{": "}"}
_LONGEST_HEAD = 1000


class KernelDeclaration(NamedTuple):
    name: str
    parameters: str
    """The text between the parentheses."""
    start: int
    """The offset of the declaration's first word."""
    end: int
    """The offset after the closing parenthesis."""
    is_template: bool
    has_body: bool


def read_source(path: str) -> str:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()


def blank_comments(text: str) -> str:
    """Blanks comments and literals, keeping every offset and line."""
    return _COMMENT_OR_LITERAL.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), text)


def kernel_declarations(text: str) -> Iterator[KernelDeclaration]:
    """The kernels that `text`, already blanked, declares."""
    for mark in _KERNEL_MARK.finditer(text):
        position = mark.end()
        while match := _NAME_BEFORE_LIST.match(text, position, position + _LONGEST_HEAD):
            position = closing_bracket(text, match.end() - 1) + 1
            if not position:
                return
            rest = text[position : position + _LONGEST_HEAD].lstrip()
            # `__launch_bounds__(256)`, or a macro for it, is followed by more of the declaration.
            if _ATTRIBUTES.fullmatch(match[1]) or not rest.startswith(("{", ";", "noexcept", "#")):
                continue
            before = text[max(0, mark.start() - _LONGEST_HEAD) : mark.start()]
            head = re.split(r"[;{}]|^[ \t]*#(?:.*\\\n)*.*\n", before, flags=re.MULTILINE)[-1].lstrip()
            yield KernelDeclaration(
                name=match[1],
                parameters=text[match.end() : position - 1],
                start=mark.start() - len(head),
                end=position,
                is_template=bool(re.match(r"template\s*<\s*[^>\s]", head)),
                has_body=not rest.startswith(";"),
            )
            break


def closing_bracket(text: str, opening: int) -> int:
    """The offset of the bracket that closes the one at `opening`, or -1."""
    opener = text[opening]
    depth = 0
    for match in re.compile(f"[\\{opener}\\{_CLOSERS[opener]}]").finditer(text, opening):
        depth += 1 if match[0] == opener else -1
        if depth == 0:
            return match.start()
    return -1


def split_arguments(text: str, brackets: str = "([{") -> list[str]:
    """Splits at the commas that are outside `brackets`."""
    closers = [_CLOSERS[each] for each in brackets]
    parts, start, depth = [], 0, 0
    for position, character in enumerate(text):
        depth += (character in brackets) - (character in closers)
        if character == "," and depth == 0:
            parts.append(text[start:position].strip())
            start = position + 1
    return [*parts, text[start:].strip()]
