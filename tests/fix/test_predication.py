"""The edits for `missed-predication`: what is written, what is safe, and what is left alone."""

from pathlib import Path

import pytest

import ptxlint
from ptxlint.core.remedy import AssignOnce, JoinOperands
from ptxlint.engine.config.files import Configuration
from ptxlint.fix.verify import checked_fix
from tests.fix.drafting import drafts, fixed, refusal

SAFE, UNSAFE = True, False


def cuda(body, before=""):
    parameters = (
        "const float* a, const float* b, const int* rows, const bool* on, float* out, int* hits, int n, float t"
    )
    return f"{before}__global__ void k({parameters})\n{{\n    int i = threadIdx.x;\n    {body}\n}}\n"


def numba(body):
    return (
        f"from numba import cuda, int32\n@cuda.jit\ndef k(a, b, rows, out, n, t):\n    i = cuda.grid(1)\n    {body}\n"
    )


def assert_edit(remedy, wrap, old, new, is_safe, draft=0):
    name = "k.cu" if wrap is cuda else "k.py"
    assert fixed(remedy, wrap(old), name, draft=draft) == wrap(new)
    assert drafts(remedy, wrap(old), name)[draft].fix.is_safe is is_safe


@pytest.mark.parametrize(
    ("old", "new", "is_safe"),
    [
        ("§out[i] = a[i] > 0 && b[i] < t;", "out[i] = (a[i] > 0) & (b[i] < t);", UNSAFE),
        ("§if (a[i] > 0 && a[i] < t) out[i] = 1;", "if ((a[i] > 0) & (a[i] < t)) out[i] = 1;", SAFE),
        ("§if ((t < 0) ||  // low\n (t > 1)) n = 0;", "if ((t < 0) |  // low\n (t > 1)) n = 0;", SAFE),
        ("§if (i < n && a[i] > 0 && b[i] > 0) n = 0;", "if (i < n && ((a[i] > 0) & (b[i] > 0))) n = 0;", UNSAFE),
        ("§if (on[i] && rows[i] && !hits[i]) n = 0;", "if (on[i] & (rows[i] != 0) & (!hits[i])) n = 0;", UNSAFE),
        ("§n = rows[i] > 0 && a[i] > 0 && a[i + 1] > 0;", "n = ((rows[i] > 0) & (a[i] > 0)) && a[i + 1] > 0;", UNSAFE),
        ("§auto both = t > 0 && t < 1;", "auto both = bool((t > 0) & (t < 1));", SAFE),
        ("§n = t < 0 && n < 0 || t > 1;", "n = ((t < 0) & (n < 0)) | (t > 1);", SAFE),
        ("§n = a[i] > a[i - 1] && a[i] > a[i + 1];", "n = (a[i] > a[i - 1]) & (a[i] > a[i + 1]);", UNSAFE),
        # The first test may be what prevents an overflow, or the use of a variable that has no value.
        ("§if (n < 999 && n * n > i) t = 0;", "if ((n < 999) & (n * n > i)) t = 0;", UNSAFE),
        ("float best; §if (n > 0 && best > t) t = 0;", "float best; if ((n > 0) & (best > t)) t = 0;", UNSAFE),
    ],
)
def test_operands_of_cuda_are_joined(old, new, is_safe):
    assert_edit(JoinOperands(), cuda, old, new, is_safe)


@pytest.mark.parametrize(
    "code",
    [
        "§n = i < n && a[i] > 0;",
        "§n = i >= n || a[i] > 0;",
        "bool inside = i < n; §n = inside && a[i] > 0;",
        "§n = b && b[i] > 0;",
        "§n = t > 0 && b[i] > 0;",
        "int j = rows[i]; §n = j >= 0 && a[j] > 0;",
        "§n = rows[i] >= 0 && a[rows[i]] > 0;",
        "§n = rows[i] >= 0 && rows[rows[i]] > 0;",
        "§n = i < rows[i] && a[i] > 0;",
        "§n = rows[i] > 2 && a[8 * i + 2] > 0;",
        "§n = rows[i] != 0 && rows[i + 1] == 7;",
        "int j = rows[i]; const float* p = &a[j]; §n = j >= 0 && p[i] > 0;",
        "int j = rows[i]; const float& r = a[j]; §n = j >= 0 && r > 0;",
        "§n = a[i] > 0 && *b > 0;",
        "float* all[9]; float* p = all[i]; §n = all[i] != 0 && p[i] > 0;",
        "§n = rows[i] != 0 && n / rows[i] > 1;",
        "§n = a[i] > 0 && n % 7 > 1;",
        "§n = a[i] > 0 && hits[i]++ > 0;",
        "§n = a[i] > 0 && atomicAdd(hits, 1) > 0;",
        "§n = a[i] > 0 && sqrtf(a[i]) > t;",
        "§n = a[i] > 0 && rows[i] & 1;",
        "volatile int* v = hits; §n = a[i] > 0 && v[i] > 0;",
        "§n = a[i] > 0 && NEXT > 0;",
    ],
)
def test_an_operand_of_cuda_that_may_guard_or_act_keeps_its_short_circuit(code):
    assert "may guard" in refusal(JoinOperands(), cuda(code, "#define NEXT (b[i + 1])\n"))


