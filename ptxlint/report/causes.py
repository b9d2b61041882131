"""How every format presents a cause: the code to quote for it, its cost, and its sites."""

from dataclasses import replace
from typing import NamedTuple

from ptxlint.core.finding import LAUNCHED_HERE, Finding, Frame, Label
from ptxlint.core.phrases import counted
from ptxlint.core.report import Cause
from ptxlint.core.sources import PYTHON_SUFFIXES, Sources, suffix
from ptxlint.engine.triage.causes import is_bug
from ptxlint.source.spans import span, without_heads

SITES_SHOWN = 3
"""Without `--all-sites`. One more is shown in place of a line that would say "and 1 more"."""
_ACCESSES = ("ld.", "st.", "atom.", "red.")


class Site(NamedTuple):
    frame: Frame
    code: str
    """Empty where the source cannot be shown."""
    brief: str
    call: Frame | None
    """The outermost call that leads to `frame`."""


def is_at_its_site(cause: Cause) -> bool:
    """Whether the cause has one site, on its own line, so that there is no list of sites to give."""
    return len(cause.sites) == 1 and _is_same_line(cause.frame, cause.sites[0].frame)


def has_site_list(cause: Cause) -> bool:
    """A bug's only site is quoted beside its cause instead."""
    return len(cause.sites) > 1 or not (is_at_its_site(cause) or is_bug(cause.rule))


def as_finding(cause: Cause) -> Finding:
    """The cause in the form of a finding, with as much of its worst site's evidence as is true of the whole."""
    whole = _at_its_first_place(cause)
    twins = (Label(frame, "the same here") for frame in cause.twins[:SITES_SHOWN])
    return replace(whole, related=(*whole.related, *twins))


def _at_its_first_place(cause: Cause) -> Finding:
    worst = cause.sites[0]
    whole = replace(worst, message=cause.message, kernels=cause.kernels)
    if worst.origin is None:
        return whole if len(cause.sites) == 1 else replace(whole, inlined_at=())
    if is_at_its_site(cause):
        is_apart = cause.label and cause.column != worst.column
        own = (Label(cause.frame, cause.label),) if is_apart else ()
        return replace(whole, label=worst.label or cause.label, related=(*own, *worst.related))
    related = tuple(label for label in worst.related if is_bug(cause.rule) or label.text == LAUNCHED_HERE)
    if not has_site_list(cause):
        related = (*related, Label(worst.frame, worst.brief or worst.label or worst.message))
    return replace(
        whole,
        **cause.frame._asdict(),
        label=cause.label,
        inlined_at=(),
        inlined_from=(),
        related=tuple(label for label in related if not _is_same_line(label.frame, cause.frame)),
        evidence=worst.evidence if len(cause.sites) == 1 or is_bug(cause.rule) else (),
        ptx_line=cause.line if worst.in_ptx else worst.ptx_line,
    )


def listed_sites(cause: Cause, sources: Sources, *, all_sites: bool) -> tuple[list[Site], int]:
    """The worst sites, and how many are left out."""
    if not has_site_list(cause):
        return [], 0
    shown = cause.sites if all_sites or len(cause.sites) <= SITES_SHOWN + 1 else cause.sites[:SITES_SHOWN]
    return [site_of(finding, sources) for finding in shown], len(cause.sites) - len(shown)


def site_of(finding: Finding, sources: Sources) -> Site:
    frame, call = finding.frame, finding.inlined_at[-1] if finding.inlined_at else None
    if call and finding.origin is None:
        # The line is the cause's own, so it is the call that tells the sites apart.
        frame, call = call, None
    line = None if finding.in_ptx else sources.line_at(frame)
    code = line[slice(*span(line, frame.column, sources.language_at(frame)))] if line else ""
    if line and not any(map(str.isalnum, code)):
        code = line  # clang points at an operator.
    if finding.opcode.startswith(_ACCESSES) and suffix(sources.language_at(frame)) not in PYTHON_SUFFIXES:
        code = without_heads(code)
    brief = finding.brief or finding.label or finding.message
    return Site(frame, " ".join(code.split()) or (finding.opcode if finding.in_ptx else ""), brief, call)


def cost_line(cause: Cause) -> tuple[str, str] | None:
    """A heading and a phrase for the cost and the number of sites. None if there is nothing to say of either."""
    sites = counted(len(cause.sites), "site") if has_site_list(cause) else ""
    if cause.cost is None:
        return ("found at", sites) if sites else None
    whose = "this kernel's" if len(cause.kernels) == 1 else "the worst kernel's"
    share = f"{percentage(cause.cost, 'about ')} of {whose} estimated time"
    return "cost", f"{share}, at {sites}" if sites else share


def short_cost(cause: Cause) -> str:
    """Such as "costs 70%, 6 sites"; empty for one site with no cost."""
    cost = "" if cause.cost is None else f"costs {percentage(cause.cost)}"
    return ", ".join(filter(None, [cost, counted(len(cause.sites), "site") if cause.sites[1:] else ""]))


def short_facts(cause: Cause) -> str:
    """Such as "likely, costs 70%, 6 sites"."""
    return ", ".join(filter(None, [cause.confidence, short_cost(cause)]))


def fix_note(cause: Cause) -> tuple[str, str] | None:
    """A heading and a phrase for a fix that the cause could have, or for why the one that was asked for is not made."""
    if offer := cause.offer:
        return "fix", f"{offer.title} ({'--fix' if offer.is_safe else '--fix --unsafe-fixes'})"
    return ("not fixed", cause.why_unfixed) if cause.why_unfixed and cause.remedy else None


def percentage(share: float, hedge: str = "") -> str:
    return "under 1%" if share < 0.01 else f"{hedge}{share:.0%}"


def _is_same_line(first: Frame, second: Frame) -> bool:
    return first._replace(column=0) == second._replace(column=0)
