"""Triton kernels in the forms that real ones have, compiled by a real Triton."""

import venv

import pytest

from tests.inputs.python.test_real_packages import check, expected, packages  # noqa: F401

HEAD = "import triton\nimport triton.language as tl\n"
ARGUMENTS = """
@triton.jit
def cast(x, row_stride, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    tl.store(x + tl.program_id(0) * row_stride.to(tl.int64) + columns, 1.0, mask=columns < width)

@triton.jit
def widen(stride):
    return stride.to(tl.int64)

@triton.jit
def cast_in_helper(x, stride_row, stride_column, BLOCK: tl.constexpr):
    tl.store(x + tl.program_id(0) * stride_row + tl.arange(0, BLOCK) * widen(stride_column), 1.0)

@triton.jit
def cast_product(x, stride_a, stride_b, BLOCK: tl.constexpr):
    tl.store(x + tl.program_id(0) * (stride_a * stride_b).to(tl.int64) + tl.arange(0, BLOCK), 1.0)

@triton.jit(do_not_specialize=["step"])
def by_name(x, step):
    tl.store(x + tl.program_id(0) * 128 + tl.arange(0, 128), step.to(tl.float32))

@triton.jit(do_not_specialize=[1, 2, 3])
def by_index(x, step, stride_m, stride_n):
    at = tl.arange(0, 32)
    tl.store(x + at[:, None] * stride_m + at[None, :] * stride_n, step.to(tl.float32))

@triton.jit
def typed(x, step: tl.int64):
    tl.store(x + tl.program_id(0) * 128 + tl.arange(0, 128), step.to(tl.float32))

@triton.jit
def subscripted(x, y, x_strides, sizes, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * x_strides[0].to(tl.int64) + columns * x_strides[-1]
    tl.store(y + at, tl.load(x + at, mask=columns < sizes[1]))

@triton.jit
def unpacked(x, steps, BLOCK: tl.constexpr):
    batch, row, column = steps
    tl.store(x + tl.program_id(1) * batch + tl.program_id(0) * row + tl.arange(0, BLOCK) * column, 1.0)

@triton.jit
def offset(strides, row, columns):
    return row * strides[0] + columns * strides[1]

@triton.jit
def handed_on(tensors, strides, TILE: tl.constexpr):
    at = offset(strides, tl.program_id(0), tl.arange(0, TILE[0]))
    tl.store(tensors[1] + at, tl.load(tensors[0] + at))

@triton.jit
def in_a_loop(x, strides):
    base = 0
    for axis in tl.static_range(len(strides)):
        base += tl.program_id(axis) * strides[axis]
    tl.store(x + base + tl.arange(0, 128), 1.0)

@triton.jit
def constant_stride(x, strides):
    tl.store(x + tl.program_id(0) * strides[0] + tl.arange(0, 128) * strides[1], 1.0)  # expect: uncoalesced-access

def run(x, y):
    cast[(4,)](x, x.stride(0), x.shape[1], BLOCK=1024)
    by_name[(4,)](x, 1)
    by_index[(4,)](x, 1, x.stride(0), x.stride(1))
    typed[(4,)](x, 1)
    subscripted[(4,)](x, y, (x.stride(0), x.stride(1)), x.shape, BLOCK=128)
    unpacked[(4, 4)](x, x.stride(), BLOCK=128)
    constant_stride[(4,)](x, (4096, 32))
"""
VARIANTS = """
@triton.jit
def second_launch(x, STEP: tl.constexpr):
    tl.store(x + tl.arange(0, 128) * STEP, 1.0)  # expect: uncoalesced-access

@triton.jit
def other_side(x, IS_DENSE: tl.constexpr):
    if IS_DENSE:
        tl.store(x + tl.arange(0, 128), 1.0)
    else:
        tl.store(x + tl.arange(0, 128) * 32, 1.0)  # expect: uncoalesced-access

@triton.jit
def many_flags(x, A: tl.constexpr, B: tl.constexpr, C: tl.constexpr, D: tl.constexpr, E: tl.constexpr):
    tl.store(x + tl.arange(0, 128), A + B + C + D + E)
    if A and not B and C:
        if D == 0:
            tl.store(x + 128 + tl.arange(0, 128) * 32, 1.0)  # expect: uncoalesced-access

def every_combination(x, a, b, c, d, e):
    many_flags[(1,)](x, 1 if a else 0, 1 if b else 0, 1 if c else 0, 1 if d else 0, 1 if e else 0)

def make(step):
    STEP = tl.constexpr(step)
    @triton.jit
    def second_call(x):
        tl.store(x + tl.program_id(0) + tl.arange(0, 128) * STEP, 1.0)  # expect: uncoalesced-access
    return second_call

def run(x):
    second_launch[(1,)](x, STEP=1)
    second_launch[(4,)](x, STEP=32)
    make(1), make(32)
"""
GUESSES = """
@triton.jit
def increment(x, INC: tl.constexpr, BLOCK: tl.constexpr):
    tl.store(x + (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)) * INC, 1.0)

@triton.jit
def pitch(x, out, N: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for k in range(N):
        total += tl.load(x + rows * N + k)  # expect: uncoalesced-access
    tl.store(out + rows, total)

@triton.jit
def doubles(x, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at).to(tl.float64)
    for _ in range(64):
        value = value * value + 0.1
    tl.store(x + at, value)

@triton.autotune([triton.Config({"M": 32, "N": n}) for n in (1, 32)], key=[])
@triton.jit
def tuned(x, out, n, M: tl.constexpr, N: tl.constexpr):
    rows = tl.program_id(0) * M + tl.arange(0, M)
    total = tl.zeros((M, N), tl.float32)
    for k in range(0, n, N):
        total += tl.load(x + rows[:, None] * 4096 + k + tl.arange(0, N)[None, :])
    tl.store(out + rows, tl.sum(total, 1))
"""