@pytest.mark.parametrize(
    ("old", "new", "is_safe"),
    [
        ("§out[i] = a[i] > 0 and b[i] < t", "out[i] = (a[i] > 0) & (b[i] < t)", UNSAFE),
        ("§out[i] = a[i] < 0 or not a[i] < t", "out[i] = (a[i] < 0) | (not a[i] < t)", SAFE),
        ("§n = ((t > 0)  # (x and y\n and 0 < n < 9)", "n = ((t > 0)  # (x and y\n & (0 < n < 9))", SAFE),
        ("§if i < n and a[i] and b[i]: n = 0", "if i < n and (a[i] != 0) & (b[i] != 0): n = 0", UNSAFE),
        ("§n = t < 0 and n < 0 or t > 1", "n = ((t < 0) & (n < 0)) | (t > 1)", SAFE),
        ("§n = t < 9 and int32(t) == n", "n = (t < 9) & (int32(t) == n)", UNSAFE),
        ("§n = a.ndim > 1 and a.shape[1] > 3", "n = (a.ndim > 1) & (a.shape[1] > 3)", UNSAFE),
    ],
)
def test_operands_of_numba_are_joined(old, new, is_safe):
    assert_edit(JoinOperands(), numba, old, new, is_safe)


@pytest.mark.parametrize(
    "code",
    [
        "§n = i < a.size and a[i] > 0",
        "§n = 0 <= i < len(a) and a[i] > 0",
        "j = rows[i]\n    §n = j >= 0 and a[j] > 0",
        "j = rows[i]\n    row = a[j]\n    §n = j >= 0 and row[i] > 0",
        "j = rows[i]\n    record = a[j]\n    §n = j >= 0 and record.x > 0",
        "§n = b is not None and t > 0",
        "§n = b != None and b.size > 0",
        "§n = n < 64 and (i >> n) & 1 == 1",
        "§out[i] = a[i] and b[i]",
        "§n = a[i] != 0 and n // a[i] > 1",
        "§n = a[i] > 0 and cuda.atomic.add(out, 0, 1) > 0",
    ],
)
def test_an_operand_of_numba_that_may_guard_or_act_keeps_its_short_circuit(code):
    assert "may guard" in refusal(JoinOperands(), numba(code), "k.py")


@pytest.mark.parametrize(
    ("old", "new", "is_safe"),
    [
        ("§if (i < n) out[i] = a[i]; else { out[i] = 0; }", "out[i] = i < n ? a[i] : 0;", SAFE),
        ("§if (t < 0) n = 0; else if (t > 9) n = 9; else n = i;", "n = t < 0 ? 0 : t > 9 ? 9 : i;", SAFE),
        ("§if (t) { if (i) n = 1; else n = 2; } else n = 3;", "n = t ? (i ? 1 : 2) : 3;", SAFE),
        (
            "§if (t < b[i]) t += t / b[i]; else t += b[i] / t;",
            "t += (t < b[i] ? t : b[i]) / (t < b[i] ? b[i] : t);",
            SAFE,
        ),
        ("§if (n) t += a[i] * t; else t += b[i] * t;", "t += n ? a[i] * t : b[i] * t;", UNSAFE),
        ("Wide w; §if (n) w = 1; else w = 2;", "Wide w; w = n ? 1 : 2;", UNSAFE),
    ],
)
def test_arms_of_cuda_become_a_select(old, new, is_safe):
    assert_edit(AssignOnce(), cuda, old, new, is_safe)


def test_values_are_computed_first_only_if_they_read_no_more_than_the_condition():
    old = "§if (a[i] > t) out[i] = a[i] - t;\n    else out[i] = t;"
    new = "const auto value1 = a[i] - t;\n    out[i] = a[i] > t ? value1 : t;"
    assert_edit(AssignOnce(), cuda, old, new, SAFE, draft=1)
    assert len(drafts(AssignOnce(), cuda("§if (i < n) out[i] = a[i] - t; else out[i] = t;"))) == 1

    old = "§if a[i] > t:\n        value1 = a[i] - t\n    else:\n        value1 = t"
    new = "value2 = a[i] - t\n    value1 = value2 if a[i] > t else t"
    assert_edit(AssignOnce(), numba, old, new, SAFE, draft=1)
    old = "§if t > 1: n = 1\n    elif t < 0: n = -t\n    else: n = t"
    new = "value1 = -t\n    value2 = value1 if t < 0 else t\n    n = 1 if t > 1 else value2"
    assert_edit(AssignOnce(), numba, old, new, SAFE, draft=1)
    assert len(drafts(AssignOnce(), numba("§if i < n: t = a[i]\n    else: t = 0"), "k.py")) == 1


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("§if (n) out[i] = 1;", "one assignment"),
        ("§if (n) out[i] = 1; else out[i + 1] = 2;", "one assignment"),
        ("§if (n) out[i] += 1; else out[i] -= 1;", "one assignment"),
        ("§if (n) { t = 1; i = 2; } else t = 2;", "one assignment"),
        ("§if constexpr (true) t = 1; else t = 2;", "one assignment"),
        ("§if (int m = n) t = m; else t = 2;", "one assignment"),
        ("§if (i++) out[i] = 1; else out[i] = 2;", "side effect"),
        ("§if (n) hits[i] = rows[i]; else hits[i] = t;", "different types"),
        ("char c; §if (n) c = 255; else c = t;", "different types"),
        ("volatile int v = n; §if (v) t = t / 2.f; else t = 3.f / t;", "side effect"),
        ("§if (n) t = (t) - t / a[0]; else t = t / a[1];", "as a cast"),
        ("§if (n) out[i] = -1; else out[i] = threadIdx.x;", "different types"),
    ],
)
def test_other_arms_of_cuda_are_left_alone(code, reason):
    assert reason in refusal(AssignOnce(), cuda(code))


