"""The fix that makes a table of constants `static const`."""

import pytest

from ptxlint.core.remedy import MakeStatic
from tests.fix.drafting import drafts, fixed, kernel, refusal

STATIC = MakeStatic(("t",))


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("declaration", "added"),
    [
        ("const float §t[] = {1, 2};", "static "),
        ("float const §t[2] = {1,\n 2};", "static "),
        ("constexpr int §t[] = {1, 2};", "static "),
        ('const char §t[] = "01";', "static "),
        ("int §t[2] = {1, 2}, u[2][1] = {{3}, {4}};", "static const "),
    ],
)
def test_a_table_becomes_static_const(declaration, added):
    source = kernel(f"{declaration} a[0] = t[n] * u[n][0];")
    assert added + declaration.replace("§", "") in fixed(STATIC, source)
    assert not drafts(STATIC, source)[0].fix.is_safe


def test_an_alignment_stays_first():
    assert "alignas(16) static const int t[2]" in fixed(STATIC, kernel("alignas(16) int §t[2] = {1, 2}; x = t[n];"))


def test_a_value_must_be_a_constant_without_inlining():
    assert "is a variable" in refusal(STATIC, kernel("const float §t[2] = {x, 2 * x};"))
    assert drafts(STATIC, kernel("const float half = 0.5f;\n const float §t[2] = {half, 1};"))


def test_a_row_or_a_macro_may_write_a_table():
    assert "may write it" in refusal(STATIC, kernel("int §t[1][2] = {{1, 2}}; clear((void*)t[0]);"))
    assert "may write it" in refusal(STATIC, kernel("int §t[2] = {1, 2}; RESET;", "#define RESET t[0] = 0\n"))


@pytest.mark.parametrize(
    "use",
    [
        "(t[0]) = 1;",
        "int& r = t[0];",
        "swap(t[0], n);",
        "t[n] = 1;",
        "t[n] += 1;",
        "++t[0];",
        "f(t);",
        "f(&t[1]);",
        "*(int*)t = 1;",
    ],
)
def test_a_table_that_may_be_written_is_left_alone(use):
    assert "may write it" in refusal(STATIC, kernel(f"int §t[2] = {{1, 2}}; {use}"))


@pytest.mark.parametrize("declaration", ["int §t[2] = {1, 2}, sum = 0;", "const float §t[2] = {sqrtf(2), 1};"])
def test_a_declaration_with_more_than_plain_tables_is_left_alone(declaration):
    assert "more in it" in refusal(STATIC, kernel(declaration))
