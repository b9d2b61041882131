"""Which overruns and unwritten reads are the code's own, and which only the invented inputs cause."""

from textwrap import indent

import pytest

import ptxlint
from tests.engine.test_numba import checked
from tests.rules.snippets import STORE
from tests.support import findings, module

PRELUDE = """#define T threadIdx.x
#define I int(blockIdx.x * 256 + threadIdx.x)
#define SYNC __syncthreads();
extern __device__ void fill(float*);
__constant__ float weights[3];
__device__ float totals[4];
"""
# In a body, a semicolon ends a line.
OVERRUNS = {
    "counter": (
        "__shared__ int count, q[128]; if (T == 0) count = 0; SYNC q[atomicAdd(&count, 1)] = T; "
        "SYNC out[T] = q[T % 128];",
        {"error"},
    ),
    "counter_that_fits": (
        "__shared__ int count, q[256]; if (T == 0) count = 0; SYNC q[atomicAdd(&count, 1)] = T; SYNC out[T] = q[T];",
        set(),
    ),
    "mode_and_tail": (
        "__shared__ float s[256]; if (m == 77) { if (I < n) s[T + 1] = in[I]; SYNC out[I] = s[T]; }",
        {"warning"},
    ),
    "rounding_down": (
        "__shared__ float s[64]; s[T % 64] = in[T]; SYNC "
        "out[T] = s[__float_as_int(__fadd_rd(T * .25f, 8388608.f)) & 0xffff];",
        set(),
    ),
    "letters": ("out[I] = weights[keys[I] - 'x'];", set()),
    "blocks_of_an_open_grid": ("if (T == 0) totals[4 * blockIdx.x] = 1;", set()),
    "few_dimensions": ("for (int k = 0; k < n; k++) out[I] += weights[k];", set()),
    "bound_that_a_lead_raised": (
        "if (m > 20000 && m < 30000) for (int k = 0; k < m - 20000; k++) out[I] += weights[k];",
        set(),
    ),
    "radius": ("__shared__ float s[260]; if (I < n && T < m) s[T + 256] = in[I]; SYNC out[I] = s[T];", set()),
    "optional_pointer": ("__shared__ float s[256]; if (keys) s[T + 1] = keys[I]; SYNC out[I] = s[T];", {"warning"}),
    "index_from_a_long_loop": (
        "int k = T, row = 1; while (k >= row) { k -= row; row++; } "
        "__shared__ float s[32]; s[k] = in[I]; SYNC out[I] = s[0];",
        set(),
    ),
    "after_a_long_loop": (
        'float x = in[I]; _Pragma("unroll 1") for (int k = 0; k < 500; k++) x = x * x + 1; '
        "__shared__ float s[256]; s[T + 1] = x; SYNC out[I] = s[T];",
        {"error"},
    ),
    "end_of_a_long_loop": (
        '__shared__ float s[2000]; _Pragma("unroll 1") for (int k = 0; k <= 2000; k++) s[k] = T; SYNC out[I] = s[T];',
        {"error"},
    ),
    "discardable_load": ("__shared__ float s[256]; s[T] = in[I]; SYNC out[I] = s[T + 1];", {"warning"}),
}
UNWRITTEN = {
    "half": ("if (T < 128) s[T] = in[I]; SYNC out[I] = s[T] * 2;", {"error"}),
    "used_by_few": ("if (T < 128) s[T] = in[I]; SYNC float x = s[T]; SYNC if (I < n) out[I] = x * 2;", {"warning"}),
    "cleared_by_the_first_block": ("if (I == 0) s[0] = in[7]; SYNC out[I] = s[0] * in[I];", {"warning"}),
    "tail": ("if (I < n) s[T] = in[I]; SYNC if (I < n) out[I] = s[255 - T] * 2;", {"warning"}),
    "tail_of_a_tile": (
        "for (int k = 0; k < m; k += 256) { if (I < n && k + T < m) s[T] = in[k + T]; "
        "SYNC out[I] += s[255 - T]; SYNC }",
        {"warning"},
    ),
    "groups_of_five": ("if (T >= 255 || I >= n) return; s[T] = in[I]; SYNC out[I] = s[T / 5 * 5 + 4] * 2;", set()),
    "found_by_data": ("if (keys[I] == -7) s[0] = T; SYNC out[I] = s[0] * 2;", set()),
    "written_in_a_mode": ("if (m == 77) s[T] = in[I]; SYNC if (n != 0) out[I] = s[T] * 2;", set()),
    "read_where_data_says": ("if (T >= 128) s[T] = in[I]; SYNC out[I] = s[keys[I] & 255] * 2;", set()),
    "filled_by_a_call": ("fill(s); SYNC out[I] = s[T] * 2;", set()),
}