@pytest.mark.parametrize(
    ("old", "new", "is_safe"),
    [
        (
            "§if t: out[i] = 1\n    elif n: out[i] = -1\n    else: out[i] = 0",
            "out[i] = 1 if t else -1 if n else 0",
            SAFE,
        ),
        ("§if t: n += rows[i]\n    else: n += t", "n += rows[i] if t else t", UNSAFE),
        ("§if t < n: t = t / n\n    else: t = n / t", "t = (t if t < n else n) / (n if t < n else t)", UNSAFE),
        ("§if t: out[i] = rows[i]\n    else: out[i] = t", "out[i] = rows[i] if t else t", UNSAFE),
        (
            "if n: return\n    §elif t: n = 1\n    else: n = 2",
            "if n: return\n    else:\n        n = 1 if t else 2",
            SAFE,
        ),
    ],
)
def test_arms_of_numba_become_a_conditional_expression(old, new, is_safe):
    assert_edit(AssignOnce(), numba, old, new, is_safe)


@pytest.mark.parametrize("code", ["§if t: n = 1", "§if t: n = 1\n    else: i = 1", "§if t: n += 1\n    else: n -= 2"])
def test_other_arms_of_numba_are_left_alone(code):
    assert "one assignment" in refusal(AssignOnce(), numba(code), "k.py")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("§if (t < n || t > -n) n = 0;", "template"),
        ("§if (t < n && i > (n + 1)) n = 0;", "template"),
        ("§if (threadIdx.x < n && i > (n + 1)) n = 0;", "template"),
        ("§if (LOW < n && i > (n + 1)) n = 0;", "template"),
        ("§n = NOT(t > 0 && n > 0);", "macro"),
    ],
)
def test_a_condition_that_the_compiler_may_group_otherwise_is_left_alone(code, reason):
    assert reason in refusal(JoinOperands(), cuda(code, "#define NOT(test) !test\n"))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("wrap", "old", "new"),
    [
        (
            cuda,
            "§if (t < 0)  // #1, größer\n        n = 1;\n    else /* rest */ n = i /* own */ + 1;  // last",
            "// #1, größer\n    /* rest */\n    n = t < 0 ? 1 : i /* own */ + 1;  // last",
        ),
        (
            cuda,
            "/* é */ while (n) §if (t < 0) // low\n n = 1; else n = 0;",
            "/* é */ while (n) // low\n    n = t < 0 ? 1 : 0;",
        ),
        (
            numba,
            "§if t < 0:  # größer\n        n = 1\n    else:\n        # rest\n        n = 2  # last",
            "# größer\n    # rest\n    n = 1 if t < 0 else 2  # last",
        ),
        (
            numba,
            "if n:\n      return\n    §elif t:  # some\n      n = 1\n    else:\n      n = 2",
            "if n:\n      return\n    else:\n      # some\n      n = 1 if t else 2",
        ),
    ],
)
def test_a_select_keeps_the_comments_of_its_arms(wrap, old, new, newline):
    before, after = (wrap(code).replace("\n", newline) for code in (old, new))
    assert fixed(AssignOnce(), before, "k.cu" if wrap is cuda else "k.py", "utf-8-sig") == after


def test_a_comment_in_a_string_is_moved_only_if_it_surely_holds_no_code():
    source = 'code = """%s"""\n'
    old = "§if (n) // first\n    t = 1; else t = 2;"
    assert fixed(AssignOnce(), source % cuda(old), "k.py") == source % cuda("// first\n    t = n ? 1 : 2;")
    assert "comment" in refusal(AssignOnce(), source % cuda(old.replace("first", "first\\n if (i)")), "k.py")


def test_a_run_gives_arrays_of_bool_only_zeros_and_ones():
    arrays = "const bool* a, const bool* b, const bool* c, bool* all"
    body = "int i = blockIdx.x * blockDim.x + threadIdx.x;\n    all[i] = a[i] && b[i] && c[i];"
    Path("k.cu").write_text(f'extern "C" __global__ void k({arrays})\n{{\n    {body}\n}}\n')
    [cause] = ptxlint.check("k.cu", select="missed-predication", min_severity="note", cache=False).causes
    assert checked_fix(cause, Configuration({})).doubt is None
