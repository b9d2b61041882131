"""Launches from Python. CuPy and PyCUDA need not be installed. A line that is reported says how, and why."""

import re
from pathlib import Path

import pytest

import ptxlint

KERNELS = '''
import math
import numpy as np
CODE = r"""
typedef float real;
#define INDEX long long
struct Pair { float a, b; };
extern "C" {
__global__ void single(float* __restrict__ a, const float by) { a[threadIdx.x] *= by; }
__global__ void twice(double a[], double by) { a[threadIdx.x] *= by; }
__global__ void count(int* a, int n) { a[threadIdx.x] = n; }
__global__ void wide(unsigned* a, size_t n) { a[threadIdx.x] = n / 3; }
__global__ void named(real* a, INDEX n) { a[n] = 1; }
__global__ void grid(int* a, int rows, int columns) { a[rows] = columns; }
__global__ void between(int* a, int n, int* b) { a[n] = b[n]; }
__global__ void others(char* a, void* b, float4* c, Pair* d) { a[0] = *(char*)b; c->x = d->a; }
__global__ void casts(float* a, float unused) { ((double*)a)[0] = 1; }
__global__ void by_value(float* a, Pair p) { a[0] = p.a + p.b; }
}
template <typename T> __global__ void fill(T* a, T value) { a[threadIdx.x] = value; }
"""
'''
NAMES = ("single", "twice", "count", "wide", "named", "grid", "between", "others", "casts", "by_value")
FUNCTIONS = "".join(f'{name} = module.get_function("{name}")\n' for name in NAMES)
CUPY = f"""{KERNELS}
import cupy as cp
module = cp.RawModule(code=CODE, name_expressions=["fill<float>", "fill<double>"])
{FUNCTIONS}
G, B = (1,), (32,)
f32, f64, i32 = cp.ones(32, cp.float32), cp.ones(32), cp.arange(32, dtype="int32")
"""
PYCUDA = f"""{KERNELS}
import pycuda.driver as drv
from pycuda import gpuarray
from pycuda.compiler import SourceModule
module = SourceModule(CODE, no_extern_c=True)
{FUNCTIONS}
B = (32, 1, 1)
f32, i32 = gpuarray.zeros(32, np.float32), gpuarray.to_gpu(np.arange(32).astype(np.int32))
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_as_marked(text):
    Path("k.py").write_text(text)
    report = ptxlint.check("k.py", select="argument-mismatch", min_severity="note", cache=False, ptxas="off")
    assert not report.errors
    lines = text.splitlines()
    found = {lines[finding.line - 1]: f"{finding.severity}: {finding.message}" for finding in report.findings}
    marked = {line: mark for line in lines if (mark := re.search(r"# (error|warning|note): (.*)", line))}
    assert found.keys() == marked.keys()
    for line, mark in marked.items():
        assert re.match(f"{mark[1]}: .*{re.escape(mark[2])}", found[line]), (line, found[line])


def test_floats_from_an_annotation_or_an_array():
    assert_as_marked(f"""{CUPY}
def annotated(by: float):
    single(G, B, (f32, by))  # warning: a Python float
    twice(G, B, (f64, by))

def converted(by: float):
    by = convert(by)
    single(G, B, (f32, by))

def called(scale: float):
    single(G, B, (f32, scale))
called(np.float32(2))

single(G, B, (f32, f32.sum().item()))  # error: a Python float
count(G, B, (i32, i32.sum().item()))
""")


def test_the_same_fault_in_two_arguments_is_one_finding():
    Path("k.py").write_text(f"{CUPY}between(G, B, (f64, 1, f64))")
    (finding,) = ptxlint.check("k.py", select="argument-mismatch", cache=False, ptxas="off").findings
    assert "`int* a`" in finding.message
    assert "`int* b`" in finding.evidence[-1].text


def test_cupys_numbers():
    assert_as_marked(f"""{CUPY}
single(G, B, (f32, 2.5))  # error: a Python float is passed for `float by`
single(G, B, (f32, np.float64(2.5)))  # error: an `np.float64`
single(G, B, (f32, 2))  # error: a Python int
single(G, B, args=[f32, 1 / math.sqrt(f32.size)])  # error: a Python float
single(G, B, (f32,) + (2 * np.pi,))  # error: a Python float
single(G, B, (f32, np.sqrt(2)))  # error: an `np.float64`
single(G, B, (f32, f32.max()))  # error: takes its address
twice(G, B, (f64, cp.float32(2.5)))  # error: `double by`
count(G, B, (i32, len(i32) / 2))  # error: `int n`
count(G, B, (i32, 1 << 40))  # error: cannot hold it
wide(G, B, (i32, np.int32(32)))  # warning: `size_t n`
named(G, B, (f32, np.uint32(3)))  # warning: `INDEX n`
module.get_function("fill<float>")(G, B, (f32, 1.0))  # error: `float value`
single(G, B, (f32,))  # error: passes 1 argument, and the kernel has 2
single(G, B, (f32, np.float32(1), 32))  # warning: passes 3 arguments
single(G, B, (np.float32(1), f32))  # error: look out of order
single(G, B, (2.5, np.float32(1)))  # error: takes a number for an address