def report_of(folder, kernels, rule, declared=""):
    text = PRELUDE
    for name, (body, _) in kernels.items():
        lines = (declared + body).replace("; ", ";\n")
        text += f"__global__ void {name}(const float* in, const int* keys, float* out, int n, int m) {{\n{lines}\n}}\n"
    (folder / "k.cu").write_text(text)
    report = ptxlint.check(folder / "k.cu", select=[rule], block=256, ptxas="off", min_severity="note", all_sites=True)
    assert len(report.kernels) == len(kernels) and not report.errors
    return report


def severities(report, name):
    return {finding.severity for finding in report.findings if f"_Z{len(name)}{name}P" in " ".join(finding.kernels)}


@pytest.fixture(scope="module")
def overruns(tmp_path_factory):
    return report_of(tmp_path_factory.mktemp("overruns"), OVERRUNS, "out-of-bounds")


@pytest.fixture(scope="module")
def unwritten(tmp_path_factory):
    return report_of(tmp_path_factory.mktemp("reads"), UNWRITTEN, "uninitialized-shared", "__shared__ float s[256]; ")


@pytest.mark.parametrize("name", OVERRUNS)
def test_an_overrun(overruns, name):
    assert severities(overruns, name) == OVERRUNS[name][1]


@pytest.mark.parametrize("name", UNWRITTEN)
def test_an_unwritten_read(unwritten, name):
    assert severities(unwritten, name) == UNWRITTEN[name][1]


def test_a_read_after_a_call_that_is_not_run_is_named(unwritten):
    (reason,) = (skipped.reason for skipped in unwritten.skipped if "is not judged" in skipped.reason)
    assert "filled_by_a_call" in reason


def test_a_loop_too_long_to_finish_is_named(tmp_path):
    body = '_Pragma("unroll 1") for (int k = 0; k < 40000; k++) s[k] = T; SYNC out[I] = s[T];'
    report = report_of(tmp_path, {"k": (body, set())}, "out-of-bounds", "__shared__ char s[40000]; ")
    (skipped,) = report.skipped
    assert "only the first iterations of a long loop" in skipped.reason


def test_the_unrolled_copies_of_a_load_are_one_without_line_information():
    loads = "".join(f"ld.const.f32 %f2, [weights+{4 * k}]; add.f32 %f1, %f1, %f2;\n" for k in range(4))
    body = f"""setp.lt.s32 %p1, %n, 4; @%p1 bra REST;
        {loads}
        REST: and.b32 %r2, %n, 3; setp.eq.s32 %p2, %r2, 0; @%p2 bra DONE;
        ld.const.f32 %f2, [weights]; add.f32 %f1, %f1, %f2;
        DONE: {STORE}"""
    text = module(body, ".const .align 4 .b8 weights[12];")
    report = ptxlint.check_ptx(text, select=["out-of-bounds"], block=128, ptxas="off")
    assert (len(report.kernels), report.findings, report.errors) == (1, [], [])


GUARDED = "i = cuda.grid(1)\nif i < a.size:\n    "
ROUNDED_UP = "k[(n + 255) // 256, 256](a, b)"


