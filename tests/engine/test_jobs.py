import os
import signal
import tempfile
import threading

import pytest

import ptxlint
from ptxlint.engine import pipeline as run
from ptxlint.engine.schedule import jobs
from ptxlint.inputs.unit import Problem, Unit
from tests.engine.project import FAULTY, HEAD, bare_ptx, build, check, command, entry, inputs, write


@pytest.fixture(autouse=True)
def _shard_small_modules(monkeypatch):
    monkeypatch.setattr(jobs, "_MIN_SHARD_BYTES", 1)


def mixed_project():
    build("one.cuh", FAULTY)
    write("many.ptx", bare_ptx(*(f"k{n}" for n in range(23))))
    # Instances of one template: a single cause, spread over every shard.
    instances = (entry(f"instance{n}", [(".loc 1 4 5", 64 << n % 3)], ".loc 1 1 0") for n in range(40))
    write("template.ptx", HEAD + "".join(instances) + f'.file 1 "{write("template.cuh", FAULTY)}"\n')
    write("partly.ptx", bare_ptx("a", "b", "c").replace("ret;", "ret ] ;", 1))
    write("bad.ptx", "not PTX")


@pytest.mark.parametrize("ptxas", ["off", "on"])
def test_the_report_is_the_same_for_any_number_of_jobs(ptxas):
    mixed_project()
    alone = check(jobs=1, ptxas=ptxas)
    assert len(alone.findings) >= 25
    assert {error.input for error in alone.errors} == {"bad.ptx", "partly.ptx"}
    for count in (2, 5):
        assert check(jobs=count, ptxas=ptxas) == alone


def test_one_module_is_the_same_however_it_is_split():
    mixed_project()
    assert check("template.ptx", jobs=1) == check("template.ptx", jobs=2) == check("template.ptx", jobs=7)


def test_the_output_does_not_depend_on_the_hash_seed():
    mixed_project()
    options = ["check", "--ptxas=off", "--no-cache", "--format=json", "--min-severity=note"]
    outputs = [command(*options, f"--jobs={n}", env={"PYTHONHASHSEED": n}).stdout for n in "12"]
    assert outputs[0] == outputs[1] == ptxlint.render(check(), "json")


def test_one_module_is_shared_among_the_workers(monkeypatch):
    check_share = jobs.check_share

    def note_share(unit, settings, shard):
        write(f"shares/{shard[0]} of {shard[1]}", str(os.getpid()))
        return check_share(unit, settings, shard)

    monkeypatch.setattr(jobs, "check_share", note_share)
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    assert len(check(write("k.ptx", bare_ptx("a", "b", "c", "d")), jobs=2).kernels) == 4
    assert sorted(os.listdir("shares")) == ["0 of 2", "1 of 2"]


@pytest.mark.parametrize("step", ["load", "check_share"])
def test_a_dead_worker_is_reported_and_replaced(step, monkeypatch, tmp_path):
    real = getattr(jobs, step)

    def die_on_some(subject, *rest):
        if "fatal" in getattr(subject, "input", subject):
            os.kill(os.getpid(), signal.SIGKILL)
        return real(subject, *rest)

    monkeypatch.setattr(jobs, step, die_on_some)
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    names = ["a.ptx", "fatal1.ptx", "fatal2.ptx", "fatal3.ptx", "z.ptx"]
    report = check([write(name, bare_ptx("k")) for name in names], jobs=2)
    assert (inputs(report), report.exit_code) == (["a.ptx", "z.ptx"], 2)
    assert [(error.input, "died" in error.message and "signal 9" in error.message) for error in report.errors] == [
        (name, True) for name in names[1:4]
    ]
    assert os.listdir(tempfile.tempdir) == []


@pytest.mark.parametrize("count", [1, 2])
def test_a_fault_in_a_loader_costs_no_other_result(count, monkeypatch):
    def load(path, settings):
        yield Unit(path, bare_ptx("k"), f"{path}[0].ptx")
        yield Problem("member 2 is corrupt")
        raise KeyError("oops")

    monkeypatch.setattr(run, "load", load)
    monkeypatch.setattr(jobs, "load", load)
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    report = check(write("lib.so", ""), jobs=count)
    assert (len(report.findings), report.exit_code, report.errors[0].message) == (1, 2, "member 2 is corrupt")
    assert "internal error, KeyError: 'oops' (in load, test_jobs.py:" in report.errors[1].message


def test_workers_are_spawned_afresh_beside_other_threads(monkeypatch):
    monkeypatch.setattr(threading, "active_count", lambda: 2)
    write("k.ptx", bare_ptx("a", "b"))
    assert check(jobs=2) == check(jobs=1)


def test_a_small_check_starts_no_worker_by_default(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    small, large = write("small.ptx", bare_ptx("k")), write("large.ptx", " " * 500_000)
    assert [run._default_jobs([str(path)]) for path in (small, large, write("k.cu", ""))] == [1, 8, 8]
