"""Planar RGB to YUV. Each store might overwrite the inputs, so the compiler loads them again for the next line."""

from numba import cuda, float32


@cuda.jit("void(float32[::1], float32[::1], float32[::1], float32[::1], float32[::1], float32[::1])")
def to_yuv(r, g, b, y, u, v):
    i = cuda.grid(1)
    if i < r.size:
        y[i] = float32(0.299) * r[i] + float32(0.587) * g[i] + float32(0.114) * b[i]
        u[i] = float32(-0.147) * r[i] - float32(0.289) * g[i] + float32(0.436) * b[i]  # expect: redundant-load
        v[i] = float32(0.615) * r[i] - float32(0.515) * g[i] - float32(0.100) * b[i]  # expect: redundant-load
