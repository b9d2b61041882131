"""A kernel that fails to compile through its own fault is a finding. One that ptxlint may have misread is not."""

import json
import os
from textwrap import dedent

import pytest

import ptxlint
from tests.engine.project import check, places, write

RULE = "does-not-compile"
HEAD = "import math\nimport numpy as np\nfrom numba import cuda, float32\n"
SOUND = "@cuda.jit\ndef sound(a):\n    a[cuda.grid(1)] = 1\n"
TYPO = "@cuda.jit\ndef typo(a):\n    a[cuda.grid(1)] = widht{comment}\n"

MISTAKES = """
TABLE = [1, 2, 3]

def plain(x):
    return x

@cuda.jit(device=True)
def root(x, y):
    return math.sqrt(x, y)  # warning: there is no sqrt

@cuda.jit
def flattens(table, amounts):
    i = cuda.grid(1)
    cuda.atomic.add(table.ravel(), i, amounts[i] + table[0, 0])  # warning: makes a new array

@cuda.jit
def allocates(a, n):
    a[0] = np.zeros(n)[0]  # error: makes a new array

@cuda.jit
def misspells(a):
    a[0] = widht  # error: `widht` is not defined

@cuda.jit
def misspells_an_attribute(a):
    a[cuda.threadidx.x] = 1  # warning: no attribute 'threadidx'

@cuda.jit
def sizes_a_tile(a, n):
    tile = cuda.shared.array((4, n), float32)  # error: must be a constant
    a[0] = tile[0, 0]

@cuda.jit
def halves_an_index(a):
    a[cuda.grid(1) / 2] = 1  # warning: indexed with a float

@cuda.jit
def reads_a_list(a):
    a[0] = TABLE[1]  # error: `TABLE` is a list

@cuda.jit
def calls_python(a):
    a[0] = plain(a[1])  # error: `plain` is a plain Python function

@cuda.jit
def calls_a_faulty_helper(a):
    a[0] = root(a[1], a[2])

@cuda.jit
def needs_integers_first(a, b, n):
    b[0] = a[n]
    b[1] = math.sin(b[2], b[3])  # warning: there is no sin

@cuda.jit
def calls_a_tuple(a):
    a[0] = a.shape(0)  # error: a tuple is called

@cuda.jit
def sizes_a_tile_by_a_length(a, items):
    a[0] = cuda.local.array(len(items), float32)[0]  # warning: must be a constant

@cuda.jit(device=True)
def misspelt(x):
    return x * factro  # error: `factro` is not defined

@cuda.jit
def calls_a_misspelt_helper(a):
    a[0] = misspelt(a[1])

@cuda.jit
def returns(a):
    return a[0]  # error: cannot return a value

@cuda.jit
def has_another_rank(a):
    x, y = cuda.grid(2)
    a[x, y] = 1  # error: with 2 indices

@cuda.jit("void(float32[::1])")
def shifts_a_float(a):
    a[0] = a[1] << 2  # error: there is no lshift

@cuda.jit("float32(float32)", device=True)
def eager(x):
    return x.length  # error: Unknown attribute 'length'

@cuda.jit
def calls_an_eager_helper(a):
    a[0] = eager(a[1])

returns[1, 1](np.zeros(4))
has_another_rank[1, 1](np.zeros(4))
"""

DOUBTS = {
    "a global that a function defines": """
        @cuda.jit
        def k(a):
            a[0] = DEPTH
        def configure(depth):
            global DEPTH
            DEPTH = depth
        """,
    "a global that a function replaces": """
        SIZE = None
        @cuda.jit
        def k(a):
            a[0] = cuda.shared.array(SIZE, float32)[0]
        def configure(size):
            global SIZE
            SIZE = size
        """,
    "a global that is set by its name": """
        @cuda.jit
        def k(a):
            a[0] = DEPTH
        def configure(module):
            setattr(module, "DEPTH", 3)
        """,
    "an argument of a class of its own": """
        @cuda.jit
        def k(a, interval):
            a[0] = interval.width()
        """,
    "an allocation where the runtime may be on": """
        @cuda.jit
        def k(a):
            a[0] = np.zeros(3)[0]
        def main(config):
            config.CUDA_ENABLE_NRT = True
        """,
    "a factory's invented argument": """
        def make(shape, element):
            @cuda.jit
            def k(a):
                a[0] = cuda.shared.array(shape.of(element), float32)[0]
            return k
        """,
}


