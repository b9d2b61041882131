import json
import os
import re
import shutil
from pathlib import Path

import pytest

from ptxlint.core.errors import UsageError
from tests.engine.project import FAULTY, RULE, SOUND, bare_ptx, build, check, places, write

BASELINE = "baseline.json"
VERSION_1 = Path(__file__).parent / "data" / "baseline_v1"
TWO_FAULTS = FAULTY.replace("b[i]", "b[i * 32]")


def record(paths=".", **options):
    return check(paths, write_baseline=BASELINE, **options)


def compare(paths=".", **options):
    return check(paths, baseline=BASELINE, **options)


def entries():
    return [(entry["path"], entry["code"]) for entry in json.loads(Path(BASELINE).read_text())["entries"]]


def counts(report):
    return len(report.findings), report.baselined, report.stale_baseline_entries, report.exit_code


def test_the_file_is_sorted_with_one_entry_a_line():
    paths = [build("z.cuh", FAULTY), build("a.cuh", TWO_FAULTS)]
    assert counts(record(paths)) == (0, 3, 0, 0)
    written = Path(BASELINE).read_text()
    assert entries() == [("a.cuh", "a[i * 32] = 1;"), ("a.cuh", "b[i * 32] = 1;"), ("z.cuh", "a[i * 32] = 1;")]
    assert [line.count('"rule"') for line in written.splitlines()[4:7]] == [1, 1, 1]
    record(paths[::-1])
    assert Path(BASELINE).read_text() == written
    assert counts(compare()) == (0, 3, 0, 0)


def test_entries_and_fingerprints_survive_moved_and_reformatted_lines():
    build("k.cuh", FAULTY)
    fingerprint = check().findings[0].fingerprint
    record()
    build("k.cuh", "// new\n\n" + FAULTY.replace("    a[i * 32] = 1;", "    c[i] = 1;\n\ta[i*32] = 1;  // slow"))
    assert counts(compare()) == (0, 1, 0, 0)
    assert [(finding.line, finding.fingerprint) for finding in check().findings] == [(7, fingerprint)]


def test_entries_survive_another_checkout_and_another_working_folder(tmp_path, monkeypatch):
    build("src/k.cuh", FAULTY)
    fingerprint = check().findings[0].fingerprint
    check(write_baseline="ci/baseline.json")
    check(write_baseline=tmp_path / "outside.json")
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "other checkout"))
    assert check().findings[0].fingerprint == fingerprint
    assert counts(check(baseline="ci/baseline.json")) == counts(check(baseline="../outside.json")) == (0, 1, 0, 0)
    monkeypatch.chdir("src")
    assert counts(check(baseline="../ci/baseline.json")) == (0, 1, 0, 0)


def test_with_no_source_entries_survive_new_registers_types_and_numba_counters():
    name = "_ZN8__main__5scaleB2v{}B38c8tJTIcFKzyF2ILShI4CrgQElQb6HczSBAA_3dE5ArrayIfLi1E1C7mutable7alignedE"
    write("k.ptx", bare_ptx(name.format(1)))
    record()
    newer = re.sub(r"%rd\b|%rd(?=\d)", "%wide", bare_ptx(name.format(7))).replace("st.global.u32", "st.global.b32")
    write("k.ptx", "\n\n" + newer)
    assert counts(compare()) == (0, 1, 0, 0)
    write("k.ptx", bare_ptx(name.format(7), "another"))
    assert [finding.kernels for finding in compare().findings] == [("another",)]


def test_a_second_fault_of_the_same_rule_in_the_same_kernel_is_reported():
    build("k.cuh", FAULTY)
    record()
    build("k.cuh", TWO_FAULTS)
    assert (places(compare()), counts(compare())) == ([(RULE, "k.cuh", 5)], (1, 1, 0, 1))


@pytest.mark.parametrize(("anchor", "line"), [("    int i", 3), ("}", 6)])
def test_of_two_identical_lines_the_new_one_is_reported(anchor, line):
    build("k.cuh", FAULTY)
    record()
    build("k.cuh", FAULTY.replace(anchor, f"    a[i * 32] = 1;\n{anchor}"))
    assert places(compare()) == [(RULE, "k.cuh", line)]
    assert len({finding.fingerprint for finding in check().findings}) == 2


def test_fixing_one_fault_excuses_no_other():
    build("k.cuh", FAULTY)
    record()
    build("k.cuh", SOUND + FAULTY.replace("scale", "copy"))
    assert (places(compare()), counts(compare())) == ([(RULE, "k.cuh", 10)], (1, 0, 1, 1))


def test_a_finding_that_grew_worse_is_reported():
    build("k.cuh", FAULTY)
    record()
    write(BASELINE, Path(BASELINE).read_text().replace('"warning"', '"note"'))
    assert counts(compare()) == (1, 0, 0, 1)


