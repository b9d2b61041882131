"""Confidence in each format, and the possible costs under a text report."""

import json
from pathlib import Path

import pytest

import ptxlint
from ptxlint.core.finding import Confidence, Severity
from ptxlint.core.report import CheckedKernel
from ptxlint.core.settings import FORMATS
from ptxlint.report.github import job_summary
from ptxlint.report.render import render
from tests.report.reports import branch_finding, report_of

pytestmark = pytest.mark.usefixtures("project")

GATHER = """__global__ void gather(const int* index, const float* values, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value;
    value = values[index[i]];
    out[i] = value;
}
"""


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_gives_the_confidence(format):
    proven = render(report_of(branch_finding(confidence=Confidence.PROVEN)), format)
    likely = render(report_of(branch_finding(confidence=Confidence.LIKELY)), format)
    assert proven.count("proven") > likely.count("proven")


def test_where_programs_find_it():
    report = report_of(branch_finding(confidence=Confidence.OBSERVED))
    document = json.loads(render(report, "json"))
    assert document["findings"][0]["confidence"] == document["causes"][0]["confidence"] == "observed"
    assert json.loads(render(report, "sarif"))["runs"][0]["results"][0]["properties"]["confidence"] == "observed"
    assert "| warning | observed |" in job_summary(report)


def possible(line, cost):
    return branch_finding(line=line, cost=cost, severity=Severity.NOTE, confidence=Confidence.POSSIBLE)


def named_lines(report):
    return [int(line.split(":")[1]) for line in render(report).splitlines() if "may cost" in line]


def test_the_three_costliest_from_a_fifth_up_are_named():
    costs = [possible(1, 0.3), possible(2, 0.9), possible(3, 0.2), possible(4, 0.5), possible(5, 0.19)]
    assert named_lines(report_of(possible_costs=costs)) == [2, 4, 1]
    assert named_lines(report_of(possible_costs=costs[2:])) == [4, 3]


def test_a_cause_that_is_shown_is_not_named_again():
    assert named_lines(report_of(branch_finding(line=9), possible_costs=[possible(9, 0.5)])) == []


def test_a_run_does_not_advise_a_run():
    kernels = [CheckedKernel("relax.cu", "_Z5relaxPfi", "relax", reached=0.5)]
    assert named_lines(report_of(possible_costs=[possible(1, 0.5)], kernels=kernels)) == []


def test_a_gather_is_named_with_the_command_that_measures_it():
    Path("gather.cu").write_text(GATHER)
    report = ptxlint.check("gather.cu", cache=False)
    assert (report.findings, report.exit_code, named_lines(report)) == ([], 0, [4])
    assert "`ptxlint run gather.cu`" in render(report)
    assert "may cost" not in render(report, "concise")
    for options in ({"min_severity": "note"}, {"min_severity": "error"}):
        assert named_lines(ptxlint.check("gather.cu", cache=False, **options)) == []
    Path("ptxlint.toml").write_text('severity.memory = "note"')
    assert named_lines(ptxlint.check("gather.cu", cache=False)) == []
