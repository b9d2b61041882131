"""Runs small programs that use `guest.py` under `ptxlint run`."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

PRELUDE = "import os, signal, struct, subprocess, sys, time\nfrom guest import MODULE, device, launch, status_of\n"
NAMES = ("clear", "spin", "give_up", "exotic", "bounded")


def start(folder, program, *options, **environment):
    """Temporary files go into `folder/tmp`, whose path is longer than a socket's address can be."""
    shutil.copy(Path(__file__).with_name("guest.py"), folder)
    (folder / "kernels.cu").write_text(
        "".join(f"__global__ void {name}(int* a, int n) {{\n    ;\n}}\n" for name in NAMES)
    )
    (folder / "main.py").write_text(PRELUDE + dedent(program))
    temporary = folder / "tmp" / ("deep " * 25)
    temporary.mkdir(parents=True, exist_ok=True)
    return subprocess.Popen(
        [sys.executable, "-m", "ptxlint", "run", "--ptxas=off", "--format=json", *options, "main.py"],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(temporary), "PYTEST_CURRENT_TEST": "", **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(process, folder):
    """The report, with the program's output under `printed`."""
    output, printed = process.communicate(timeout=120)
    assert output, printed
    assert not list((folder / "tmp").glob("*/*"))
    report = json.loads(output)
    assert report["exit_code"] == process.returncode
    return report | {"printed": printed}


def run(folder, program, *options, **environment):
    return finish(start(folder, program, *options, **environment), folder)


def messages(report, key="errors"):
    return "\n".join(each.get("message") or each["reason"] for each in report[key])


def found(report):
    return {(each["rule"], each["line"]) for each in report["findings"]}
