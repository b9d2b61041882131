"""Arc length of the parabola y = x * x / 2. A warp shares the panels of one arc, so its lanes finish together."""

import math

from numba import cuda, float32


@cuda.jit("void(int32[::1], float32[::1], float32)")
def arc_length(panels, length, width):
    arc = cuda.grid(1) // 32
    lane = cuda.threadIdx.x % 32
    if arc >= panels.size:
        return
    total = float32(0)
    for k in range(lane, panels[arc], 32):
        x = (float32(k) + float32(0.5)) * width
        total += math.sqrt(float32(1) + x * x)
    for step in range(5):
        total += cuda.shfl_down_sync(0xFFFFFFFF, total, 16 >> step)
    if lane == 0:
        length[arc] = total * width
