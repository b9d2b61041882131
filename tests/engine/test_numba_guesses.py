"""A finding that another plausible type would remove is a note, and one that holds for every type is not."""

import pytest

from tests.engine.test_numba import HALVE, checked

PRODUCT = """
@cuda.jit(fastmath=True)
def overlap(left, right, out):
    i = cuda.grid(1)
    total = 0j
    for k in range(left.shape[0]):
        total += left[k, i].real * right[k, i].imag - left[k, i].imag * right[k, i].real
    out[i] = total
"""
ROW_SUMS = """
@cuda.jit{signature}
def row_sums(a, out):
    i = cuda.grid(1)
    for k in range(a.shape[1]):
        out[i] += a[i, k]
"""
EVERY_FOURTH = """
@cuda.jit
def every_fourth(image, out):
    i = cuda.grid(1)
    out[i] = image[4 * i]
"""
PAIRS = """
@cuda.jit
def mix(pairs, out):
    i = cuda.grid(1)
    total = 0
    for k in range(64):
        total += pairs[2 * (i + k)] & pairs[2 * (i + k) + 1]
    out[i] = total
"""


def severities(source, rule):
    report = checked(source, select=rule)
    assert (len(report.kernels), report.errors) == (1, [])
    return {finding.severity.value for finding in report.findings}


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("", {"note"}),
        ("SINGLE = np.float32", {"warning"}),
        ("SINGLE, DOUBLE = np.float32, np.float64", {"note"}),
        ("SINGLE, table = np.float32, np.zeros(8)", {"note"}),
        ("table = np.zeros(8).astype(np.float32)", {"warning"}),
        ("SINGLE, table = np.float32, np.ones(8, dtype=float)", {"note"}),
        ("DOUBLE = np.float64", set()),
    ],
)
def test_only_a_module_with_no_other_float_settles_on_float32(host, expected):
    assert severities(f"@cuda.jit(fastmath=True)\n{HALVE}{host}", "fp64-promotion") == expected


@pytest.mark.parametrize(("host", "is_shown"), [("np.complex128", False), ("None", False), ("np.complex64", True)])
def test_fastmath_does_not_settle_the_width_of_a_complex_array(host, is_shown):
    assert ("warning" in severities(f"{PRODUCT}DTYPE = {host}", "split-access")) == is_shown


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("", {"warning"}),
        ("TYPES = np.uint8, np.float16, np.int16, np.float64", {"warning"}),
        ("def load(a):\n    return np.asfortranarray(a)", {"note"}),
        ("def make(shape):\n    return cuda.device_array(shape, order='F')", {"note"}),
    ],
)
def test_a_walk_along_rows_is_slow_for_any_dtype_but_not_in_either_order(host, expected):
    assert severities(ROW_SUMS.format(signature="") + host, "uncoalesced-access") == expected


@pytest.mark.parametrize(("order", "expected"), [("C", {"warning"}), ("F", set())])
def test_an_array_that_is_declared_with_any_order_has_that_of_its_launch(order, expected):
    kernel = ROW_SUMS.format(signature="('void(float32[:, :], float32[::1])')")
    launch = f"row_sums[8, 128](np.zeros((1024, 512), np.float32, order='{order}'), np.zeros(1024, np.float32))"
    assert severities(kernel + launch, "uncoalesced-access") == expected


@pytest.mark.parametrize(("host", "expected"), [("np.int32", {"warning"}), ("np.float32", {"note"})])
def test_integers_may_be_numpys_wide_ones(host, expected):
    assert severities(f"{PAIRS}DTYPE = {host}", "split-access") == expected


@pytest.mark.parametrize(
    ("host", "is_shown"), [("", True), ("PIXEL = np.uint8", False), ("def load():\n    import cv2", False)]
)
def test_a_module_with_images_may_pass_bytes(host, is_shown):
    assert ("warning" in severities(EVERY_FOURTH + host, "uncoalesced-access")) == is_shown
