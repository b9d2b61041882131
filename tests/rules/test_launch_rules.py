"""The rules that judge a launch's own numbers: `launch-limit`, `block-size` and `index-overflow`."""

from typing import NamedTuple

import pytest

import ptxlint
from ptxlint.analysis.kernel import Launched
from ptxlint.core.block import legal_block
from ptxlint.core.finding import Frame
from ptxlint.core.launch import Launch, Unclamped
from ptxlint.core.remedy import WidenIndex
from ptxlint.rules import block_size
from ptxlint.rules.checks import CHECKS
from ptxlint.rules.registry import all_rules
from ptxlint.rules.severity import severity_of, with_savings
from ptxlint.toolchain.find import tool_candidates
from ptxlint.toolchain.machine import MachineFunction
from tests.rules.snippets import IN_BOUNDS, LOAD_INTEGER, address, around, loop, when
from tests.support import findings, kernel, severities

KB = 1024
TILE = ".shared .align 4 .b8 tile[4096]; .extern .shared .align 4 .b8 rest[];"
USES_TILE = "st.shared.u32 [tile], %t; bar.sync 0;"


class Case(NamedTuple):
    expected: str
    body: str
    launch: Launch
    directives: str
    machine: MachineFunction | None


def case(expected, body=None, block=(256, 1, 1), grid=(4, 1, 1), n=None, m=None, directives="", ptxas=None, **launch):
    """`ptxas` is the architecture, and the registers that ptxas gives a thread there."""
    launch = Launch(block, grid, arguments=(None, None, None, n, m), **{"frame": Frame("k.cu", 9), **launch})
    machine = ptxas and MachineFunction(ptxas[1], 0, 0, 0, 0, set(), set(), {}, {}, set(), arch=ptxas[0])
    return Case(expected, around() if body is None else body, launch, directives, machine)


def store_at(offset, widen="mul.wide.s32 %rd5, %r5, 4;"):
    """`offset` sets `%r5`, and may read the block's index in `%r198`."""
    return f"{offset} {widen} add.s64 %rd5, %c, %rd5; st.global.u32 [%rd5], %t;"


ROW = "mad.lo.s32 %r5, %r198, %n, %t;"
UNSIGNED = "mul.wide.u32 %rd5, %r5, 4;"
WIDE_ROW = "ld.param.u64 %rd6, [k_param_1]; cvt.u64.u32 %rd7, %r198; mul.lo.s64 %rd8, %rd7, %rd6;"
EACH_ROW = loop(store_at("mad.lo.s32 %r5, %r9, %n, %t;"), "%r198", "add.s32 %r9, %r9, 4;", "setp.lt.s32 %p9, %r9, %m;")
GRID_STRIDE = loop(address(5, "%c", "%r9") + "st.global.u32 [%rd5], %t;", "%i", "add.s32 %r9, %r9, 1024;")
OPEN = (None, 1, 1)
N = Unclamped("n")

