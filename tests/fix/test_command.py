"""`ptxlint check` with the options for fixes, against the real compilers."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from ptxlint.analysis.cost.banks import Banks
from ptxlint.cli.main import main
from ptxlint.engine.config.files import Configuration
from ptxlint.fix.apply import Session
from ptxlint.fix.draft import NoFixError
from ptxlint.fix.propose import proposals
from ptxlint.fix.verify import checked_fix
from tests.engine.project import write

SAMPLES = Path(__file__).parents[2] / "samples"
POWER = "__global__ void cube(float* a, float m) { a[threadIdx.x] = __powf(a[threadIdx.x] - m, m); }\n"
DOUBLE = """\
__global__ void cool(float* a, int steps) {
    float t = a[threadIdx.x];
    while (steps--) t = t * 0.999 + 0.02;
    a[threadIdx.x] = t;
}
"""
TILE = """\
__global__ void __launch_bounds__(32) flip(float* a) {
    __shared__ float tile[ROWS][32];
    for (int r = 0; r < ROWS; ++r) tile[r][threadIdx.x] = a[r * 32 + threadIdx.x];
    __syncthreads();
    for (int c = 0; c < 32; ++c) a[c * 32 + threadIdx.x] = tile[threadIdx.x][c];
}
"""
RACE = """\
__global__ void reverse(float* a, int n) {
    __shared__ float s[256];
    int t = threadIdx.x;
    GUARD
    s[t] = a[t];
    a[t] = s[255 - t];
}
"""


def check(*arguments):
    return CliRunner().invoke(main, ["check", "--jobs=1", *arguments], catch_exceptions=False)


def test_fix_makes_the_safe_fixes_and_a_second_run_changes_nothing():
    Path("k.cu").write_bytes((POWER + DOUBLE + RACE.replace("GUARD", "")).replace("\n", "\r\n").encode())
    os.chmod("k.cu", 0o640)
    saved = Path("k.cu").read_bytes()
    result = check("--fix", "--block=256")
    fixed = saved.replace(b"__powf", b"powf").replace(b"    a[t] = s", b"    __syncthreads();\r\n    a[t] = s")
    assert Path("k.cu").read_bytes() == fixed and os.stat("k.cu").st_mode & 0o777 == 0o640
    assert "k.cu:1: fixed[fast-pow-domain]: call `powf` for `__powf`" in result.stdout
    assert "Made 2 fixes in 1 file.\n--unsafe-fixes may fix 1 more cause." in result.stdout
    assert result.exit_code == 1 and "warning[fp64-promotion]" in result.stdout
    written = os.stat("k.cu").st_mtime_ns
    assert "Made" not in check("--fix", "--block=256").stdout and os.stat("k.cu").st_mtime_ns == written


def test_a_diff_of_a_header_applies_and_the_reports_hold_the_same_edits():
    write("a b/cool.cuh", DOUBLE.rstrip())
    write("k.cu", '#include "a b/cool.cuh"\n')
    options = ("k.cu", "--show-fixes", "--unsafe-fixes", "--report=json:r.json", "--report=sarif:r.sarif")
    assert "3 +     while (steps--) t = t * 0.999f + 0.02f;" in check(*options).stdout
    [cause] = json.loads(Path("r.json").read_text())["causes"]
    assert cause["edits"] == [
        {"path": "a b/cool.cuh", "start": [3, at], "end": [3, at], "text": "f"} for at in (34, 41)
    ]
    [result] = json.loads(Path("r.sarif").read_text())["runs"][0]["results"]
    [change] = result["fixes"][0]["artifactChanges"]
    assert change["artifactLocation"]["uri"] == "a%20b/cool.cuh"
    assert [each["deletedRegion"]["startColumn"] for each in change["replacements"]] == [34, 41]

    diff = check("k.cu", "--diff", "--unsafe-fixes")
    assert diff.exit_code == 1 and Path("a b/cool.cuh").read_text() == DOUBLE.rstrip()
    subprocess.run(["git", "apply"], input=diff.stdout_bytes, check=True)
    assert Path("a b/cool.cuh").read_text() == DOUBLE.rstrip().replace("0.999", "0.999f").replace("0.02", "0.02f")


@pytest.fixture
def any_padding_is_advised(monkeypatch):
    """The rule itself advises no padding that does not fit, which would leave the check of a fix nothing to catch."""
    monkeypatch.setattr(Banks, "_has_room_for", lambda *_: True)


@pytest.mark.usefixtures("any_padding_is_advised")
def test_a_fix_that_brings_another_fault_is_not_made():
    """384 rows fill the 48 KB that a kernel may declare. The rule that knows so is not even selected."""
    for rows, is_padded in ((32, True), (384, False)):
        write("k.cu", TILE.replace("ROWS", str(rows)))
        result = check("--fix", "--select=bank-conflict", "--block=32", "--min-severity=note")
        assert ("32 + 1" in Path("k.cu").read_text()) is is_padded
        assert ("pad each row of `tile` from 32 to 33" in result.stdout) is not is_padded


@pytest.mark.usefixtures("any_padding_is_advised")
def test_a_fix_that_ptxas_rejects_is_not_made():
    """No launch is known, so no rule speaks of the limit."""
    write("k.cu", source := TILE.replace("ROWS", "384").replace("__launch_bounds__(32) ", ""))
    result = check("--fix", "--min-severity=note")
    assert "pad each row of `tile`" in result.stdout and Path("k.cu").read_text() == source


def test_a_header_is_not_changed_if_another_file_then_fails():
    write("pixel.cuh", "struct Pixel { float r, g, b, a; };\n")
    write("k.cu", '#include "pixel.cuh"\n__global__ void k(Pixel* a, Pixel* b) { a[threadIdx.x] = b[threadIdx.x]; }\n')
    assert "alignas(16)" in check("k.cu", "--diff", "--unsafe-fixes").stdout
    write("other.cu", '#include "pixel.cuh"\nstatic_assert(alignof(Pixel) == 4);\n')
    assert check("k.cu", "--diff", "--unsafe-fixes").stdout == ""


def test_no_barrier_is_added_where_a_thread_may_not_arrive():
    guards = ("if (t >= n) return;", "if (t >= 256) return;", "if (blockIdx.x >= n) return;")
    write("k.cu", "".join(RACE.replace("GUARD", it).replace("reverse", f"k{n}") for n, it in enumerate(guards)))
    report = json.loads(check("--show-fixes", "--format=json", "--select=shared-race", "--min-severity=note").stdout)
    assert {cause["line"]: bool(cause["edits"]) for cause in report["causes"]} == {6: False, 13: False, 20: True}


def test_a_file_that_changed_meanwhile_or_is_read_only_is_left_alone():
    write("edited.cu", POWER)
    write("locked.cu", POWER)
    os.chmod("locked.cu", 0o444)
    session = Session(["."], Configuration({}))
    session.fix(unsafe=False)
    assert len(session.applied) == 2
    write("edited.cu", "// Mine.\n" + POWER)
    session.write()
    assert (Path("edited.cu").read_text(), Path("locked.cu").read_text()) == ("// Mine.\n" + POWER, POWER)
    assert [error.message.partition(";")[0] for error in session.report.errors] == [
        "not fixed: it changed while it was being checked",
        "not fixed: it is read-only",
    ]
    assert (session.report.exit_code, session.report.applied, len(session.report.causes)) == (2, [], 2)


def test_numba_and_a_string_in_one_file():
    source = (SAMPLES / "bank-conflict/bad.py").read_text().replace("(32, 32)", "(SIDE, SIDE)")
    source = source.replace("\n\n\n@", "\nimport cupy\nSIDE = 32\n\n\n@")
    write("k.py", f'{source}\n\ncube = cupy.RawKernel("""extern "C" {POWER}""", "cube")\n')
    result = check("--fix")
    assert result.exit_code == 0 and "Made 2 fixes in 1 file." in result.stdout
    assert "(SIDE, TILE_PITCH)" in (text := Path("k.py").read_text()) and "= powf(" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--unsafe-fixes"], "add --fix, --diff or --show-fixes"),
        (["--diff", "--format=json"], "use --show-fixes"),
        (["--fix", "--write-baseline=b.json"], "fix first"),
        (["--fix", "-"], "no source to fix"),
    ],
)
def test_options_that_do_not_go_together(arguments, message):
    result = check(*arguments)
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.system
@pytest.mark.parametrize(
    "sample",
    [f"{rule}/bad.cu" for rule in ("fast-div-range", "redundant-load", "split-access")]
    + [
        f"{rule}/bad.{suffix}"
        for rule in (
            "bank-conflict",
            "fast-log-accuracy",
            "fast-pow-domain",
            "fp64-promotion",
            "index-overflow",
            "missed-predication",
            "select-store",
            "shared-race",
            "slow-pow",
        )
        for suffix in ("cu", "py")
    ],
)
def test_a_bad_sample_is_clean_once_it_is_fixed(sample):
    rule, name = sample.split("/")
    write(name, (SAMPLES / sample).read_text())
    report = json.loads(check("--fix", "--unsafe-fixes", "--min-severity=note", "--format=json").stdout)
    assert report["counts"]["fixed"] and not report["errors"]
    assert rule not in {finding["rule"] for finding in report["findings"]}


def test_a_tiled_product_gets_its_second_barrier():
    write(
        "k.cu",
        """__global__ void product(const float* A, const float* B, float* C, int n) {
    __shared__ float a[16][16], b[16][16];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        a[y][x] = A[row * n + start + x];
        b[y][x] = B[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += a[y][k] * b[k][x];
    }
    C[row * n + column] = sum;
}
""",
    )
    assert check("--fix").exit_code == 0
    assert Path("k.cu").read_text().count("__syncthreads") == 2


ROUNDS = """\
__global__ void fold(const float* in, float* out, int rounds) {
    __shared__ float tile[2048];
    float sum = 0;
    for (int r = 0; r < rounds; r++) {
        for (int k = threadIdx.x; k < 2048; k += 256) {
            float v = in[(size_t)r * 2048 + k];
            tile[k] = v * v;
        }
        __syncthreads();
        for (int k = threadIdx.x; k < 2048; k += 256) sum += tile[2047 - k];
    }
    out[threadIdx.x] = sum;
}
"""


@pytest.mark.parametrize(
    "source",
    [
        ROUNDS,
        ROUNDS + "void go(float* a, int n) { fold<<<1, 256>>>(a, a, n); }\n",
        ROUNDS.replace("k = threadIdx.x; k < 2048; k += 256) {", "j = 0; j < 8; j++) { int k = j * 256 + threadIdx.x;"),
    ],
    ids=["no launch", "a launch", "a loop that all threads run alike"],
)
def test_a_barrier_goes_before_an_inner_loop_and_not_into_it(source):
    write("k.cu", source)
    check("--fix")
    assert Path("k.cu").read_text() == source.replace("r++) {\n", "r++) {\n        __syncthreads();\n")


STENCIL = """\
__global__ void stencil(const int* in, int* out) {
    __shared__ int halo[256 + 6];
    int g = threadIdx.x + blockIdx.x * blockDim.x, l = threadIdx.x + 3;
    halo[l] = in[g];
    if (threadIdx.x < 3) {
        halo[l - 3] = in[g - 3];
        halo[l + 256] = in[g + 256];
    }
    int sum = 0;
    __syncthreads();
    for (int o = -3; o <= 3; o++)
        sum += halo[l + o];
    out[g] = sum;
}
"""
STAGED_SUM = """\
__global__ void fold(const float* in, float* out, int n) {
    __shared__ float s[2048];
    int t = threadIdx.x;
    float sum = 0;
    for (int r = 0; r < n; r++) {
        __syncthreads();
        for (int j = 0; j < 8; j++)
            s[j * 256 + t] = in[r * 2048 + j * 256 + t];
        __syncthreads();
        for (int j = 0; j < 8; j++)
            sum += s[2047 - j * 256 - t];
    }
    out[t] = sum;
}
"""


@pytest.mark.parametrize(
    "source",
    [STENCIL, STAGED_SUM, STAGED_SUM.replace("    for (int r", "#pragma unroll 1\n    for (int r")],
    ids=["load moved into an arm", "loop unrolled", "loop not unrolled"],
)
def test_barriers_go_where_the_source_needs_them_whatever_the_compiler_made_of_it(source):
    write("k.cu", "".join(line for line in source.splitlines(keepends=True) if "__syncthreads" not in line))
    check("--fix", "--block=256", "--select=shared-race")
    assert Path("k.cu").read_text() == source


def test_a_barrier_that_only_the_known_launch_allows_is_unsafe():
    body = RACE.replace("GUARD", "if (t >= 256) return;")
    write("k.cu", source := body + "void go(float* a) { reverse<<<1, 256>>>(a, 0); }\n")
    assert "may show a fix for 1 cause" in check("--fix").stdout and Path("k.cu").read_text() == source
    assert "+    __syncthreads();" in check("--diff", "--unsafe-fixes").stdout


@pytest.mark.parametrize(
    ("start", "offered", "made"),
    [("if (t < 256) {", False, False), ("while (n--)\n    if (t < 256) {", True, None)],
    ids=["only an unsafe place", "a safe place that does not end the race"],
)
def test_an_editor_gets_a_fix_that_is_as_safe_as_its_title(start, offered, made):
    write("k.cu", RACE.replace("GUARD", start) + "}\nvoid go(float* a) { reverse<<<1, 256>>>(a, 1); }\n")
    configuration = Configuration({"jobs": 1})
    [cause] = [each for each in Session(["k.cu"], configuration).report.causes if "read before" in each.message]
    assert proposals(cause, configuration)[0].fix.is_safe == offered
    if made is None:
        with pytest.raises(NoFixError, match="the finding stays"):
            checked_fix(cause, configuration)
    else:
        assert checked_fix(cause, configuration).is_safe == made
