"""Each rule on small kernels that show one thing each."""

import pytest

from ptxlint.rules.registry import all_rules
from tests.rules import cases_branch, cases_math, cases_memory, cases_safety, cases_sync
from tests.rules.snippets import SHARED, each_case, verdict
from tests.support import findings

CASES = cases_branch.CASES | cases_sync.CASES | cases_memory.CASES | cases_math.CASES | cases_safety.CASES


@each_case(CASES)
def test_case(rule, case):
    assert verdict(rule, case) == case.expected


@pytest.mark.parametrize("rule", CASES)
def test_a_rule_has_more_silent_cases_than_firing_ones(rule):
    firing = sum(bool(case.expected) for case in CASES[rule].values())
    assert rule in all_rules()
    assert 0 < firing < len(CASES[rule]) - firing


def only(rule, name):
    case = CASES[rule][name]
    (finding,) = findings(case.body, rule, **{"before": SHARED, **case.options})
    return finding


def test_a_branch_shows_its_lanes_and_its_assumptions():
    finding = only("divergent-branch", "parity")
    assert finding.evidence[0].lanes == (0, 1) * 16
    assert finding.assumes[0] == "block is 256x1x1 or 128x1x1"
    assert "ptxas was not consulted" in finding.assumes[1]


def test_an_access_shows_its_sectors_and_names_its_stride():
    assert only("uncoalesced-access", "a constant stride").evidence[0].text == "8 sectors against 4"
    assert "parameter 5" in only("uncoalesced-access", "a row a thread").message


def test_a_conflict_shows_its_wavefronts_and_a_padding():
    finding = only("bank-conflict", "a column")
    assert finding.evidence[0].text == "32 wavefronts against 1"
    assert "to 33" in finding.help


def test_a_math_finding_shows_its_range():
    assert only("fast-pow-domain", "a sine").evidence[0].text == "the base is -1 to 1"
