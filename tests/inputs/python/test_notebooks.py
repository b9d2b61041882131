"""Notebooks: Numba and strings in Python cells, and cells of CUDA C++."""

import json
from pathlib import Path
from textwrap import dedent

import pytest

import ptxlint
from ptxlint.core.notebook import Cell

STRIDED = "__global__ void {}(float* a) {{\n  a[threadIdx.x * {}] = 1;\n}}"


def check(*cells, name="nötes 1.ipynb", **options):
    stored = [{"cell_type": "markdown", "source": "# Title"}]
    stored += [{"cell_type": "code", "source": dedent(cell).strip("\n").splitlines(keepends=True)} for cell in cells]
    Path(name).write_text(json.dumps({"cells": stored, "nbformat": 4}, indent=1))
    return ptxlint.check(".", cache=False, jobs=1, ptxas="off", select=["uncoalesced-access"], **options)


def places(report):
    return sorted((each.cell, each.line) for each in report.findings)


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("!pip install numba \\\n  cupy\nx = 1", "\n\nx = 1"),
        ("if colab:\n    !pip install cupy\n%matplotlib inline", "if colab:\n    pass\n"),
        ("%timeit -n 10 -r3 k[1, 2](a)\nt = %time k[3, 4](a)", "k[1, 2](a)\nt = k[3, 4](a)"),
        ("%%time\nfiles = !ls\nk??", "\nfiles = get_ipython()\n"),
        ('code = """\n%(name)s\n!done"""\ny = (1\n% 2)', 'code = """\n%(name)s\n!done"""\ny = (1\n% 2)'),
        ("  x = 1\n  y = 2", "x = 1\ny = 2"),
    ],
)
def test_a_cell_keeps_its_lines_without_its_magics(written, plain):
    cell = Cell(1, 1, written.split("\n"))
    assert ("\n".join(cell.code), cell.syntax_error) == (plain, None)


def test_every_kind_of_cell(project):
    report = check(
        "!pip install numba\nfrom numba import cuda\nimport cupy\nSTEP = 32",
        "this is not Python",
        "@cuda.jit\ndef pick(a):\n    a[cuda.grid(1) * STEP] = 1\n%timeit pick[4, 64](a)",
        f'%%time\ncupy.RawKernel("""\n{STRIDED.format("raw", 32)}""", "raw")',
        f"%%cuda\n{STRIDED.format('magic', 32)}\nint main() {{ magic<<<1, 96>>>(nullptr); }}",
        f"%%writefile inc/put.cuh\n{STRIDED.format('in_header', 32)}",
        f'%%writefile k.cu\n#include "inc/put.cuh"\n{STRIDED.format("written", "STEP")}',
        f"%%writefile -a k.cu\n{STRIDED.format('appended', 1)}",
        "!nvcc -arch=sm_75 -DSTEP=32 k.cu -o k && ./k",
        f"%%bash\ncat > other.cu <<E\n{STRIDED.format('in_shell', 1)}\nE",
    )
    assert (report.errors, len(report.kernels)) == ([], 6)
    assert places(report) == [(4, 3), (5, 4), (6, 3), (7, 3), (8, 4)]
    assumed = {each.cell: " ".join(each.assumes) for each in report.findings}
    assert "256" not in assumed[4] + assumed[6]
    assert [(each.cell, each.line) for each in report.skipped] == [(11, 3)]


def test_a_broken_cell_is_named_and_the_rest_is_checked(project):
    report = check(
        "@cuda.jit\ndef broken(a:\n    pass",
        "%%cuda\n__global__ void wrong() {\n  undeclared();\n}",
        f"%%writefile k.cu\n{STRIDED.format('sound', 32)}",
        name="k.ipynb",
    )
    python, cuda = (each.message for each in report.errors)
    assert python.startswith("k.ipynb:cell 2:2: ")
    assert all(part in cuda for part in ("`wrong`", "k.ipynb:cell 3:3: ", "undeclared"))
    assert places(report) == [(4, 3)]


def test_a_damaged_notebook_is_named_and_one_with_no_kernels_is_passed_over(project):
    Path("cut.ipynb").write_text('{"cells": [\n{"cell_type": "code", "source": "@cuda.jit')
    (error,) = check("print('hello')").errors
    assert error.message.startswith("cut.ipynb:2: not a valid notebook")
