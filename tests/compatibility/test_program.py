"""The Python API."""

import json
import runpy
from pathlib import Path

import pytest
from numba import float32

import ptxlint

RULE = "uncoalesced-access"
SIGNATURE = "void(float32[::1])"


def test_the_public_names():
    assert set(ptxlint.__all__) >= {"Report", "check", "check_kernel", "check_ptx", "render"}


@pytest.mark.parametrize("paths", ["strided.ptx", Path("strided.ptx"), ["strided.ptx"], (Path("strided.ptx"),)])
def test_check_takes_a_path_or_several(paths):
    report = ptxlint.check(paths=paths)
    assert isinstance(report, ptxlint.Report)
    assert ([finding.rule for finding in report.findings], report.errors, report.exit_code) == ([RULE], [], 1)


def test_a_reports_fields_have_the_names_of_the_json():
    released, report = json.loads(Path("report.json").read_text()), ptxlint.check(min_severity="note")
    for name in ("findings", "kernels"):
        assert all(hasattr(item, key) for item in getattr(report, name) for key in released[name][0])
    (finding,) = (each for each in report.findings if each.path.endswith("step.h"))
    assert (finding.severity, finding.line, finding.column, finding.input) == ("warning", 5, 5, "kernels.cu")
    (call,), evidence = finding.inlined_at, finding.evidence[0]
    assert (Path(call.path).name, call.line, call.column) == ("kernels.cu", 6, 5)
    assert (evidence.kind, len(evidence.lanes), type(evidence.text)) == ("sectors", 32, str)


@pytest.mark.parametrize("convert", [str, str.encode])
def test_check_ptx(convert):
    text = convert(Path("strided.ptx").read_text())
    assert [kernel.input for kernel in ptxlint.check_ptx(text).kernels] == ["<string>"]
    assert [kernel.input for kernel in ptxlint.check_ptx(text, "mine").kernels] == ["mine"]
    assert ptxlint.check_ptx(text=text, name="mine", select="branch").exit_code == 0


@pytest.mark.parametrize("signature", [SIGNATURE, (float32[::1],), None], ids=str)
def test_check_kernel(signature):
    pick = runpy.run_path("numba_kernels.py")["pick"]
    report = ptxlint.check_kernel(kernel=pick, signature=signature, block=256)
    assert [(finding.rule, finding.line) for finding in report.findings] == [(RULE, 9)], ptxlint.render(report)


def test_render():
    report = ptxlint.check("strided.ptx")
    assert ptxlint.render(report).startswith(f"warning[{RULE}]: ")
    assert "\x1b[" in ptxlint.render(report=report, format="text", color=True)
    for format in ("concise", "json", "github", "sarif", "gitlab", "html"):
        assert RULE in ptxlint.render(report, format)
    counted = json.loads(ptxlint.render(report, "json", statistics=True))
    assert counted["statistics"] == [{"rule": RULE, "severity": "warning", "findings": 1}]


def test_every_option_is_a_keyword():
    options = {
        "select": ["memory", "math"],
        "ignore": "branch,sync",
        "min_severity": "note",
        "include_libraries": True,
        "baseline": Path("baseline.json"),
        "kernel": "strided",
        "block": (16, 16),
        "arch": "sm_80",
        "ptxas": "off",
        "signature": {"pick": SIGNATURE},
        "python": "python3",
        "nvcc": "nvcc",
        "nvcc_flag": ["-DA"],
        "compile_commands": "build",
        "timeout": 60,
        "config": "pyproject.toml",
        "jobs": 1,
        "no_cache": True,
        "format": "json",
        "fail_on": "note",
        "exit_zero": False,
        "allow_unchecked": False,
    }
    report = ptxlint.check("strided.ptx", **options)
    assert (len(report.kernels), report.findings, report.exit_code) == (1, [], 0)
    assert ptxlint.check("strided.ptx", write_baseline="written.json").exit_code == 0


def test_a_bad_option_raises_and_a_bad_input_does_not():
    for options in ({"select": "no-such-rule"}, {"block": 2048}, {"colour": True}):
        with pytest.raises(ValueError, match=r"no-such-rule|2048|colour"):
            ptxlint.check("strided.ptx", **options)
    report = ptxlint.check_ptx("not PTX", "bad")
    assert ([(error.input, type(error.message)) for error in report.errors], report.exit_code) == ([("bad", str)], 2)
