"""A kernel that the host calls like a function."""

from pathlib import Path

import pytest

import ptxlint
from tests.inputs.python.test_real_packages import packages  # noqa: F401

HEAD = """\
import numpy as np
from numba import cuda, float32, void

@cuda.jit("void(float32[::1])")
def clear(a):
    a[cuda.grid(1)] = 0
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_as_marked(files, **options):
    for name, text in files.items():
        Path(name).write_text(text)
    report = ptxlint.check("k.py", select="launch-limit", min_severity="note", cache=False, ptxas="off", **options)
    assert not report.errors
    assert report.kernels
    assert not any(finding.assumes for finding in report.findings)
    assert {(finding.path, finding.line, finding.severity) for finding in report.findings} == {
        (name, number, "error")
        for name, text in files.items()
        for number, line in enumerate(text.splitlines(), 1)
        if line.endswith("# here")
    }


def test_calls_from_the_host():
    own = f"""{HEAD}
def restart(a, modes):
    if modes == 2:
        clear[1, 32](a)
    else:
        clear(a)  # here

class Field:
    def reset(self):
        clear(self.values)  # here

@timed
def measure(a):
    clear(cuda.to_device(a))  # here

def only_call(a):
    fill(a, 1)  # here

@cuda.jit
def fill(a, value):
    a[cuda.grid(1)] = value

def plain(a):
    a[cuda.grid(1)] = 0
applied = cuda.jit(plain)
def use(a):
    applied(a)  # here

if __name__ == "__main__":
    clear(np.ones(32, np.float32))  # here
"""
    assert_as_marked({"k.py": own, "user.py": "import k\ndef main(a):\n    k.clear(a)  # here\n"})


def test_calls_by_another_name():
    text = f"""{HEAD}
@cuda.jit("void(float32[::1])")
def negate(a):
    a[cuda.grid(1)] *= -1

def clear_on_the_cpu(a):
    a[:] = 0

class Field:
    def __init__(self):
        self.kernel = clear
    def reset(self, a):
        self.kernel(a)  # here

def either(a, is_new):
    step = clear if is_new else negate
    step(a)  # here

def with_a_fallback(a, has_gpu):
    step = clear if has_gpu else clear_on_the_cpu
    if isinstance(a, np.ndarray):
        step(a)
"""
    assert_as_marked({"k.py": text})


def test_calls_of_a_string():
    text = """
import cupy as cp
from pycuda.compiler import SourceModule
raw = cp.RawKernel('extern "C" __global__ void raw(float* a, int m, int n) { a[m] = n; }', "raw")
module = SourceModule("__global__ void clear(float* a) { a[0] = 0; }")
clear = module.get_function("clear")

def main(a, arguments, options):
    raw(a, 1, 2)  # here
    raw((a, 1, 2))  # here
    raw((1,), args=(a, 1, 2))  # here
    raw((1,), (1,), (a, 1, 2))
    raw((1,), block=(1,), args=arguments)
    raw(*arguments)
    raw(args=arguments, **options)
    clear(a)  # here
    clear(a, block=(1, 1, 1))
    clear(a, **options)
    clear.prepare("P")
    clear.prepared_call((1, 1), (1, 1, 1), a)
"""
    assert_as_marked({"k.py": text})


def test_calls_that_need_no_launch():
    text = f"""{HEAD}
@cuda.jit("void(float32[::1])")
def outer(a):
    clear(a)

def compiled_later(a):
    clear(a)
later = cuda.jit("void(float32[::1])")(compiled_later)

def factory():
    def inner(a):
        clear(a)
    return inner

def plain(a):
    a[cuda.grid(1)] = 0
SIGNATURE = void(float32[::1])
compiler = cuda.jit(SIGNATURE)
compiled = compiler(plain)

def shadowed(a, clear):
    clear(a)

def configured(a):
    run = clear[1, 32]
    run(a)
    clear.py_func(a)
    other.clear(a)

def never(a):
    if False:
        clear(a)

def test_it_needs_a_launch(a):
    with pytest.raises(ValueError):
        clear(a)

@cuda.jit(device=True)
def helper(a):
    a[cuda.grid(1)] = 0

@cuda.jit("void(float32[::1])")
def rebound(a):
    a[cuda.grid(1)] = 0
rebound = rebound[1, 32]

def main(a):
    clear[1, 32](a)
    helper(a)
    rebound(a)
"""
    assert_as_marked({"k.py": text, "user.py": "from elsewhere import clear\nclear(1)\n"})


@pytest.mark.system
def test_triton(packages):  # noqa: F811
    text = """\
import triton
import triton.language as tl

@triton.jit
def clear(x, BLOCK: tl.constexpr):
    tl.store(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 0.0)

@triton.jit
def outer(x):
    clear(x, 128)

def restart(x, whole):
    if whole:
        clear[(4,)](x, BLOCK=128, num_warps=32)
    else:
        clear(x, BLOCK=128)  # here
"""
    assert_as_marked({"k.py": text}, python=packages, block=64)