single(G, B, (f32, np.float32(2.5)))
single(G, B, (f32, 0.0))
single(G, B, (f32, np.float32(2) * 2))
single(G, B, (f32, f32.dtype.type(2.5)))
single(G, B, (int(f32.data.ptr), np.float32(1)))
single(G, B, (None, np.float32(1)))
single(G, B, (f32, *more()))
twice(G, B, (f64, 10**-3))
count(G, B, (i32, i32.size))
count(G, B, (i32, True))
wide(G, B, (i32, 32))
wide(G, B, (i32, f32))
casts(G, B, (f32, 2.5))
float2 = np.dtype([("a", "f4"), ("b", "f4")])
by_value(G, B, (f32, np.array((1.0, 2.0), float2)))
single(G, B, (cp.zeros(16, float2), np.float32(1)))
module.get_function("fill<double>")(G, B, (f64, 1.0))
""")


def test_cupys_arrays():
    assert_as_marked(f"""{CUPY}
one = np.float32(1)
single(G, B, (cp.zeros(32), one))  # warning: an array of float64 is passed for `float* a`
single(G, B, (cp.asarray(np.random.rand(32)), one))  # warning: float64
single(G, B, (i32, one))  # warning: int32
named(G, B, (cp.empty_like(f64).reshape(4, 8), 1))  # warning: `real* a`
count(G, B, (cp.arange(32), 1))  # warning: int64
count(G, B, (cp.argsort(f32), 1))  # warning: int64
twice(G, B, (f32, 1.0))  # error: float32
wide(G, B, (f32, 1))  # note: float32
single(G, B, (np.ones(32, np.float32), one))  # error: in the host's memory
single(G, B, (f32.get(), one))  # error: in the host's memory

single(G, B, (f64.view(cp.float32), one))
single(G, B, (f64.astype("f"), one))
single(G, B, (cp.zeros(128, cp.uint8), one))
single(G, B, (cp.zeros(16, cp.complex64), one))
single(G, B, (cp.random.random(32, cp.float32), one))
single(G, B, (cp.zeros(32, **options()), one))
single(G, B, (np.zeros_like(f32), one))
single(G, B, (f32 * 2.0, one))
count(G, B, (cp.zeros(1, cp.int64), 1))
count(G, B, (cp.zeros(32, cp.uint32), 1))
others(G, B, (f64, f64, f32, f32))
casts(G, B, (f64, one))
""")


def test_only_what_reaches_the_launch_counts():
    assert_as_marked(f"""{CUPY}
def scale(a, by=2.0):
    single(G, B, (a, by))  # error: a Python float
class Solver:
    def __init__(self):
        self.step = 0.1
        self.time = 0
    def advance(self):
        single(G, B, (f32, self.step))  # error: a Python float
        twice(G, B, (f64, self.time))
        self.time += self.step

def by_dtype(a, by):
    if a.dtype == cp.float32:
        single(G, B, (a, by))
        single(G, B, (a, 0.5))  # error: a Python float
    else:
        twice(G, B, (a, by))
by_dtype(f32, np.float32(1))
by_dtype(f64, 1.0)
def by_flag(a, is_double):
    if is_double:
        twice(G, B, (a, 1.0))
by_flag(f32, False)
def by_type(dtype):
    if dtype is np.float64:
        twice(G, B, (cp.zeros(32, dtype), 1.0))
by_type(np.float32)
@converting
def decorated(by):
    single(G, B, (f32, by))
decorated(2.5)

def stepping(a, settings={{"by": 0.5}}):
    rows, columns = a.shape
    single(G, B, (a, 1 / rows))  # error: a Python float
    for step in range(rows):
        single(G, B, (a, max(step * 0.1, 1.0)))  # error: a Python float
    by = 2
    by /= 3
    twice(G, B, (f64, by))
    single(G, B, (a, by))  # error: a Python float
    single(G, B, (a, settings["by"]))  # error: a Python float
table = {{"by": 0.5}}
table["by"] = np.float32(0.5)
single(G, B, (f32, table["by"]))

time = 1
for _ in steps():
    twice(G, B, (f64, time))
    time = 0.5
factor = 2.5
def convert():
    global factor
    factor = np.float32(factor)
