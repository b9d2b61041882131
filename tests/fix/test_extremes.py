"""The `if` that stands for a `min` or a `max` which is stored back."""

from pathlib import Path

import pytest

import ptxlint
from ptxlint.core.remedy import StoreUnderIf
from ptxlint.engine.config.files import Configuration
from ptxlint.fix.verify import checked_fix
from tests.fix.drafting import drafts, fixed, numba, refusal

STORE = StoreUnderIf()


def cuda(body, before="", element="int"):
    index = "int i = blockIdx.x * blockDim.x + threadIdx.x;"
    return f"{before}__global__ void k({element}* d, const {element}* e, int n)\n{{\n    {index}\n    {body}\n}}\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("§d[i] = min(d[i], e[i] + n);", "if ((e[i] + n) < d[i]) d[i] = e[i] + n;"),
        ("§d[i] = std::max(n, d[i]);", "if (n > d[i]) d[i] = n;"),
        ("if (n) §d[i] = min(d[i], n); else n = 1;", "if (n) { if (n < d[i]) d[i] = n; } else n = 1;"),
    ],
)
def test_integers_of_cuda_are_compared_first(old, new):
    assert fixed(STORE, cuda(old)) == cuda(new)
    assert drafts(STORE, cuda(old))[0].fix.is_safe


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (cuda("§d[i] = min(d[i], e[i]);", element="float"), "NaN"),
        (cuda("§d[i] = min(d[i], e[i]);", "template <class T> ", "T"), "NaN"),
        (cuda("§d[i] = min(d[i], e[n++]);"), "side effect"),
        (cuda("§d[i] = min(d[i], e[i]);", "#define min(a, b) ((a) < (b) ? 0 : (b))\n"), "not in a form"),
    ],
)
def test_other_extremes_of_cuda_are_left_alone(source, reason):
    assert reason in refusal(STORE, source)


def test_numba_may_have_an_instance_for_floats():
    old = numba("§a[n] = max(a[n], x)")
    assert fixed(STORE, old, "k.py") == numba("if x > a[n]:\n        a[n] = x")
    assert not drafts(STORE, old, "k.py")[0].fix.is_safe


def cause_for(element):
    Path("k.cu").write_text(cuda("d[i] = min(d[i], e[i]);", element=element))
    [cause] = ptxlint.check("k.cu", select="select-store", cache=False).causes
    return cause


def test_only_integers_get_the_fix():
    assert checked_fix(cause_for("int"), Configuration({})).doubt is None
    assert cause_for("float").remedy is None