CASES = {
    "launch-limit": {
        "a square block": case("error", block=(64, 64, 1)),
        "too many along the known axes": case("error", block=(None, 64, 32)),
        "too deep": case("error", block=(1, 1, 128)),
        "a tall grid": case("error", grid=(1, 65536, 1)),
        "an empty grid": case("error", grid=(0, 1, 1)),
        "over its bounds": case("error", directives=".maxntid 128"),
        "over its bounds, by an option": case("warning", directives=".maxntid 128", frame=None),
        "not the required block": case("error", directives=".reqntid 16, 16"),
        "a required block that is too large": case("error", block=(None,) * 3, directives=".reqntid 2048", frame=None),
        "registers": case("warning", block=(1024, 1, 1), ptxas=("sm_90", 65)),
        "registers of the fullest scheduler": case("warning", block=(288, 1, 1), ptxas=("sm_90", 176)),
        "static and dynamic": case("error", USES_TILE, shared_bytes=45 * KB, may_opt_in=False),
        "more than any GPU has": case("error", shared_bytes=328 * KB),
        "oversized, and never allowed to be": case("error", shared_bytes=256 * KB, may_oversize=False),
        "oversized, on a GPU that has no such mode": case("warning", shared_bytes=256 * KB),
        "oversized, on sm_107": case("", shared_bytes=327 * KB, ptxas=("sm_107", 32)),
        "more than this GPU has": case("warning", shared_bytes=100 * KB, ptxas=("sm_86", 32)),
        "over the opt-in": case("error", shared_bytes=96 * KB, opted_in_bytes=64 * KB),
        "an opt-in with no room": case("warning", USES_TILE, shared_bytes=96 * KB, opted_in_bytes=227 * KB),
        "over a run-time opt-in": case("warning", exceeds_opt_in=True),
        "a problem's size as the block": case("warning", block=OPEN, unclamped_block=(N, None, None)),
        "a size that may be chosen": case(
            "note", block=OPEN, unclamped_block=(N._replace(may_be_chosen=True), None, None)
        ),
        "rows along y": case("note", grid=(1, None, 1), unclamped_grid=(None, N, None)),
        "rows that fit by default": case(
            "note", grid=(1, None, 1), unclamped_grid=(None, N._replace(by_default=65535), None)
        ),
        "too many rows by default": case(
            "warning", grid=(1, None, 1), unclamped_grid=(None, N._replace(by_default=65536), None)
        ),
        "shared memory that grows": case("note", unclamped_shared=N, may_opt_in=False),
        "shared memory that outgrows the opt-in": case("note", unclamped_shared=N, opted_in_bytes=64 * KB),
        "just the opt-in, and static arrays": case("", USES_TILE, shared_bytes=96 * KB, opted_in_bytes=96 * KB),
        "the largest opt-in": case("", shared_bytes=96 * KB, opted_in_bytes=227 * KB),
        "a small opt-in that need not be made": case("", shared_bytes=32 * KB, opted_in_bytes=16 * KB),
        "a problem's size under a stated block": case("", unclamped_block=(N, None, None)),
        "many rows by default along x": case(
            "", grid=OPEN, unclamped_grid=(N._replace(by_default=1 << 20), None, None)
        ),
        "rows along x": case("", grid=OPEN, unclamped_grid=(N, None, None)),
        "tiles too large for an int to outgrow": case(
            "", grid=(1, None, 1), unclamped_grid=(None, Unclamped("n", 1 << 16), None)
        ),
        "rows along a stated y": case("", unclamped_grid=(None, N, None)),
        "shared memory that grows, and an unknown opt-in": case("", unclamped_shared=N),
        "shared memory that is kept to the opt-in": case(
            "", unclamped_shared=N._replace(most=64 * KB), opted_in_bytes=64 * KB
        ),
        "the largest block": case("", block=(32, 32, 1)),
        "the deepest block": case("", block=(4, 4, 64)),
        "a block of run-time size": case("", block=(None, None, 1)),
        "nothing known": case("", block=(None,) * 3, grid=(None,) * 3, frame=None),
        "the tallest grid": case("", grid=(1, 65535, 65535)),
        "a wide grid": case("", grid=(1 << 30, 1, 1)),
        "at its bounds": case("", directives=".maxntid 256"),
        "within bounds of another shape": case("", block=(16, 16, 1), directives=".maxntid 256, 1, 1"),
        "the required block": case("", block=(16, 16, 1), directives=".reqntid 16, 16"),
        "all the registers": case("", block=(1024, 1, 1), ptxas=("sm_90", 64)),
        "a small block of many registers": case("", ptxas=("sm_90", 255)),
        "registers without ptxas": case("", block=(1024, 1, 1)),
        "exactly 48 KB": case("", USES_TILE, shared_bytes=44 * KB, may_opt_in=False),
        "an array that this kernel does not use": case("", shared_bytes=48 * KB, may_opt_in=False),
        "opted in": case("", shared_bytes=99 * KB, ptxas=("sm_86", 32)),
        "opted in, on an unknown GPU": case("", shared_bytes=200 * KB),
    },
    "block-size": {
        "eight threads": case("warning", block=(8, 1, 1), grid=(65536, 1, 1)),
        "four by four": case("warning", block=(4, 4, 1), grid=(64, 64, 1)),
        "a thread for each item": case("warning", block=(1, 1, 1), grid=OPEN),
        "a team of sixteen": case("note", around(USES_TILE), block=(16, 1, 1), grid=OPEN),
        "one thread": case("", block=(1, 1, 1), grid=(1, 1, 1)),
        "a few small blocks": case("", block=(8, 1, 1), grid=(64, 1, 1)),
        "most of a warp": case("", block=(24, 1, 1), grid=(65536, 1, 1)),
        "a warp": case("", block=(8, 4, 1), grid=(65536, 1, 1)),
        "an open axis": case("", block=(8, None, 1), grid=(65536, 1, 1)),
        "an open grid that the kernel ignores": case("", block=(1, 1, 1), grid=(1, None, 1)),
        "an illegal block": case("", block=(0, 1, 1), grid=(65536, 1, 1)),
    },
    "index-overflow": {
        "a row of unknown width": case("note", store_at(ROW)),
        "a loaded row": case("note", LOAD_INTEGER + store_at("mul.lo.s32 %r5, %r2, %n;"), n=64),
        "past 2^31": case("warning", store_at(ROW), grid=(4096, 1, 1), n=1 << 20),
        "past 2^32, unsigned": case("warning", store_at(ROW, UNSIGNED), grid=(4097, 1, 1), n=1 << 20),
        "a constant width": case("warning", store_at("shl.b32 %r5, %r198, 20;"), grid=(4096, 1, 1)),
        "the last of a block's rows": case("warning", EACH_ROW, n=1 << 20, m=4096),
        "beside a 64-bit stride": case("warning", WIDE_ROW + store_at(ROW)),
        "a counter's last step": case("warning", GRID_STRIDE, n=(1 << 31) - 100),
        "a launch that fits": case("", store_at(ROW), grid=(2048, 1, 1), n=1 << 20),
        "past 2^31, unsigned": case("", store_at(ROW, UNSIGNED), grid=(4096, 1, 1), n=1 << 20),
        "rows that fit": case("", EACH_ROW, n=1 << 20, m=2048),
        "a 64-bit stride and a launch that fits": case("", WIDE_ROW + store_at(ROW), n=4096),
        "the grid's index": case("", grid=OPEN),
        "a linear block index": case("", store_at("mov.u32 %r1, %nctaid.y; mul.lo.s32 %r5, %r198, %r1;"), grid=OPEN),
        "the thread's index": case("", store_at("mul.lo.s32 %r5, %t, %n;")),
        "two sizes": case("", store_at("mad.lo.s32 %r5, %m, %n, %t;")),
        "widened first": case("", store_at("", "mul.wide.s32 %rd5, %r198, %n;"), grid=(4096, 1, 1), n=1 << 20),
        "a hash": case("", store_at("mul.lo.s32 %r4, %i, %n; and.b32 %r5, %r4, 1023;"), n=1 << 30),
        "no address": case("", "mul.lo.s32 %r5, %i, %n; cvt.s64.s32 %rd5, %r5; st.global.u64 [%c], %rd5;"),
        "blocks that a guard stops": case("", when(IN_BOUNDS, store_at("shl.b32 %r5, %i, 20;")), grid=(99, 1, 1), n=99),
        "an unknown bound on the block": case(
            "", when("setp.lt.s32 %p1, %r198, %m;", store_at("shl.b32 %r5, %r198, 20;")), grid=(4096, 1, 1)
        ),
        "a counter with room": case("", GRID_STRIDE, n=(1 << 31) - 2048),
        "a counter to an unknown bound": case("", GRID_STRIDE),
    },
}


