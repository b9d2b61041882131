"""One leapfrog step of the acoustic wave equation, fourth order in space, with a point source."""

from numba import cuda, float32


@cuda.jit("void(float32[:, ::1], float32[:, ::1], float32[:, ::1], int32, int32, float32)", fastmath=True)
def acoustic_wave(now, before, courant, source_z, source_x, pulse):
    ix, iz = cuda.grid(2)
    nz, nx = now.shape
    if ix < 2 or iz < 2 or ix >= nx - 2 or iz >= nz - 2:
        return
    here = now[iz, ix]
    near = now[iz, ix - 1] + now[iz, ix + 1] + now[iz - 1, ix] + now[iz + 1, ix]
    far = now[iz, ix - 2] + now[iz, ix + 2] + now[iz - 2, ix] + now[iz + 2, ix]
    laplacian = float32(4 / 3) * near - float32(1 / 12) * far - float32(5) * here
    value = here + here - before[iz, ix] + courant[iz, ix] * laplacian
    if iz == source_z and ix == source_x:
        value += pulse
    before[iz, ix] = value