@pytest.mark.system
@pytest.mark.parametrize(
    ("mask", "host", "count"),
    [
        ("None", "grid = lambda meta: (triton.cdiv(n, meta['BLOCK']),)", 1),
        ("None", "grid = (triton.cdiv(1000, 256),)", 1),
        ("None", "grid = (triton.cdiv(1024, 256),)", 0),
        ("None", "assert n % 256 == 0; grid = (triton.cdiv(n, 256),)", 0),
        ("at < n", "grid = (triton.cdiv(n, 256),)", 0),
        ("at <= n", "grid = (triton.cdiv(n, 256),)", 1),
    ],
)
def test_a_grid_that_is_rounded_up_needs_a_mask(project, packages, mask, host, count):  # noqa: F811
    text = f"""
@triton.jit
def fill(x, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, 1.0, mask={mask})

def call(x, n):
    {host}
    fill[grid](x, n, BLOCK=256)
"""
    report = check(HEAD + text, python=packages)
    assert (len(report.kernels), [finding.rule for finding in report.findings]) == (1, ["out-of-bounds"] * count)


@pytest.mark.system
def test_rows_on_the_grids_second_axis(project, packages):  # noqa: F811
    text = """
@triton.jit
def fill(x, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(x + tl.program_id(1).to(tl.int64) * n + at, 1.0, mask=at < n)

def call(x):
    rows, n = x.shape
    fill[(1, rows)](x, n, BLOCK=triton.next_power_of_2(n))  # note
    fill[(1, 70000)](x, n, BLOCK=256)  # error
    fill[(1, min(rows, 65535))](x, n, BLOCK=256)
    fill[(rows,)](x, n, BLOCK=256)
"""
    report = check(HEAD + text, python=packages, select=["launch-limit"], min_severity="note")
    lines = (HEAD + text).splitlines()
    assert [lines[finding.line - 1].partition("# ")[2] for finding in report.findings] == ["note", "error"]
    assert [finding.severity for finding in report.findings] == ["note", "error"]


@pytest.mark.system
@pytest.mark.parametrize(
    ("text", "kernels"), [(ARGUMENTS, 11), (VARIANTS, 4), (GUESSES, 4)], ids=["arguments", "variants", "guesses"]
)
def test_each_kernel_is_checked_and_only_sure_faults_are_shown(project, packages, text, kernels):  # noqa: F811
    report = check(HEAD + text, python=packages, ignore=["index-overflow"])
    assert (report.errors, report.skipped, len(report.kernels)) == ([], [], kernels)
    assert [(each.rule, each.line) for each in report.findings] == expected(HEAD + text)


@pytest.mark.system
def test_launches_past_the_limit_are_named(project, packages):  # noqa: F811
    kernel = "@triton.jit\ndef fill(x, VALUE: tl.constexpr):\n    tl.store(x + tl.program_id(0), VALUE)\n"
    report = check(f"{HEAD}{kernel}for value in {tuple(range(17))}:\n    fill[(1,)](x, value)", python=packages)
    assert ["past the first 16" in each.reason for each in report.skipped] == [True]


@pytest.mark.system
def test_a_kernel_may_name_a_module_of_the_project(project, packages):  # noqa: F811
    helper = f"{HEAD}@triton.jit\ndef row():\n    return tl.program_id(0)"
    text = f"{HEAD}import helpers\n@triton.jit\ndef fill(x):\n    tl.store(x + helpers.row(), 1)\nfill[(1,)](x)"
    report = check(text, helper, python=packages)
    assert (report.errors, report.skipped) == ([], [])
    assert "fill" in [kernel.name for kernel in report.kernels]


OPTIONAL = """
@triton.heuristics({"HAS_BIAS": lambda args: args["bias"] is not None, "IS_WHOLE": lambda args: args["starts"] is None})
@triton.jit
def fill(x, bias, starts, HAS_BIAS: tl.constexpr, IS_WHOLE: tl.constexpr):
    if not IS_WHOLE:
        x += tl.load(starts)
    value = 1.0
    if HAS_BIAS:
        value += tl.load(bias)
    tl.store(x + tl.program_id(0), value)

def launch(x):
    fill[(1,)](x, None, None)
"""


@pytest.mark.system
def test_a_heuristic_flag_follows_an_argument_that_is_none(project, packages):  # noqa: F811
    report = check(HEAD + OPTIONAL, python=packages)
    assert (report.errors, report.skipped, len(report.kernels)) == ([], [], 1)


def test_an_old_triton_is_named_with_the_one_that_is_needed(project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    venv.create(folder)
    (next(folder.glob("lib/*/site-packages")) / "triton.py").write_text("__version__ = '3.2.0'")
    (error,) = check(HEAD + "@triton.jit\ndef k(x):\n    tl.store(x, 1)", python=str(folder / "bin/python")).errors
    assert "Triton 3.2.0 is too old: ptxlint needs 3.3 or later" in error.message