convert()
single(G, B, (f32, factor))
arguments = [f32, 2.5]
arguments[1] = np.float32(2.5)
single(G, B, arguments)
(single if ask() else twice)(G, B, (f64, 1.0))
with pytest.raises(TypeError):
    single(G, B, (np.ones(32), 2.5))
""")


def test_a_type_that_the_build_chooses():
    assert_as_marked('''
import cupy as cp
import numpy as np
CODE = """
#ifndef REAL
#define REAL float
#endif
extern "C" __global__ void fill(REAL* a, REAL value) { a[threadIdx.x] = value; }"""
cp.RawKernel(CODE, "fill", options=("-DREAL=double",))((1,), (32,), (cp.zeros(32), 1.0))
cp.RawKernel(CODE, "fill")((1,), (32,), (cp.zeros(32, "f"), 1.0))  # error: `REAL value`
for name in ("float", "double"):
    kernel = cp.RawKernel(f"#define REAL {name}" + CODE, "fill")
    if name == "double":
        kernel((1,), (32,), (cp.zeros(32), 1.0))
''')


def test_pycuda():
    assert_as_marked(f"""{PYCUDA}
single(f32, 2.5, block=B)  # error: PyCUDA raises TypeError
count(i32, i32.size, block=B)  # error: PyCUDA raises TypeError
single(f32, np.float64(2.5), block=B)  # error: an `np.float64`
single(f32, block=B)  # error: passes 1 argument
single(drv.InOut(np.random.randn(32)), np.float32(1), block=B)  # warning: float64
single(np.ones(32, np.float32), np.float32(1), block=B)  # error: in the host's memory
grid(i32, np.int64(4), np.int32(8), block=B)  # error: do not lie where
host = np.random.randn(32)
plain = drv.mem_alloc(host.nbytes)
drv.memcpy_htod(plain, host)
single(plain, np.float32(1), block=B)  # warning: float64
single.prepare("Pd")  # error: `d` is passed for `float by`
grid.prepare("Pi")  # error: this format has 2 arguments
count.prepare([np.intp, np.float32])  # error: `int n`
grid.prepared_call((1, 1), B, i32.gpudata, 4)  # error: passes 2 arguments
given = (i32,)
given += (np.int32(4),)
grid(*given, block=B)  # error: passes 2 arguments

table = {{name: module.get_function(name) for name in ("single", "twice")}}
for name in table:
    table[name] = table[name].prepare(FORMATS[name])
single(f32, np.float32(2.5), block=B)
single(drv.mem_alloc(host.nbytes), np.float32(1), block=B)
single(drv.managed_zeros(32, np.float32), np.float32(1), block=B)
between(i32, np.int64(4), i32, block=B)
by_value(f32, np.float32(1), np.float32(2), block=B)
grid.prepare("P2i").prepared_call((1, 1), B, i32.gpudata, 4, 8)
twice.prepare("Pd")
twice.prepared_call((1, 1), plain, 2.5)
twice.prepared_async_call((1, 1), B, stream(), plain, 2.5)
""")


def test_pycudas_complex_numbers():
    assert_as_marked('''
import numpy as np
from pycuda.compiler import SourceModule
fill = SourceModule("""#include <pycuda-complex.hpp>
__global__ void fill(pycuda::complex<float>* a, pycuda::complex<float> value) { a[threadIdx.x] = value; }
""").get_function("fill")
fill(array(), np.complex64(1j), block=(32, 1, 1))
fill(array(), np.complex128(1j), block=(32, 1, 1))  # error: an `np.complex128`
''')


def test_numba():
    assert_as_marked("""
import numpy as np
from numba import cuda
@cuda.jit("void(float32[::1], float32)")
def fill(a, value):
    a[cuda.grid(1)] = value
@cuda.jit(["void(float32[::1])", "void(float64[::1])"])
def either(a):
    a[cuda.grid(1)] = 0
@cuda.jit
def lazy(a, value):
    a[cuda.grid(1)] = value
@cuda.jit
def any_number(a, *values):
    a[cuda.grid(1)] = values[0]
f32, f64 = cuda.device_array(32, np.float32), cuda.to_device(np.zeros(32))
fill[1, 32](f32)  # error: passes 1 argument, and the kernel has 2
lazy.forall(32)(f32, 1, 2)  # warning: passes 3 arguments
fill[1, 32](f64, 1)  # warning: an array of float64 is passed for `float32[::1] a`

fill[1, 32](f32, 2.5)
fill[1, 32](np.ones(32, "f"), 1)
fill[1, 32](*more())
either[1, 32](f64)
lazy[1, 32](f64, 1)
any_number[1, 32](f32, 1, 2)
""")
