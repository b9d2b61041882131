"""Each rule on its samples: through their checked-in PTX, and through the real compilers."""

import re
from pathlib import Path

import pytest

import ptxlint
from ptxlint.rules.registry import all_rules
from samples import regenerate

SAMPLES = Path(regenerate.__file__).parent
BAD, GOOD = (sorted([*SAMPLES.glob(f"*/{name}.cu"), *SAMPLES.glob(f"*/{name}.py")]) for name in ("bad", "good"))
ONLY_IN_PYTHON = ("argument-mismatch", "does-not-compile")


def name_of(source):
    return f"{source.parent.name}/{source.name}"


def is_in_ptx(source):
    """The fault of a launch rule is in the host code."""
    return all_rules()[source.parent.name].family != "launch" and not needs_a_run(source)


def needs_a_run(source):
    return source.parent.name == "uninitialized-global"


def check(path, **options):
    report = ptxlint.check(path, **{"cache": False, "min_severity": "note", **options})
    assert not report.errors
    assert report.kernels
    return report


def expected_lines(source):
    lines = enumerate(source.read_text().splitlines(), 1)
    return {number for number, line in lines if re.search(rf"expect: {source.parent.name}\b", line)}


def warnings(report):
    return [(each.rule, each.path, each.line) for each in report.findings if each.severity != "note"]


@pytest.mark.parametrize("rule", [rule for rule in all_rules() if rule not in ONLY_IN_PYTHON])
def test_a_rule_has_a_pair_of_samples(rule):
    assert {"bad.cu", "bad.cu.ptx", "good.cu", "good.cu.ptx"} <= {path.name for path in (SAMPLES / rule).iterdir()}


@pytest.mark.parametrize("ptxas", ["off", "on"])
@pytest.mark.parametrize("source", [each for each in BAD if is_in_ptx(each)], ids=name_of)
def test_a_bad_sample_is_found_on_the_lines_that_it_marks(source, ptxas):
    rule = source.parent.name
    found = check(regenerate.ptx_path(source), select=rule, ptxas=ptxas).findings
    assert expected_lines(source)
    assert {finding.line for finding in found} == expected_lines(source)
    assert all(finding.evidence and finding.help and finding.path.endswith(source.name) for finding in found)


@pytest.mark.parametrize("source", GOOD, ids=name_of)
def test_a_good_sample_has_no_warning_and_nothing_from_its_own_rule(source):
    report = check(regenerate.ptx_path(source), ptxas="on")
    assert warnings(report) == []
    assert source.parent.name not in {finding.rule for finding in report.findings}


@pytest.mark.parametrize("source", [each for each in BAD if not needs_a_run(each)], ids=name_of)
def test_a_bad_sample_is_found_through_the_real_compiler(source):
    flags = regenerate.nvcc_flags(source) if source.suffix == ".cu" else []
    found = check(source, select=source.parent.name, nvcc_flag=flags, ptxas="on").findings
    assert {finding.line for finding in found} == expected_lines(source)


@pytest.mark.parametrize("flag", ["-G", "-rdc=true", "--use_fast_math"])
def test_other_builds_of_the_good_samples_raise_no_warning(flag):
    report = check([source for source in GOOD if source.suffix == ".cu"], nvcc_flag=[flag], jobs=2)
    assert warnings(report) == []
    assert ("are skipped" in ptxlint.render(report)) == (flag == "-G")
    assert ptxlint.render(report).count("are skipped") <= 1


def test_a_finding_names_the_flag_that_made_the_math_approximate(tmp_path):
    source = tmp_path / "k.cu"
    source.write_text("__global__ void k(float* a, float m) { a[threadIdx.x] = powf(a[threadIdx.x] - m, 3.0f); }")
    assert [finding.rule for finding in check(source).findings] == ["slow-pow"]
    assert "`--use_fast_math` turns a plain power" in ptxlint.render(check(source, nvcc_flag=["--use_fast_math"]))
