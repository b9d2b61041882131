"""Whatever the analysis says of an address, its array or its overlap with another is so in a generated kernel's run."""

from collections import Counter

import pytest

from ptxlint.analysis.memory import affine
from ptxlint.analysis.memory.aliasing import Aliasing, Overlap
from ptxlint.analysis.memory.pointers import Pointers
from tests.soundness.addressing import generate
from tests.soundness.memory_claims import judge

KINDS = ("address", "induction", "generic space", "array", "stores between", *set(Overlap) - {Overlap.PERHAPS})


def judge_all(seeds):
    tested = Counter()
    for seed in seeds:
        try:
            tested += judge(generate(seed))
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from None
    return tested


def test_every_claim_holds():
    tested = judge_all(range(80))
    assert all(tested[kind] for kind in KINDS), tested


@pytest.mark.parametrize(
    ("owner", "name", "wrong"),
    [
        (affine, "lowest_bit", lambda number: 1 << 20),
        (Pointers, "inputs", lambda self, value: value.args[:1] if value.op in ("add", "selp", "cvta") else ()),
        (Aliasing, "stores_between", lambda self, first, second: ()),
    ],
    ids=["addresses", "pointers", "aliasing"],
)
def test_an_unsound_analysis_is_caught(monkeypatch, owner, name, wrong):
    monkeypatch.setattr(owner, name, wrong)
    with pytest.raises(AssertionError, match="line"):
        judge_all(range(40))
