"""Scores ptxlint's lines against the counters in truth.json, with no GPU: `python -m benchmarks.first_contact.score`.

docs/accuracy.md says when the counters make a line faulty or sound. A line between the two is not scored.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import ptxlint
from ptxlint.core.finding import Finding

HERE = Path(__file__).resolve().parent
RULES = {
    "branch": {"divergent-branch", "divergent-loop", "missed-predication"},
    "global": {"uncoalesced-access"},
    "shared": {"bank-conflict"},
}
_ONE_LANE = re.compile(r"\b(lane|tid|t|threadIdx\.x) == 0\b")
_AGAINST_A_SIZE = re.compile(r"\bif\b.*([<>]=? (n[xy]?|w|h)\b|\.shape|\.size)")


class Line(NamedTuple):
    family: str
    place: str
    text: str
    is_faulty: bool
    is_found: bool
    is_shown: bool
    """At the default severity."""


def _branch_is_faulty(counters: dict[str, Any], text: str) -> bool | None:
    counts = [counters[key] for key in ("branch", "ptx_probe") if counters.get(key, {}).get("executed")]
    if not counts:
        return None if counters.get("ptx_branch") else False
    share = min(count["divergent"] / count["executed"] for count in counts)
    if share < (0.16 if _AGAINST_A_SIZE.search(text) else 0.02):
        return False
    return True if share >= 0.4 and "branch" in counters and not _ONE_LANE.search(text) else None


def _access_is_faulty(counts: dict[str, int] | None, unit: str) -> bool | None:
    if counts is None or (excess := counts[unit] / counts[f"ideal_{unit}"]) < 1.3:
        return False
    is_contiguous = unit == "sectors" and counts[unit] <= 5 * counts["requests"]
    return True if excess >= 1.9 and not is_contiguous else None


def _judged(counters: dict[str, Any], place: str, text: str, findings: list[Finding]) -> Iterator[Line]:
    verdicts = {
        "branch": _branch_is_faulty(counters, text),
        "global": _access_is_faulty(counters.get("global"), "sectors"),
        "shared": _access_is_faulty(counters.get("shared"), "wavefronts"),
    }
    for family, is_faulty in verdicts.items():
        rules = RULES[family] | ({"split-access"} if family == "global" else set())
        said = [finding for finding in findings if finding.rule in rules]
        is_shown = any(finding.severity != "note" for finding in said)
        if family == "branch" and is_shown and ("branch" not in counters or _ONE_LANE.search(text)):
            is_faulty = False
        if is_faulty is not None:
            yield Line(family, place, text, is_faulty, bool(said), is_shown)


def scored_lines() -> list[Line]:
    lines: list[Line] = []
    for kernel in json.loads((HERE / "truth.json").read_text()):
        report = ptxlint.check(
            HERE / "kernels" / kernel["file"], block=kernel["block"], min_severity="note", ptxas="on", cache=False
        )
        if report.errors:
            raise RuntimeError(report.errors[0].message)
        source = (HERE / "kernels" / kernel["source"]).read_text().splitlines()
        for number, text in enumerate(source, 1):
            here = [each for each in report.findings if (each.frame, *each.inlined_at)[-1].line == number]
            lines += _judged(kernel["lines"].get(str(number), {}), f"{kernel['source']}:{number}", text.strip(), here)
    return lines


def shares(lines: list[Line], family: str, *, notes: bool) -> tuple[tuple[int, int], tuple[int, int]]:
    """Precision and recall, each as a count and its total."""
    own = [line for line in lines if line.family == family]
    flagged = [line for line in own if (line.is_found if notes else line.is_shown)]
    hits = sum(line.is_faulty for line in flagged)
    return (hits, len(flagged)), (hits, sum(line.is_faulty for line in own))


def main() -> None:
    lines = scored_lines()
    for line in lines:
        if line.is_faulty != line.is_found:
            kind = "missed" if line.is_faulty else "false warning" if line.is_shown else "false note"
            print(f"{kind} [{line.family}] {line.place}: {line.text}")
    print("\n| Family | Precision | Recall | Precision with notes | Recall with notes |\n" + "| --- " * 5 + "|")
    for family in RULES:
        cells = [*shares(lines, family, notes=False), *shares(lines, family, notes=True)]
        print(f"| {family} | " + " | ".join(f"{part / whole:.2f} ({part}/{whole})" for part, whole in cells) + " |")


if __name__ == "__main__":
    main()
