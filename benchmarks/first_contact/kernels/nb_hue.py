"""The hue and saturation of an RGB image."""

from numba import cuda


@cuda.jit("void(float32[:, :, ::1], float32[:, ::1], float32[:, ::1])")
def hue_and_saturation(rgb, hue, saturation):
    x, y = cuda.grid(2)
    if y >= rgb.shape[0] or x >= rgb.shape[1]:
        return
    r = rgb[y, x, 0]
    g = rgb[y, x, 1]
    b = rgb[y, x, 2]
    brightest = max(r, g, b)
    chroma = brightest - min(r, g, b)
    if chroma == 0:
        angle = 0.0
    elif brightest == r:
        angle = (60 * (g - b) / chroma + 360) % 360
    elif brightest == g:
        angle = 60 * (b - r) / chroma + 120
    else:
        angle = 60 * (r - g) / chroma + 240
    hue[y, x] = angle
    saturation[y, x] = chroma / brightest if brightest > 0 else 0
