import re
from pathlib import Path

import pytest

from ptxlint.core.errors import UsageError
from ptxlint.report import manual
from ptxlint.report.manual import Block
from ptxlint.report.style import Style
from ptxlint.rules.registry import all_rules

PAGES = Path(__file__).parents[2] / "docs" / "rules"
SECTIONS = ["What it finds", "Why it matters", "Measured cost", "Bad", "Good", "When to ignore it"]

every_rule = pytest.mark.parametrize("rule", all_rules().values(), ids=all_rules())


def test_the_pages_are_current():
    written = {page.name: page.read_text(encoding="utf-8") for page in PAGES.iterdir()}
    assert written == manual.pages(), "run: python -m ptxlint.report.manual docs/rules"


@every_rule
def test_a_manual_has_every_section(rule):
    _, *parts = re.split(r"^## (.*)$", rule.manual, flags=re.MULTILINE)
    assert parts[::2] == SECTIONS
    sections = dict(zip(SECTIONS, parts[1::2], strict=True))
    assert all(text.strip() for text in sections.values())
    for name in ("Bad", "Good"):
        assert any(block.kind == "code" and "." in block.path for block in manual.blocks(sections[name]))
    assert rule.summary.endswith(".")
    assert "|" not in rule.summary, "it would end a cell of the index"


@every_rule
def test_explain_loses_no_word_of_the_manual(rule):
    text = manual.explain(rule.name, Style(width=70))
    words = iter(re.findall(r"\w+", text))
    assert all(word in words for word in re.findall(r"\w+", rule.summary + " " + re.sub(r"```\w*", "", rule.manual)))
    assert "```" not in text
    assert re.sub(r"\x1b\[[\d;]*m", "", manual.explain(rule.name, Style(color=True, width=70))) == text


def test_markdown_is_split_into_blocks():
    text = "## Bad\nOne\ntwo:\n- a\n  b\n- c\n\n| x | y |\n| - | - |\n| 1 | 2 |\n\n```python\n# note\n\nf()\n```\nEnd."
    assert list(manual.blocks(text)) == [
        Block("heading", "Bad"),
        Block("paragraph", "One two:"),
        Block("item", "a b"),
        Block("item", "c"),
        Block("table", "| x | y |\n| - | - |\n| 1 | 2 |"),
        Block("code", "# note\n\nf()", "example.py"),
        Block("paragraph", "End."),
    ]


def test_a_misspelt_rule_gets_the_nearest_name():
    with pytest.raises(UsageError, match="divergent-branch"):
        manual.explain("divergent_brunch", Style())


def test_the_list_has_every_rule_and_a_family_has_its_own():
    def names(text):
        return re.findall(r"^  (\S+)", text, re.MULTILINE)

    assert names(manual.rules_list(Style())) == list(all_rules())
    assert names(manual.explain("sync", Style())) == [
        "divergent-barrier",
        "divergent-warp-sync",
        "global-race",
        "shared-race",
    ]


def test_writing_the_pages_removes_only_stale_generated_ones(tmp_path):
    (tmp_path / "retired-rule.md").write_text(manual.pages()["README.md"], encoding="utf-8")
    (tmp_path / "mine.md").write_text("notes")
    manual.write_pages(tmp_path)
    assert {page.name for page in tmp_path.iterdir()} == {*manual.pages(), "mine.md"}
