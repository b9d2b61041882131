"""What the pictures of evidence show, worked out once so that the text and the page agree."""

from collections import Counter
from collections.abc import Callable

from ptxlint.core.finding import Evidence, Frame, Race

BANKS = 32
_WORD_BYTES = 4


def words_a_lane(evidence: Evidence) -> int:
    return max(evidence.width // _WORD_BYTES, 1)


def worst_phase(evidence: Evidence) -> range:
    """The lanes of a shared access that compete with each other. A wide access is served 128 bytes at a time."""
    words = words_a_lane(evidence)
    size = max(BANKS // words, 1)

    def conflict(phase: range) -> int:
        firsts = (word for word in evidence.lanes[phase.start : phase.stop] if word is not None)
        wanted = {first + offset for first in firsts for offset in range(words)}
        return max(Counter(word % BANKS for word in wanted).values(), default=0)

    return max((range(start, start + size) for start in range(0, BANKS, size)), key=conflict)


def caption(evidence: Evidence) -> str:
    """The evidence's text, and what its picture cannot draw."""
    remark = ""
    if evidence.kind == "sectors" and evidence.stride:
        remark = f"they lie {evidence.stride} apart"
    elif evidence.kind == "banks" and evidence.lanes and words_a_lane(evidence) > 1:
        phase = worst_phase(evidence)
        remark = f"each lane takes {words_a_lane(evidence)} banks, and lanes {phase[0]} to {phase[-1]} go together"
    return "; ".join(filter(None, [evidence.text, remark]))


def race_steps(race: Race, position: Callable[[Frame], str]) -> list[str]:
    """The first access, the barrier that is missing, and the second access."""
    first, second = (
        f"{access.thread} {access.action} {race.memory}" + (f" at {position(access.frame)}" if access.frame else "")
        for access in (race.first, race.second)
    )
    return [first, f"no {race.missing} in between" if race.missing else "nothing orders the two", second]