def diagnoses(rule, each):
    checked = kernel(each.body, before=TILE, directives=each.directives)
    checked.machine = each.machine
    launched = Launched(checked, each.launch, legal_block(each.launch.block) or (256, 1, 1))
    return list(CHECKS[rule].check_launch(launched))


@pytest.mark.parametrize(("rule", "name"), [(rule, name) for rule in CASES for name in CASES[rule]])
def test_case(rule, name):
    found = with_savings(diagnoses(rule, CASES[rule][name]))
    assert " ".join(severity_of(all_rules()[rule], each) for each in found) == CASES[rule][name].expected


@pytest.mark.parametrize("rule", CASES)
def test_a_rule_has_more_silent_cases_than_firing_ones(rule):
    assert 2 * sum(bool(each.expected) for each in CASES[rule].values()) < len(CASES[rule])


def test_the_advised_block_and_registers_fit():
    (found,) = diagnoses("launch-limit", CASES["launch-limit"]["registers"])
    assert "at most 896 threads" in found.advice.plain
    assert "max_registers=64" in found.advice.numba
    assert not diagnoses("launch-limit", case("", block=(896, 1, 1), ptxas=("sm_90", 65)))


def test_an_unclamped_size_is_named_with_the_value_at_which_the_launch_fails():
    sizes = (Unclamped("width", divisor=4), Unclamped("height"), None)
    (found,) = diagnoses("launch-limit", case("", block=(None, None, 2), unclamped_block=sizes))
    assert found.label == "this launch fails once `width * height` is over 2,048"


