"""Inputs that could take all of a machine's time or memory get an answer, or a refusal that names the limit."""

import json
import tracemalloc

import pytest

import ptxlint
from ptxlint.core import notebook
from tests.engine.project import FAULTY, RULE, check, places, write

HEAD = (
    "from numba import cuda, float32\n@cuda.jit('void(float32[::1], int32)')\ndef k(a, n):\n    i = cuda.threadIdx.x\n"
)
STRING = f"import cupy\nsource = '''{FAULTY}'''\n%s\ncupy.RawKernel(source, 'scale')\n"


def checked(name, text, **options):
    """The report. The check must not hold a gigabyte's worth of anything in this process."""
    write(name, text)
    tracemalloc.start()
    try:
        report = check(name, **options)
        ptxlint.render(report, "github")
        assert tracemalloc.get_traced_memory()[1] < 400 << 20
    finally:
        tracemalloc.stop()
    return report


def notebook_of(*sources, output=""):
    outputs = [{"data": {"image/png": output}}]
    return json.dumps({"cells": [{"cell_type": "code", "outputs": outputs, "source": it} for it in sources]}, indent=1)


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("k.cu", "__global__ void k(volatile float* a) {\n for (;;) for (;;)\n a[threadIdx.x * 32] = 1; }", 3),
        ("k.py", f"{HEAD}    while True:\n        a[i * 32] += 1\n        cuda.syncthreads()", 6),
    ],
    ids=["cuda", "numba"],
)
def test_a_kernel_that_never_ends_is_checked(name, text, line):
    report = checked(name, text, select=[RULE, "sync", "safety"])
    assert (set(places(report)), report.errors) == ({(RULE, name, line)}, [])


@pytest.mark.parametrize(("space", "rule"), [("shared", "launch-limit"), ("local", "local-memory")])
@pytest.mark.parametrize("name", ["k.cu", "k.py"])
def test_an_array_of_a_gigabyte_is_reported(name, space, rule):
    use = "t[(1 << 28) - 1 - i] = a[i]; a[i] = t[n + i]"
    declared = "__shared__ " * (space == "shared") + "float t[1 << 28]"
    texts = {
        "k.cu": f"__global__ void k(float* a, int n) {{ int i = threadIdx.x; {declared}; {use}; }}",
        "k.py": f"{HEAD}    t = cuda.{space}.array(1 << 28, float32)\n    {use}",
    }
    report = checked(name, texts[name])
    assert (rule in [finding.rule for finding in report.findings], report.errors) == (True, [])


def test_a_notebook_with_50_mb_of_output_is_checked():
    report = checked("k.ipynb", notebook_of(f"%%cuda\n{FAULTY}", output="A" * (50 << 20)))
    assert (places(report), report.errors) == ([(RULE, "k.ipynb", 5)], [])
    assert "file=k.ipynb,line=12," in ptxlint.render(report, "github")


@pytest.mark.parametrize(
    ("line", "count", "limit"), [("x = [1, 2, 3]\n", 3_700_000, "4 MB"), ("\n", 100_000, "100,000 lines")]
)
def test_a_notebook_with_too_much_code_is_refused(line, count, limit):
    (error,) = checked("k.ipynb", notebook_of(f"%%cuda\n{FAULTY}", line * count)).errors
    assert error.message.startswith(f"k.ipynb: its code is over the limit of {limit} at cell 2;")


def test_a_notebook_over_the_limit_is_named_only_if_it_has_a_kernel(monkeypatch):
    monkeypatch.setattr(notebook, "MAX_NOTEBOOK_BYTES", 1 << 20)
    write("kernel.ipynb", notebook_of(f"%%cuda\n{FAULTY}", output="A" * (2 << 20)))
    write("plots.ipynb", notebook_of("plot()", output="A" * (2 << 20)))
    for paths in (".", ["kernel.ipynb", "plots.ipynb"]):
        (error,) = check(paths).errors
        assert error.message == "kernel.ipynb: the notebook is over the limit of 1 MB; clear its outputs"


@pytest.mark.parametrize("opening", ["\n" * 200, "!ls\n" * 20_000], ids=["blank lines", "magics"])
def test_a_long_opening_of_a_cell_is_passed_over(opening):
    assert notebook.Notebook(notebook_of(opening + "x = 1")).python == "\n" * opening.count("\n") + "x = 1"


@pytest.mark.parametrize(
    ("growth", "cause"),
    [
        ("while True: source += source", "the string `source` keeps growing in a loop"),
        ("n = 1\nwhile n: source += ' '", "the string `source` keeps growing in a loop"),
        ("source += ' ' * (5 << 20)", "its code is over the limit of 4 MB"),
        ("for _ in range(24): source += source", "took over 0.1 GB of memory"),
        ("source += ' ' * (1 << 60)", "ran out of memory"),
    ],
)
def test_a_string_that_grows_too_long_is_refused(growth, cause):
    (error,) = checked("k.py", STRING % growth, python_memory=0.1).errors
    assert "kernel `scale` was not checked" in error.message and cause in error.message


def test_a_long_loop_that_ends_and_memory_that_is_only_reserved_pass():
    loop = "n = len(numpy.zeros(1 << 30, 'b')) >> 14\nwhile n:\n    n -= 1\n    if n == 7: source += '// seven'"
    report = checked("k.py", STRING % f"import numpy\n{loop}", python_memory=0.1)
    assert (places(report), report.errors) == ([(RULE, "k.py", 5)], [])
