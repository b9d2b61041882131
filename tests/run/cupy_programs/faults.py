"""Each faulty line is marked. The rest are near misses."""

from pathlib import Path

import cupy as cp
import cupyx
import numpy as np
from texts import SHIFT

total = cp.RawKernel(
    r"""
extern "C" __global__ void total(const float* values, float* out) {
    atomicAdd(out, values[threadIdx.x]);
}""",
    "total",
)
double = cp.RawKernel(
    r"""
extern "C" __global__ void twice(float* values) {
    values[threadIdx.x] *= 2;  // expect: uninitialized-global
}""",
    "twice",
)
next_of = cp.ElementwiseKernel(
    "raw T table",
    "T following",
    """const int at = i + 1;
    following = table[at];  // expect: out-of-bounds
    """,
    "next_of",
)
WRITERS = (
    lambda x: x.fill(1),
    lambda x: x.set(np.ones(32, "f")),
    lambda x: x.data.memset(0, x.nbytes),
    lambda x: x.__setitem__(cp.arange(32), 1),
    lambda x: x.flat.__setitem__(slice(None), 1),
    lambda x: setattr(x, "real", 1),
    lambda x: [x.reshape(4, 8).T.__setitem__(column, 1) for column in range(8)],
    lambda x: [x[start::2].fill(1) for start in (0, 1)],
    lambda x: cp.copyto(x[::-1], 1),
    lambda x: cp.add(1, 2, x),
    lambda x: x.__imul__(0),
    lambda x: (x.fill(0), x.data.copy_from(cp.empty_like(x).data, x.nbytes), x.fill(1)),
    lambda x: cp.sum(cp.ones((2, 32), "f"), axis=0, out=x),
    lambda x: cp.dot(cp.ones((32, 2), "f"), cp.ones(2, "f"), x),
    lambda x: cp.put(x, cp.arange(32), 1),
    lambda x: cupyx.scatter_max(x, cp.arange(32), 1),
    lambda x: cp.random.default_rng().random(dtype="f", out=x),
)

for write in WRITERS:
    values = cp.empty(32, "f")
    write(values)
    total((1,), (32,), (values, cp.zeros(1, "f")))

half_written = cp.empty((4, 8), "f")
half_written[:, :4] = 1
(half_written + half_written).get()
double((1,), (32,), (cp.ascontiguousarray(half_written.ravel()),))

next_of(cp.ones(32), cp.empty(32))
cp.RawKernel(SHIFT, "shift")((1,), (32,), (cp.ones(32, "i"), cp.empty(32, "i")))
from_file = cp.RawModule(code=Path(__file__).with_name("clear.cu").read_text())
from_file.get_function("clear")((1,), (64,), (cp.empty(60, "f"),))
print("finished")
