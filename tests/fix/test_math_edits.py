"""Products for `pow`, and a mask for `%`: the text of each edit, when it is safe, and when it is refused."""

from pathlib import Path

import pytest

import ptxlint
from ptxlint.core.remedy import ExpandPower, MaskRemainder
from ptxlint.engine.config.files import Configuration
from ptxlint.fix.verify import checked_fix
from tests.fix.drafting import drafts, fixed, kernel, numba, refusal

SLOW, FAST, MASK = ExpandPower(), ExpandPower(is_approximate=True), MaskRemainder()
NARROWED, CONVERTED = ExpandPower(in_float32=True), ExpandPower(converts_base=True)
MACROS = "#define GAP x - 1\n#define NEXT a[n++]\n#define THREE 3\n#define WRAP(i) ((i) % n)\nstruct P { int k; };\n"
DOUBLING = "for (int s = 1; s < n; s *= 2) "


@pytest.mark.parametrize(
    ("remedy", "old", "new"),
    [
        (SLOW, "§x = powf(x, 2.f);", "x = x * x;"),
        (SLOW, "§x = 1 / powf(a[n], THREE);", "x = 1 / (a[n] * a[n] * a[n]);"),
        (SLOW, "§x = 1 - powf(x - 1, 2) + powf(x, 2.2f);", "x = 1 - (x - 1) * (x - 1) + powf(x, 2.2f);"),
        (SLOW, "§x = powf(x, (float)2) + powf(x, twice(2));", "x = x * x + powf(x, twice(2));"),
        (SLOW, "§x = INVERSE(powf(x, 2) + 1);", "x = INVERSE((x * x) + 1);"),
        (FAST, "§x = __powf(x, 2) + powf(x, 3);", "x = x * x + powf(x, 3);"),
        (SLOW, "§x = -powf(-x, 2);", "x = -((-x) * (-x));"),
        (SLOW, "§x = 2 * powf(a[n++], 0.5f);", "x = 2 * sqrtf(a[n++]);"),
        (SLOW, "§x = powf(x, -1.5f);", "x = 1.0f / (x * sqrtf(x));"),
        (SLOW, "§x = powf(x, 1.f / 3) + powf(x, 1 / 3);", "x = cbrtf(x) + powf(x, 1 / 3);"),
        (SLOW, "§x = powf(sinf(x), 2) + pow(2, 3);", "x = sinf(x) * sinf(x) + pow(2, 3);"),
        (SLOW, "§x = powf(x * GAP, 2);", "x = (x * GAP) * (x * GAP);"),
        (SLOW, "§x = powf(powf(x, 2), 0.5f);", "x = sqrtf(powf(x, 2));"),
        (CONVERTED, "§x = 1 / powf(n, 2);", "x = 1 / (float(n) * float(n));"),
        (CONVERTED, "P p = {n}; §x = powf(p.k, 2);", "P p = {n}; x = float(p.k) * float(p.k);"),
        (SLOW, "T v = 2; §x = pow(v, -1);", "T v = 2; x = 1.0f / v;"),
        (MASK, "§a[(int)-x % n] = 0;", "a[((int)-x) & (n - 1)] = 0;"),
        (CONVERTED, "§double d = pow(x, 2);", "double d = double(x) * double(x);"),
        (NARROWED, "§x = pow(x, 2.0);", "x = x * x;"),
        (FAST, "§x = __powf(x, 3) + __powf(x, 0.5f);", "x = x * x * x + __powf(x, 0.5f);"),
        (FAST, "§x = __powf(a[n++], 3);", "x = powf(a[n++], 3);"),
        (MASK, DOUBLING + "§if (n % (2 * s) == 0) x++;", DOUBLING + "if ((n & (2 * s - 1)) == 0) x++;"),
        (MASK, "§a[(n + 1) % (1 << n)] = n % 3;", "a[(n + 1) & ((1 << n) - 1)] = n % 3;"),
        (MASK, DOUBLING + "§x += 1 + 3 * n % s * 2;", DOUBLING + "x += 1 + ((3 * n) & (s - 1)) * 2;"),
    ],
)
def test_cuda_edit(remedy, old, new):
    assert fixed(remedy, kernel(old, MACROS)) == kernel(new, MACROS)


@pytest.mark.parametrize(
    ("remedy", "old", "new"),
    [
        (SLOW, "§a[0] = x ** 2.0 + x ** 2", "a[0] = x * x + x ** 2"),
        (SLOW, "§a[0] = 1 / math.pow(a[1], 3)", "a[0] = 1 / (a[1] * a[1] * a[1])"),
        (SLOW, "§a[0] = -(x - 1) ** float32(2)", "a[0] = -(x - 1) ** 2"),
        (SLOW, "§a[0] = math.pow(x - 1, 2) ** n", "a[0] = ((x - 1) ** 2) ** n"),
        (SLOW, "§a[0] = 2 * (x + 1) ** 0.5", "a[0] = 2 * math.sqrt(x + 1)"),
        (SLOW, "k = 2\n    §a[0] = x ** 2.0 * k ** -1.0", "k = 2\n    a[0] = (x * x) * k ** -1.0"),
        (SLOW, "§a[0] = x ** -1.5", "a[0] = (x * math.sqrt(x)) ** -1"),
        (MASK, "§a[0] = n % (2 * n) == 0", "a[0] = (n & (2 * n - 1)) == 0"),
        (MASK, "§a[(n + 1) % (1 << n)] = 0", "a[(n + 1) & ((1 << n) - 1)] = 0"),
    ],
)
def test_python_edit(remedy, old, new):
    assert fixed(remedy, numba(old), "k.py") == numba(new)


