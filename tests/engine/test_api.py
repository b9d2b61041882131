import json
import subprocess
import sys
from pathlib import Path

import pytest

import ptxlint
from tests.engine.project import FAULTY, RULE, bare_ptx, build, write


def test_nothing_else_is_public():
    assert dir(ptxlint) == ["Report", "check", "check_kernel", "check_ptx", "render"]


def test_importing_it_imports_nothing_more():
    code = "import sys; before = set(sys.modules); import ptxlint; print(*set(sys.modules) - before - {'__future__'})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["ptxlint"]


def test_a_report_has_the_names_of_the_json():
    report = ptxlint.check([Path(build("k.cu", FAULTY)), "absent.ptx"], select=["memory"], block=(128,), ptxas="off")
    assert isinstance(report, ptxlint.Report)
    document = json.loads(ptxlint.render(report, "json"))
    for name in ("rule", "severity", "message", "help", "input", "path", "line", "column", "ptx_line", "fingerprint"):
        assert getattr(report.findings[0], name) == document["findings"][0][name]
    assert (report.findings[0].rule, report.findings[0].path, report.findings[0].line) == (RULE, "k.cu", 4)
    assert (report.kernels[0].name, report.kernels[0].display_name) == ("scale", "scale")
    assert (report.errors[0].input, report.exit_code) == ("absent.ptx", 2)


def test_ptx_as_nvrtc_returns_it():
    report = ptxlint.check_ptx(bare_ptx("k").replace("\n", "\r\n").encode() + b"\0", name="jit.ptx", ptxas="off")
    assert [(finding.rule, finding.path) for finding in report.findings] == [(RULE, "jit.ptx")]


def test_bad_ptx_is_an_error_in_the_report():
    report = ptxlint.check_ptx("int main() {}")
    assert (len(report.errors), report.exit_code) == (1, 2)


def test_the_configuration_applies_beneath_the_keywords():
    write("ptxlint.toml", 'ignore = ["memory"]\nptxas = "off"\n')
    assert ptxlint.check_ptx(bare_ptx("k")).exit_code == 0
    assert ptxlint.check_ptx(bare_ptx("k"), select=RULE).exit_code == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [({"selct": "math"}, "did you mean `select`"), ({"select": "maths"}, "did you mean `math`")],
)
def test_a_bad_option_raises(options, message):
    with pytest.raises(ValueError, match=message):
        ptxlint.check_ptx(bare_ptx("k"), **options)


def test_check_kernel_wants_a_kernel():
    with pytest.raises(TypeError, match="not str"):
        ptxlint.check_kernel("kernels.py", "void(int32)")
