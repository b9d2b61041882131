"""The rules' manuals: `ptxlint explain`, `ptxlint rules`, and the pages of docs/rules/.

`python -m ptxlint.report.manual docs/rules` writes the pages.
"""

import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from ptxlint.engine.config.names import unknown_name
from ptxlint.report.style import Style
from ptxlint.rules.registry import all_rules
from ptxlint.rules.rule import Family, Rule

_PROSE_WIDTH = 100
_FAMILY_SUBJECTS = {
    Family.BRANCH: "lanes of a warp that take different paths",
    Family.SYNC: "races, and barriers and warp operations that only some threads reach",
    Family.SAFETY: "accesses outside an array, or to memory that nothing wrote",
    Family.LAUNCH: "launches that fail, or that leave the GPU idle",
    Family.MEMORY: "how global, shared and local memory are accessed",
    Family.MATH: "approximate and slow arithmetic",
}
_FENCE_SUFFIXES = {"cuda": ".cu", "cpp": ".cu", "c": ".cu", "opencl": ".cl", "python": ".py", "ptx": ".ptx"}
_BLOCK = re.compile(
    r"^```(?P<language>\w*)\n(?P<code>(?s:.*?))\n```$"
    r"|^#+ (?P<heading>.*)"
    r"|(?P<table>(?:^\|.*\n?)+)"
    r"|^- (?P<item>.*(?:\n +\S.*)*)"
    r"|(?P<paragraph>\S.*(?:\n(?!```|- |\|).+)*)",
    re.MULTILINE,
)
_GENERATED = "<!-- Generated from the rules' docstrings by `python -m ptxlint.report.manual docs/rules`. -->"


class Block(NamedTuple):
    """A piece of the Markdown that manuals are written in."""

    kind: Literal["code", "heading", "table", "item", "paragraph"]
    text: str
    path: str = ""
    """For code, a file name whose suffix tells the language."""


def blocks(manual: str) -> Iterator[Block]:
    for match in _BLOCK.finditer(manual):
        if match["code"] is not None:
            yield Block("code", match["code"], "example" + _FENCE_SUFFIXES.get(match["language"], ""))
        elif match["table"]:
            yield Block("table", match["table"].rstrip())
        elif match["heading"]:
            yield Block("heading", match["heading"])
        else:
            yield Block("item" if match["item"] else "paragraph", " ".join((match["item"] or match[0]).split()))


def explain(name: str, style: Style) -> str:
    """The manual of a rule, or the list of a family's rules."""
    rules = all_rules()
    if family := [rule for rule in rules.values() if rule.family == name]:
        return _listing(family, style)
    if name not in rules:
        raise unknown_name("rule", name, rules)
    rule = rules[name]
    style = style._replace(width=min(style.width or _PROSE_WIDTH, _PROSE_WIDTH))
    lines = [f"{style.paint(rule.name, 'warning')} {style.paint(f'({rule.family})', 'faint')}"]
    lines += style.wrap(rule.summary, 0)
    previous = ""
    for block in blocks(rule.manual):
        if previous != "heading" and not previous == block.kind == "item":
            lines.append("")
        lines += _terminal_lines(block, style)
        previous = block.kind
    lines += ["", *style.wrap(f"To silence one finding, put `ptxlint: ignore[{name}] reason` in a comment on it.", 0)]
    return "\n".join(line.rstrip() for line in lines) + "\n"


def _terminal_lines(block: Block, style: Style) -> list[str]:
    match block.kind:
        case "heading":
            return [style.paint(block.text, "strong")]
        case "code":
            return [f"    {style.code(line, block.path)}" for line in block.text.split("\n")]
        case "table":
            rows = [[style.plain(cell) for cell in row] for row in table_rows(block)]
            widths = [max(map(len, column)) for column in itertools.zip_longest(*rows, fillvalue="")]
            return ["    " + "  ".join(map(str.ljust, row, widths)) for row in rows]
        case "item":
            return [f"  {' ' if index else '-'} {line}" for index, line in enumerate(style.wrap(block.text, 4))]
        case "paragraph":
            return [f"  {line}" for line in style.wrap(block.text, 2)]


def table_rows(table: Block) -> list[list[str]]:
    """The head, then the body."""
    head, _rule, *body = table.text.split("\n")
    return [[cell.strip() for cell in row.strip("|").split("|")] for row in [head, *body]]


def rules_list(style: Style) -> str:
    return _listing(list(all_rules().values()), style)


def _listing(rules: list[Rule], style: Style) -> str:
    indent = max((len(rule.name) for rule in rules), default=0) + 4
    lines = []
    for family, members in itertools.groupby(rules, lambda rule: rule.family):
        lines.append(f"{style.paint(family, 'strong')}{style.paint(f': {_FAMILY_SUBJECTS[family]}', 'faint')}")
        for rule in members:
            first, *rest = style.wrap(rule.summary, indent)
            lines.append(f"  {style.paint(rule.name, 'note')}{' ' * (indent - 2 - len(rule.name))}{first}")
            lines += [" " * indent + line for line in rest]
        lines.append("")
    return "\n".join([*lines, "`ptxlint explain RULE` gives a rule's manual."]) + "\n"


def pages() -> dict[str, str]:
    """The content of docs/rules/, by file name."""
    rules = list(all_rules().values())
    index = [
        "# Rules",
        "`--select` and `--ignore` take a rule's name or a family's. `ptxlint explain RULE` prints a rule's page.",
    ]
    for family, members in itertools.groupby(rules, lambda rule: rule.family):
        rows = [f"| [`{rule.name}`]({rule.name}.md) | {rule.summary} |" for rule in members]
        table = "\n".join(["| Rule | What it finds |", "| --- | --- |", *rows])
        index += [f"## {family}", f"{_FAMILY_SUBJECTS[family].capitalize()}.", table]
    contents = {"README.md": index}
    for rule in rules:
        family_line = f"Family: [{rule.family}](README.md#{rule.family})."
        contents[f"{rule.name}.md"] = [f"# {rule.name}", f"{rule.summary} {family_line}", rule.manual.strip()]
    return {name: "\n\n".join([*parts, _GENERATED]) + "\n" for name, parts in contents.items()}


def write_pages(folder: Path) -> None:
    """Write every page, and remove the generated pages of rules that no longer exist."""
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob("*.md"):
        if _GENERATED in old.read_text(encoding="utf-8"):
            old.unlink()
    for name, text in pages().items():
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m ptxlint.report.manual FOLDER")
    write_pages(Path(sys.argv[1]))
