"""CUDA's math functions, as nvcc compiles them. The accurate ones are built on approximate instructions too."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.gpu.opcodes.forms import Bound, Form, kinds

UNARY = (
    *("exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "sqrt", "rsqrt", "cbrt", "rcbrt"),
    *("sin", "cos", "tan", "sinpi", "cospi", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("erf", "erfc", "erfinv", "erfcx", "normcdf", "normcdfinv", "tgamma", "round", "rint", "logb"),
)
BINARY = ("pow", "atan2", "hypot", "fmod", "remainder", "fdim", "nextafter")
# Either side may be 2 ulps from the true value, and ptxas fuses some products that the executor does not.
BOUND = Bound(4)

_KERNEL = """
extern "C" __global__ void call_{function}(const {scalar}* sources, {scalar}* results, char* cells) {{
    const int stride = 8 / sizeof({scalar}), thread = blockIdx.x * blockDim.x + threadIdx.x;
    sources += thread * stride * {arity};
    results[thread * stride] = {function}({arguments});
}}
"""


def compiled(source: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "library.cu").write_text(source)
        subprocess.run(["nvcc", "-arch=sm_90", "-ptx", "library.cu"], cwd=folder, check=True)
        return Path(folder, "library.ptx").read_text()


def forms() -> Iterator[Form]:
    for name, scalar, suffix in (("f32", "float", "f"), ("f64", "double", "")):
        arities = {f"{function}{suffix}": 1 if function in UNARY else 2 for function in (*UNARY, *BINARY)}
        arguments = {1: "sources[0]", 2: "sources[0], sources[stride]"}
        kernels = [
            _KERNEL.format(function=function, scalar=scalar, arity=arity, arguments=arguments[arity])
            for function, arity in arities.items()
        ]
        ptx = compiled("".join(kernels))
        for function, arity in arities.items():
            yield Form(function, ptx, kinds([name]), kinds([name] * arity), BOUND, kernel=f"call_{function}")
