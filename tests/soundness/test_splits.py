"""Where the sync rules would report an error, the threads that they name really part at that branch."""

import pytest

from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.proofs.splits import Splits
from ptxlint.analysis.threads.iterations import Iteration
from ptxlint.analysis.threads.vectors import members
from ptxlint.core.finding import Confidence
from ptxlint.core.launch import Launch
from tests.soundness.claims import analysed
from tests.soundness.generator import generate
from tests.soundness.interpreter import run


def judge(seed):
    """Takes each block to hold a barrier. Gives the proven splits, and raises AssertionError if the run lacks one."""
    case = generate(seed, launches=1, without=["call", "irreducible", "switch"])
    kernel, (steps, finished) = analysed(case.text), run(case.text, case.launches[0])
    splits = Splits(Launched(kernel, Launch(case.block), case.block))
    firsts = [value for block in kernel.graph.blocks for value in block.values[-1:] if value.guard is None]
    proven = (
        [split for value in firsts for split in splits.before(value) if split.confidence is Confidence.PROVEN]
        if finished
        else []
    )
    for split in proven:
        present, absent, line = set(members(split.present)), set(members(split.absent)), split.fork.branch.line
        sides = [(set(it.enabled), set(it.threads) - set(it.enabled)) for it in steps if it.statement.line == line]
        parts = any(present <= one and absent <= other for pair in sides for one, other in (pair, pair[::-1]))
        assert parts, f"seed {seed}: no such split on line {line}"
    return proven


def test_each_proven_split_happens():
    proven = [split for seed in range(200) for split in judge(seed)]
    assert len(proven) > 20
    assert any(isinstance(split.facts, Iteration) and split.facts.number for split in proven)


def test_a_split_that_is_not_proven_is_caught(monkeypatch):
    monkeypatch.setattr(Splits, "_is_proven", lambda *_: True)
    with pytest.raises(AssertionError, match="line"):
        for seed in range(200):
            judge(seed)
