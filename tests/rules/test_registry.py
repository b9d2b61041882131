"""The list of rules, the table of their functions and their modules agree, and the list alone loads no analysis."""

import importlib
import pkgutil
import subprocess
import sys

import pytest

import ptxlint.rules
from ptxlint.rules.checks import CHECKS
from ptxlint.rules.registry import all_rules
from ptxlint.rules.rule import Checks, Family
from tests.engine.project import bare_ptx, write

MODULES = {
    found.name.replace("_", "-"): importlib.import_module(f"ptxlint.rules.{found.name}")
    for found in pkgutil.iter_modules(ptxlint.rules.__path__)
}


def test_each_module_with_checks_is_listed_under_its_name():
    defined = {name: vars(module).get("CHECKS") for name, module in MODULES.items()}
    assert {name: checks for name, checks in defined.items() if isinstance(checks, Checks)} == CHECKS
    assert set(CHECKS) == set(all_rules())


@pytest.mark.parametrize("name", all_rules())
def test_a_rule_lists_each_of_its_functions(name):
    assert any(CHECKS[name]) or name == "does-not-compile"  # It has no PTX to look at.
    defined = {field: function for field, function in vars(MODULES[name]).items() if field in Checks._fields}
    assert defined.items() <= CHECKS[name]._asdict().items()


@pytest.mark.parametrize("rule", all_rules().values(), ids=all_rules())
def test_the_manual_is_the_docstring(rule):
    assert f"{rule.summary}\n\n{rule.manual}\n" == MODULES[rule.name].__doc__


def test_rules_are_in_the_order_of_their_families():
    families = [rule.family for rule in all_rules().values()]
    assert families == sorted(families, key=list(Family).index)


def loads_the_analysis(folder, *arguments):
    command = [sys.executable, "-X", "importtime", "-m", "ptxlint", *arguments]
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert ended.returncode in (0, 1) and ended.stdout
    return any(line.endswith((" numpy", " ptxlint.analysis")) for line in ended.stderr.splitlines())


@pytest.mark.parametrize("arguments", [["rules"], ["explain", "bank-conflict"]])
def test_the_manual_loads_no_analysis(tmp_path, arguments):
    assert not loads_the_analysis(tmp_path, *arguments)


def test_a_cached_check_loads_no_analysis(tmp_path):
    write(tmp_path / "k.ptx", bare_ptx("scale"))
    arguments = ["check", "k.ptx", "--ptxas=off", "--select=memory", "--report=sarif:k.sarif", "--report=html:k.html"]
    assert loads_the_analysis(tmp_path, *arguments)
    assert not loads_the_analysis(tmp_path, *arguments)
