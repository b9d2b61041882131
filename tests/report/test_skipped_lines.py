"""Skipped code takes one line a kernel, and the machine formats keep every place."""

import json

import pytest

import ptxlint
from ptxlint.core.report import Report, Skipped
from ptxlint.report import concise, github, text
from ptxlint.report.json import render as render_json
from ptxlint.report.skipped import skipped_by_kernel
from ptxlint.report.style import Style
from tests.support import module


def calling(*functions, **options):
    declarations = "".join(f".extern .func {name}();" for name in functions)
    calls = "\n".join(f"call {name};" for name in functions)
    return ptxlint.check_ptx(module(calls, declarations), ptxas="off", **options)


@pytest.mark.parametrize("format", [text, concise])
def test_one_line_names_each_reason_once_with_its_places(format):
    report = calling("first", "second")
    (line,) = [line for line in format.render(report, Style()).splitlines() if line.startswith("skipped:")]
    start = report.skipped[0].line
    assert line.count("`k`") == line.count("`first`") == line.count("`second`") == 1
    assert line.endswith(f"(at line {start + 1})")


def test_github_gets_one_annotation_and_json_every_place():
    report = calling("first", "second")
    assert github.render(report).count("ptxlint (skipped)") == 1
    assert len(json.loads(render_json(report))["skipped"]) == 2


def test_reasons_past_the_third_are_counted_and_all_sites_lists_them():
    (entry,) = skipped_by_kernel(calling(*"abcde"))
    assert entry.reason.endswith("; and 2 more reasons (--all-sites)")
    assert len(skipped_by_kernel(calling(*"abcde", all_sites=True))) == 5


def test_instances_share_a_line_and_other_kernels_do_not():
    skipped = [
        Skipped("a.cu", "a.cu", line, f"in kernel `{instance}`, why", kernel=kernel, brief="why")
        for kernel, instance, line in [("scan", "scan<1>", 4), ("sort", "sort", 9), ("scan", "scan<2>", 6)]
    ]
    reasons = [entry.reason for entry in skipped_by_kernel(Report(skipped=skipped))]
    assert reasons == ["in kernel `scan`, why (also at line 6)", "in kernel `sort`, why"]
