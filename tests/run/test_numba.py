"""Numba programs under `ptxlint run`, with the real compiler."""

import json
import re
import shutil
import subprocess
import venv
from pathlib import Path

import pytest

from tests.engine.project import RULE, command, write

PROGRAMS = Path(__file__).with_name("numba_programs")
PYTEST = ("-m", "pytest", "-q", "-p", "no:cacheprovider")
STRIDED = """\
import numpy as np
from {package} import cuda
@cuda.jit
def scale(a):
    a[cuda.grid(1) * 32] = 1
a = cuda.to_device(np.zeros({size}, np.int16))
scale[64, 64](a)
print("sum", a.copy_to_host().sum())
"""


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_programs(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(PROGRAMS, tmp_path / "a projéct"))


def run(*arguments, **environment):
    """The exit status, the report, and the program's own output."""
    done = command(
        "run", "--cpu", "--format", "json", *arguments, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **environment}
    )
    return done.returncode, json.loads(done.stdout), done.stderr


def places(report):
    return sorted((finding["path"], finding["line"], finding["rule"]) for finding in report["findings"])


def expected_in(*paths):
    lines = [(path, *line) for path in paths for line in enumerate(Path(path).read_text().splitlines(), 1)]
    return sorted((path, number, rule) for path, number, text in lines for rule in re.findall(r"expect: (\S+)", text))


def test_sound_programs_get_right_results_and_no_finding():
    status, report, output = run("--select", "safety,sync,launch-limit", *PYTEST, "features.py")
    assert "15 passed" in output, output
    assert (status, report["findings"], report["errors"]) == (0, [], [])


def test_a_suite_for_the_simulator_has_its_faults_found_in_another_process():
    arguments = ("--select", "safety,launch-limit", *PYTEST, "-p", "xdist.plugin", "-n1", "faults.py")
    status, report, output = run(*arguments, NUMBA_ENABLE_CUDASIM="1", NUMBA_DISABLE_JIT="1")
    assert "4 passed" in output, output
    assert (status, places(report)) == (1, expected_in("faults.py", "helpers.py"))
    (overrun,) = (finding for finding in report["findings"] if finding["rule"] == "out-of-bounds")
    assert "faults.py::test_overrun" in json.dumps(overrun)
    assert not list(Path().rglob("*.nb[ic]"))


@pytest.mark.parametrize(("options", "total"), [((), 4096), (("--skip-launches",), 0)])
def test_a_launch_is_checked_whether_or_not_it_is_executed(options, total):
    write("k.py", STRIDED.format(package="numba", size=4096 * 32))
    status, report, output = run(*options, "--select", RULE, "k.py")
    assert (status, places(report), f"sum {total}\n" in output) == (1, [("k.py", 5, RULE)], True)


def test_an_array_of_any_layout_is_judged_as_it_was_passed():
    kernel = '@cuda.jit("void(float32[:, :])")\ndef {0}(a):\n    i, j = cuda.grid(2)\n    a[i, j] = 1\n'
    launch = '{0}[(4, 16), (32, 8)](cuda.device_array((128, 128), "float32", order="{0}"))\n'
    write("k.py", "from numba import cuda\n" + "".join((kernel + launch).format(order) for order in "CF"))
    _, report, _ = run("--select", RULE, "k.py")
    assert places(report) == [("k.py", 5, RULE)]


def test_a_driver_call_that_is_not_provided_fails_and_is_named():
    write("k.py", "from numba import cuda\ncuda.device_array(8).get_ipc_handle()")
    status, report, output = run("k.py")
    assert (status, "CUDA_ERROR_NOT_SUPPORTED" in output) == (2, True)
    assert "cuIpcGetMemHandle" in json.dumps(report["errors"])


@pytest.mark.system
def test_the_mlir_back_end_in_the_users_own_python(tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    subprocess.run([tmp_path / "env/bin/pip", "install", "--quiet", "numba-cuda-mlir[cu13]"], check=True)
    write("k.py", STRIDED.format(package="numba_cuda_mlir", size=4095 * 32))
    status, report, output = run("--python", str(tmp_path / "env"), "--select", "safety", "k.py")
    assert (status, places(report), "sum 4095" in output) == (1, [("k.py", 5, "out-of-bounds")], True)