@pytest.mark.parametrize(
    ("launch", "is_swapped"),
    [
        (case("", block=(4096, 1, 1), grid=(256, 1, 1), n=1 << 20), True),
        (case("", block=(4096, 1, 1), grid=(256, 1, 1), n=4096), False),
        (case("", block=OPEN, grid=(256, 1, 1), unclamped_block=(Unclamped("n", 256), None, None)), True),
        (case("", block=OPEN, grid=(256, 1, 1), unclamped_block=(N, None, None)), False),
    ],
)
def test_a_grid_and_a_block_that_are_swapped(launch, is_swapped):
    (found,) = diagnoses("launch-limit", launch)
    assert ("give the grid first" in found.advice.plain) == is_swapped


def test_an_overflow_names_its_thread_its_offset_and_a_remedy():
    (found,) = diagnoses("index-overflow", CASES["index-overflow"]["past 2^31"])
    assert found.evidence[0].text.startswith(f"thread 255 of the last block needs the offset {(4095 << 20) + 255:,},")
    assert found.cause.remedy == WidenIndex()


def test_bare_ptx_is_judged_under_the_stated_block():
    assert [each.rule for each in findings(around(), "launch", directives=".maxntid 128", block=256)] == [
        "launch-limit"
    ]
    assert [each.rule for each in findings(around(), "launch", directives=".reqntid 8")] == ["block-size"]


INTENT = """
__device__ size_t start_of(int row, int width)
{
    return row * width;  // warning
}
__device__ int narrow_start_of(int row, int width) { return row * width; }  // note
__global__ void helper(float* a, int w) { a[start_of(blockIdx.x, w) + threadIdx.x] = 1; }
__global__ void narrow_helper(float* a, int w) { a[narrow_start_of(blockIdx.x, w)] = 1; }
__global__ void declared(float* a, int w) {
    const long long at = blockIdx.x * w + threadIdx.x;  // warning
    a[at] = 1;
}
__global__ void late_cast(float* a, int w) {
    a[static_cast<size_t>(blockIdx.x * w) + threadIdx.x] = 1;  // warning
}
__global__ void hoisted(float* a, size_t* b, int w) {
    for (int c = threadIdx.x; c < w; c += blockDim.x) {
        b[c] = c;
        size_t at = blockIdx.x * w + c;  // warning
        a[at] = 1;
    }
}
__global__ void plain(float* a, size_t n, int w) { a[blockIdx.x * w + threadIdx.x] = n; }  // note
__global__ void loaded(size_t* a, int w) {
    size_t value = a[blockIdx.x * w];  // note
    a[0] = value;
}
__global__ void within_a_plane(float* a, int w, int h) {
    size_t at = size_t(blockIdx.z) * w * h + blockIdx.y * w + threadIdx.x;  // note
    a[at] = 1;
}
__global__ void early_cast(float* a, int w) { a[size_t(blockIdx.x) * w + threadIdx.x] = 1; }
__global__ void grid_index(float* a) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    a[i] = 1;
}
"""


