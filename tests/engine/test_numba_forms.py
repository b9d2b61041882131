"""Factories, classes, loops and ufuncs: each kernel is checked, and whatever is not is named."""

import random
import sqlite3
import sys
import venv
from pathlib import Path
from textwrap import dedent

import pytest

import ptxlint
from ptxlint.core.errors import UsageError
from ptxlint.core.settings import Settings
from ptxlint.inputs.load import load
from ptxlint.inputs.python.numba.loader import PACKAGES
from ptxlint.inputs.python.worker.interpreter import choose_interpreter
from ptxlint.inputs.unit import Unit
from tests.engine.project import RULE, check, let_files_settle, places, write

HEAD = "import math\nimport numpy as np\nfrom numba import cuda, float32, guvectorize, vectorize\n"


def checked(source, **options):
    write("k.py", HEAD + dedent(source))
    return check("k.py", **options)


def names(report):
    assert not report.errors
    return sorted(kernel.display_name for kernel in report.kernels)


def hints(source):
    write("k.py", HEAD + dedent(source))
    return [each for unit in load("k.py", Settings()) if isinstance(unit, Unit) for each in unit.hints.values()]


def test_the_ways_to_apply_jit():
    write("compat.py", "from numba import cuda\ndef kernel(f):\n    return cuda.jit(f)")
    plain = "".join(f"def {name}(a):\n    a[0] = 1\n" for name in ("listed", "mapped", "looped", "passed", "keyed"))
    report = checked(
        plain
        + dedent("""
        from compat import kernel
        table = {f.__name__: cuda.jit(f) for f in [listed]}
        others = list(map(cuda.jit, [mapped]))
        for f in (listed, looped)[1:]:
            table[f] = cuda.jit(f)
        def launch(body, *arguments):
            cuda.jit(body)[1, 32](*arguments)
        launch(passed, np.zeros(3))
        by_keyword = cuda.jit(func_or_sig=keyed)
        def imported(a):
            a[cuda.grid(1)] = 1
        kernel(imported)
        @cuda.jit
        def sqrt(a):
            a[0] = math.sqrt(a[1])
        """)
    )
    assert names(report) == ["by_keyword", "imported", "listed", "looped", "mapped", "passed", "sqrt"]
    assert not report.skipped


def test_a_device_function_is_skipped_unless_a_checked_kernel_calls_it():
    write("device.py", HEAD + "".join(f"@cuda.jit(device=True)\ndef {name}(a):\n    a[0] = 1\n" for name in "fg"))
    write("k.py", HEAD + "from device import f\n@cuda.jit\ndef k(a):\n    f(a)")
    report = check()
    assert [(each.path, each.line) for each in report.skipped] == [("device.py", 8)]
    assert (names(report), report.exit_code, check(strict=True).exit_code) == (["k"], 0, 2)


def test_a_kernel_for_each_pass_of_a_loop():
    report = checked("""
        for stride in (1, 32):
            @cuda.jit("void(float32[::1])")
            def fill(a):
                a[cuda.grid(1) * stride] = 1
    """)
    assert (names(report), places(report)) == (["fill", "fill"], [(RULE, "k.py", 8)])


def test_a_launch_is_not_given_to_a_kernel_that_was_made_for_another():
    kernels = hints("""
        def make(tile):
            @cuda.jit
            def fill(a):
                a[cuda.threadIdx.x] = tile
            return fill
        for size in (16, 32):
            make(size)[1, size](np.zeros(size))
    """)
    assert [[launch.block for launch in kernel.launches] for kernel in kernels] == [[(16, 1, 1)], [(32, 1, 1)]]


def test_tuples_and_star_arguments_are_guessed_from_use():
    (kernel,) = hints("""
        @cuda.jit(device=True)
        def put(i, source, target):
            target[i, 0] = source[i]
        @cuda.jit
        def k(settings, *rest):
            count, table = settings
            put(table[count], *rest)
    """)
    assert "void(Tuple([int32, int32[::1]]), Tuple([float32[::1], float32[:, ::1]]))" in kernel.assumes[0]
    assert {(slot.argument, slot.member) for slot in kernel.slots} == {(0, "[0]"), (0, "[1]"), (1, "[0]"), (1, "[1]")}


FACTORY = """
    def make(configuration, transform):
        width = configuration.width
        @cuda.jit("void(float32[::1])", fastmath=configuration.fast)
        def fill(a):
            i = cuda.grid(1)
            a[i * width] = transform(a[i * width])
        return fill
"""


