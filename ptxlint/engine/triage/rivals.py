"""Keeps one note a kernel, where a rule finds the same doubt on many of its lines.

The note stands for all of those lines. A comment that suppresses it on any of them suppresses it in the kernel, so
silencing one line does not bring up the next.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from ptxlint.core.finding import Evidence, Finding
from ptxlint.core.phrases import counted


def likeliest_notes(findings: Sequence[Finding], templates: Mapping[str, str]) -> list[Finding | None]:
    """For each finding, what to report of it: None for a note that gives way to a likelier one, or to a warning."""
    kept: list[Finding | None] = list(findings)
    groups = defaultdict(list)
    for index, finding in enumerate(findings):
        groups[rivalry(finding, templates)].append(index)
    for indices in groups.values():
        notes = {index: findings[index] for index in indices if findings[index].likelihood is not None}
        live = [note for note in notes.values() if note.likelihood] if len(notes) == len(indices) else []
        best = max(live, key=lambda note: note.likelihood or 0, default=None)
        others = len({note.frame[:2] for note in live}) - 1
        for index, note in notes.items():
            # Each instance of a template keeps its copy, so that the merged finding names them all.
            is_kept = best is not None and note.likelihood and _site(note) == _site(best)
            kept[index] = _counting(note, others) if is_kept else None
    return kept


def rivalry(finding: Finding, templates: Mapping[str, str]) -> Hashable:
    """Equal for the findings of one rule in one kernel, over its launches and its template's instances."""
    kernel = finding.kernels[0] if finding.kernels else ""
    return finding.rule, finding.input, templates.get(kernel, kernel)


def _site(finding: Finding) -> Hashable:
    return finding.frame[:2], finding.call_lines


def _counting(note: Finding, others: int) -> Finding:
    if not others:
        return note
    text = f"this kernel has {counted(others, 'more line')} like it; this one is the likeliest"
    return replace(note, evidence=(*note.evidence, Evidence("note", text)))
