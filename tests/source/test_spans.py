import pytest

from ptxlint.source.spans import span, without_heads


@pytest.mark.parametrize(
    ("line", "start", "expected"),
    [
        ("    if (a[i] > f(x)) { y = 1; }", "if", "if (a[i] > f(x)) { y = 1; }"),
        ("if (c) { x = 1;", "if", "if (c)"),
        ("for (;;) if (c) a[i] = 0; b = 1;", "for", "for (;;) if (c) a[i] = 0"),
        ("while (poll());", "while", "while (poll())"),
        ("  } else if (c) x = 1;", "if", "if (c) x = 1"),
        ("for (int k = 0; k < n; ++k) {", "for", "for (int k = 0; k < n; ++k)"),
        ("for (int k = 0; k < n; ++k) {", "k < n", "k < n"),
        ("if (i < n) a[i] = b[i];  // copy", "a[i]", "a[i] = b[i]"),
        ("a = 1; b = g<1, 2>(x); c = 3;", "b =", "b = g<1, 2>(x)"),
        ("y = __powf(x, 2.f) + 1;", "__powf", "__powf(x, 2.f)"),
        ("y = tile[r][c] * 2;", "tile", "tile[r][c]"),
        ("y = f(a + b, c);", "a +", "a + b"),
        ("y = (float) a[i];", "(float", "(float) a[i]"),
        ("out[i] += x / y;", "+=", "+="),
        ("*p = x;", "*p", "*p = x"),
        ("if (c) *p = x;", "*p", "*p = x"),
        ('printf("a;) // b", x);', "printf", 'printf("a;) // b", x)'),
        ("x = 1'000 + ';';", "x", "x = 1'000 + ';'"),
        ("if (a &&  // goes on", "if", "if (a &&"),
        ("/* é漢 */ if (c) x = 1;", "if", "if (c) x = 1"),
        ("\t\tx = y; \\", "x", "x = y"),
        ("}", "}", "}"),
    ],
)
def test_a_column_in_c_underlines_the_construct_that_starts_there(line, start, expected):
    column = len(line[: line.index(start)].encode()) + 1
    assert line[slice(*span(line, column, "k.cu"))] == expected


@pytest.mark.parametrize(
    ("path", "line", "column", "expected"),
    [
        ("k.cu", "    if (c) {  // why", 0, "if (c)"),
        ("k.cu", "    x = y;", 1, "x = y"),
        ("k.cu", "    x = y;", 500, "x = y"),
        ("k.cu", "/* caf\ufffd */ a; b;", 15, "b"),
        ("k.py", "    if x[i] // 2 > 0:  # why", 1, "if x[i] // 2 > 0"),
        ("k.py", "    print('#', x)", 0, "print('#', x)"),
        ("k.F90", "  a(i) = b(i) + & ! why", 1, "a(i) = b(i) +"),
        ("k.ptx", "\tld.v2.f32 {%f1, %f2}, [%rd1]; // why", 2, "ld.v2.f32 {%f1, %f2}, [%rd1]"),
    ],
)
def test_a_column_that_says_little_underlines_the_lines_code(path, line, column, expected):
    assert line[slice(*span(line, column, path))] == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("for (int k = 0; k < 2 * n; k++) if (k < m) a[k] = 0", "a[k] = 0"),
        ("if (a[i] > 0) n++", "if (a[i] > 0) n++"),
        ("while (*flag) n++", "while (*flag) n++"),
        ("if (i < n)", "if (i < n)"),
    ],
)
def test_an_access_is_quoted_without_the_heads_that_cannot_hold_it(code, expected):
    assert without_heads(code) == expected
