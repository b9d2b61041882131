"""How text reaches a terminal: colours, drawing characters, and users' text made harmless."""

import unicodedata
from typing import NamedTuple

_ESCAPE_CODES = {
    "error": "1;31",
    "warning": "1;33",
    "note": "1;36",
    "good": "1;32",
    "strong": "1",
    "faint": "2",
    "gutter": "1;34",
    "cause": "1;34",
    # The roles of `highlight.tokens`.
    "keyword": "35",
    "type": "36",
    "function": "34",
    "string": "32",
    "number": "33",
    "comment": "2",
    "directive": "35",
}


def printable(text: str) -> str:
    """Spell out what a terminal or a log would obey or hide: controls, direction marks and lone surrogates."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() or unicodedata.category(character) == "Zs" else ascii(character)[1:-1]
        for character in text
    )


def display_width(text: str) -> int:
    """How many terminal cells printable text takes."""
    if text.isascii():
        return len(text)
    return sum(
        1 + (unicodedata.east_asian_width(character) in "WF")
        for character in text
        if unicodedata.category(character) not in ("Mn", "Me")
    )


class Style(NamedTuple):
    color: bool = False
    unicode: bool = True
    """False keeps the output to ASCII."""
    width: int | None = None
    """The terminal's columns. Without one, prose is not wrapped, so that it can be searched."""

    @property
    def ellipsis(self) -> str:
        return "…" if self.unicode else "..."

    def plain(self, text: str) -> str:
        """Any text, as one harmless line."""
        text = printable(text)
        return text if self.unicode else text.encode("ascii", "backslashreplace").decode()

    def paint(self, text: str, role: str) -> str:
        """Like `plain`, in the colour of a role: a severity, a kind of token, or another key of _ESCAPE_CODES."""
        text = self.plain(text)
        return f"\x1b[{_ESCAPE_CODES[role]}m{text}\x1b[0m" if self.color and role and text else text

    def code(self, line: str, path: str) -> str:
        """One line of code, highlighted in the language that the path's suffix names."""
        line = line.expandtabs(4)
        if not self.color:
            return self.plain(line)
        from ptxlint.report.highlight import tokens

        return "".join(self.paint(text, role) for role, text in tokens(line, path))

    def wrap(self, text: str, indent: int) -> list[str]:
        """Prose in lines that fit beside an indent."""
        text = self.plain(text)
        if self.width is None or indent + len(text) <= self.width:
            return [text]
        import textwrap

        return textwrap.wrap(text, max(self.width - indent, 30), break_long_words=False, break_on_hyphens=False)

    def lanes(self, sides: tuple[int | None, ...]) -> str:
        """A warp at a branch, one character a lane: solid on one side, a dot on the other, `_` when idle."""
        solid, dot = "█·" if self.unicode else "#."
        return "".join("_" if side is None else solid if side else dot for side in sides)
