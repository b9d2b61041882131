"""Skipped code is named and counted in every format, and fails the run only under --strict."""

import json

import pytest

import ptxlint
from ptxlint.core.report import Report, Skipped, Unchecked
from ptxlint.core.settings import FORMATS, Settings
from ptxlint.engine import pipeline
from ptxlint.inputs.unit import Skip, Unit
from tests.engine.project import SOUND, bare_ptx, check, let_files_settle, ptx_of, write

TEMPLATE = "template <class T>\n" + SOUND
UNUSED = Skip("shared.cuh", 1, "template `scale` is never instantiated")


def check_loaded(inputs, **options):
    write("shared.cuh", TEMPLATE + "__global__ void other() {}\n")
    return pipeline.check_loaded(inputs, Settings(ptxas="off", **options))


def instance(input):
    return Unit(input, ptx_of(TEMPLATE, "shared.cuh"), input)


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_gives_the_reason(format):
    assert UNUSED.reason in ptxlint.render(check_loaded({"a.cu": [UNUSED]}), format)


def test_no_findings_never_stands_alone():
    report = check_loaded({"a.cu": [UNUSED, Unit("a.cu", bare_ptx("k", stride=4), "a.cu")]})
    assert report.exit_code == 0
    assert "No findings in 1 kernel (1 file); code was skipped in 1 place." in ptxlint.render(report)
    assert json.loads(ptxlint.render(report, "json"))["skipped"] == [
        {"input": "a.cu", "path": "shared.cuh", "line": 1, "reason": UNUSED.reason}
    ]


def test_strict_fails_on_skipped_code_alone():
    report = check_loaded({"a.cu": [UNUSED]}, strict=True, exit_zero=True)
    assert report.exit_code == 2
    assert "Incomplete: code was skipped in 1 place." in ptxlint.render(report)
    assert check_loaded({"a.cu": [instance("a.cu")]}, strict=True).exit_code == 0


def test_a_kernel_that_another_input_checks_is_not_skipped():
    other = Skip("shared.cuh", 8, "`other` is under a false #if")
    report = check_loaded({"a.cu": [UNUSED, other], "b.cu": [instance("b.cu"), other]})
    assert [(skipped.input, skipped.line) for skipped in report.skipped] == [("a.cu", 8)]


def test_a_call_in_a_checked_kernel_stays_skipped(monkeypatch):
    def check_share(unit, *arguments):
        report = real(unit, *arguments)
        report.skipped.append(Skipped(unit.input, "shared.cuh", 5, "a call through a pointer"))
        return report

    from ptxlint.engine.check import outcome

    real = outcome.check_share
    monkeypatch.setattr(outcome, "check_share", check_share)
    assert len(check_loaded({"a.cu": [instance("a.cu")], "b.cu": [instance("b.cu")]}).skipped) == 1


def test_an_excluded_header_is_not_listed():
    assert check_loaded({"a.cu": [UNUSED]}, exclude=("*.cuh",)).skipped == []


def test_the_cache_keeps_skipped_code_and_the_configuration_sets_strict(monkeypatch):
    write("a.ptx", bare_ptx())
    let_files_settle()
    monkeypatch.setattr(pipeline, "load", lambda *_: [UNUSED])
    first = check(cache=True)
    monkeypatch.setattr(pipeline, "load", lambda *_: [])
    assert check(cache=True).skipped == first.skipped != []
    assert check(cache=True, strict=True).exit_code == 2
    write("ptxlint.toml", "strict = true\n")
    assert check(cache=False).strict


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"json"}))
def test_one_error_of_many_inputs_is_said_once(format):
    errors = [Unchecked(f"k{n}.py", f"k{n}.py: Numba cannot compile an empty kernel\nwith NumPy 9") for n in range(3)]
    text = ptxlint.render(Report(errors=errors, exit_code=2), format)
    assert text.count("cannot compile an empty kernel") == 1
    assert "k0.py and 2 other inputs: Numba" in text
