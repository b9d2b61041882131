"""Whatever the analysis calls uniform, exact or in range is so in every run of a generated kernel."""

from collections import Counter

import pytest

from ptxlint.analysis.threads.lane_values import Arithmetic
from tests.soundness.claims import judge
from tests.soundness.generator import generate

KINDS = ("uniform", "exact", "low bits", "integer range", "float range", "absent threads")


@pytest.mark.parametrize("first", range(0, 160, 40))
def test_every_claim_holds(first):
    tested = Counter()
    for seed in range(first, first + 40):
        try:
            tested += judge(generate(seed, launches=2))
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from None
    assert all(tested[kind] for kind in KINDS), tested


def test_an_unsound_analysis_is_caught(monkeypatch):
    monkeypatch.setattr(Arithmetic, "select", lambda math, if_true, if_false, condition: if_true)
    with pytest.raises(AssertionError, match="line"):
        for seed in range(20):
            judge(generate(seed, launches=2))