def checked(source, **options):
    write("k.py", HEAD + dedent(source))
    return check("k.py", **options)


def test_each_mistake_is_found_at_its_line_with_its_reason():
    report = checked(MISTAKES)
    marks = [line.partition("  # ")[2].split(": ") for line in (HEAD + MISTAKES).splitlines()]
    expected = {number: mark for number, mark in enumerate(marks, 1) if mark != [""]}
    assert [finding.line for finding in report.findings] == list(expected)
    for finding in report.findings:
        severity, words = expected[finding.line]
        assert (finding.rule, finding.severity, words in finding.message) == (RULE, severity, True), finding.message
        assert bool(finding.assumes) == (severity == "warning")
    assert (len(report.errors), report.exit_code) == (len(expected), 2)
    assert report.findings[0].kernels == ("calls_a_faulty_helper",)
    assert len(report.findings[0].inlined_at) == 1


@pytest.mark.parametrize("source", DOUBTS.values(), ids=DOUBTS)
def test_a_failure_that_may_be_ptxlints_is_no_finding(source):
    report = checked(source)
    assert (places(report), len(report.errors), report.exit_code) == ([], 1, 2)


def test_another_module_may_give_the_missing_global():
    write("main.py", "import k\ndef main():\n    k.widht = 4\n")
    report = checked(TYPO.format(comment=""))
    assert (places(report), len(report.errors)) == ([], 1)


def test_the_kernel_counts_as_not_checked_and_is_annotated_once():
    report = checked(TYPO.format(comment="") + SOUND, exit_zero=True)
    assert (places(report), report.exit_code) == ([(RULE, "k.py", 6)], 2)
    text = ptxlint.render(report)
    assert "not checked: k.py:5: kernel `typo` does not compile" in text
    assert "Incomplete: 1 input could not be checked in full. Found 1 error; 1 kernel was checked." in text
    (annotation,) = [line for line in ptxlint.render(report, "github").splitlines() if line.startswith("::error")]
    assert "file=k.py,line=6" in annotation
    assert [entry["check_name"] for entry in json.loads(ptxlint.render(report, "gitlab"))] == [RULE]
    assert "widht" in json.loads(ptxlint.render(report, "json"))["errors"][0]["message"]


@pytest.mark.parametrize(
    ("comment", "options"), [(f"  # ptxlint: ignore[{RULE}]", {}), ("", {"ignore": RULE})], ids=["comment", "ignore"]
)
def test_an_excused_kernel_is_skipped_and_never_called_clean(comment, options):
    report = checked(TYPO.format(comment=comment) + SOUND, **options)
    assert (places(report), report.errors, report.exit_code) == ([], [], 0)
    assert [(skipped.line, "does not compile" in skipped.reason) for skipped in report.skipped] == [(5, True)]
    assert check("k.py", strict=True, **options).exit_code == 2


@pytest.mark.parametrize("options", [{"select": "memory"}, {"ignore": "launch"}])
def test_selecting_other_rules_excuses_nothing(options):
    report = checked(TYPO.format(comment=""), **options)
    assert (places(report), report.exit_code) == ([], 2)
    assert "widht" in ptxlint.render(report)


def test_a_baseline_excuses_the_old_failure_and_not_a_new_one():
    source = TYPO.format(comment="") + SOUND
    assert checked(source, write_baseline="old.json").exit_code == 0
    report = checked("\n\n" + source, baseline="old.json")
    assert (report.baselined, len(report.skipped), report.exit_code) == (1, 1, 0)
    report = checked(source.replace("= 1", "= hieght"), baseline="old.json")
    assert (places(report), len(report.errors), report.exit_code) == ([(RULE, "k.py", 9)], 1, 2)
    assert checked(SOUND, baseline="old.json").stale_baseline_entries == 1


