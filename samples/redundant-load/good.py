"""Planar RGB to YUV. The inputs are read once, before the first store."""

from numba import cuda, float32


@cuda.jit("void(float32[::1], float32[::1], float32[::1], float32[::1], float32[::1], float32[::1])")
def to_yuv(r, g, b, y, u, v):
    i = cuda.grid(1)
    if i < r.size:
        red, green, blue = r[i], g[i], b[i]
        y[i] = float32(0.299) * red + float32(0.587) * green + float32(0.114) * blue
        u[i] = float32(-0.147) * red - float32(0.289) * green + float32(0.436) * blue
        v[i] = float32(0.615) * red - float32(0.515) * green - float32(0.100) * blue