def test_a_factory_with_unknown_arguments_is_checked_but_for_the_functions_that_it_is_given():
    report = checked(FACTORY)
    assert names(report) == ["fill"]
    assert ["transform" in each.reason for each in report.skipped] == [True]
    assert all("the guessed value 32 for `width`" in finding.assumes for finding in report.findings)


def test_the_configuration_gives_a_factorys_arguments():
    arguments = 'configuration = {width = 32, fast = false}, transform = {python = "math.sqrt"}'
    write("ptxlint.toml", f"[factories.make]\narguments = {{{arguments}}}")
    report = checked(FACTORY)
    assert (places(report), report.skipped) == ([(RULE, "k.py", 10)], [])
    assert not any("guessed" in text for text in report.findings[0].assumes)


@pytest.mark.parametrize(
    ("table", "message"),
    [("argument = {}", "arguments"), ("arguments = 3", "table"), ("arguments = {n = {python = '1 +'}}", "expression")],
)
def test_a_bad_factory_table_is_refused(table, message):
    write("ptxlint.toml", f"[factories.make]\n{table}")
    with pytest.raises(UsageError, match=f"factories: make: .*{message}"):
        checked(FACTORY)


def test_a_cupy_constant_needs_no_cupy():
    report = checked("import cupy as cp\nHALF = cp.float32(0.5)\n@cuda.jit\ndef k(a):\n    a[0] *= HALF")
    assert names(report) == ["k"]


def test_ufuncs():
    report = checked("""
        @vectorize(["float32(float32)"], target="cuda")
        def cool(t):
            for k in range(50):
                t = 0.999 * t + 0.02
            return t
        @guvectorize([(float32[:], float32, float32[:])], "(n),()->()", target="cuda")
        def total(row, scale, out):
            out[0] = row[0] * scale
    """)
    assert (names(report), report.skipped) == (["cool", "total"], [])
    assert ("fp64-promotion", "k.py", 8) in places(report)


def test_a_kernel_that_compiles_only_without_line_information():
    report = checked("""
        @cuda.jit
        def add_logs(x, y, out):
            i = cuda.grid(1); a, b = x[i], y[i]
            if a > b:
                out[i] = math.log1p(math.exp(b - a)) + a
            else:
                out[i] = math.log1p(math.exp(a - b)) + b
    """)
    assert names(report) == ["add_logs"]


@pytest.fixture
def environment(tmp_path):
    """The packages' folder of a new environment."""
    venv.create(tmp_path / "env", symlinks=True)
    return next((tmp_path / "env").glob("lib/*/site-packages"))


KERNEL = "@cuda.jit('void(float32[::1])')\ndef k(a):\n    a[cuda.grid(1) * S] = 1\n"


def test_a_broken_toolchain_is_reported_once_and_blames_no_kernel(environment):
    write(environment / "numba/__init__.py", "raise AttributeError('no row_stack')")
    write(environment / "numba_cuda-0.1.dist-info/METADATA", "Name: numba-cuda\nVersion: 0.1\n")
    for name in ("a.py", "b.py"):
        write(name, f"{HEAD}S = 1\n{KERNEL}")
    report = check(python=str(environment.parents[2]))
    said = ptxlint.render(report, "concise")
    assert (report.exit_code, said.count("no Numba kernel was checked")) == (2, 1)
    version = "Python {}.{}.{}".format(*sys.version_info)
    assert all(text in said for text in (version, "numba-cuda 0.1", "even an empty one", "no row_stack"))


def test_an_environment_with_numba_for_the_cpu_lends_only_its_other_packages(environment, monkeypatch):
    write(environment / "numba/__init__.py", "raise SystemExit")
    write(environment / "sizes.py", "S = 32")
    monkeypatch.setenv("VIRTUAL_ENV", str(environment.parents[2]))
    assert choose_interpreter(Settings(), PACKAGES).path == sys.executable
    assert places(checked(f"from sizes import S\n{KERNEL}")) == [(RULE, "k.py", 7)]


def set_file(name):
    return lambda stride: write(name, f"{stride}")


def set_presence(name, text=""):
    return lambda stride: write(name, text) if stride == 32 else Path(name).unlink(missing_ok=True)


def set_row(stride):
    with sqlite3.connect("t.db") as database:
        database.executescript(f"drop table if exists t; create table t as select {stride} as s")


