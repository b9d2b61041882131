"""Updates that data makes threads meet at, totals that their launch clears, and shuffles in a short warp."""

from functools import cache
from pathlib import Path

import pytest

import ptxlint
from tests.inputs.python.test_real_packages import check, expected, packages  # noqa: F401

FOLDER = Path(__file__).with_name("updates")
RULES = ["global-race", "shared-race", "divergent-warp-sync"]
NUMBA = """
from numba import cuda

@cuda.jit("void(float32[:], float32, float32, int32[:])")
def histogram(values, low, width, counts):
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        slot = int((values[i] - low) / width)
        if 0 <= slot < counts.size:
            counts[slot] += 1  # expect: global-race

@cuda.jit("void(int64[:], float32[:], float32[:])")
def decades(years, weights, sums):
    i = cuda.grid(1)
    sums[years[i] // 10] += weights[i]  # expect: global-race

@cuda.jit("void(int64[:], float32[:], float32[:, :])")
def unravelled(order, weights, table):
    i = cuda.grid(1)
    table[order[i] // table.shape[1], order[i] % table.shape[1]] += weights[i]
"""
CHAIN = """
.version 8.0
.target sm_80
.address_size 64
.visible .entry count_roots(.param .u64 next, .param .u64 counts) {
.reg .b32 %r<3>;
.reg .b64 %rd<4>;
ld.param.u64 %rd1, [next];
ld.param.u64 %rd2, [counts];
mov.u32 %r1, %tid.x;
LINKS
mad.wide.u32 %rd3, %r1, 4, %rd2;
ld.global.u32 %r2, [%rd3];
add.s32 %r2, %r2, 1;
st.global.u32 [%rd3], %r2;
ret;
}
"""
WARP = """
import warp as wp

@wp.kernel
def count(keys: wp.array(dtype=int), counts: wp.array(dtype=int)):
    key = keys[wp.tid()]
    counts[key] = counts[key] + 1  # expect: global-race

@wp.kernel
def row_sums(table: wp.array2d(dtype=float), sums: wp.array(dtype=float)):
    row, column = wp.tid()
    sums[row] = sums[row] + table[row, column]  # expect: global-race

@wp.kernel
def atomic_by_itself(keys: wp.array(dtype=int), counts: wp.array(dtype=int)):
    counts[keys[wp.tid()]] += 1

@wp.kernel
def for_one_thread(time: wp.array(dtype=float), step: float):
    time[0] = time[0] + step

@wp.kernel
def own_row(table: wp.array2d(dtype=float)):
    row = wp.tid()
    for column in range(table.shape[1]):
        table[row, column] = table[row, column] * 2.0
"""
TRITON = """
import torch
import triton
import triton.language as tl

@triton.jit
def count(keys_ptr, counts_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    bins = counts_ptr + tl.load(keys_ptr + offsets, mask=inside, other=0)
    tl.store(bins, tl.load(bins, mask=inside, other=0) + 1, mask=inside)  # expect: global-race

@triton.jit
def total(x_ptr, total_ptr, BLOCK: tl.constexpr):
    x = tl.load(x_ptr + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))
    tl.store(total_ptr, tl.load(total_ptr) + tl.sum(x))  # expect: global-race

@triton.jit
def own_row(x_ptr, stride, BLOCK: tl.constexpr):
    row = x_ptr + tl.program_id(0) * stride + tl.arange(0, BLOCK)
    tl.store(row, tl.load(row) + 1)

def main(n):
    keys = torch.zeros(n, dtype=torch.int32)
    count[(triton.cdiv(n, 256),)](keys, keys, n, BLOCK=256)
    own_row[(n,)](torch.zeros(n, dtype=torch.float32), n, BLOCK=16)
"""


@cache
def report_of(name):
    report = ptxlint.check(FOLDER / name, select=RULES, ptxas="off", min_severity="note", cache=False)
    assert report.kernels and not report.errors
    return report


def findings_of(name, kernel):
    (symbol,) = (own.name for own in report_of(name).kernels if own.display_name.partition("(")[0] == kernel)
    return [finding for finding in report_of(name).findings if {symbol, kernel} & set(finding.kernels)]


def kernels_with_a_warning(name):
    names = [kernel.display_name.partition("(")[0] for kernel in report_of(name).kernels]
    return {kernel for kernel in names if any(found.severity != "note" for found in findings_of(name, kernel))}


