import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ptxlint
from ptxlint.core.cache import Cache
from ptxlint.core.report import Notice
from ptxlint.core.settings import Settings, StatedLaunch
from ptxlint.engine import pipeline as run
from ptxlint.engine.check.outcome import Outcome
from ptxlint.engine.schedule import outcome_cache
from ptxlint.inputs.unit import Dependency
from tests.engine.project import COMMAND, FAULTY, RULE, bare_ptx, build, check, let_files_settle, places, script, write


@pytest.fixture
def loads(monkeypatch):
    """The paths that were loaded, and so were not answered by the cache."""
    paths, load = [], run.load
    monkeypatch.setattr(run, "load", lambda path, settings: paths.append(path) or load(path, settings))
    return paths


def cached(paths=".", **options):
    let_files_settle()
    return check(paths, cache=True, **options)


def entry_files():
    return sorted(Path(os.environ["PTXLINT_CACHE_DIR"]).glob("*"))


def test_a_second_run_gives_the_same_report_without_loading(loads):
    build("k.cuh", FAULTY.replace("b[i] = 1;", "b[i] = 1; // ptxlint: ignore[math]"))
    write("bare.ptx", "// ptxlint: ignore-file[sync]\n// ptxlint: ignore\n" + bare_ptx("bare"))
    first = cached()
    assert (len(first.findings), len(loads)) == (4, 2)
    second = cached()
    assert (second, len(loads)) == (first, 2)
    assert ptxlint.render(second, "json") == ptxlint.render(first, "json")


def test_no_cache_neither_reads_nor_writes(loads):
    write("k.ptx", bare_ptx("k"))
    let_files_settle()
    check(no_cache=True)
    assert entry_files() == []
    cached()
    check(no_cache=True)
    assert len(loads) == 3


def test_content_is_the_key_and_not_size_or_time(loads):
    path = write("k.ptx", bare_ptx("k", stride=128))
    assert len(cached().findings) == 1
    os.utime(path, (1, 1))
    cached()
    assert len(loads) == 1
    write(path, bare_ptx("k", stride="  4"))
    os.utime(path, (1, 1))
    assert cached().findings == []


def test_the_source_that_words_a_finding_is_a_key_present_or_not(loads):
    build("k.cuh", FAULTY)
    for number, change in enumerate([lambda: None, lambda: os.rename("k.cuh", "k"), lambda: write("k.cuh", "x")], 1):
        change()
        cached()
        cached()
        assert len(loads) == number


def test_a_suppression_acts_at_once():
    build("k.cuh", FAULTY)
    assert places(cached()) == [(RULE, "k.cuh", 4)]
    write("k.cuh", FAULTY.replace("32] = 1;", f"32] = 1; // ptxlint: ignore[{RULE}]"))
    assert cached().findings == []


def test_a_file_that_appears_is_a_key(monkeypatch, loads):
    load = run.load
    monkeypatch.setattr(run, "load", lambda *arguments: [Dependency("nearer/shadow.h"), *load(*arguments)])
    write("k.ptx", bare_ptx("k"))
    cached()
    cached()
    write("nearer/shadow.h", "")
    cached()
    assert len(loads) == 2


DECIDING = {
    "select": ("math",),
    "ignore": ("math",),
    "include_libraries": True,
    "block": (64, 1, 1),
    "kernel_launches": (("k", StatedLaunch((64, 1, 1))),),
    "arch": "sm_86",
    "kernel": "k",
    "signatures": (("k", "void(int32)"),),
    "nvcc_flags": ("-DN=1",),
    "nvcc": "other",
    "python": "other",
    "compile_commands": "other",
    "ptxas": "off",
    "timeout": 5.0,
    "python_memory": 5.0,
    "config_folder": "/other",
}


@pytest.mark.parametrize("field", DECIDING)
def test_each_setting_that_decides_an_outcome_is_a_key(field):
    write("k.ptx", bare_ptx("k"))
    let_files_settle()
    cache = outcome_cache.OutcomeCache()
    assert cache.get("k.ptx", Settings()) is None
    cache.put(Outcome("k.ptx"))
    assert cache.get("k.ptx", Settings()) is not None
    assert cache.get("k.ptx", dataclasses.replace(Settings(), **{field: DECIDING[field]})) is None


def test_reporting_options_act_on_a_cached_outcome(loads):
    write("k.ptx", bare_ptx("k"))
    assert cached().exit_code == 1
    assert (cached(fail_on="error").exit_code, cached(min_severity="error").findings) == (0, [])
    assert cached(write_baseline="baseline.json").baselined == 1
    assert len(loads) == 1


def test_ptxas_is_a_key(monkeypatch, loads):
    write("k.ptx", bare_ptx("k"))
    cached(ptxas="on")
    cached(ptxas="on")
    assert len(loads) == 1
    script("toolkit/bin/ptxas", "exit 1")
    monkeypatch.setenv("CUDA_HOME", os.path.abspath("toolkit"))
    cached(ptxas="on")
    assert len(loads) == 2


