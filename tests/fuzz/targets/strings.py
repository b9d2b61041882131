"""CUDA C++ in Python strings. The worker evaluates these, so they and the words put into them touch no file."""

from tests.fuzz.checking import check_files
from tests.fuzz.damage import damaged_text

_SEEDS = (
    '''
import cupy as cp
STEP = 32
code = f"""
extern "C" __global__ void k(float* a, int n) {{
    a[threadIdx.x * {STEP}] = 1;  // ptxlint: ignore[branch]
}}"""
k = cp.RawKernel(code, "k", options=("-DN=4", "--use_fast_math"))
k((4, 2), (STEP, 8), (cp.zeros(64, cp.float32), cp.int32(7)), shared_mem=128)
module = cp.RawModule(code=code, name_expressions=["k<float>"])
module.get_function("k<float>")(grid=(1,), block=(64,), args=(None, 1))
''',
    """
from string import Template
from pycuda.compiler import SourceModule
from pycuda.elementwise import ElementwiseKernel
class Maker:
    def __init__(self, size, dtype="float"):
        self.size = size
        text = Template("__global__ void k($T* a) {\\n a[threadIdx.x * ${n}] = 1; }").substitute(T=dtype, n=size)
        for i in range(2):
            text += "// %d\\n" % i
        self.k = SourceModule(text, no_extern_c=False, include_dirs=["inc"]).get_function("k")
    def run(self, a):
        self.k(a, block=(self.size, 1, 1), grid=(2, 1), shared=16)
        self.k.prepared_call((1, 1), (32, 1, 1), a)
add = ElementwiseKernel("float a, float *x", "x[i] += a", "add", preamble="")
""",
    """
import cupy
from torch.utils.cpp_extension import load_inline
TEMPLATE = "{% if a %}__global__ void j({{ T }}* a) {\\n a[{{ n }}] = 1; }{% else %}{% endif %}"
OTHER = b"texture<float, 2> t; __global__ void p(%(T)s* a) {\\n a[0] = tex2D(t, 1, 2); }"
parts = ["#include <torch/extension.h>", "__global__ void k(float* a) {", "a[0] = 1; }"]
parts.append("void go(torch::Tensor a) { k<<<1, 64>>>(a.data_ptr<float>()); }")
load_inline("m", "", cuda_sources=parts, extra_cuda_cflags=["-O3"])
scale = cupy.ElementwiseKernel("T x, raw float32 y, int32 n", "T z", "z = x * y[i % n]", "scale")
scale(cupy.ones(4, dtype=cupy.float64), cupy.ones(4, "f"), 3)
def make(a):
    return cupy.RawKernel("\\n".join(parts).replace("float", str(a.dtype)), name="k")
""",
)
_WORDS = (
    *(
        "None",
        "True",
        "[]",
        "()",
        "{}",
        "''",
        "b''",
        "...",
        "[None]",
        "(1, 2, 3, 4)",
        "1.5",
        "-3",
        "unknown",
        "*a",
        "**a",
    ),
    *("'\\ud83d'", "'\\0'", "'k'", "['-I']", "['-D\\0']", "(lambda: 1)", "{1: 2}", "[[1]]", "1j", "raw", "object"),
)


def seeds():
    return list(_SEEDS)


def mutated(text, random):
    """One that is not Python would reach only the parser."""
    for _ in range(20):
        changed = damaged_text(text, random, _WORDS)
        try:
            compile(changed, "k.py", "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        break
    return changed


def check(text):
    check_files({"k.py": text})
