"""Numbered lines of code with underlines and labels, as the `text` format quotes them."""

import itertools
from collections.abc import Iterator

from ptxlint.report.excerpts import Line, Mark
from ptxlint.report.style import Style, display_width

_WIDTH_WITHOUT_TERMINAL = 140
_MOST_INDENT = 12


def quote(lines: list[Line], path: str, gutter: int, style: Style) -> Iterator[str]:
    """`gutter` is the width of the line numbers."""
    room = max((style.width or _WIDTH_WITHOUT_TERMINAL) - gutter - 3, 30)
    texts = [line.text.expandtabs(4) for line in lines]
    indent = min((len(text) - len(text.lstrip(" ")) for text in texts if text.strip()), default=0)
    dedent = indent - 4 if indent > _MOST_INDENT else 0
    margin = style.paint(f"{'':>{gutter}} |", "gutter")
    for line in lines:
        code, marks = _fit(line, dedent, room, style)
        yield f"{style.paint(f'{line.number:>{gutter}} |', 'gutter')} {style.code(code, path)}".rstrip()
        for mark in marks:
            for row in _underline(mark, room, style):
                yield f"{margin} {row}"


def _fit(line: Line, dedent: int, room: int, style: Style) -> tuple[str, list[Mark]]:
    """The line as it will be shown, cut to a window around its first mark, and its marks in terminal cells."""
    cells: list[str] = []
    offsets = [0]
    for character in line.text.rstrip():
        cells.append(" " * (4 - offsets[-1] % 4) if character == "\t" else style.plain(character))
        offsets.append(offsets[-1] + display_width(cells[-1]))

    def offset(index: int) -> int:
        return offsets[min(index, len(cells))]

    left, right, head, tail = dedent, offsets[-1], "", ""
    if right - left > room:
        room -= 2 * len(style.ellipsis)
        if line.marks and offset(line.marks[0].end) - left > room:
            left = max(left, min(offset(line.marks[0].start) - room // 4, right - room))
        head = style.ellipsis if left > dedent else ""
        tail = style.ellipsis if right > left + room else ""
        right = min(right, left + room)
    kept = [index for index, (a, b) in enumerate(itertools.pairwise(offsets)) if left <= a and b <= right]
    left = offsets[kept[0]] if kept else left

    def place(index: int) -> int:
        return len(head) + max(min(offset(index), right) - left, 0)

    marks = [mark._replace(start=place(mark.start), end=place(mark.end)) for mark in line.marks]
    return head + "".join(cells[index] for index in kept) + tail, marks


def _underline(mark: Mark, room: int, style: Style) -> Iterator[str]:
    stroke = ("-" if mark.role == "cause" else "^") * max(mark.end - mark.start, 1)
    if not mark.text or style.width is None or mark.end + 1 + len(mark.text) <= room:
        yield " " * mark.start + style.paint(f"{stroke} {mark.text}".rstrip(), mark.role)
        return
    yield " " * mark.start + style.paint(stroke, mark.role)
    indent = max(min(mark.start, room - len(mark.text)), 0)
    for text in style._replace(width=room).wrap(mark.text, indent):
        yield " " * indent + style.paint(text, mark.role)
