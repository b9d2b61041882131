"""The sizes of a Python launch as formulas, and those that reach its block or its grid with no bound."""

import re

import pytest

from ptxlint.core.formulas import evaluate, unknowns
from ptxlint.inputs.python.evaluate.origins import Tracer
from ptxlint.inputs.python.signature.launches import find_launches, read_launch
from ptxlint.inputs.python.signature.sizes import with_ranks
from ptxlint.inputs.python.strings.launches import Launches, find_uses
from ptxlint.inputs.python.strings.sites import find_sites
from ptxlint.inputs.python.worker.messages import SeenUnclamped as Size

HEAD = """\
import math, sys
import cupy as cp
import numpy as np
from numba import cuda
from pycuda import driver, gpuarray
"""


@pytest.fixture
def numba(opened):
    def read(body, parameters="a, b, n, threads"):
        project, module = opened(f"{HEAD}def f({parameters}):\n    " + body.replace("\n", "\n    "))
        return [each for site in find_launches(module, Tracer(project)) for each in read_launch(site, project)]

    return read


@pytest.fixture
def cupy(opened):
    def read(body):
        body = f"k = cp.RawKernel('', 'k')\nother = cp.RawKernel('', 'other')\n{body}"
        project, module = opened(f"{HEAD}def f(a, n):\n    " + body.replace("\n", "\n    "))
        sites = find_sites(module.source)
        uses = find_uses({module: module.source.calls}, project.tracer, sites)
        (use,) = (use for found in uses.values() for use in found)
        (launch,), _ = Launches(project, sites).read(use, sites[0], is_constant=True)
        return launch

    return read


def plain(formula):
    """Without the suffixes of the names."""
    if isinstance(formula, tuple):
        return tuple(map(plain, formula))
    return re.sub(r"#\d+", "", formula) if isinstance(formula, str) else formula


@pytest.mark.parametrize(
    ("body", "size"),
    [
        ("k[1, a.shape[0]](a)", Size("a.shape[0]")),
        ("k[1, len(a)](a)", Size("len(a)")),
        ("k[1, a.size](a)", Size("a.size")),
        ("k[1, a.shape](a)", Size("a.shape[0]")),
        ("rows, columns = a.shape\nk[rows, columns](a)", Size("columns")),
        ("k[1, n](a, n)", Size("n")),
        ("k[1, n](cuda.device_array(n))", Size("n", may_be_chosen=True)),
        ("k[1, len(a) // 2](a)", Size("len(a)", 2)),
        ("k[1, (len(a) + 31) // 32 * 32](a)", Size("len(a)")),
        ("k[1, max(32, len(a))](a)", Size("len(a)")),
        ("if len(a) == 0:\n    return\nk[1, len(a)](a)", Size("len(a)")),
        ("assert a.shape == b.shape\nk[1, len(a)](a, b)", Size("len(a)")),
        ("assert isinstance(a, np.ndarray)\nk[1, len(a)](a)", Size("len(a)")),
        ("c = np.load('c.npy')\nk[1, len(c)](c)", Size("len(c)")),
        ("count = int(sys.argv[1])\nk[1, count](a, count)", Size("count")),
        ("k[1, min(len(a), 2048)](a)", Size("len(a)", most=2048)),
        ("k[1, (min(len(a), 64), 32)](a)", Size("len(a)", most=64)),
        ("k[1, 2 * min(len(a), 1024)](a)", Size("len(a)", 1, 2, most=2048)),
        ("k[1, 2 ** math.ceil(math.log2(len(a)))](a)", Size("len(a)")),
        ("k[1, 1 << (len(a) - 1).bit_length()](a)", Size("len(a)")),
        ("k[4, n](a, 4 * n)", Size("n", may_be_chosen=True)),
        ("k[1, min(1 << (len(a) - 1).bit_length(), 1024)](a)", None),
        ("k[1, min(len(a), 4096) // 4](a)", None),
        ("k[1, min(len(a), 32) * min(len(b), 32)](a, b)", None),
        ("k[1, threads](a, threads)", None),
        ("k[1, n](a)", None),
        ("k[(len(a) + n - 1) // n, n](a, n)", None),
        ("k[1, min(len(a), 256)](a)", None),
        ("k[1, len(a) // n](a)", None),
        ("k[1, len(a) % 1024](a)", None),
        ("assert len(a) <= 1024\nk[1, len(a)](a)", None),
        ("assert 0 < len(a) <= 1024\nk[1, len(a)](a)", None),
        ("assert a.size <= 1024\nk[1, len(a)](a)", None),
        ("assert len(a) in (32, 64)\nk[1, len(a)](a)", None),
        ("assert a.shape == (8, 8)\nk[1, len(a)](a)", None),
        ("if len(a) > 1024 or n:\n    raise ValueError\nk[1, len(a)](a)", None),
        ("if fits(a):\n    k[1, len(a)](a)", None),
        ("size = len(a)\nif size > 1024:\n    size = 1024\nk[1, size](a)", None),
        ("size = len(a)\nwhile size > 1024:\n    size //= 2\nk[1, size](a)", None),
        ("k[1, len(a) if len(a) < 1024 else 1024](a)", None),
        ("c = np.eye(4)\nk[1, len(c)](c)", None),
        ("k[1, cuda.get_current_device().MAX_THREADS_PER_BLOCK](a)", None),
    ],
)
def test_a_size_that_reaches_the_block(numba, body, size):
    assert {launch.unclamped_block[0] for launch in numba(body)} == {size}