def test_a_root_brings_its_import():
    source = (
        '"""Roots."""\nfrom __future__ import annotations\n{}from numba import cuda\n@cuda.jit\ndef k(a):\n    {}\n'
    )
    wanted = source.format("import math\n", "a[0] = math.sqrt(a[1])")
    assert fixed(SLOW, source.format("", "§a[0] = a[1] ** 0.5"), "k.py") == wanted


@pytest.mark.parametrize(
    ("remedy", "body", "reason"),
    [
        (SLOW, "§x = powf(a[n++], 2);", "side effect"),
        (SLOW, "§x = powf(x + NEXT, 2);", "side effect"),
        (SLOW, "§x = powf(x + draw(), 2);", "side effect"),
        (SLOW, "volatile float v = x; §x = powf(v, 2);", "side effect"),
        (SLOW, "§x = powf(x, n);", "literal exponent"),
        (SLOW, "§x = powf(x, 010);", "literal exponent"),
        (CONVERTED, "P p = {n}; §x = pow(p.k, 2);", "converted"),
        (SLOW, "float sqrtf = 1; §x = powf(x, 0.5f);", "meaning of its own"),
        (MASK, "§a[(n) - threadIdx.x % rows[0]] = 0;", "as a cast"),
        (MASK, "§x = x < 1 || n > (n + 1) % rows[0];", "template"),
        (MASK, "§x = n % rows[0] + n % rows[1];", "exactly one"),
        (MASK, "§x = WRAP(7) + 7 % THREE;", "macro"),
        (MASK, "§x = TWICE(threadIdx.x % n);", "macro"),
        (MASK, "§x = 7 % GAP;", "macro"),
    ],
)
def test_cuda_refusal(remedy, body, reason):
    assert reason in refusal(remedy, kernel(body, MACROS))


@pytest.mark.parametrize(
    ("remedy", "body", "reason"),
    [
        (CONVERTED, "§a[0] = n ** -2.0", "converted"),
        (SLOW, "§a[0] = draw(a) ** 1.5", "repeat"),
        (SLOW, "math = 2\n    §a[0] = x ** 0.5", "cannot be named"),
    ],
)
def test_python_refusal(remedy, body, reason):
    assert reason in refusal(remedy, numba(body), "k.py")


@pytest.mark.parametrize(
    ("remedy", "body", "is_safe"),
    [
        (FAST, "§x = __powf(x - a[0], 3);", True),
        (FAST, "T v = x; §x = powf(v, 3);", False),
        (SLOW, "§x = powf(x, 2);", False),
        (MASK, DOUBLING + "§if (n % (2 * s) == 0) x++;", True),
        (MASK, DOUBLING + "§a[threadIdx.x % s] = 0;", True),
        (MASK, "int t = threadIdx.x; " + DOUBLING + "§a[t % s] = 0;", True),
        (MASK, "int t = threadIdx.x; t -= 4; " + DOUBLING + "§a[t % s] = 0;", False),
        (MASK, DOUBLING + "§a[n % s] = 0;", False),
        (MASK, DOUBLING + "{ §a[threadIdx.x % s] = 0; s++; }", False),
        (MASK, DOUBLING + "{ §a[threadIdx.x % s] = 0; grow(s); }", False),
        (MASK, "for (int s = 3; s < n; s *= 2) §a[threadIdx.x % s] = 0;", False),
        (MASK, "for (int s = FIRST; s < n; s *= 2) §a[threadIdx.x % s] = 0;", False),
        (MASK, "for (int s = 1; s < n; s *= RADIX) §a[threadIdx.x % s] = 0;", False),
        (MASK, "for (char s = 1; s < n; s *= 2) §a[threadIdx.x % s] = 0;", False),
    ],
)
def test_cuda_safety(remedy, body, is_safe):
    assert [draft.fix.is_safe for draft in drafts(remedy, kernel(body))] == [is_safe] * (1 + ("__powf" in body))


@pytest.mark.parametrize(
    ("steps", "dividend", "is_safe"),
    [
        ("s = 1\n    s *= 2", "cuda.threadIdx.x", True),
        ("s = 1\n    s *= 2", "x", False),
        ("s = 1\n    s += 2", "cuda.threadIdx.x", False),
        ("s = 1\n    s *= n", "cuda.threadIdx.x", False),
        ("s, n = 3, 1", "cuda.threadIdx.x", False),
    ],
)
def test_python_mask_safety(steps, dividend, is_safe):
    [draft] = drafts(MASK, numba(f"{steps}\n    §a[{dividend} % s] = 0"), "k.py")
    assert draft.fix.is_safe == is_safe


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("k.cu", kernel(DOUBLING + "if (threadIdx.x % (2 * s) == 0) x += s;\n    a[threadIdx.x] = x;")),
        ("k.cu", kernel("a[threadIdx.x] = pow(a[threadIdx.x] - x, 2.0);")),
        ("k.cu", kernel("a[threadIdx.x] = __powf(a[threadIdx.x], 3);")),
        (
            "k.py",
            "from numba import cuda\n@cuda.jit('void(float32[::1])')\ndef k(a):\n"
            "    i = cuda.grid(1)\n    if i < a.size:\n        a[i] = abs(a[i]) ** 0.5\n",
        ),
    ],
)
def test_a_run_confirms_the_fix(name, source):
    Path(name).write_text(source)
    [cause] = ptxlint.check(name, select="math", cache=False).causes
    assert checked_fix(cause, Configuration({})).doubt is None


@pytest.mark.parametrize(
    ("power", "is_safe"),
    [("(x / 2) ** float32(3)", True), ("(x / 2) ** 3.0", False), ("x ** float32(3)", False)],
)
def test_python_product_safety(power, is_safe):
    [draft] = drafts(FAST, numba(f"§a[0] = {power}"), "k.py")
    assert draft.fix.is_safe == is_safe