def test_ptxlints_own_code_is_a_key(tmp_path):
    package = shutil.copytree(Path(ptxlint.__file__).parent, tmp_path / "copy" / "ptxlint")
    write("k.ptx", bare_ptx("k"))
    let_files_settle()

    def entries_after_a_run():
        environment = {**os.environ, "PYTHONPATH": str(package.parent)}
        subprocess.run([*COMMAND, "check", "--ptxas", "off"], env=environment, capture_output=True)
        return len(entry_files())

    assert (entries_after_a_run(), entries_after_a_run()) == (1, 1)
    with open(package / "rules" / "registry.py", "a") as stream:
        stream.write("# changed\n")
    assert entries_after_a_run() == 2


def test_a_file_edited_during_its_check_is_not_remembered(monkeypatch):
    load = run.load

    def load_then_edit(path, settings):
        yield from load(path, settings)
        write(path, bare_ptx("k"))

    write("k.ptx", bare_ptx("k", stride=4))
    with monkeypatch.context() as patch:
        patch.setattr(run, "load", load_then_edit)
        assert cached().findings == []
    assert len(cached().findings) == 1


def test_failures_and_fallbacks_are_not_remembered():
    write("bad.ptx", ".version 8.0\n.entry {")
    assert (cached().exit_code, entry_files()) == (2, [])
    cache = outcome_cache.OutcomeCache()
    cache.get("bad.ptx", Settings())
    cache.put(Outcome("bad.ptx", notices=[Notice("bad.ptx", "ptxas was killed", transient=True)]))
    assert entry_files() == []


def test_the_estimate_after_a_ptxas_crash_is_not_remembered(monkeypatch):
    write("k.ptx", bare_ptx("k"))
    script("toolkit/bin/ptxas", "kill -KILL $$")
    monkeypatch.setenv("CUDA_HOME", os.path.abspath("toolkit"))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(sys, "path", [path for path in sys.path if not os.path.isdir(os.path.join(path, "nvidia"))])
    report = cached("k.ptx", ptxas="auto")
    assert (len(report.kernels), len(report.notices), entry_files()) == (1, 1, [])


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data.replace(b'"warning"', b'"note"'),
        lambda _: b"\xff" * 99,
    ],
    ids=["empty", "cut short", "still valid JSON", "noise"],
)
def test_a_damaged_entry_is_replaced(damage, loads):
    write("k.ptx", bare_ptx("k"))
    first = cached()
    (entry,) = entry_files()
    entry.write_bytes(damage(entry.read_bytes()))
    assert (cached(), cached(), len(loads)) == (first, first, 2)


def test_a_folder_that_cannot_be_written_costs_only_speed(monkeypatch):
    write("k.ptx", bare_ptx("k"))
    monkeypatch.setenv("PTXLINT_CACHE_DIR", str(write("../a file", "") / "cache"))
    assert cached() == check()


def in_child(code):
    source = f"import os, signal\nfrom ptxlint.core.cache import Cache\ncache = Cache('store')\n{code}"
    return subprocess.Popen([sys.executable, "-c", source])


def test_a_kill_in_mid_write_leaves_the_old_entry_and_litter_that_ages_out():
    Cache("store").put("key", "old")
    assert (
        in_child("os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)\ncache.put('key', 'new')").wait() == -9
    )
    assert (len(os.listdir("store")), Cache("store").get("key", str)) == (2, "old")
    Cache("store", max_bytes=4096).trim()
    assert (len(os.listdir("store")), Cache("store").get("key", str)) == (1, "old")


def test_a_full_disk_leaves_the_old_entry_and_no_litter():
    Cache("store").put("key", "old")
    code = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\ncache.put('key', 'new' * 9999)"
    assert in_child(code).wait() == 0
    assert (len(os.listdir("store")), Cache("store").get("key", str)) == (1, "old")


def test_concurrent_runs_only_ever_see_whole_entries():
    Cache("store").put("key", "a" * 50_000)
    code = (
        "for _ in range(100):\n cache.put('key', {!r} * 50_000)\n cache.trim()\n"
        " assert cache.get('key', str) in [letter * 50_000 for letter in 'abc']"
    )
    children = [in_child(code.format(letter)) for letter in "abc"]
    assert [child.wait() for child in children] == [0, 0, 0]


def test_the_least_recently_used_entries_go_and_other_files_stay():
    cache = Cache("store", max_bytes=25_000)
    write("store/notes.txt", "x" * 99_000)
    for key in "abc":
        cache.put(key, key * 10_000)
        let_files_settle()
    cache.get("a", str)
    cache.trim()
    assert [cache.get(key, str) is not None for key in "abc"] == [True, False, True]
    assert os.path.exists("store/notes.txt")
