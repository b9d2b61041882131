"""Skipped code as a person reads it: one entry for each kernel, however many places and reasons it has."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from ptxlint.core.finding import Frame
from ptxlint.core.phrases import counted, listed
from ptxlint.core.report import Report, Skipped
from ptxlint.report.paths import position

_MOST_REASONS_NAMED = 3


def skipped_by_kernel(report: Report) -> list[Skipped]:
    """The instances of a template count as one kernel. `--all-sites` keeps each place apart."""
    if report.all_sites:
        return report.skipped
    kernels: dict[Hashable, list[Skipped]] = defaultdict(list)
    for skipped in report.skipped:
        kernels[(skipped.input, skipped.kernel) if skipped.kernel else skipped.frame].append(skipped)
    return [
        _joined(places) if places[1:] or _names_an_instance(places[0]) else places[0] for places in kernels.values()
    ]


def _names_an_instance(skipped: Skipped) -> bool:
    """The arguments of a library's template would fill the screen."""
    return bool(skipped.kernel) and f"`{skipped.kernel}<" in skipped.reason


def _joined(places: Sequence[Skipped]) -> Skipped:
    first = places[0]
    frames: dict[str, list[Frame]] = defaultdict(list)
    for skipped in places:
        frames[skipped.brief or skipped.reason].append(skipped.frame)
    reasons = [reason + _where(own, first.frame) for reason, own in frames.items()]
    if unnamed := reasons[_MOST_REASONS_NAMED:]:
        reasons[_MOST_REASONS_NAMED:] = [f"and {counted(len(unnamed), 'more reason')} (--all-sites)"]
    subject = f"in kernel `{first.kernel}`, " if first.kernel else ""
    return first._replace(reason=subject + "; ".join(reasons))


def _where(frames: Sequence[Frame], entry: Frame) -> str:
    """Names the places of one reason, other than the one at which the entry stands."""
    others = [frame for frame in dict.fromkeys(frames) if frame != entry]
    if not others:
        return ""
    names = [f"line {frame.line}" if frame.file == entry.file else position(frame) for frame in others]
    return f" ({'also ' if entry in frames else ''}at {listed(names)})"
