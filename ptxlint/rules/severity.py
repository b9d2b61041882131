"""The one table that gives a finding its severity, from how sure it is and how much it matters.

Nothing else sets a severity but the user's configuration. Code that doubts a finding lowers its confidence.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ptxlint.core.finding import Confidence, Finding, Impact, Severity
from ptxlint.ptx.model import Instruction
from ptxlint.rules.rule import Diagnosis, EditKind, Family, Harm, Rule, Said

WORTH_A_LOCAL_EDIT = 0.05
WORTH_A_STRUCTURAL_EDIT = 0.15
WORTH_A_NEW_LAYOUT = 0.25
"""The shares of a kernel's time that an edit must save to be worth a warning."""
_WORTH_A_BRANCH_NOTE = 0.02

_LEAST_SAVING = {
    EditKind.LOCAL: WORTH_A_LOCAL_EDIT,
    EditKind.STRUCTURAL: WORTH_A_STRUCTURAL_EDIT,
    EditKind.LAYOUT: WORTH_A_NEW_LAYOUT,
}
_TABLE = {
    Confidence.OBSERVED: {Impact.HIGH: Severity.ERROR, Impact.MEDIUM: Severity.WARNING, Impact.LOW: Severity.NOTE},
    Confidence.PROVEN: {Impact.HIGH: Severity.ERROR, Impact.MEDIUM: Severity.WARNING, Impact.LOW: Severity.NOTE},
    Confidence.LIKELY: {Impact.HIGH: Severity.WARNING, Impact.MEDIUM: Severity.WARNING, Impact.LOW: Severity.NOTE},
    Confidence.POSSIBLE: {Impact.HIGH: Severity.NOTE, Impact.MEDIUM: Severity.NOTE, Impact.LOW: Severity.NOTE},
}
_IMPACT_OF_BUG = {Harm.BREAKS: Impact.HIGH, Harm.FORGIVEN: Impact.MEDIUM, Harm.MAY_BE_MEANT: Impact.LOW}


def severity_for(confidence: Confidence, impact: Impact) -> Severity:
    return _TABLE[confidence][impact]


def severity_of(rule: Rule, diagnosis: Diagnosis) -> Severity:
    """The diagnosis of a cost must have been through `with_savings`."""
    return severity_for(diagnosis.confidence, impact_of(rule, diagnosis))


def impact_of(rule: Rule, diagnosis: Diagnosis) -> Impact:
    if rule.finds_wrong_results:
        return _IMPACT_OF_BUG[diagnosis.harm]
    return Impact.MEDIUM if _is_worth_its_edit(diagnosis) else Impact.LOW


def with_confidence_at_most(finding: Finding, ceiling: Confidence) -> Finding:
    confidence = finding.confidence.at_most(ceiling)
    return replace(finding, confidence=confidence, severity=severity_for(confidence, finding.impact))


def is_negligible(rule: Rule, worst: Finding, cost: float | None) -> bool:
    """True for a note about branches that nobody would act on. What a run measured is kept.

    `worst` is the most severe site of a cause, and `cost` is that of all its sites.
    """
    if rule.family is not Family.BRANCH or worst.confidence is Confidence.OBSERVED or cost is None:
        return False
    return worst.severity is Severity.NOTE and cost < _WORTH_A_BRANCH_NOTE


def ceiling_from(elsewhere: Severity | None) -> Confidence:
    """The most confidence that is left to a finding which another guess makes less severe, or removes (None)."""
    return Confidence.LIKELY if elsewhere is Severity.WARNING else Confidence.POSSIBLE


def with_savings(found: Sequence[Said]) -> list[Said]:
    """Sums the costs of each cause. `found` is what one rule says of one launch."""
    totals: dict[object, float] = defaultdict(float)
    for said in found:
        if isinstance(said, Diagnosis) and said.cost is not None:
            totals[_cause_key(said)] += said.cost
    return [
        said._replace(saving=totals[_cause_key(said)])
        if isinstance(said, Diagnosis) and said.cost is not None and said.saving is None
        else said
        for said in found
    ]


def _is_worth_its_edit(diagnosis: Diagnosis) -> bool:
    if diagnosis.edit is EditKind.NONE:
        return False
    # A cost that could not be estimated is not hidden for that.
    if diagnosis.is_always_shown or diagnosis.saving is None:
        return True
    return diagnosis.saving >= _LEAST_SAVING[diagnosis.edit]


def _cause_key(diagnosis: Diagnosis) -> object:
    """Equal for the unrolled and inlined copies of one line."""
    at, key = diagnosis.cause[:2] if diagnosis.cause else (diagnosis.at, "")
    if isinstance(at, Instruction):
        return (at.location.file, at.location.line, key) if at.location else key
    return at, key