INPUTS = {
    "exists": ("import os\nS = 32 if os.path.exists('flag') else 1", set_presence("flag")),
    "is_file": ("import pathlib\nS = 32 if pathlib.Path('mark').is_file() else 1", set_presence("mark")),
    "listing": ("import glob\nS = 1 + 31 * len(glob.glob('data/*.dat'))", set_presence("data/a.dat")),
    "update": ("S = int(open('both', 'r+').read())", set_file("both")),
    "shadow": ("from cfg import S", set_presence("cfg/__init__.py", "S = 32")),
    "package": ("from sizes import S", lambda stride: write("lib/site-packages/sizes.py", f"S = {stride}")),
    "database": ("import sqlite3\nS = sqlite3.connect('t.db').execute('select s from t').fetchone()[0]", set_row),
    "program": ("import subprocess\nS = int(subprocess.check_output(['cat', 'told']))", set_file("told")),
}


def test_after_any_edit_a_cached_run_equals_a_fresh_one(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path("lib/site-packages").absolute()))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    write("cfg.py", "S = 1")
    rng, strides = random.Random(1), dict.fromkeys(INPUTS, 1)
    for name, (source, edit) in INPUTS.items():
        write(f"k_{name}.py", f"{HEAD}{source}\n{KERNEL}")
        edit(1)
    order = rng.sample(sorted(INPUTS), len(INPUTS))
    for edited in ([], order[:4], order[4:] + rng.sample(order[:4], 2)):
        for name in edited:
            strides[name] = 33 - strides[name]
            INPUTS[name][1](strides[name])
        let_files_settle()
        cached = check(cache=True, ptxas="off", select=RULE)
        assert [path for _, path, _ in places(cached)] == sorted(f"k_{name}.py" for name in INPUTS if strides[name] > 1)
    assert cached.findings == check(cache=False, ptxas="off", select=RULE).findings
    assert sorted(each.input for each in cached.notices if each.transient) == ["k_database.py", "k_program.py"]


def test_a_package_of_the_users_that_is_named_numba_is_the_users():
    write("parts/numba/__init__.py", "")
    write("parts/numba/sizes.py", "WIDTH = 8")
    source = """
        from .sizes import WIDTH
        @cuda.jit(device=True)
        def look_up(table, row, label):
            return table[row * WIDTH + label]
        @cuda.jit
        def score(table, labels, out):
            own = labels[cuda.blockIdx.x]
            out[cuda.grid(1)] = look_up(table, cuda.blockIdx.x, own[cuda.threadIdx.x])
    """
    write("parts/numba/loss.py", HEAD + dedent(source))
    report = check("parts")
    assert (names(report), report.skipped) == (["score"], [])


def test_a_function_that_takes_a_group_or_a_function_is_a_device_function():
    report = checked("""
        @cuda.jit
        def with_group(grid, a):
            a[cuda.grid(1)] = 1
            grid.sync()
        @cuda.jit
        def with_function(step, a):
            step(a, cuda.grid(1))
    """)
    assert (names(report), ["device function" in each.reason for each in report.skipped]) == ([], [True, True])


def test_the_links_of_a_list_are_integers():
    (found,) = hints("""
        @cuda.jit
        def walk(heads, links, points, out):
            item = heads[cuda.grid(1)]
            while item >= 0:
                for axis in range(3):
                    out[cuda.grid(1)] += points[item, axis]
                item = links[item]
    """)
    assert "void(int32[::1], int32[::1], float32[:, ::1], float32[::1])" in found.assumes[0]


@pytest.mark.parametrize(
    "host",
    [
        "def main(a):\n    for size in (16, 32):\n        make(size)[1, size](a)\nmain(np.zeros(64))",
        "def go(size):\n    fill = make(size)\n    fill[1, size](np.zeros(64))\nfor size in (16, 32):\n    go(size)",
        "def go(size):\n    make(size)[1, size](np.zeros(64))\ngo(16)\ngo(32)",
        "small, large = make(16), make(32)\nsmall[1, 16](np.zeros(64))\nlarge[1, 32](np.zeros(64))",
    ],
)
def test_each_kernel_of_a_factory_has_only_its_own_launch(host):
    factory = "def make(tile):\n    @cuda.jit\n    def fill(a):\n        a[cuda.threadIdx.x] = tile\n    return fill\n"
    blocks = [[launch.block[0] for launch in kernel.launches] for kernel in hints(factory + host)]
    assert blocks == [[16], [32]]