@pytest.mark.parametrize(
    ("body", "host", "expected"),
    [
        (GUARDED + "b[0] = a[i + 1]", "pass", ["`a`"]),
        (GUARDED + "a[i] = b[i + 1]", "pass", []),
        (GUARDED + "a[2 * i] = 0", ROUNDED_UP, []),
        ("a[cuda.grid(1) + 1] = 0", "pass", []),
        (GUARDED + "b[0] = b[i + 9] + a[i + 1]", "pass", ["`a`"]),
        (
            "for i in range(cuda.grid(1), a.size, cuda.gridsize(1)):\n    b[0] += a[i + 1]",
            "k[2, 64](np.zeros(1 << 24, np.float32), b)",
            ["`a`"],
        ),
        (
            "i = cuda.grid(1)\nif i < b.size:\n    a[0] += b[i]\na[i] = 0",
            "k[(n + 255) // 256, 256](np.zeros(512, np.float32), np.zeros(5000, np.float32))",
            [],
        ),
        ("i = cuda.grid(1)\nif i < 1500:\n    a[i] = 0", "k[n, 256](a, b)", []),
        ("for j in range(2000):\n    b[0] += a[j]", "k[n, 32](a, b)", []),
        (GUARDED + "for j in range(3):\n        b[0] += a[i + j]", "k[n, 256](a, b)", ["`a`"]),
    ],
    ids=[
        "off by one",
        "a longer array",
        "pairs",
        "no launch",
        "two on a line",
        "a long loop",
        "the shorter's grid",
        "a constant guard",
        "a constant count",
        "a short window",
    ],
)
def test_a_numba_array(tmp_path, monkeypatch, body, host, expected):
    monkeypatch.chdir(tmp_path)
    kernel = f"@cuda.jit('void(float32[::1], float32[::1])')\ndef k(a, b):\n{indent(body, '    ')}\n"
    report = checked(f"{kernel}def run(a, b, n):\n    {host}\n", select="out-of-bounds")
    assert (len(report.kernels), report.errors) == (1, [])
    assert sorted({finding.message.rpartition(" ")[2] for finding in report.findings}) == expected


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("mapa.shared::cluster.u32 %r2, %r1, 1;", 0),
        ("getctarank.shared::cluster.u32 %r3, %r1; sub.s32 %r3, %r3, 1; mad.lo.s32 %r2, %r3, 4, %r1;", 0),
        ("sub.s32 %r2, %r1, 4;", 1),
    ],
)
def test_no_overrun_rests_on_an_instruction_that_was_passed_over(address, expected):
    body = f"mov.u32 %r1, tile; {address} ld.shared.f32 %f1, [%r2]; st.global.f32 [%a], %f1;"
    assert len(findings(body, "out-of-bounds", before=".shared .b32 tile[64];", block=64)) == expected


@pytest.mark.parametrize(("extra", "arrays"), [(0, []), (1, ["`b`"])])
def test_a_long_loop_over_another_arrays_known_shape(tmp_path, monkeypatch, extra, arrays):
    monkeypatch.chdir(tmp_path)
    source = f"""@cuda.jit
def k(a, b, out):
    i = cuda.grid(1)
    if i < out.size:
        for j in range(a.size + {extra}):
            out[i] += b[j]
def run():
    k[4, 64](np.zeros(3000, np.float32), np.zeros(3000, np.float32), np.zeros(200, np.float32))
"""
    report = checked(source, select="out-of-bounds")
    assert (len(report.kernels), report.errors, report.skipped) == (1, [], [])
    assert [finding.message.rpartition(" ")[2] for finding in report.findings] == arrays


def test_a_product_whose_long_inner_loop_is_off_by_one_overruns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = """@cuda.jit
def k(a, b, out):
    x, y = cuda.grid(2)
    if x < out.shape[0] and y < out.shape[1]:
        total = 0.0
        for j in range(a.shape[1] + 1):
            total += a[x, j] * b[j, y]
        out[x, y] = total
def run():
    a, b = np.zeros((64, 3000), np.float32), np.zeros((3000, 64), np.float32)
    k[(4, 4), (16, 16)](a, b, np.zeros((64, 64), np.float32))
"""
    report = checked(source, select="out-of-bounds")
    assert "`b`" in [finding.message.rpartition(" ")[2] for finding in report.findings]
