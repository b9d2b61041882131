"""The table that turns confidence, harm and cost into a severity."""

import re
from pathlib import Path

import pytest

import ptxlint
from ptxlint.core.finding import Confidence, Frame
from ptxlint.rules.rule import Advice, Decision, Diagnosis, EditKind, Family, Harm, Rule
from ptxlint.rules.severity import severity_of, with_savings
from tests.rules.test_cases import only

BUG, SPEED = Rule("bug", Family.SYNC, finds_wrong_results=True), Rule("speed", Family.MEMORY)
SUREST_FIRST = list(reversed(Confidence))


def diagnosis(confidence=Confidence.PROVEN, line=1, **facts):
    return Diagnosis(Frame("k.cu", line), confidence, "fault", Advice("mend it"), **facts)


def of_costs(*diagnoses):
    return " ".join(severity_of(SPEED, each) for each in with_savings(diagnoses))


@pytest.mark.parametrize(
    ("harm", "expected"),
    [
        (Harm.BREAKS, "error error warning note"),
        (Harm.FORGIVEN, "warning warning warning note"),
        (Harm.MAY_BE_MEANT, "note note note note"),
    ],
)
def test_a_bug(harm, expected):
    assert " ".join(severity_of(BUG, diagnosis(confidence, harm=harm)) for confidence in SUREST_FIRST) == expected


@pytest.mark.parametrize(
    ("facts", "is_worth_it"),
    [
        ({"cost": 0.05}, True),
        ({"cost": 0.049}, False),
        ({"cost": 0.15, "edit": EditKind.STRUCTURAL}, True),
        ({"cost": 0.149, "edit": EditKind.STRUCTURAL}, False),
        ({"cost": 1, "edit": EditKind.NONE}, False),
        ({"cost": 0, "is_always_shown": True}, True),
        ({"cost": 0.5, "saving": 0.01}, False),
        ({"cost": None}, True),
    ],
)
def test_a_cost(facts, is_worth_it):
    said = " ".join(of_costs(diagnosis(confidence, **facts)) for confidence in SUREST_FIRST)
    assert said == ("warning warning warning note" if is_worth_it else "note note note note")


def test_the_costs_of_one_cause_add_up():
    first, second = diagnosis(line=1, cost=0.03), diagnosis(line=2, cost=0.03)
    cause = Decision(Frame("k.cu", 9), "axes", "swapped", Advice("swap them"))
    assert of_costs(first, second) == "note note"
    assert of_costs(first._replace(cause=cause), second._replace(cause=cause)) == "warning warning"


def test_only_the_table_names_a_severity_among_the_rules():
    folder = Path(ptxlint.__file__).parent / "rules"
    users = [path.name for path in folder.glob("*.py") if re.search(r"\bSeverity\.[A-Z]", path.read_text())]
    assert users == ["severity.py"]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("a load after another warp's store", ("proven", "error")),
        ("the same, with a guessed block", ("likely", "warning")),
        ("lanes of one warp", ("proven", "warning")),
    ],
)
def test_a_finding_carries_its_confidence(case, expected):
    finding = only("shared-race", case)
    assert (finding.confidence, finding.severity) == expected


BESIDE_ARITHMETIC = """struct Pair { float a, b; };
__global__ void k(const %s* in, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    %s
    for (int n = 0; n < 5000; n++) a = a * a + b;
    out[i] = a;
}
"""


@pytest.mark.parametrize(
    ("type", "load", "expected"),
    [
        ("Pair", "float a = in[i].a, b = in[i].b;", "warning"),
        ("float", "float a = in[2 * i], b = in[2 * i + 1];", "note"),
    ],
)
def test_a_struct_that_needs_only_alignas_is_shown_at_any_cost(tmp_path, type, load, expected):
    (tmp_path / "k.cu").write_text(BESIDE_ARITHMETIC % (type, load))
    [finding] = ptxlint.check(tmp_path / "k.cu", select="split-access", min_severity="note", cache=False).findings
    assert finding.cost < 0.02
    assert finding.severity == expected
