"""The command as a process: signals, and a real terminal. A compiler that never ends makes each run long."""

import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from tests.engine.project import COMMAND, bare_ptx, script, wait_until, write


def start(tmp_path, *arguments, **streams):
    (tmp_path / "scratch").mkdir()
    nvcc = script(tmp_path / "bin" / "nvcc", f"sleep 90 &\nsleep 0.3\necho $! >> {tmp_path}/compilers\nwait")
    write("slow.cu", "__global__ void k() {}\n")
    write("quick.ptx", bare_ptx("k"))
    return subprocess.Popen(
        [*COMMAND, "check", f"--nvcc={nvcc}", "--ptxas=off", *arguments],
        env={**os.environ, "TMPDIR": str(tmp_path / "scratch"), "TERM": "xterm"},
        start_new_session=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **streams,
    )


def living_processes():
    """Process id to process group, for all but zombies."""
    groups = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, group = path.read_text().rpartition(")")[2].split()[:3]
        except OSError:
            continue
        if state != "Z":
            groups[int(path.parent.name)] = int(group)
    return groups


@pytest.mark.parametrize("jobs", ["1", "2"])
@pytest.mark.parametrize(("number", "send"), [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)])
def test_an_interrupt_leaves_nothing_behind(number, send, jobs, tmp_path):
    write("report.json", "the last report")
    arguments = ["-j", jobs, "--format=json", "--output=report.json", "--write-baseline=baseline.json"]
    process = start(tmp_path, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    compilers = tmp_path / "compilers"
    wait_until(lambda: compilers.exists() and compilers.read_text())
    send(process.pid, number)
    assert (process.communicate(timeout=60), process.returncode) == ((b"", b""), 128 + number)
    wait_until(lambda: int(compilers.read_text()) not in living_processes(), seconds=10)
    assert process.pid not in living_processes().values()
    assert os.listdir(tmp_path / "scratch") == []
    assert sorted(os.listdir()) == ["quick.ptx", "report.json", "slow.cu"]
    assert Path("report.json").read_text() == "the last report"


def read_terminal(terminal, until=None):
    seen = b""
    while until is None or until not in seen:
        try:
            seen += os.read(terminal, 4096)
        except OSError:
            break
    return seen


def test_a_long_run_shows_progress_on_a_terminal_and_clears_it(tmp_path):
    terminal, device = pty.openpty()
    process = start(tmp_path, "-j1", stdout=subprocess.PIPE, stderr=device)
    os.close(device)
    assert b"1 of 2 files done, checking slow.cu" in read_terminal(terminal, until=b"slow.cu")
    process.send_signal(signal.SIGINT)
    assert read_terminal(terminal).endswith(b"\r\x1b[K")
    assert process.communicate(timeout=60)[0] == b""
    os.close(terminal)


def test_a_long_run_is_silent_in_a_pipe_and_coloured_on_a_terminal(tmp_path):
    terminal, device = pty.openpty()
    process = start(tmp_path, "--timeout=1.3", stdout=device, stderr=subprocess.PIPE)
    os.close(device)
    shown = read_terminal(terminal)
    assert b"\x1b[1;33m" in shown and b"did not finish in 1.3 seconds" in shown.replace(b"\r\n", b" ")
    assert (process.communicate(timeout=60)[1], process.returncode) == (b"", 2)
    os.close(terminal)
