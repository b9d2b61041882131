"""What a baseline survives, and what it must still report. Each case runs for an early entry too."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from ptxlint.core.finding import Finding, Frame, Origin, Severity
from ptxlint.core.report import CheckedKernel, Notice, Report, Shortfall, Skipped
from ptxlint.engine.check import outcome
from tests.engine.project import RULE, bare_ptx, check, places, write

CALLS = Path(__file__).parent / "data" / "baseline_v1_calls"
BASELINE = "baseline.json"
MARK = "@"
"""Stands before each fault in a source, and is removed from the file."""


@pytest.fixture
def run(monkeypatch):
    """Checks `{source file: text}` as if each were compiled alone, with a finding at each mark."""
    reports = {}
    monkeypatch.setattr(outcome, "check_share", lambda unit, *_: reports[unit.input])

    def run(files, adjust=lambda report: None, kernel="k", **options):
        for path, text in files.items():
            input, source = str(write(f"{path}.ptx", bare_ptx())), os.path.abspath(write(path, text.replace(MARK, "")))
            report = reports[input] = Report(kernels=[CheckedKernel(input, kernel, kernel, frame=Frame(source, 1))])
            for number, line in enumerate(text.split("\n"), 1):
                for count in range(1, line.count(MARK) + 1):
                    column = len("".join(line.split(MARK)[:count])) + 1
                    frame = Frame(source, number, 0 if path.endswith(".py") else column)
                    origin = Origin(frame, str(count), "cause", "help")
                    report.findings.append(
                        Finding(RULE, Severity.WARNING, "fault", "help", input, (kernel,), *frame[:3], origin=origin)
                    )
            adjust(report)
        return check([f"{path}.ptx" for path in files], **{"baseline": BASELINE, "ptxas": "auto", **options})

    return run


@pytest.fixture(params=["current", "early"])
def record(request, run):
    def record(files, **options):
        run(files, write_baseline=BASELINE, **options)
        if request.param == "early":
            document = json.loads(Path(BASELINE).read_text())
            for entry in document["entries"]:
                del entry["kernels"]
            write(BASELINE, json.dumps(document))

    return record


def in_c(body):
    return {"k.cuh": f"__global__ void k(float* a, float* b) {{\n{body}\n}}\n"}


def in_python(body):
    return {"k.py": "def k(a, b):\n" + "".join(f"    {line}\n" for line in body.split("\n"))}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (in_c("int i = t; @a[i * 32] = 1;"), in_c("int cell = t; @a[cell * 32] = 1;")),
        (in_c("int x = t;\n@a[x * 32] = v.x;"), in_c("int column = t;\n@a[column * 32] = v.x;")),
        (in_c("@if (t % 2) {\nf();\n}"), in_c("@if (t % 2)\n{\nf();\n}")),
        (in_c("if (c) { @a[t * 32] = 1; }"), in_c("if (c)\n@a[t*32] = 1;")),
        (in_c("x = @a[t * 32] + b[t * 32];"), in_c("x = @a[t * 32]\n+ @b[t * 32];")),
        (in_c("x = 2 *\n@a[t * 32];"), in_c("x = 2 * @a[t * 32];")),
        (
            in_c("for (int i = 0;;) f(i);\nfor (int i = t;;)\n@a[i * 32] = 1;"),
            in_c("for (int i = 0;;) f(i);\nfor (int j = t;;)\n@a[j * 32] = 1;"),
        ),
        (in_c("x = f(\n@a[t * 32],\n1);"), in_c("@x = f(a[t * 32], 1);")),
        (in_c("for (;;)\n@a[t * 32] = 1;"), in_c("@for (;;) a[t * 32] = 1;")),
        (in_python("i = t\n@a[i, 0] = 1."), in_python("row = t\n@a[row, 0] = 1.0")),
        (in_python("@x = a[t, 0] + b[t, 0]"), in_python("x = (\n    @a[t, 0]\n    + @b[t, 0]\n)")),
        (in_python("x = 1 + \\\n    @a[t, 0]"), in_python("@x = 1 + a[t, 0]")),
    ],
)
def test_an_old_fault_stays_hidden(record, run, before, after):
    record(before)
    report = run(after)
    assert (report.findings, report.stale_baseline_entries) == ([], 0)


@pytest.mark.parametrize(
    ("before", "after", "line", "column"),
    [
        (in_c("int i = t;\n@a[i * 32] = 1;"), in_c("int j = t;\n@a[j * 32] = 1;\n@a[j * 64] = 1;"), 4, 1),
        (in_c("@a[t * 32] = 1;"), in_c("@b[t * 32] = 1; @a[t * 32] = 1;"), 2, 1),
        (in_c("@a[t * 32] = 1;"), in_c("a[t] = 1;\n@b[t * 32] = 1;"), 3, 1),
        (in_c("int i, j;\n@a[i * 32] = 1;"), in_c("int i, j;\n@a[j * 32] = 1;"), 3, 1),
        (in_c("@a[t * N] = v.x;"), in_c("@a[t * M] = v.x;"), 2, 1),
        (in_c("int y;\n@a[t * 32] = v.x;"), in_c("int y;\n@a[t * 32] = v.y;"), 3, 1),
        (in_python("@x = a[t, 0]"), in_python("@x = a[t, 0] + b[t, 0]"), 2, 0),
        (in_python("@a[t, 0] = 1"), in_python("a[0, t] = 1\n@b[t, 0] = 1"), 3, 0),
    ],
)
def test_a_new_fault_is_reported(record, run, before, after, line, column):
    record(before)
    assert [(finding.line, finding.column) for finding in run(after).findings] == [(line, column)]


def test_a_copy_of_a_renamed_line_is_reported(record, run):
    record(in_c("int i = t;\n@a[i * 32] = 1;"))
    assert len(run(in_c("int j = t;\n@a[j * 32] = 1;\n@a[j * 32] = 1;")).findings) == 1


def test_a_function_may_move_to_another_file_but_a_copy_is_new(record, run):
    [text] = in_c("@a[t * 32] = 1;").values()
    record({"old.cuh": text})
    assert len(run({"new.cuh": text}).findings) == 1
    write("old.cuh", "__global__ void other() {}\n")
    assert run({"new.cuh": text}).findings == []
    for path in ("old.cuh", "old.cuh.ptx"):
        os.remove(path)
    assert run({"src/new.cuh": text.replace("{\n", "\n{\n")}).findings == []
    run({"src/new.cuh": text}, write_baseline=BASELINE)
    [entry] = json.loads(Path(BASELINE).read_text())["entries"]
    assert (entry["path"], entry["inputs"]) == ("src/new.cuh", ["src/new.cuh.ptx"])


def through_a_helper(report):
    helper = os.path.abspath(write("h.cuh", "__device__ void put(float* a, int i) { a[i] = 1; }\n"))
    report.findings = [replace(one, path=helper, line=1, inlined_at=(one.frame,)) for one in report.findings]


@pytest.mark.parametrize("kernel", ["k", "other"])
def test_on_a_partial_run_one_files_entry_does_not_excuse_another_caller(record, run, kernel):
    [text] = in_c("@put(a, t * 32);").values()
    record({"old.cu": text}, adjust=through_a_helper)
    assert run({"old.cu": text}, adjust=through_a_helper).findings == []
    assert len(run({"new.cu": text}, adjust=through_a_helper, kernel=kernel).findings) == 1


def test_two_calls_may_be_split_over_lines_but_a_third_statement_is_new(record, run):
    def calls(report):
        through_a_helper(report)
        report.findings = [replace(one, origin=None) for one in report.findings]

    record(in_c("x = @put(a) + put(b);"), adjust=calls)
    assert run(in_c("x = @put(a)\n+ @put(b);"), adjust=calls).findings == []
    assert len(run(in_c("x = @put(a) + put(b);\n@put(c);"), adjust=calls).findings) == 1


def test_a_caller_may_be_renamed_and_its_locals_too(record, run):
    [text] = in_c("int i = t;\n@put(a, i * 32);").values()
    record({"old.cu": text}, adjust=through_a_helper)
    os.remove("old.cu.ptx")
    assert run({"new.cu": text.replace("i ", "cell ")}, adjust=through_a_helper).findings == []


def test_a_new_kernel_that_calls_an_old_helper_is_reported(run):
    run(in_c("@put(a, t * 32);"), adjust=through_a_helper, write_baseline=BASELINE)
    assert len(run(in_c("@put(a, t * 32);"), adjust=through_a_helper, kernel="other").findings) == 1


@pytest.mark.parametrize(
    "gap",
    [
        lambda report: report.notices.append(Notice("k.cuh.ptx", "no ptxas", shortfall=Shortfall.NO_PTXAS)),
        lambda report: report.notices.append(Notice("k.cuh.ptx", "debug", shortfall=Shortfall.DEBUG_BUILD)),
        lambda report: report.skipped.append(Skipped("k.cuh.ptx", os.path.abspath("k.cuh"), 1, "#if 0", True)),
    ],
    ids=["no ptxas", "debug build", "skipped"],
)
def test_a_run_that_saw_less_drops_nothing(record, run, gap):
    record(in_c("@a[t * 32] = 1;"))
    unseen = in_c("a[t * 32] = 1;")
    assert run(unseen).stale_baseline_entries == 1
    run(unseen, adjust=gap, write_baseline=BASELINE)
    assert run(in_c("@a[t * 32] = 1;")).baselined == 1


def test_an_early_entry_covers_every_fault_of_its_line_and_a_new_judgement_of_it(run):
    entry = {"path": "k.cuh", "function": "k", "rule": RULE, "code": "x = a[t] + b[t];", "severity": "note"}
    faults = in_c("x = @a[t] + @b[t];")
    run(faults, write_baseline=BASELINE)
    context = json.loads(Path(BASELINE).read_text())["entries"][0]["context"]
    for given, reported in [(context, 0), ("edited", 2)]:
        write(BASELINE, json.dumps({"ptxlint-baseline": 1, "root": ".", "entries": [entry | {"context": given}]}))
        assert len(run(faults).findings) == reported


def test_the_first_releases_entries_in_a_vendored_header_hide_the_findings_at_the_calls():
    """Never regenerate these files: the first release wrote that baseline."""
    shutil.copytree(CALLS, ".", dirs_exist_ok=True)
    report = check("use.cu.ptx", baseline=BASELINE)
    assert (report.findings, report.baselined, report.stale_baseline_entries) == ([], 3, 0)
    lines = Path(BASELINE).read_text().split("\n")
    for dropped in (index for index, line in enumerate(lines) if "vec.h" in line):
        write("less.json", "\n".join(lines[:dropped] + lines[dropped + 1 :]))
        assert places(check("use.cu.ptx", baseline="less.json")) in ([(RULE, "use.cu", 5)], [(RULE, "use.cu", 6)])
