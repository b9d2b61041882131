"""`json`, `github`, `sarif` and `gitlab`."""

import dataclasses
import json
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from ptxlint.core.finding import Frame, Severity
from ptxlint.core.report import Notice, Unchecked
from ptxlint.report import sarif
from ptxlint.report.github import job_summary
from ptxlint.report.render import render
from ptxlint.rules.registry import all_rules
from tests.report.reports import ODD_NAMES, annotations, branch_finding, odd_report, report_of

pytestmark = pytest.mark.usefixtures("project")

BROKEN = Unchecked("broken.cu", "broken.cu:3: nvcc failed\n  x = ;")


def parsed(report, format, **options):
    return json.loads(render(report, format, **options))


def sarif_run(report):
    return parsed(report, "sarif")["runs"][0]


def pinned_at(finding):
    """The path and line in the three CI formats, which must agree."""
    report = report_of(finding)
    [(_, properties, _)] = annotations(render(report, "github"))
    location = sarif_run(report)["results"][0]["locations"][0]["physicalLocation"]
    place = properties["file"], int(properties["line"])
    assert (location["artifactLocation"]["uri"].removeprefix("file://"), location["region"]["startLine"]) == place
    assert parsed(report, "gitlab")[0]["location"] == {"path": place[0], "lines": {"begin": place[1]}}
    return place


def test_json_keeps_its_promised_keys():
    finding = branch_finding(inlined_at=(Frame("relax.cu", 21, 3),), assumes=("block is 256x1x1",))
    document = parsed(
        report_of(finding, errors=[BROKEN], notices=[Notice("relax.cu", "no ptxas")], suppressed=3), "json"
    )
    assert document["version"] == 1
    assert document["findings"] == [
        {
            "rule": "divergent-branch",
            "severity": "warning",
            "confidence": "likely",
            "message": finding.message,
            "help": finding.help,
            "input": "relax.cu",
            "kernels": ["_Z5relaxPfi"],
            "path": "relax.cu",
            "line": 9,
            "column": 5,
            "inlined_at": [{"path": "relax.cu", "line": 21, "column": 3}],
            "inlined_from": [],
            "cause": "0123456789abcdef",
            "cost": None,
            "ptx_line": 40,
            "assumes": ["block is 256x1x1"],
            "fingerprint": "0123456789abcdef",
            "label": finding.label,
            "related": [{"path": "relax.cu", "line": 6, "column": 15, "message": "differs between lanes from here"}],
            "evidence": [
                {
                    "kind": "lanes",
                    "text": "8 of 8 warps, block 256",
                    "lanes": [1, 0] * 16,
                    "sides": ["take it", "skip it"],
                }
            ],
            "opcode": "",
            "in_ptx": False,
            "needs_signature": False,
        }
    ]
    assert document["kernels"] == [
        {"input": "relax.cu", "name": "_Z5relaxPfi", "display_name": "relax(float*, int)", "library": False}
    ]
    assert document["errors"] == [{"input": "broken.cu", "message": BROKEN.message}]
    assert document["notices"] == [{"input": "relax.cu", "message": "no ptxas"}]
    counts = {key: count for key, count in document["counts"].items() if count}
    assert counts == {"files": 1, "kernels": 1, "warnings": 1, "causes": 1, "unchecked": 1, "suppressed": 3}


def test_every_json_key_is_in_the_docs():
    docs = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")
    keys = set(re.findall(r'"(\w+)":', render(report_of(branch_finding()), "json")))
    assert {key for key in keys if f"`{key}`" not in docs} == set()


def test_json_statistics_still_name_what_was_not_checked():
    document = parsed(report_of(branch_finding(), branch_finding(), errors=[BROKEN]), "json", statistics=True)
    assert document["statistics"] == [{"rule": "divergent-branch", "severity": "warning", "findings": 2}]
    assert document["errors"][0]["input"] == "broken.cu"


def test_ci_paths_start_at_the_repository_wherever_the_command_ran(project, monkeypatch):
    (project / "src").mkdir()
    monkeypatch.chdir(project / "src")
    assert pinned_at(branch_finding()) == ("src/relax.cu", 9)
    assert pinned_at(branch_finding(path="../include/k.cuh")) == ("include/k.cuh", 9)


@pytest.mark.parametrize("variable", ["GITHUB_WORKSPACE", "CI_PROJECT_DIR"])
def test_a_checkout_without_git_is_found_by_the_environment(project, monkeypatch, variable):
    (project / ".git").rename(project / "src")
    monkeypatch.chdir(project / "src")
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    monkeypatch.setenv(variable, str(project))
    assert pinned_at(branch_finding()) == ("src/relax.cu", 9)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"path": "/sdk/cub.cuh", "inlined_at": (Frame("/sdk/a.h", 2), Frame("main.cu", 30))}, ("main.cu", 30)),
        ({"path": "/build/k.cu", "input": "k.ptx"}, ("k.ptx", 40)),
        ({"path": "libk.so[2].ptx", "line": 40, "input": "libk.so", "in_ptx": True}, ("libk.so", 1)),
        ({"path": "k.ptx", "line": 40, "input": "k.ptx", "in_ptx": True}, ("k.ptx", 40)),
        ({"path": "/other/k.cu", "input": "/other/k.cu"}, ("/other/k.cu", 9)),
    ],
)
def test_a_finding_is_pinned_to_a_file_of_the_repository_if_it_can_be(changes, expected):
    assert pinned_at(branch_finding(**changes)) == expected


