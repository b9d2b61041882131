"""Numba kernels as people keep them, through the real worker."""

import os
import subprocess
import venv
from textwrap import dedent

import pytest

from ptxlint.core.settings import Settings
from ptxlint.inputs.load import load
from ptxlint.inputs.unit import Unit
from tests.engine.project import RULE, check, places, write

HEAD = "import math\nimport numpy as np\nfrom numba import cuda\n"
STRIDED = "def scale(a):\n    a[cuda.grid(1) * 32] = 1\n"
KERNEL = "@cuda.jit\n" + STRIDED
HALVE = "def halve(a):\n    i = cuda.grid(1)\n    a[i] = math.sqrt(a[i] * 0.1)\n"


def checked(source, **options):
    write("k.py", HEAD + dedent(source))
    return check("k.py", **options)


def guessed_signature(parameters, body):
    lines = "".join(f"    {line}\n" for line in ["i = cuda.grid(1)", *body.split("; "), "probe[i * 32] = 1"])
    report = checked(f"SINGLE = np.float32\n@cuda.jit\ndef k({parameters}, probe):\n{lines}", select=RULE)
    assert not report.errors
    text = next(text for text in report.findings[-1].assumes if "signature" in text)
    return text.partition("void(")[2].rpartition(", ")[0]


@pytest.mark.parametrize(
    ("parameters", "body", "expected"),
    [
        ("a, n", "a[i, n] = 0.5", "float32[:, ::1], int64"),
        ("a", "rows, columns, depth = a.shape; a[0][0][0] = 0.5", "float32[:, :, ::1]"),
        ("a, where", "a[where[i]] = 0.5", "float32[::1], int32[::1]"),
        ("bits", "bits[i] >>= 1", "int32[::1]"),
        ("z, out", "out[i] = z[i].imag", "complex64[::1], float32[::1]"),
        ("z", "cuda.atomic.add(z.real, (i, 0), 0.5)", "complex64[:, ::1]"),
        ("p", "p['x'][i] = p[i]['y'] / 2", "record(y=float32, x=float32)[::1]"),
        ("s, a", "a[i] = cuda.random.xoroshiro128p_uniform_float32(s, i)", "xoroshiro128p_type[::1], float32[::1]"),
    ],
)
def test_types_are_inferred_from_use(parameters, body, expected):
    assert guessed_signature(parameters, body) == expected


def test_a_finding_that_another_dtype_would_remove_is_a_note_that_says_how_to_settle_it():
    (finding,) = checked("@cuda.jit\n" + HALVE).findings
    assert (finding.rule, finding.severity) == ("fp64-promotion", "note")
    assert "--signature 'halve=void(float32[::1])'" in finding.help


@pytest.mark.parametrize(
    ("source", "options", "severities"),
    [
        ("@cuda.jit\n" + HALVE + "halve[1, 64](np.zeros(64, np.float32))", {}, ["warning"]),
        ("@cuda.jit\n" + HALVE + "halve[1, 64](np.zeros(64))", {}, []),
        ("@cuda.jit\n" + HALVE.replace("(a)", "(a: 'float64[::1]')"), {}, []),
        ("@cuda.jit('void(float32[::1])')\n" + HALVE, {"signature": ["halve=void(float64[::1])"]}, []),
    ],
    ids=["a float32 launch", "a float64 launch", "an annotation", "the option over the decorator"],
)
def test_better_sources_of_types_come_first(source, options, severities):
    report = checked(source, **options)
    assert (len(report.kernels), [finding.severity for finding in report.findings]) == (1, severities)


def test_the_channels_of_a_pixel_are_no_warning():
    body = "    x, y = cuda.grid(2)\n    grey[y, x] = rgb[y, x, 0] // 4 + rgb[y, x, 1] // 2 + rgb[y, x, 2] // 4"
    report = checked(f"@cuda.jit('void(uint8[:, :, ::1], uint8[:, ::1])')\ndef k(rgb, grey):\n{body}")
    assert [finding.severity for finding in report.findings] == ["note"]


def test_a_literal_launch_gives_the_block():
    (finding,) = checked(KERNEL + "THREADS = 96\nscale[4, THREADS](np.zeros(4 * 96 * 32))").findings
    assert "block is 96x1x1" in finding.assumes


def test_the_script_is_not_run():
    report = checked("import absent_package\nopen('written', 'w')\n" + KERNEL + "raise SystemExit(3)")
    assert (places(report), report.errors, os.path.exists("written")) == ([(RULE, "k.py", 8)], [], False)


def test_packages_aliases_factories_and_a_test_for_the_gpu():
    write("pkg/__init__.py", "")
    write(
        "pkg/device.py",
        HEAD + "if cuda.is_available():\n    @cuda.jit(device=True)\n    def put(a, i):\n        a[i] = 1",
    )
    write(
        "pkg/kernels.py",
        dedent("""\
        from numba.cuda import grid, jit as kernel
        from .device import put
        def make(stride):
            @kernel
            def fill(a):
                put(a, grid(1) * stride)
            return fill
        dense, sparse = make(1), make(32)
        """),
    )
    report = check()
    assert (places(report), len(report.kernels), report.errors) == ([(RULE, "pkg/device.py", 7)], 2, [])
    assert [(frame.path, frame.line) for frame in report.findings[0].inlined_at] == [("pkg/kernels.py", 6)]


