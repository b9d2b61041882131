"""However a program ends, the report has the findings so far, and no process or file is left."""

import os
import signal
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from ptxlint.cli.main import main
from ptxlint.core.settings import Settings
from ptxlint.inputs.program.command import Request, prepare
from tests.run.device_programs import finish, found, messages, run, start

FAULT_AND_CHILD = """
launch("clear", 64, elements=63)
print(subprocess.Popen(["sleep", "300"], start_new_session=True).pid, flush=True)
"""
OVERRUN = ("out-of-bounds", 2)


def is_running(pid):
    status = Path(f"/proc/{int(pid)}/stat")
    return status.exists() and ") Z " not in status.read_text()


def test_the_budget_stops_a_kernel_that_never_ends(tmp_path):
    report = run(tmp_path, FAULT_AND_CHILD + 'launch("spin", 64, elements=1)', "--budget=1")
    assert report["exit_code"] == 2 and found(report) >= {OVERRUN, ("out-of-bounds", 5)}
    assert "the program was stopped when its 1 s of CPU time were spent" in messages(report)
    assert "kernels.cu:5: kernel `spin` was stopped here" in messages(report)
    assert not is_running(report["printed"].split()[0])


def test_the_budget_stops_host_code_too(tmp_path):
    report = run(tmp_path, "while True: pass", "--budget=0.3")
    assert report["exit_code"] == 2 and "raise --budget" in messages(report)


def test_a_crash_keeps_the_findings(tmp_path):
    report = run(tmp_path, FAULT_AND_CHILD + "os.kill(os.getpid(), signal.SIGKILL)")
    assert (report["exit_code"], found(report)) == (2, {OVERRUN})
    assert "the program was killed by signal 9" in messages(report)
    assert not is_running(report["printed"].split()[0])


def test_a_failure_keeps_the_findings(tmp_path):
    report = run(tmp_path, 'launch("clear", 64, elements=63); sys.exit(3)')
    assert (report["exit_code"], found(report)) == (2, {OVERRUN})
    assert "the program exited with status 3" in messages(report)


def test_ctrl_c_keeps_the_findings(tmp_path):
    process = start(tmp_path, FAULT_AND_CHILD + 'launch("spin", 64)')
    child = process.stderr.readline()
    os.killpg(process.pid, signal.SIGINT)
    report = finish(process, tmp_path)
    assert report["exit_code"] == 130 and OVERRUN in found(report)
    assert "the program was interrupted" in messages(report)
    assert not is_running(child)


def test_a_request_to_terminate_leaves_nothing_behind(tmp_path):
    process = start(tmp_path, FAULT_AND_CHILD + 'launch("spin", 64)')
    child = process.stderr.readline()
    process.terminate()
    process.communicate(timeout=60)
    assert process.returncode == 128 + signal.SIGTERM
    assert not is_running(child) and not list((tmp_path / "tmp").glob("*/*"))


def test_a_program_that_launches_nothing_is_not_clean(tmp_path):
    report = run(tmp_path, "")
    assert report["exit_code"] == 2 and "launched no kernel" in messages(report)


def test_a_kernel_that_had_no_work_is_checked_from_its_code(tmp_path):
    report = run(tmp_path, "from numba import cuda\n@cuda.jit('void(float32[::1])')\ndef k(a): a[cuda.grid(1)] = 1\n")
    assert [kernel["display_name"] for kernel in report["kernels"]] == ["k"] and not report["errors"]
    assert any("from their code alone" in notice["message"] for notice in report["notices"])


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["absent.py"], "absent.py: there is no such script or command"),
        (["notes.txt"], "notes.txt is not executable"),
        (["--arch=sm_52", "true"], "cannot stand in for sm_52"),
    ],
)
def test_what_cannot_be_run_is_refused(arguments, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("notes")
    result = CliRunner().invoke(main, ["run", *arguments])
    assert result.exit_code == 2 and said in result.output


def test_an_active_environment_without_numba_lends_its_editable_installs(tmp_path):
    version = "python{}.{}".format(*sys.version_info)
    packages = tmp_path / "env" / "lib" / version / "site-packages"
    packages.mkdir(parents=True)
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "waves.py").write_text("SIZE = 64")
    (packages / "__editable__.waves.pth").write_text(str(tmp_path / "src"))
    report = run(tmp_path, 'import waves; launch("clear", waves.SIZE)', VIRTUAL_ENV=str(tmp_path / "env"))
    assert report["exit_code"] == 0


def test_a_process_that_outlives_the_program_on_the_device_is_stopped_and_named(tmp_path):
    program = """
        code = "import guest, time; guest.launch('clear', 64); print(flush=True); time.sleep(300)"
        child = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE)
        child.stdout.readline()
        print(child.pid)
    """
    report = run(tmp_path, program)
    assert "ended without waiting for 1 process" in messages(report)
    assert not is_running(report["printed"].split()[0])


@pytest.mark.parametrize(
    ("first_line", "is_direct"), [("#!/opt/venv/bin/python", True), ("#!/usr/bin/env python3", False)]
)
def test_a_tool_that_names_its_python_runs_under_that(first_line, is_direct, tmp_path):
    tool = tmp_path / "tool"
    tool.write_text(f"{first_line}\n")
    tool.chmod(0o755)
    command = prepare(Request(str(tool), (), False, False, False, 0, False), Settings(), str(tmp_path))
    assert (command.words == [str(tool)]) == is_direct
