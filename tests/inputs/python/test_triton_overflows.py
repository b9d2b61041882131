"""`index-overflow` and `fast-exp-overflow` on Triton kernels, compiled by a real Triton."""

import pytest

from tests.inputs.python.test_real_packages import check, packages  # noqa: F401

KERNELS = """
import torch
import triton
import triton.language as tl

@triton.jit
def rows(x, stride, BLOCK: tl.constexpr):
    x += tl.program_id(0) * stride  # warning
    tl.store(x + tl.arange(0, BLOCK), 1)

@triton.jit
def tiles(x, stride_m, stride_n, BLOCK: tl.constexpr):
    m = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    n = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    at = m[:, None] * stride_m  # warning
    tl.store(x + at + n[None, :] * stride_n, 1)

@triton.jit
def start_of(row, stride):
    return row * stride  # warning

@triton.jit
def by_helper(x, stride, BLOCK: tl.constexpr):
    tl.store(x + start_of(tl.program_id(axis=0), stride) + tl.arange(0, BLOCK), 1)

@triton.jit
def widened_late(x, stride, BLOCK: tl.constexpr):
    tl.store(x + (tl.program_id(0) * stride).to(tl.int64) + tl.arange(0, BLOCK), 1)  # warning

@triton.jit
def persistent(x, y, count, width, BLOCK: tl.constexpr):
    for row in tl.range(tl.program_id(0), count, tl.num_programs(0)):
        at = row * width + tl.arange(0, BLOCK)  # warning
        tl.store(y + at, tl.load(x + at))

@triton.jit
def row_sums(x, sums, width, BLOCK: tl.constexpr):
    row = tl.load(x + tl.program_id(0) * width + tl.arange(0, BLOCK))  # warning
    tl.store(sums + tl.program_id(0), tl.sum(row))

@triton.jit
def flat(x, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)  # warning
    tl.store(x + at, 1, mask=at < count)

@triton.autotune([triton.Config({"BLOCK": 128})], key=[])
@triton.jit
def tuned(x, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)  # warning
    tl.store(x + at, 1, mask=at < count)

@triton.jit
def gather(table, ids, out, WIDTH: tl.constexpr):
    row = tl.load(ids + tl.program_id(0))
    values = tl.load(table + row * WIDTH + tl.arange(0, WIDTH))  # warning
    tl.store(out + tl.program_id(0) * WIDTH + tl.arange(0, WIDTH), values)

@triton.jit
def gather_by_int64(table, ids, stride, BLOCK: tl.constexpr):
    tl.store(table + tl.load(ids + tl.program_id(0)) * stride + tl.arange(0, BLOCK), 1)

@triton.jit
def gather_by_any_type(table, ids, stride, BLOCK: tl.constexpr):
    tl.store(table + tl.load(ids + tl.program_id(0)) * stride + tl.arange(0, BLOCK), 1)  # note

@triton.jit
def scatter(x, slots, pool, x_stride, pool_stride, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(x + row * x_stride + columns)  # warning
    tl.store(pool + tl.load(slots + row) * pool_stride + columns, values)  # note

@triton.jit
def rows_of_indices(ids, counts, width, BLOCK: tl.constexpr):
    own = tl.load(ids + tl.program_id(0) * width + tl.arange(0, BLOCK))  # note
    tl.atomic_add(counts + own, 1)

@triton.jit
def one_number_a_row(x, stride):
    tl.store(x + tl.program_id(0) * stride, 1)  # note

@triton.jit
def heads(x, stride_b, stride_h, count, BLOCK: tl.constexpr):
    x += tl.program_id(0).to(tl.int64) * stride_b
    tl.store(x + tl.program_id(1) * stride_h + tl.arange(0, BLOCK), 1)  # note

@triton.jit
def widened(x, a_stride, b_stride: tl.int64, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    tl.store(x + tl.cast(row, tl.int64) * a_stride + columns, 1)
    tl.store(x + row * a_stride.to(tl.int64) + columns, 1)
    tl.store(x + row * b_stride + columns, 1)

@triton.jit
def widened_on_demand(x, stride, IS_LARGE: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    if IS_LARGE:
        row = row.to(tl.int64)
    tl.store(x + row * stride + tl.arange(0, BLOCK), 1)

@triton.jit
def flat_of_any_size(x, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, 1, mask=at < count)

@triton.jit
def small(x, stride, BLOCK: tl.constexpr):
    tl.store(x + tl.program_id(0) * stride + tl.arange(0, BLOCK), 1)

@triton.jit
def head_of_a_large_tensor(x, stride, BLOCK: tl.constexpr):
    tl.store(x + tl.program_id(0) * stride + tl.arange(0, BLOCK), 1)

@triton.jit
def slope(x):
    at = x + tl.arange(0, 128)
    power = tl.exp(-tl.load(at))
    level = 1 / (1 + power)
    tl.store(at, power * level * level)  # warning

@triton.jit
def masked(x, y):
    at = tl.arange(0, 128)
    tl.store(y + at, tl.exp(tl.load(x + at)) * (at < 64))  # warning

@triton.jit
def sound_exponentials(x, y, count):
    at = tl.arange(0, 128)
    values = tl.load(x + at, mask=at < count, other=-float("inf"))
    powers = tl.exp(values - tl.max(values, 0))
    softplus = tl.where(values > 20, values, tl.log(1 + tl.exp(values)))
    tl.store(y + at, powers / tl.sum(powers, 0) + values * tl.sigmoid(values) + softplus)

def main():
    large = torch.empty(1 << 20, 4096, dtype=torch.int8, device="cuda")
    little = torch.empty(1024, 128, device="cuda")
    ids = torch.zeros(1024, dtype=torch.int32, device="cuda")
    count = large.numel()
    flat[lambda meta: (triton.cdiv(count, meta["BLOCK"]),)](large, count, BLOCK=128)
    tuned[lambda meta: (triton.cdiv(count, meta["BLOCK"]),)](large, count)
    gather[(1024,)](large, ids, little, WIDTH=128)
    gather_by_int64[(1024,)](large, torch.zeros(1024, dtype=torch.int64), large.stride(0), BLOCK=128)
    small[(little.size(0),)](little, little.stride(0), BLOCK=128)
    head_of_a_large_tensor[(1024,)](large, large.stride(0), BLOCK=128)
"""