def test_a_device_function_that_numba_would_inline_keeps_its_own_file():
    write("device.py", HEAD + "@cuda.jit(device=True, inline='always')\ndef put(a, i):\n    a[i * 32] = 1")
    report = checked("from device import put\n" + "\n" * 9 + "@cuda.jit\ndef k(a):\n    put(a, cuda.grid(1))")
    assert places(report) == [(RULE, "device.py", 6)]


def test_a_kernel_that_closes_over_sizes_from_data_keeps_only_the_findings_that_hold_for_any():
    report = checked("""
        def launch(data):
            rows, width = data.shape
            @cuda.jit("void(float32[::1], float32[::1])")
            def fill(a, b):
                tile = cuda.shared.array(32 * 64, np.float32)
                tile[cuda.threadIdx.x % 32 * width] = 1
                a[cuda.grid(1) * 32] = tile[rows]
    """)
    severities = [(each.rule, each.severity) for each in report.findings]
    assert severities == [("bank-conflict", "note"), (RULE, "warning"), ("uninitialized-shared", "note")]
    assert "the guessed value 32 for `width`" in report.findings[1].assumes
    assert "`ptxlint run`" in report.findings[0].help


@pytest.mark.parametrize(
    ("constant", "cause"),
    [
        ("__import__('absent_package').N", "needs the module `absent_package`"),
        ("__import__('sys').exit(3)", "called sys.exit(3)"),
        ("__import__('os').abort()", "was killed by SIGABRT"),
        ("__import__('os')._exit(0)", "exited with status 0 and no answer"),
        ("'text'", "Numba cannot compile it"),
    ],
)
def test_a_kernel_that_cannot_be_compiled_is_named_and_costs_no_other(constant, cause):
    report = checked(f"N = {constant}\n@cuda.jit\ndef broken(a):\n    a[0] = N\n{KERNEL}", select=RULE)
    assert (places(report), report.exit_code) == ([(RULE, "k.py", 10)], 2)
    (error,) = report.errors
    assert "k.py:6: kernel `broken` was not checked" in error.message
    assert cause in error.message


@pytest.mark.parametrize("value", ["undefined", "cuda.threadidx.x"])
def test_a_misspelt_name_is_not_blamed_on_the_signature(value):
    (error,) = checked(f"@cuda.jit\ndef k(a):\n    a[0] = {value}\n").errors
    assert "correct that name" in error.message and "signature" not in error.message


def test_a_hang_costs_only_its_own_file():
    write("a.py", HEAD + KERNEL)
    assert places(check("a.py")) == [(RULE, "a.py", 6)]
    write("k.py", HEAD + "N = __import__('time').sleep(600)\n@cuda.jit\ndef slow(a):\n    a[0] = N")
    (error,) = check("k.py", timeout=1).errors
    assert "`slow` was not checked: it was not compiled within 1 seconds" in error.message
    assert places(check("a.py")) == [(RULE, "a.py", 6)]


def test_numbas_own_random_numbers_are_not_the_users_fault():
    body = "    i = cuda.grid(1)\n    a[i] = xoroshiro128p_normal_float32(states, i)"
    report = checked(
        f"from numba.cuda.random import xoroshiro128p_normal_float32\n@cuda.jit\ndef k(states, a):\n{body}"
    )
    assert (len(report.kernels), report.findings) == (1, [])


@pytest.mark.system
def test_the_mlir_back_end_in_the_users_own_python(tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    subprocess.run([tmp_path / "env/bin/pip", "install", "--quiet", "numba-cuda-mlir[cu13]"], check=True)
    copy = "@cuda.jit\ndef {}(a, out):\n    x, y = cuda.grid(2)\n    out[y, x] = a[{}]\n"
    write("k.py", "from numba_cuda_mlir import cuda\n" + copy.format("straight", "y, x") + copy.format("flip", "x, y"))
    report = check("k.py", python=str(tmp_path / "env"), timeout=120, block=(32, 8))
    assert (places(report), report.errors) == ([(RULE, "k.py", 9)], [])
    assert (report.findings[0].severity, "`a.strides[0]`" in report.findings[0].message) == ("warning", True)


def launched(kernels):
    (unit,) = [each for each in kernels if isinstance(each, Unit)]
    ((entry, hints),) = unit.hints.items()
    assert len(hints.slots) == unit.text.count(f"{entry}_param_", 0, unit.text.index("{", unit.text.index(".entry")))
    return hints


LAUNCH = """
@cuda.jit
def fill(a, value):
    a[0, 0] = value
fill[(3, 2), 32](np.zeros((4, 6), np.float32), 7)
"""


def test_the_source_gives_a_launch_with_its_arguments():
    write("k.py", HEAD + LAUNCH)
    (launch,) = launched(load("k.py", Settings())).launches
    assert (launch.block, launch.grid, launch.shared_bytes, launch.frame.line) == ((32, 1, 1), (3, 2, 1), 0, 8)
    assert (launch.shapes, launch.arguments) == (((4, 6), None), (None, 7))


def test_a_launch_in_a_neighbouring_file_may_be_broken_before_its_bracket():
    write("k.py", HEAD + KERNEL)
    write("main.py", "from k import scale\nscale \\\n    [4, (1, 128)](load())")
    assert [each.block for each in launched(load("k.py", Settings())).launches] == [(1, 128, 1)]


def test_a_launch_in_a_neighbouring_file_gives_types_and_sizes():
    write("k.py", HEAD + KERNEL)
    write("main.py", "import numpy as np\nfrom k import scale\nscale.forall(50)(np.zeros(50, np.int16))")
    hints = launched(load("k.py", Settings()))
    assert (hints.assumes, [(each.elements, each.shapes) for each in hints.launches]) == ((), [(50, ((50,),))])
