"""`ptxlint run --record`, and checks that read `ptxlint-launches.json`."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from ptxlint.cli.main import main
from tests.run.device_programs import messages, run
from tests.support import module

RECORD = Path("ptxlint-launches.json")
STORE = "mul.wide.s32 %rd1, %i, 4; add.s64 %rd2, %a, %rd1; setp.{}.s32 %p1, %i, %n; @%p1 st.global.u32 [%rd2+{}], %i;"
ENTRY = {
    "file": "k.ptx",
    "kernel": "k",
    "parameters": [],
    "types": ["b64", "b64", "b64", "b32", "b32", "b32"],
    "grid": [8, 1, 1],
    "block": [128, 1, 1],
    "shared_bytes": 0,
    "scalars": [None, None, None, 1000, 0, 1.0],
    "buffers": [4000, None, None, None, None, None],
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


def write_record(*entries):
    launches = ",\n".join(map(json.dumps, entries))
    RECORD.write_text(f'{{"ptxlint-launches": 1,\n"launches": [\n{launches}]}}')


def recorded(key):
    return [(entry["kernel"], entry[key]) for entry in json.loads(RECORD.read_text())["launches"]]


def check(*arguments):
    result = CliRunner().invoke(main, ["check", "--ptxas=off", "--format=json", "-j1", *arguments])
    return json.loads(result.stdout)


def severities(path, *options):
    return [finding["severity"] for finding in check(path, "--select=safety", *options)["findings"]]


def test_a_few_launches_are_kept_and_the_awkward_ones_first(tmp_path):
    program = """
        for n in (64, 128, 192, 256, 320, 1000, 4096):
            launch("clear", n)
        launch("bounded", 64)
        status_of("bounded", 128, threads=128)
    """
    run(tmp_path, program, "--record")
    sizes = {scalars[1] for name, scalars in recorded("scalars") if name == "clear"}
    assert len(sizes) == 4 and sizes >= {64, 1000, 4096}
    assert recorded("block").count(("bounded", [64, 1, 1])) == 1 and len(recorded("block")) == 5
    lines = RECORD.read_text().splitlines()[3:-2]
    assert len(lines) == 5 and lines == sorted(lines) and str(tmp_path) not in RECORD.read_text()


def test_a_new_run_adds_to_the_record_and_replaces_what_it_saw_again(tmp_path):
    run(tmp_path, 'launch("clear", 100); launch("clear", 200); launch("bounded", 64)', "--record")
    run(tmp_path, 'launch("clear", 100, elements=101)', "--record")
    assert recorded("buffers") == [("bounded", [256, None]), ("clear", [404, None]), ("clear", [800, None])]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"ptxlint-launches": 1,\n<<<<<<< HEAD\n', ":2: the record is damaged (it has a merge conflict)"),
        ("", ":1: the record is damaged"),
        ('{"launches": []}', ':1: the record is damaged (it has no "ptxlint-launches" version)'),
        ('{\n"ptxlint-launches": 2}', ":2: it has version 2, and this ptxlint reads 1"),
        ('{"ptxlint-launches": 1, "launches": [\n\n{"file": 3}]}', ":3: the record is damaged (Expected `str`"),
    ],
)
@pytest.mark.parametrize("command", [["check", "k.ptx"], ["run", "--record", "touch", "ran"]])
def test_a_damaged_or_newer_record_is_refused_and_left_alone(command, text, said):
    Path("k.ptx").write_text(module(""))
    RECORD.write_text(text)
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 2 and f"{RECORD}{said}" in result.output
    assert RECORD.read_text() == text and not Path("ran").exists()


@pytest.mark.parametrize(
    ("comparison", "offset", "changes", "expected"),
    [
        ("lt", 0, {}, []),
        ("le", 0, {}, ["warning"]),
        ("lt", -4, {}, ["warning"]),
        ("lt", -4, {"offsets": [4, 0, 0, 0, 0, 0]}, []),
        ("le", 0, {"file": "other.ptx"}, []),
        ("le", 0, {"scalars": []}, []),
    ],
)
def test_a_recorded_buffer_shows_an_overrun_through_a_pointer(comparison, offset, changes, expected):
    Path("k.ptx").write_text(module(STORE.format(comparison, offset)))
    write_record(ENTRY | changes)
    assert severities("k.ptx") == expected


def test_a_stated_block_wins_over_the_record():
    Path("k.ptx").write_text(module(STORE.format("le", 0)))
    write_record(ENTRY)
    assert (severities("k.ptx", "--block=128"), severities("k.ptx", "--block=256")) == (["warning"], [])


def test_a_record_makes_no_error_and_lowers_none():
    body = "mov.u32 %r1, tile; mad.lo.s32 %r2, %t, 4, %r1; st.shared.u32 [%r2], %t;"
    Path("k.ptx").write_text(module(body, before=".shared .align 4 .b8 tile[256];"))
    write_record(ENTRY)
    assert (severities("k.ptx"), severities("k.ptx", "--block=128")) == (["warning"], ["error"])


def test_a_cached_check_sees_a_new_record_and_one_with_other_parameters_gets_a_notice():
    Path("k.ptx").write_text(module(STORE.format("le", 0)))
    assert severities("k.ptx") == severities("k.ptx") == []
    write_record(ENTRY)
    assert severities("k.ptx") == ["warning"]
    write_record(ENTRY | {"types": ["b64"] * 6})
    report = check("k.ptx")
    assert report["findings"] == [] and "launches of `k` with other parameters" in messages(report, "notices")
