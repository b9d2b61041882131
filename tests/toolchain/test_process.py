import os
import signal
import subprocess
import sys

import pytest

from ptxlint.toolchain.find import describe_toolchain, find_tool, tool_candidates
from ptxlint.toolchain.process import ToolError, ToolTimeoutError, run_tool
from tests.inputs.loading import script


def test_output_and_status_are_returned():
    result = run_tool(["sh", "-c", r'printf "$WORD\351"; echo oops >&2; exit 3'], timeout=60, env={"WORD": "caf"})
    assert result == (3, "caf\ufffd", "oops\n")


def test_a_tool_that_cannot_start_is_named():
    with pytest.raises(ToolError, match="cannot run /no/such/tool"):
        run_tool(["/no/such/tool"], timeout=60)


@pytest.fixture
def fifo(tmp_path):
    """A reader sees its end only when every process that holds it is dead."""
    os.mkfifo(tmp_path / "fifo")
    return tmp_path / "fifo"


def holding(fifo):
    """A tool whose child writes to the FIFO only if it outlives the kill. It starts once the tool's output is read."""
    return ["sh", "-c", f"head -c 200000 /dev/zero; (exec 3>'{fifo}'; sleep 20; echo survived >&3) & wait"]


def test_a_timeout_kills_the_tools_children(fifo):
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        with pytest.raises(ToolTimeoutError, match=r"sh did not finish in 0\.5 seconds"):
            run_tool(holding(fifo), timeout=0.5)
        os.set_blocking(reader.fileno(), True)
        assert reader.read() == ""


def test_an_interrupt_kills_the_tools_children(fifo):
    program = (
        "import signal; from ptxlint.toolchain.process import run_tool\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"run_tool({holding(fifo)!r}, timeout=60)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as parent, open(fifo) as reader:
        parent.send_signal(signal.SIGINT)
        assert reader.read() == ""


def test_tools_are_found_in_cuda_home_then_path_then_wheels(tmp_path, monkeypatch):
    folders = ["home/bin", "path", "site/nvidia/cu13/bin"]
    tools = [script(tmp_path / folder / "nvcc", "echo 'release 13.1, V13.1.7'") for folder in folders]
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("CUDA_PATH", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site")])
    assert list(tool_candidates("nvcc")) == tools
    assert [find_tool("nvcc", each) for each in (None, "nvcc", tools[2], "/no/nvcc")] == [*tools, None]
    assert describe_toolchain() == [f"nvcc 13.1.7 ({tools[0]})", "ptxas not found", "clang not found"]
