"""Findings are grouped by what to change, ranked, and kept out of code that the user does not maintain."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import ptxlint
from ptxlint.core.finding import Evidence, Finding, Frame, Origin, Race, Severity, ThreadAccess
from ptxlint.core.remedy import PadArray, SwapAxes
from ptxlint.core.report import CheckedKernel, Report
from ptxlint.engine.check import outcome
from tests.engine.project import FAULTY, RULE, bare_ptx, build, check, let_files_settle, places, write
from tests.report.reports import annotations

CALLS = Path(__file__).parent / "data" / "baseline_v1_calls"
SOURCE = "def product(a):\n    row, column = cuda.grid(2)\n" + "".join(f"    a[row, {n}] = 0\n" for n in range(3, 40))
SWAPPED = "lanes run down the columns"


def at(line, path="k.py"):
    return Frame(os.path.abspath(path), line)


def axes(frame=None, **more):
    return Origin(frame or at(2), "axes", SWAPPED, "swap them", "differs between lanes", SwapAxes(), **more)


def site(line, rule=RULE, path="k.py", severity=Severity.WARNING, kernels=("product",), **more):
    return Finding(
        rule, severity, f"fault {line}", "pad it", "k.ptx", kernels, *at(line, path)[:3], label="slow", **more
    )


@pytest.fixture
def analysed(monkeypatch):
    """Runs everything after the analysis on the given findings."""
    write("k.py", SOURCE)
    write("k.ptx", bare_ptx("product"))

    def run(*findings, **options):
        kernels = [CheckedKernel("k.ptx", "product", "product", frame=at(1))]
        monkeypatch.setattr(outcome, "check_share", lambda *_: Report(list(findings), kernels))
        return check("k.ptx", **options)

    return run


def tiled():
    return [site(3 + n, RULE if n < 3 else "bank-conflict", origin=axes(), cost=0.2 - n * 0.03) for n in range(6)]


def test_sites_of_several_rules_are_one_cause_with_its_own_advice(analysed):
    report = analysed(*tiled())
    [cause] = report.causes
    assert (cause.rule, cause.path, cause.line, cause.message, cause.remedy) == (RULE, "k.py", 2, SWAPPED, SwapAxes())
    assert cause.cost == pytest.approx(0.75)
    assert {(finding.cause, finding.help) for finding in report.findings} == {(cause.id, "swap them")}


def test_two_decisions_on_one_line_are_two_findings(analysed):
    report = analysed(site(3, origin=axes()), site(3, origin=axes()._replace(key="layout of a")))
    assert len(report.findings) == len({cause.id for cause in report.causes}) == 2


def test_errors_then_bugs_then_cost_then_notes(analysed):
    report = analysed(
        site(3, severity=Severity.NOTE, cost=0.9),
        site(4),
        site(5, cost=0.1),
        site(6, cost=0.5),
        site(7, "divergent-barrier", cost=0.01),
        site(8, "misaligned-access", severity=Severity.ERROR),
    )
    assert [(cause.line, cause.cost) for cause in report.causes] == [
        (8, None),
        (7, None),
        (6, 0.5),
        (5, 0.1),
        (4, None),
        (3, 0.9),
    ]


def test_costs_add_up_within_a_kernel_only(analysed):
    sites = [site(line, kernels=(name,), origin=axes(), cost=0.25) for line, name in enumerate("aab", 3)]
    assert analysed(*sites).causes[0].cost == 0.5


def test_calls_of_one_line_are_one_cause(analysed):
    report = analysed(site(3, inlined_at=(at(8),)), site(3, inlined_at=(at(9),)), site(3, "bank-conflict"))
    assert [len(cause.sites) for cause in report.causes] == [2, 1]


@pytest.mark.parametrize(("name", "left"), [(RULE, 0), ("memory", 0), ("bank-conflict", 3), ("math", 6)])
def test_a_suppression_on_the_causes_line_covers_its_sites(analysed, name, left):
    write("k.py", SOURCE.replace("grid(2)", f"grid(2)  # ptxlint: ignore[{name}]"))
    report = analysed(*tiled(), ignore="unused-suppression")
    assert (len(report.findings), report.suppressed) == (left, 6 - left)


def test_the_cache_keeps_origins_remedies_and_races(analysed):
    race = Race(ThreadAccess("thread 1", "writes", at(3)), ThreadAccess("thread 0", "reads"), "s[1]")
    found = site(4, origin=axes()._replace(remedy=PadArray("tile", 32, 1)), evidence=(Evidence("race", "", race=race),))
    let_files_settle()
    first = analysed(replace(found, message="caf\udce9"), cache=True)
    assert first.findings
    assert analysed(cache=True) == first


def test_text_shows_a_cause_once_with_its_worst_sites(analysed):
    report = analysed(*tiled())
    assert ptxlint.render(report) == (
        f"warning[{RULE}]: {SWAPPED}\n"
        "  --> k.py:2 in product\n"
        "   |\n"
        " 2 |     row, column = cuda.grid(2)\n"
        "   |     ^^^^^^^^^^^^^^^^^^^^^^^^^^ differs between lanes\n"
        "   = cost: about 75% of this kernel's estimated time, at 6 sites\n"
        "           3  a[row, 3] = 0  slow\n"
        "           4  a[row, 4] = 0  slow\n"
        "           5  a[row, 5] = 0  slow\n"
        "           ... and 3 more (--all-sites)\n"
        "   = confidence: likely\n"
        "   = help: swap them\n"
        "\n"
        "Found 1 warning at 6 sites in 1 kernel (1 file).\n"
    )
    every = ptxlint.render(report, all_sites=True)
    assert "8  a[row, 8] = 0" in every
    assert every == ptxlint.render(analysed(*tiled(), all_sites=True))


def test_a_long_report_names_every_cause_and_ends_with_the_first_to_fix(analysed):
    report = analysed(*(site(line, cost=line / 100) for line in range(3, 33)))
    text = ptxlint.render(report)
    assert (text.count("= help"), ptxlint.render(report, all_sites=True).count("= help")) == (5, 30)
    assert all(f"fault {line}" in text for line in range(3, 33))
    assert f"Fix these first:\n1. k.py:32: warning[{RULE}]: fault 32 (likely, costs 32%)\n2. k.py:31:" in text


def test_each_format_gives_an_item_a_cause_or_an_item_a_site(analysed):
    report = analysed(*tiled())
    document, gitlab, sarif = (json.loads(ptxlint.render(report, format)) for format in ("json", "gitlab", "sarif"))
    [cause] = document["causes"]
    assert (cause["path"], cause["line"], cause["cost"], cause["edits"]) == ("k.py", 2, 0.75, [])
    assert [finding["cause"] for finding in document["findings"]] == [cause["id"]] * 6
    assert [(entry["location"]["lines"]["begin"], len(entry["other_locations"])) for entry in gitlab] == [(2, 6)]
    results = sarif["runs"][0]["results"]
    assert [result["relatedLocations"][0]["message"]["text"] for result in results] == [SWAPPED] * 6
    [(_, properties, message)] = [one for one in annotations(ptxlint.render(report, "github")) if one[0] == "warning"]
    assert properties["line"] == "2"
    assert "k.py:3: a[row, 3] = 0: slow" in message
    assert ptxlint.render(report, "concise").count("(likely, caused at k.py:2)") == 6


def test_a_report_whose_findings_were_filtered_renders_what_is_left(analysed):
    report = analysed(*tiled())
    report.findings = [finding for finding in report.findings if finding.rule == "bank-conflict"]
    assert "warning[bank-conflict]" in ptxlint.render(report)
    assert "1 warning at 3 sites" in ptxlint.render(report)


@pytest.mark.parametrize("configuration", ["", 'exclude = ["third_party/"]'])
def test_a_fault_through_a_vendored_header_stands_at_the_call(configuration):
    shutil.copytree(CALLS, ".", dirs_exist_ok=True)
    write("ptxlint.toml", configuration)
    report = check("use.cu.ptx")
    assert places(report) == [(RULE, "use.cu", line) for line in (5, 6, 7)]
    assert {cause.path for cause in report.causes} == {"use.cu"}
    assert report.findings[0].inlined_from[0][:2] == ("third_party/vec.h", 1)


@pytest.mark.parametrize(
    ("header", "moves"),
    [("include/h.cuh", False), ("3rd-party/h.cuh", True), ("submodule/h.cuh", True), ("mine/h.cuh", True)],
)
def test_what_counts_as_vendored(analysed, header, moves):
    write("submodule/.git", "gitdir: elsewhere")
    write("ptxlint.toml", 'exclude = ["mine/"]')
    found = site(1, path=header, inlined_at=(at(5),), origin=axes(at(9, header), inlined_at=(at(4),)))
    [cause] = analysed(found).causes
    expected = (("k.py", 4), ("k.py", 5), None) if moves else ((header, 9), (header, 1), SwapAxes())
    assert (cause.frame[:2], cause.sites[0].frame[:2], cause.remedy) == expected


def test_a_vendored_project_that_is_checked_itself_keeps_its_lines():
    assert places(check(build("third_party/k.cuh", FAULTY))) == [(RULE, "third_party/k.cuh", 4)]


def test_how_an_excluded_header_branches_stays_hidden_unless_the_user_decides_it(analysed):
    write("ptxlint.toml", 'exclude = ["lib/"]')
    branch = site(1, "divergent-branch", "lib/h.cuh", inlined_at=(at(5),))
    assert analysed(branch).findings == []
    assert places(analysed(replace(branch, origin=axes()))) == [("divergent-branch", "k.py", 5)]


def test_with_no_call_sites_the_fault_stands_at_its_cause(analysed):
    assert places(analysed(site(1, path="vendor/helpers.py", origin=axes()))) == [(RULE, "k.py", 2)]


def test_a_source_that_is_newer_than_its_ptx_is_named():
    ptx = build("k.cuh", FAULTY)
    assert not check(ptx).newer_sources
    os.utime(ptx, (0, 0))
    assert "k.cuh is newer than its PTX" in ptxlint.render(check(ptx))


def test_a_place_in_a_notebook_has_a_cell_and_ci_gets_the_files_line(analysed):
    cells = [
        {"cell_type": "code", "source": ["%pip install numba\n", "import numba"]},
        {"cell_type": "markdown", "source": "words"},
        {
            "cell_type": "code",
            "source": ["def k(a):\n", "    a[i, 0] = 1\n", "    a[i, 1] = 1  # ptxlint: ignore[memory]"],
        },
    ]
    text = write("n.ipynb", json.dumps({"cells": cells}, indent=1)).read_text()
    report = analysed(site(4, path="n.ipynb"), site(5, path="n.ipynb"))
    document = json.loads(ptxlint.render(report, "json"))
    assert [(one["cell"], one["line"]) for one in document["findings"] + document["causes"]] == [(3, 2)] * 2
    assert "n.ipynb:cell 3:2 in product\n   |\n 2 |     a[i, 0] = 1\n" in ptxlint.render(report)
    [entry] = json.loads(ptxlint.render(report, "gitlab"))
    assert "a[i, 0]" in text.split("\n")[entry["location"]["lines"]["begin"] - 1]
    assert "n.ipynb:cell 3:2" in ptxlint.render(report, "html")


def test_a_comment_in_a_string_of_cuda_suppresses(analysed):
    write("k.py", 'code = r"""\n__global__ void k(float* a) {\n    a[i * 32] = 1;  // ptxlint: ignore[memory]\n}"""\n')
    assert analysed(site(3)).suppressed == 1