@pytest.mark.parametrize("rows", ["(len(a) + 15) // 16", "math.ceil(len(a) / 16)", "-(-len(a) // 16)"])
def test_a_size_that_reaches_the_grid(numba, rows):
    (launch,) = numba(f"k[(1, {rows}), (16, 16)](a)")
    assert launch.unclamped_grid == (None, Size("len(a)", 16), None)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_the_size_of_an_array_is_the_product_of_the_extents_of_its_rank(numba, rank):
    (launch,) = numba("out = cuda.device_array_like(a)\nk[(a.size + 127) // 128, 128](cuda.to_device(a), out, len(a))")
    sizes = with_ranks(launch.host_sizes[0], {0: rank, 1: rank})
    assert sizes.shapes[0] == sizes.shapes[1]
    assert sizes.arguments == (None, None, sizes.shapes[0][0])
    assert set(unknowns(*sizes.grid)) == set(sizes.shapes[0])
    assert evaluate(sizes.grid[0], dict.fromkeys(sizes.shapes[0], 100)) == -(-(100**rank) // 128)


def test_what_the_host_asserts_is_a_condition(numba):
    (launch,) = numba("assert n % 64 == 0 and b.ready\nk[n // 64, 64](cuda.device_array(n))")
    assert plain(launch.host_sizes[0].conditions) == (("==", ("mod", "n", 64), 0),)


def test_a_test_that_has_no_formula_withdraws_the_sizes(numba):
    (launch,) = numba("assert is_whole_tiles(n)\nk[(n + 63) // 64, 64](cuda.device_array(n))")
    assert launch.host_sizes == ()


def test_a_length_that_is_only_likely_is_no_shape(numba):
    (launch,) = numba("k[1, 64](a[:n], np.concatenate((a, b), axis=1))")
    assert launch.host_sizes[0].shapes == (None, None)


@pytest.mark.parametrize(
    ("array", "allocation", "shape"),
    [
        ("cp.zeros(1000, cp.float32)", (4000,), None),
        ("cp.zeros((n, 3))", (("*", ("*", "n", 3), 8),), None),
        ("cp.asarray(np.ones(n, dtype='i2'))", (("*", "n", 2),), None),
        ("cp.empty(a.shape, cp.float32)", (("*", "a.size", 4),), None),
        ("cp.empty_like(a)", None, ("a.size",)),
        ("a", None, ("a.size",)),
        ("cp.zeros(1000, a.dtype)", None, None),
        ("cp.zeros((8, 8), cp.float32)[0]", None, None),
        ("cp.asarray(cp.zeros(64, cp.float32)[:8]).ravel()", None, None),
        ("np.int32(n)", None, None),
        ("driver.In(np.ones(1000, np.float32))", (4000,), None),
        ("driver.mem_alloc(np.ones(n).nbytes)", (("*", "n", 8),), None),
        ("driver.mem_alloc(a.nbytes)", None, ("a.size",)),
        ("driver.mem_alloc(4 * n)", (("*", 4, "n"),), None),
        ("gpuarray.zeros((n, 2), np.int16)", (("*", ("*", "n", 2), 2),), None),
    ],
)
def test_the_memory_behind_a_pointer(cupy, array, allocation, shape):
    (sizes,) = cupy(f"k((1,), (64,), ({array},))").host_sizes
    assert (plain(sizes.allocations), plain(sizes.shapes)) == ((allocation,), (shape,))


@pytest.mark.parametrize(
    ("before", "may_opt_in", "opted_in"),
    [
        ("pass", False, None),
        ("k.max_dynamic_shared_size_bytes = 64 * 1024", True, 65536),
        ("k.max_dynamic_shared_size_bytes = 65536\nk.max_dynamic_shared_size_bytes = 98304", True, 98304),
        ("k.set_attribute(function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, 65536)", True, 65536),
        ("other.max_dynamic_shared_size_bytes = 65536", False, None),
        ("a.max_dynamic_shared_size_bytes = 65536", True, 65536),
        ("k.max_dynamic_shared_size_bytes = n", True, None),
        ("k.max_dynamic_shared_size_bytes = 65536\ndriver.funcSetAttribute(k.kernel.ptr, 8, n)", True, None),
    ],
)
def test_how_much_shared_memory_is_opted_in_to(cupy, before, may_opt_in, opted_in):
    launch = cupy(f"{before}\nk((1,), (64,), (a,), shared_mem=98304)")
    assert (launch.may_opt_in, launch.opted_in_bytes) == (may_opt_in, opted_in)


@pytest.mark.parametrize(("amount", "exceeds"), [("4 * n", True), ("8 * n", False), ("len(a)", False)])
def test_an_opt_in_that_is_computed_from_the_same_size(cupy, amount, exceeds):
    launch = cupy(f"k.max_dynamic_shared_size_bytes = {amount}\nk((1,), (64,), (a,), shared_mem=8 * n)")
    assert launch.exceeds_opt_in == exceeds


def test_shared_memory_that_grows_with_the_problem(cupy):
    assert cupy("k((1,), (64,), (a,), shared_mem=4 * a.size)").unclamped_shared == Size("a.size", 1, 4)
