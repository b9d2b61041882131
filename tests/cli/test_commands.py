import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from ptxlint.cli.main import main
from ptxlint.engine.config.files import KEYS
from ptxlint.rules.registry import all_rules

DOCS = Path(__file__).parents[2] / "docs"


def invoke(*arguments, **more):
    return CliRunner().invoke(main, arguments, prog_name="ptxlint", catch_exceptions=False, **more)


def test_help_lists_every_command_and_fits_two_screens():
    commands = invoke("--help").stdout.partition("Commands:")[2]
    assert re.findall(r"^  (\w+)", commands, re.MULTILINE) == ["check", "run", "inspect", "explain", "rules", "server"]
    lines = invoke("check", "-h").stdout.splitlines()
    assert len(lines) <= 50 and max(map(len, lines)) <= 80


def test_version_names_the_toolchain():
    output = invoke("--version").stdout
    assert re.match(r"ptxlint \d+\.\d+", output) and re.search(r"ptxas \d+\.\d+", output)


def test_rules_and_explain():
    listing = invoke("rules").stdout
    assert all_rules() and all(name in listing for name in all_rules())
    assert "When to ignore it" in invoke("explain", "bank-conflict").stdout
    assert "suppresses nothing" in invoke("explain", "unused-suppression").stdout
    result = invoke("explain", "bank-conflicts")
    assert (result.exit_code, "bank-conflict" in result.stderr.partition("mean")[2]) == (2, True)


@pytest.mark.parametrize(("typed", "meant"), [("chekc", "ptxlint check`"), ("k.cu", "ptxlint check k.cu`")])
def test_an_unknown_command_gets_a_suggestion(typed, meant):
    result = invoke(typed)
    assert (result.exit_code, meant in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("words", "completions"),
    [
        ("ptxlint ex", ["plain,explain"]),
        ("ptxlint explain bank", ["plain,bank-conflict"]),
        ("ptxlint check --select math,spl", ["plain,math,split-access"]),
        ("ptxlint check --format sa", ["plain,sarif"]),
        ("ptxlint check --write", ["plain,--write-baseline"]),
        ("ptxlint check sr", ["file,sr"]),
    ],
)
def test_shell_completion(words, completions):
    environment = {"_PTXLINT_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert invoke(env=environment).stdout.split() == completions


def test_every_flag_and_key_is_documented():
    flags = set(re.findall(r"--[a-z-]+", invoke("check", "--help").stdout))
    assert flags <= set(re.findall(r"--[a-z-]+", (DOCS / "usage.md").read_text()))
    assert set(re.findall(r"^\| `([a-z-]+)", (DOCS / "configuration.md").read_text(), re.MULTILINE)) >= KEYS
