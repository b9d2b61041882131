"""Arc length of the parabola y = x * x / 2. Each thread takes one arc, and each arc has its own number of panels."""

import math

from numba import cuda, float32


@cuda.jit("void(int32[::1], float32[::1], float32)")
def arc_length(panels, length, width):
    arc = cuda.grid(1)
    if arc >= panels.size:
        return
    total = float32(0)
    for k in range(panels[arc]):  # expect: divergent-loop
        x = (float32(k) + float32(0.5)) * width
        total += math.sqrt(float32(1) + x * x)
    length[arc] = total * width
