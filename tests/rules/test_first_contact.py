"""Forty kernels whose counters were measured on an H100. No figure may fall below the one in docs/accuracy.md."""

import pytest

from benchmarks.first_contact.score import scored_lines, shares

LEAST_FOUND = {"branch": (1, 8), "global": (14, 36), "shared": (20, 24)}
"""By default, and with notes."""
MOST_FALSE_NOTES = {"branch": 0, "global": 0, "shared": 2}


@pytest.fixture(scope="module")
def lines():
    return scored_lines()


@pytest.mark.parametrize("family", LEAST_FOUND)
def test_no_false_warning_and_no_lost_finding(lines, family):
    assert [line for line in lines if line.family == family and line.is_shown and not line.is_faulty] == []
    (shown, _), _ = shares(lines, family, notes=False)
    (found, said), _ = shares(lines, family, notes=True)
    assert shown >= LEAST_FOUND[family][0]
    assert found >= LEAST_FOUND[family][1]
    assert said - found <= MOST_FALSE_NOTES[family]
