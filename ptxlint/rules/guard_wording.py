"""Words an access that contradicts the kernel's own guard, for `out-of-bounds`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.dependence import ON_CHIP
from ptxlint.analysis.proofs.guards.contradictions import Mistake
from ptxlint.analysis.proofs.guards.grounds import Ground
from ptxlint.analysis.proofs.guards.hosts import Support
from ptxlint.analysis.proofs.guards.unguarded import Unguarded, contradicted_guards
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.language import Language
from ptxlint.ptx.model import Instruction, Location
from ptxlint.rules.rule import Advice, Decision, Diagnosis, Position
from ptxlint.rules.wording import launch_line

_LONGEST_QUOTE = 60
_PROBLEMS = {
    Mistake.BEFORE: "{access} before {guard} tests its index",
    Mistake.OPERAND_ORDER: "{access} before {guard}, later in the same condition, tests its index",
    Mistake.OUTSIDE: "{access} even where {guard} finds its index out of range",
    Mistake.ELSE: "{access} only where {guard} finds its index out of range",
    Mistake.BORDER: "{access} on the border that {guard} marks, but also by the threads beyond that border",
    Mistake.EITHER: "{access} under {guard}, which lets it through when only one index is in range",
    Mistake.ALWAYS_TRUE: "{access} under {guard}, which has the same result for every index",
    Mistake.UNSIGNED: "{access} under {guard}, but an unsigned index is never below 0",
    Mistake.CHAINED: "{access} under {guard}, which compares the 0 or 1 of its first test with the limit",
}
_JOIN = "require all the bounds: join tests for being inside with `{}`, and tests for being outside with `{}`"
_JOIN_THE_BOUNDS = Advice(
    _JOIN.format("&&", "||"),
    ptx=_JOIN.format("and", "or"),
    numba=_JOIN.format("and", "or"),
    triton=_JOIN.format("&", "|"),
    warp=_JOIN.format("and", "or"),
)
_EDITS = {
    Mistake.BEFORE: Advice("test the index first, and make this {noun} only where it is in range"),
    Mistake.OPERAND_ORDER: Advice("put {guard} first in the condition, so that the {noun} is skipped at the end"),
    Mistake.OUTSIDE: Advice("put this {noun} under the same test"),
    Mistake.ELSE: Advice("remove this {noun}, or test the index against the size that this array really has"),
    Mistake.BORDER: Advice("first test the index against the whole size, and skip this {noun} beyond it"),
    Mistake.EITHER: _JOIN_THE_BOUNDS,
    Mistake.ALWAYS_TRUE: _JOIN_THE_BOUNDS,
    Mistake.UNSIGNED: Advice("compute the index as a signed integer, or test it before subtracting"),
    Mistake.CHAINED: Advice("write two comparisons, and require both"),
}
_INVERT = Advice("remove this {noun}, or invert {guard} if the {noun} is meant for the indices that are in range")
_MASK = Advice("give this {noun} a `mask` that includes {guard}")
_GROUNDS = {
    Ground.EXTENT: "the test is against this array's own size",
    Ground.PITCH: "the test's limit is the length of this array's rows",
    Ground.DISCARDED: "where the index is out of range, the kernel throws the loaded value away",
    Ground.CLAMP: "where the index is out of range, the kernel goes on to use another",
    Ground.TWIN: "the same test guards another access to this element",
    Ground.EXIT: "a thread that fails the test returns, and nothing else limits the index",
    Ground.DEFAULT: "nothing else limits the index",
    Ground.UNBOUNDED: "the test guards another array at this index, and nothing else limits the index",
}
_SUPPORTS = {
    Support.ALLOCATION: "the launch has threads that fail the test, and the host's array ends before their index",
    Support.ROUNDED_UP: "the launch's last block has threads that fail the test",
    Support.NEVER_FAILS: "no thread of this launch fails the test, so it takes other sizes to go wrong",
}


def with_contradicted_guards(launched: Launched, others: Iterable[Diagnosis]) -> Iterator[Diagnosis]:
    """Adds to the rule's other diagnoses. The lines of one guard get one cause.

    A line gets one finding for its arguments, and one for its declared arrays, whose overrun is another fault.
    """
    accesses = launched.kernel.accesses
    on_chip = {access.instruction for access in accesses if access.space in ON_CHIP}
    on_chip -= {access.instruction for access in accesses if access.space not in ON_CHIP}
    by_line: dict[object, list[Diagnosis]] = defaultdict(list)
    for diagnosis in others:
        by_line[_line(diagnosis.call or diagnosis.at), diagnosis.at in on_chip].append(diagnosis)
    causes: dict[int, Decision] = {}
    worded = set()
    for unguarded in sorted(contradicted_guards(launched), key=lambda found: -found.confidence.rank):
        is_declared = bool(unguarded.contradiction.access.extents) or unguarded.access.instruction in on_chip
        line = _line(unguarded.access_at), is_declared
        surest = max(by_line[line], key=lambda other: other.confidence.rank, default=None)
        is_doubtful = unguarded.confidence is Confidence.POSSIBLE and unguarded.guard_at.line not in causes
        if line in worded or (surest and is_doubtful):
            continue
        worded.add(line)
        diagnosis = _diagnosis(launched, unguarded)
        diagnosis = diagnosis._replace(cause=causes.setdefault(unguarded.guard_at.line, _cause(unguarded, diagnosis)))
        by_line[line] = [_with_witness(diagnosis, surest) if surest else diagnosis]
    for diagnoses in by_line.values():
        yield from diagnoses


def _line(at: Position) -> object:
    location = at.location if isinstance(at, Instruction) else at
    return location.lines[0] if isinstance(location, Location) else location


def _with_witness(diagnosis: Diagnosis, witnessed: Diagnosis) -> Diagnosis:
    """The guard explains the fault, and the other diagnosis names a thread that has it."""
    if witnessed.confidence.rank < diagnosis.confidence.rank:
        return diagnosis
    is_surer = witnessed.confidence is not diagnosis.confidence
    return diagnosis._replace(
        confidence=witnessed.confidence,
        evidence=witnessed.evidence or diagnosis.evidence,
        related=(*diagnosis.related, *witnessed.related),
        assumes=witnessed.assumes,
        holds_for_any_block=witnessed.holds_for_any_block or not is_surer,
    )


def _cause(unguarded: Unguarded, first: Diagnosis) -> Decision:
    if unguarded.contradiction.mistake.is_in_the_test:
        return Decision(unguarded.guard_at, "guard", first.message, first.advice, "lets the index through")
    return Decision(unguarded.access_at, "guard", first.message, first.advice, first.label)


def _diagnosis(launched: Launched, unguarded: Unguarded) -> Diagnosis:
    found = unguarded.contradiction
    noun, guard = found.access.action, _quoted(found.guard.text)
    verb = {"load": "is read", "store": "is written", "atomic": "is updated"}[noun]
    is_call = found.access.place.written.text.endswith(")")
    access = f"this {noun} runs" if is_call else f"{_quoted(found.access.place.written.text)} {verb}"
    message, advice = _PROBLEMS[found.mistake].format(access=access, guard=guard), _EDITS[found.mistake]
    if launched.kernel.language is Language.TRITON and found.mistake in (Mistake.BEFORE, Mistake.OUTSIDE):
        message, advice = f"this {noun} is not masked by {guard}, which the kernel tests for the same offsets", _MASK
    if found.ground is Ground.GRID and found.mistake is Mistake.ELSE:
        advice = _INVERT
    related: list[tuple[Position, str]] = [(unguarded.guard_at, "the index is tested here")]
    if unguarded.support in _SUPPORTS:
        related += launch_line(launched)
    reasons = _GROUNDS.get(found.ground), _SUPPORTS.get(unguarded.support)
    return Diagnosis(
        unguarded.access.instruction,
        unguarded.confidence,
        message,
        Advice(*(wording.format(noun=noun, guard=guard) for wording in advice)),
        label="may be before the start" if found.bound.size is None else "may be past the end",
        related=tuple(related),
        evidence=tuple(Evidence("note", reason) for reason in reasons if reason),
        assumes=_assumptions(unguarded),
        call=unguarded.access_at,
        holds_for_any_block=True,
    )


def _assumptions(unguarded: Unguarded) -> tuple[str, ...]:
    found = unguarded.contradiction
    if found.bound.size is None:
        return ("the pointer is the start of its array",)
    is_known = found.ground is Ground.EXTENT or unguarded.support is Support.ALLOCATION
    return () if is_known else ("the array is not padded beyond the test's limit",)


def _quoted(code: str) -> str:
    return f"`{code}`" if len(code) <= _LONGEST_QUOTE else f"`{code[: _LONGEST_QUOTE - 3]}...`"