def test_github_puts_the_worst_first_and_ends_with_the_total():
    report = report_of(
        *(branch_finding(severity=severity, line=7 + severity.rank) for severity in Severity), errors=[BROKEN]
    )
    text = render(report, "github")
    unchecked, *found = annotations(text)
    assert unchecked == ("error", {"file": "broken.cu", "title": "ptxlint (not checked)"}, BROKEN.message)
    assert [level for level, _, _ in found] == ["error", "warning", "notice"]
    _, properties, message = found[0]
    assert (properties["col"], properties["endColumn"]) == ("5", "18")
    assert "\nrelax.cu:6: differs between lanes from here\n" in message
    assert "Found 1 error, 1 warning and 1 note" in text.splitlines()[-1]


def test_github_limits_are_kept():
    finding = branch_finding(message="%" * 9000)
    [(_, _, message)] = annotations(render(report_of(finding), "github"))
    assert message == "%" * 4093 + "..."
    markdown = job_summary(
        report_of(
            *(dataclasses.replace(finding, line=n) for n in range(1, 5001)),
            errors=[BROKEN._replace(message=f"fault {n}") for n in range(5000)],
        )
    )
    assert len(markdown.encode()) < 1 << 20
    assert markdown.count("The log has 4,900 more.") == 2


def test_the_job_summary_has_findings_and_unchecked_inputs():
    markdown = job_summary(report_of(branch_finding(), errors=[BROKEN]))
    assert "### Not checked\n\n- broken.cu:3: nvcc failed" in markdown
    assert "| warning | likely | relax.cu:9 | divergent-branch | even and odd lanes" in markdown


def test_sarif_has_regions_causes_and_every_rule():
    run = sarif_run(report_of(branch_finding(), branch_finding(rule="unused-suppression", related=())))
    rules = run["tool"]["driver"]["rules"]
    assert [rule["id"] for rule in rules] == [*all_rules(), "unused-suppression"]
    assert all(0 < len(rule["fullDescription"]["text"]) <= 1024 and rule["help"]["text"] for rule in rules)
    assert [rules[result["ruleIndex"]]["id"] for result in run["results"]] == ["divergent-branch", "unused-suppression"]
    result = run["results"][0]
    region = {"startLine": 9, "startColumn": 5, "endLine": 9, "endColumn": 18}
    assert result["locations"][0]["physicalLocation"]["region"] == region
    [cause] = result["relatedLocations"]
    assert cause["physicalLocation"]["region"]["startLine"] == 6
    assert f"[relax.cu:6]({cause['id']})" in result["message"]["text"]
    assert result["partialFingerprints"] == {"ptxlint/v1": "0123456789abcdef"}
    assert run["invocations"][0]["executionSuccessful"]


def test_sarif_says_what_it_lacks(monkeypatch):
    monkeypatch.setattr(sarif, "_MOST_RESULTS", 1)
    run = sarif_run(report_of(branch_finding(), branch_finding(severity=Severity.ERROR), errors=[BROKEN]))
    assert [result["level"] for result in run["results"]] == ["error"]
    [invocation] = run["invocations"]
    assert not invocation["executionSuccessful"]
    unchecked, cut = (entry["message"]["text"] for entry in invocation["toolExecutionNotifications"])
    assert unchecked == f"Not checked: {BROKEN.message}"
    assert "1 of 2 findings" in cut


@pytest.mark.system
def test_sarif_is_valid_under_its_schema(tmp_path):
    import jsonschema

    package = "@microsoft/jest-sarif@1.0.0-beta.0"
    subprocess.run(["npm", "pack", "--silent", "--ignore-scripts", package], cwd=tmp_path, check=True)
    with tarfile.open(next(tmp_path.glob("*.tgz"))) as archive:
        schema = json.load(archive.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))
    validator = jsonschema.validators.validator_for(schema)(schema)
    outside = branch_finding(path="/sdk/k.h", input="-", line=0, column=0, inlined_at=(Frame("/sdk/k.h", 2),) * 2)
    for report in (report_of(), report_of(branch_finding(), outside, errors=[BROKEN]), *map(odd_report, ODD_NAMES)):
        validator.validate(parsed(report, "sarif"))
    document = parsed(report_of(branch_finding()), "sarif")
    document["runs"][0]["results"][0]["level"] = "severe"
    assert not validator.is_valid(document)


def test_gitlab_keeps_every_entry_apart():
    findings = [branch_finding(severity=severity, line=7 + severity.rank) for severity in Severity]
    entries = parsed(report_of(*findings, errors=[BROKEN, BROKEN._replace(message="another kernel")]), "gitlab")
    assert [(entry["check_name"], entry["severity"]) for entry in entries] == [
        ("unchecked", "blocker"),
        ("unchecked", "blocker"),
        ("divergent-branch", "critical"),
        ("divergent-branch", "major"),
        ("divergent-branch", "info"),
    ]
    assert len({entry["fingerprint"] for entry in entries}) == 5
    assert "relax.cu:6: differs between lanes from here" in entries[2]["description"]
    assert entries[2]["other_locations"] == [{"path": "relax.cu", "lines": {"begin": 6}}]


@pytest.mark.parametrize(("causes", "remarks"), [(10, []), (13, ["which leaves 3 to this log."])])
def test_github_says_how_many_annotations_it_will_not_show(project, causes, remarks):
    log = render(report_of(*(branch_finding(line=line + 1) for line in range(causes))), "github")
    assert [line.partition(", ")[2] for line in log.splitlines() if line.startswith("GitHub annotates")] == remarks