@pytest.mark.system
def test_each_overflow_is_found_and_its_near_misses_are_not(project, packages):  # noqa: F811
    report = check(KERNELS, python=packages, select=["index-overflow", "fast-exp-overflow"], min_severity="note")
    assert not report.errors
    lines = KERNELS.split("\n")
    marked = [(number, line.partition("  # ")[2]) for number, line in enumerate(lines, 1) if "  # " in line]
    assert sorted((finding.line, finding.severity) for finding in report.findings) == marked
    for cause in (cause for cause in report.causes if cause.rule == "index-overflow"):
        assert lines[cause.line - 1][cause.column - 1 :].startswith(("tl.program_id(", "tl.load("))


@pytest.mark.system
@pytest.mark.parametrize(("conversion", "warnings"), [("", 1), (".to(tl.int64)", 0)])
def test_a_helper_in_another_module_is_followed(project, packages, conversion, warnings):  # noqa: F811
    head = "import triton\nimport triton.language as tl\n"
    helper = f"{head}@triton.jit\ndef program_id(axis: tl.constexpr):\n    return tl.program_id(axis){conversion}"
    store = "tl.store(x + helpers.program_id(0) * stride + tl.arange(0, 128), 1)"
    text = f"{head}import helpers\n@triton.jit\ndef fill(x, stride):\n    {store}"
    report = check(text, helper, python=packages, select=["index-overflow"])
    assert (report.errors, len(report.findings)) == ([], warnings)