def test_every_kernel_that_loses_updates_gets_one_warning():
    report = report_of("lost.cu")
    assert len(kernels_with_a_warning("lost.cu")) == len(report.kernels) == len(report.findings)


def test_no_kernel_that_may_be_sound_gets_a_warning():
    assert kernels_with_a_warning("kept.cu") == set()


def test_a_list_of_indices_is_a_note_and_a_flag_is_nothing():
    assert [finding.severity for finding in findings_of("kept.cu", "permutation")] == ["note"]
    assert findings_of("kept.cu", "flag") == []


@pytest.mark.parametrize(
    ("kernel", "reason", "advice"),
    [
        ("count", "it counts by a loaded index", "`atomicAdd(&c[index], value)`"),
        ("weighted", "rounded from a float", "`atomicAdd(&h[index], value)`"),
        ("constant_modulus", "a remainder", "atomicAdd"),
        ("bit_set", "a quotient", "`atomicOr(&set[index], value)`"),
        ("depth_buffer", "rounded from a float", "`atomicCAS` on the float's bits, or `atomicMin`"),
        ("few_elements", "5,000 updates go to at most 500 places in `h`", "atomicAdd"),
        ("beside_an_atomic", "expects this index to repeat", "atomicAdd"),
        ("wrapped_index", "the thread's own modulo a size", "atomicAdd"),
        ("count_of_matches", "whose two values match", "atomicAdd"),
        ("in_a_struct", "one element of `tally->counts`", "`atomicAdd(&tally->counts[index], value)`"),
        ("cleared_bins", "`h` is cleared in the launch that accumulates in it", "set it before the launch"),
        ("steps_by_the_grid", "steps by the number of blocks", "`blockIdx.x * blockDim.x`"),
        ("state_for_a_block", "advance one random state", "a state of its own"),
        ("cleared_by_each_block", "one block clears `t`", "set it before the launch"),
    ],
)
def test_a_finding_gives_its_reason_and_its_edit(kernel, reason, advice):
    (finding,) = findings_of("lost.cu", kernel)
    assert any(reason in text for text in (finding.message, *(evidence.text for evidence in finding.evidence)))
    assert advice in finding.help


def test_a_short_warp_counts_only_where_a_missing_lane_reaches_a_result():
    wrong = {"total_of_a_scan", "decides_a_store", "softmax", "sum_and_maximum"}
    assert kernels_with_a_warning("short_blocks.cu") == wrong
    for kernel in ("sum_of_16", "sum_of_48", "rolled_sum_of_24"):
        assert [finding.severity for finding in findings_of("short_blocks.cu", kernel)] == ["note"]
    (finding,) = findings_of("short_blocks.cu", "sum_of_48")
    assert finding.evidence[0].text == "lane 0 reads lane 16, but the block has 48 threads, so its last warp has 16"
    assert "a sum survives today" in finding.evidence[1].text
    assert not any(
        "survives" in evidence.text for evidence in findings_of("short_blocks.cu", "total_of_a_scan")[0].evidence
    )


def test_a_count_at_the_end_of_a_long_chain_of_links_is_found(tmp_path):
    link = "mad.wide.u32 %rd3, %r1, 4, %rd1;\nld.global.u32 %r1, [%rd3];\n"
    path = tmp_path / "chain.ptx"
    path.write_text(CHAIN.replace("LINKS", link * 256))
    report = ptxlint.check(path, select=["global-race"], ptxas="off", cache=False)
    assert (report.errors, [finding.rule for finding in report.findings]) == ([], ["global-race"])


def assert_warns_where_expected(text, atomic, **options):
    report = check(text, select=RULES, **options)
    assert (report.errors, [(finding.rule, finding.line) for finding in report.findings]) == ([], expected(text))
    assert all(atomic in finding.help for finding in report.findings)


def test_numba(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_warns_where_expected(NUMBA, "`cuda.atomic.add(")


@pytest.mark.system
@pytest.mark.parametrize(("text", "atomic"), [(WARP, "`wp.atomic_add("), (TRITON, "`tl.atomic_add(")], ids=["wp", "tl"])
def test_warp_and_triton(tmp_path, monkeypatch, packages, text, atomic):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    assert_warns_where_expected(text, atomic, python=packages)
