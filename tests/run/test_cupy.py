"""CuPy programs under `ptxlint run`, with the real compiler and without CuPy."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.engine.project import command, write
from tests.run.test_numba import PYTEST, expected_in, places, run

PROGRAMS = Path(__file__).with_name("cupy_programs")
BUGS = "safety,sync,launch-limit"
MOCK_CUPY = """\
class RawKernel:
    max_dynamic_shared_size_bytes = 0
    def __init__(self, *args): ...
    def __call__(self, *args): print("the GPU ran it")
class RawModule: ...
class ElementwiseKernel: ...
class ReductionKernel: ...
"""


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_programs(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(PROGRAMS, tmp_path / "a projéct"))


def test_it_behaves_as_cupy_does():
    status, report, output = run(
        "--select", f"{BUGS},slow-int-division", "--min-severity", "note", *PYTEST, "behaviour.py"
    )
    assert "14 passed" in output, output
    assert (status, report["findings"], report["errors"]) == (0, [], [])


def test_faults_are_found_where_their_code_was_written():
    status, report, output = run("--select", BUGS, "faults.py")
    assert "finished" in output, output
    assert (status, places(report)) == (1, expected_in("faults.py", "texts.py", "clear.cu"))


def test_the_types_of_real_arguments_are_compared_with_the_parameters():
    write(
        "types_.py",
        """\
import cupy as cp
import numpy as np
code = 'extern "C" __global__ void scale(float* a, float by, int n) { if (threadIdx.x < n) a[threadIdx.x] *= by; }'
scale = cp.RawKernel(code, "scale")
values = cp.ones(32, cp.float32)
for by in (np.float32(2), 0.0, eval("2.5")):
    scale((1,), (32,), (values, by, 32))
scale((1,), (32,), (cp.ones(32), np.float32(2), 32))
scale((1,), (32,), (cp.ones(32).view(cp.float32), np.float32(2), 32))
scale((1,), (32,), (values.data.ptr, np.float32(2), np.int64(32)))
""",
    )
    status, report, _ = run("--select", "argument-mismatch", "types_.py")
    found = {(finding["line"], finding["severity"], finding["confidence"]) for finding in report["findings"]}
    assert (status, found) == (1, {(7, "error", "observed"), (8, "warning", "observed")})


def test_what_is_not_provided_may_be_probed_for():
    write(
        "probe.py",
        """\
import cupy
from cupy.cuda import nccl
from cupyx import jit
assert hasattr(cupy.cuda, "get_cublas_handle") and not hasattr(cupy, "no_such_thing") and not nccl.available
@jit.rawkernel()
def unused(x): ...
""",
    )
    _, report, output = run("probe.py")
    assert "does not provide" not in output + str(report)
    assert "Traceback" not in output


def test_what_is_not_provided_is_named_even_if_the_program_catches_its_failure():
    write("blas.py", "import cupy\ntry:\n    cupy.cuda.get_cublas_handle()\nexcept Exception:\n    print('caught')\n")
    status, report, output = run("blas.py")
    assert (status, "caught" in output, "cupy.cuda.get_cublas_handle" in str(report["errors"])) == (2, True, True)


def test_a_kernel_is_compiled_again_when_its_header_changes():
    write(
        "constant.py",
        """\
import cupy
print(cupy.ElementwiseKernel("", "int32 y", "y = VALUE", preamble='#include "value.h"', options=("-I.",))(size=1))
""",
    )
    for value in (1, 22):
        write("value.h", f"#define VALUE {value}\n")
        assert f"[{value}]" in run("constant.py")[2]


@pytest.mark.parametrize(("options", "is_launched"), [((), True), (("--skip-launches",), False)])
def test_with_a_gpu_the_real_cupy_runs_and_its_launches_are_noted(options, is_launched):
    write("driver.c", "int cuInit(unsigned flags) { return 0; }\n")
    subprocess.run(["gcc", "-shared", "-o", "libcuda.so.1", "driver.c"], check=True)
    write("cupy.py", MOCK_CUPY)
    write(
        "strided.py",
        """\
import cupy
code = 'extern "C" __global__ void k(float* a, int step) { a[threadIdx.x * step] = 1; }'
cupy.RawKernel(code, "k")((64,), (256,), (object(), 32))
cupy.ElementwiseKernel()
""",
    )
    done = command("run", "--format", "json", *options, "strided.py", env={"LD_LIBRARY_PATH": str(Path.cwd())})
    assert ("the GPU ran it" in done.stderr) == is_launched
    assert ("strided.py", 2, "uncoalesced-access") in places(json.loads(done.stdout))
    assert "elementwise and reduction kernels are not checked" in done.stdout


def test_numba_and_cupy_share_their_arrays():
    write(
        "both.py",
        """\
import cupy
from numba import cuda
@cuda.jit
def number(a):
    a[cuda.grid(1)] = cuda.grid(1)
ours, theirs = cupy.empty(8, int), cuda.device_array(4, int)
number[1, 4](ours[::2])
cupy.ElementwiseKernel("T x", "T y", "y = 2 * x")(ours[::2], theirs)
cupy.asarray(theirs)[0] = 9
print(theirs.copy_to_host())
""",
    )
    status, report, output = run("--select", BUGS, "both.py")
    assert (status, report["findings"], "[9 2 4 6]" in output) == (0, [], True), output
