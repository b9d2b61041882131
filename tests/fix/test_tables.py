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


@pytest.mark.parametrize("use", ["t[n] = 1;", "t[n] += 1;", "++t[0];", "f(t);", "f(&t[1]);", "*(int*)t = 1;"])
def test_a_table_that_may_be_written_is_left_alone(use):
    assert "may write it" in refusal(STATIC, kernel(f"int §t[2] = {{1, 2}}; {use}"))


@pytest.mark.parametrize("declaration", ["int §t[2] = {1, 2}, sum = 0;", "const float §t[2] = {sqrtf(2), 1};"])
def test_a_declaration_with_more_than_plain_tables_is_left_alone(declaration):
    assert "more in it" in refusal(STATIC, kernel(declaration))