def test_a_notebooks_finding_names_its_cell():
    cells = [{"cell_type": "code", "source": text} for text in (HEAD, TYPO.format(comment=""))]
    write("k.ipynb", json.dumps({"nbformat": 4, "metadata": {}, "cells": cells}))
    report = check("k.ipynb")
    assert [(finding.rule, finding.cell, finding.line) for finding in report.findings] == [(RULE, 2, 3)]
    assert "not checked: k.ipynb:cell 2:2: kernel `typo` does not compile" in ptxlint.render(report)

    cells.insert(0, {"cell_type": "code", "source": "%run settings.py"})
    write("k.ipynb", json.dumps({"nbformat": 4, "metadata": {}, "cells": cells}))
    assert places(check("k.ipynb")) == []


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ("a[j] = 1;", [4]),
        ("a[0] = 1", [5]),
        ("}\n#include <absent.h>\nvoid other() {", []),
        ("}\n__device__ int y1;\nvoid other() {", []),
        ("int linux = 1;", []),
        ("#ifndef __CUDACC_RTC__\nabsent();\n#endif", []),
        ("}\nstruct time { float t; };\n__global__ void other() { time now;", []),
    ],
    ids=["undefined", "syntax", "missing header", "the host's name", "the host's macro", "for NVRTC", "time"],
)
def test_a_string_is_at_fault_unless_nvcc_or_the_machine_may_be(code, lines):
    kernel = f'extern "C" __global__ void k(float* a) {{\n{code}\n}}'
    write("k.py", f"import cupy\nk = cupy.RawKernel('''\n{kernel}''', 'k')\n")
    report = check("k.py")
    assert (places(report), len(report.errors)) == ([(RULE, "k.py", line) for line in lines], 1)


@pytest.mark.parametrize(
    ("code", "options"),
    [("T size = N; a[0] = size;", ("-DT=double", "--define-macro=N=4")), ("const float M_PI = 3; a[0] = M_PI;", ())],
    ids=["macros that are names in nvcc's headers", "a constant that is a macro there"],
)
def test_a_string_that_nvrtc_takes_is_compiled(code, options):
    kernel = f'extern "C" __global__ void k(float* a) {{ {code} }}'
    write("k.py", f"import cupy\nk = cupy.RawKernel('{kernel}', 'k', options={options})\n")
    report = check("k.py")
    assert (len(report.kernels), report.errors) == (1, [])


def test_pycuda_compiles_with_nvcc_itself():
    code = "float twice(float x) { return 2 * x; } __global__ void k(float* a) { a[0] = twice(a[1]); }"
    write("k.py", f"from pycuda.compiler import SourceModule\nmodule = SourceModule('{code}')\n")
    assert places(check("k.py")) == [(RULE, "k.py", 2)]


@pytest.mark.system
@pytest.mark.parametrize(("code", "lines"), [("y = x * scale", [2]), ("y = T::value_type(x.real())", [])])
def test_an_elementwise_kernel_is_at_fault_only_if_no_type_would_mend_it(code, lines):
    write("k.py", f"import cupy\nk = cupy.ElementwiseKernel('T x', 'T y', '{code}', 'k')\n")
    assert places(check("k.py", python=os.environ["PACKAGES_PYTHON"])) == [(RULE, "k.py", line) for line in lines]


def test_a_neighbour_that_is_not_valid_python_costs_no_kernel():
    write("old.py", "print 'launch'; sound[1, 1](a); other[1, 1](a)\n")
    report = checked(SOUND + SOUND.replace("sound", "other"))
    assert (len(report.kernels), report.errors) == (2, [])


TRITON = """
import triton
import triton.language as tl

@triton.jit
def bend(v):
    return tl.expp(v)  # found

@triton.jit
def calls_a_faulty_helper(x,
                          BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, bend(tl.load(x + at)))

@triton.jit
def has_an_odd_block(x, BLOCK: tl.constexpr):
    tl.store(x + tl.program_id(0) + tl.arange(0, BLOCK), 1.0)  # found

@triton.jit
def needs_a_function(x, ACTIVATION: tl.constexpr):
    tl.store(x + tl.program_id(0), ACTIVATION(tl.load(x)))

def main(x):
    has_an_odd_block[(1,)](x, BLOCK=100)
"""
WARP = """
import warp as wp

@wp.func
def shifted(a: float):
    return a + wp.vec3(1.0)  # found

@wp.kernel
def calls_a_faulty_helper(a: wp.array(dtype=float)):
    a[wp.tid()] = shifted(a[0])

@wp.kernel
def mixes_types(a: wp.array(dtype=float)):
    a[0] = a[1] * wp.tid()  # found
"""


@pytest.mark.system
@pytest.mark.parametrize("source", [TRITON, WARP], ids=["triton", "warp"])
def test_other_compilers_give_their_lines_too(source):
    write("k.py", source)
    report = check("k.py", python=os.environ["PACKAGES_PYTHON"])
    lines = [number for number, line in enumerate(source.splitlines(), 1) if "# found" in line]
    assert (places(report), report.exit_code) == ([(RULE, "k.py", line) for line in lines], 2)