def test_a_configured_severity_does_not_undo_the_baseline():
    build("k.cuh", FAULTY)
    record()
    write("ptxlint.toml", f'baseline = "{BASELINE}"\n[severity]\nmemory = "error"\n')
    assert counts(check()) == (0, 1, 0, 0)


def test_stale_entries_are_counted_then_dropped():
    build("fixed.cuh", FAULTY)
    deleted = build("deleted.cuh", FAULTY)
    record()
    build("fixed.cuh", SOUND)
    os.remove(deleted)
    assert counts(compare()) == (0, 0, 2, 0)
    record()
    assert entries() == []


@pytest.mark.parametrize(
    "partial", [{"paths": "a.cuh.ptx"}, {"select": "math"}, {"kernel": "nothing"}, {"paths": "empty"}], ids=str
)
def test_a_partial_check_loses_nothing_and_calls_nothing_stale(partial):
    build("a.cuh", FAULTY)
    build("b.cuh", FAULTY)
    os.mkdir("empty")
    record()
    whole = Path(BASELINE).read_text()
    assert compare(**partial).stale_baseline_entries == 0
    record(**partial)
    assert Path(BASELINE).read_text() == whole


def test_a_failed_check_loses_nothing_and_still_fails():
    build("a.cuh", FAULTY)
    broken = build("b.cuh", FAULTY)
    record()
    build("a.cuh", SOUND)
    write(broken, Path(broken).read_text()[:200])
    assert record().exit_code == 2
    assert entries() == [("b.cuh", "a[i * 32] = 1;")]


def test_a_shared_header_keeps_its_entry_while_any_input_may_need_it():
    first = build("k.cuh", FAULTY)
    shutil.copy(first, "second.ptx")
    record()
    write(first, bare_ptx("unrelated", stride=4))
    record(first)
    assert counts(compare()) == (0, 1, 0, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"ptxlint-baseline": 1, "entries": [', "not a sound baseline"),
        ("<<<<<<< HEAD\n", "line 1"),
        ("[]", 'no "ptxlint-baseline" version'),
        ('{"ptxlint-baseline": 1, "entries": {}}', "must be a list"),
        ('{"ptxlint-baseline": 1, "entries": [{"path": 3}]}', "entry 1 is malformed"),
        ('{"ptxlint-baseline": 1, "entries": ["k.cu"]}', "entry 1 is malformed"),
        ('{"ptxlint-baseline": 2, "entries": []}', "upgrade ptxlint"),
    ],
)
@pytest.mark.parametrize("run", [compare, record])
def test_a_corrupt_or_newer_file_is_refused_and_left_alone(text, message, run):
    build("k.cuh", FAULTY)
    write(BASELINE, text)
    with pytest.raises(UsageError, match=re.escape(message)):
        run()
    assert Path(BASELINE).read_text() == text


def test_a_missing_file_is_an_error_unless_it_is_being_written():
    build("k.cuh", FAULTY)
    write("ptxlint.toml", f'baseline = "{BASELINE}"\n')
    with pytest.raises(UsageError, match=r"make it with --write-baseline baseline\.json"):
        check()
    assert counts(record()) == counts(check()) == (0, 1, 0, 0)


def test_a_full_disk_leaves_the_old_file(monkeypatch):
    build("k.cuh", FAULTY)
    record()
    before = sorted(os.listdir()), Path(BASELINE).read_text()
    build("k.cuh", TWO_FAULTS)

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(UsageError, match="No space left"):
        record()
    assert (sorted(os.listdir()), Path(BASELINE).read_text()) == before


def test_version_1_is_read_by_every_release():
    """Never regenerate these files: they stand for the baselines that users have committed."""
    shutil.copytree(VERSION_1, ".", dirs_exist_ok=True)
    assert counts(compare(["scale.cu.ptx", "bare.ptx"])) == (0, 3, 0, 0)
    write(BASELINE, b"\xef\xbb\xbf" + Path(BASELINE).read_bytes().replace(b"\n", b"\r\n"))
    assert counts(compare(["scale.cu.ptx", "bare.ptx"])) == (0, 3, 0, 0)


def record_under(rule):
    """Writes the baseline of a release that reported the same line under another rule."""
    build("k.cuh", FAULTY)
    record()
    Path(BASELINE).write_text(Path(BASELINE).read_text().replace(RULE, rule))


@pytest.mark.parametrize(("rule", "expected"), [("split-access", (0, 1, 0, 0)), ("bank-conflict", (1, 0, 1, 1))])
def test_an_entry_follows_its_fault_to_a_rule_that_explains_it_better(rule, expected):
    record_under(rule)
    assert counts(compare()) == expected


def test_an_entry_whose_rule_did_not_run_is_not_spent_on_another_rule():
    record_under("split-access")
    record(select=[RULE])
    written = json.loads(Path(BASELINE).read_text())["entries"]
    assert sorted(entry["rule"] for entry in written) == ["split-access", RULE]