def test_a_64_bit_type_in_the_source_makes_a_product_a_warning(tmp_path):
    (tmp_path / "k.cu").write_text(INTENT)
    found = ptxlint.check(tmp_path / "k.cu", select="index-overflow", min_severity="note", cache=False).findings
    marked = {(number, line.partition("// ")[2]) for number, line in enumerate(INTENT.splitlines(), 1) if "//" in line}
    assert {(each.line, each.severity) for each in found} == marked


@pytest.mark.parametrize(("kilobytes", "expected"), [(48, []), (49, ["error"])])
def test_static_arrays_of_over_48_kb_need_no_launch(kilobytes, expected):
    tile = f".shared .align 4 .b8 tile[{kilobytes * KB}];"
    assert severities(USES_TILE, "launch-limit", before=tile) == expected


def test_a_block_along_y_is_to_grow_along_y():
    launch = Launch((1, 16, 1), (4096, 64, 1))
    (found,) = block_size.check_launch(Launched(kernel(around()), launch, (1, 16, 1)))
    assert "along y" in found.advice.plain


OVERSIZED = """__global__ void k(float* a) {{ extern __shared__ float s[]; s[threadIdx.x] = a[0]; }}
int main() {{
    cudaFuncSetAttribute(k, {});
    k<<<1, 256, 300 * 1024>>>(nullptr);
}}
"""
ALLOWED = "cudaFuncAttributeSharedMemoryMode, cudaSharedMemoryModeAllowOversizedSharedMemory"


@pytest.mark.system
@pytest.mark.parametrize(
    ("attribute", "arch", "expected"),
    [
        (ALLOWED, "sm_107", []),
        (ALLOWED, "sm_100", ["warning"]),
        ("cudaFuncAttributeMaxDynamicSharedMemorySize, 300 * 1024", "sm_107", ["error"]),
    ],
)
def test_oversized_shared_memory_takes_sm_107_and_its_own_attribute(tmp_path, attribute, arch, expected):
    (tmp_path / "k.cu").write_text(OVERSIZED.format(attribute))
    nvcc = list(tool_candidates("nvcc"))[-1]
    report = ptxlint.check([tmp_path / "k.cu"], nvcc=nvcc, arch=arch, select=["launch-limit"], jobs=1)
    assert (report.errors, [finding.severity for finding in report.findings]) == ([], expected)


ONE_BLOCK_A_ROW = """import sys
from numba import cuda
@cuda.jit("void(float32[:, ::1])")
def clear(a):
    if cuda.blockIdx.x < len(a) and cuda.threadIdx.x < {length}:
        a[cuda.blockIdx.x, cuda.threadIdx.x] = 0
width = int(sys.argv[1])
clear[4, width](cuda.device_array((4, width), "float32"))
"""


@pytest.mark.parametrize(("length", "expected"), [("cuda.blockDim.x", "note"), ("a.shape[1]", "warning")])
def test_a_block_that_sizes_an_array_is_the_problems_size_if_the_kernel_reads_it(tmp_path, length, expected):
    (tmp_path / "k.py").write_text(ONE_BLOCK_A_ROW.format(length=length))
    report = ptxlint.check([tmp_path / "k.py"], select=["launch-limit"], min_severity="note", jobs=1)
    assert [finding.severity for finding in report.findings] == [expected]
