"""Moves findings out of code that the user does not maintain, to the user's own line that calls it."""

import os
from dataclasses import replace
from functools import cache

from ptxlint.core.finding import Finding, Frame
from ptxlint.core.paths import ancestors, matches, relative_to
from ptxlint.core.settings import Settings
from ptxlint.engine.config.names import expand
from ptxlint.rules.registry import all_rules
from ptxlint.rules.rule import Family

_VENDOR_FOLDERS = frozenset(
    {"thirdparty", "3rdparty", "vendor", "vendored", "extern", "external", "externals", "deps", "sitepackages"}
)


class VendoredCode:
    """The files that the configuration excludes, and those in a vendor folder or a checkout other than the caller's."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.is_excluded = cache(lambda path: matches(settings.exclude, settings.config_folder, path))
        self._is_vendored = cache(_is_vendored)

    def is_ignored(self, finding: Finding) -> bool:
        """Whether the configuration hides findings of this rule in this file, or from the file that was checked."""
        folder, files = self._settings.config_folder, (finding.path, finding.input)
        return self.is_excluded(finding.path) or any(
            finding.rule in expand(names) and any(matches((pattern,), folder, file) for file in files)
            for pattern, names in self._settings.path_ignores
        )

    def moved_out(self, finding: Finding, kernel: Frame | None) -> Finding:
        """`kernel` is where the finding's kernel begins. A finding with no frame of the user's stays where it is."""
        if finding.in_ptx:
            return finding
        frames = (finding.frame, *finding.inlined_at)
        caller = kernel or frames[-1]

        def is_own(frame: Frame) -> bool:
            return not self.is_excluded(frame.path) and not self._is_vendored(frame.path, caller.path)

        origin = finding.origin
        if not is_own(finding.frame):
            decided_at = [origin.frame] if origin and is_own(origin.frame) else []
            if self.is_ignored(finding) and not decided_at and not _is_up_to_the_caller(finding):
                return finding
            # Numba records no call sites.
            others = (*decided_at, *(label.frame for label in finding.related), caller)
            own = next(filter(is_own, (*frames, *others)), None)
            if own is None:
                return finding
            depth = frames.index(own) if own in frames else len(frames)
            finding = replace(finding, **own._asdict(), inlined_at=frames[depth + 1 :], inlined_from=frames[:depth])
        if origin and not is_own(origin.frame):
            call, *outer = [*filter(is_own, origin.inlined_at)] or [finding.frame, *finding.inlined_at]
            # The remedy and the label were for the line in the header.
            origin = origin._replace(frame=call, inlined_at=tuple(outer), label="", remedy=None)
        return replace(finding, origin=origin)


def _is_up_to_the_caller(finding: Finding) -> bool:
    """A caller picks addresses, arguments and which threads call. How a library branches or computes is its own."""
    rule = all_rules().get(finding.rule)
    return rule is not None and (rule.finds_wrong_results or rule.family is Family.MEMORY)


def _is_vendored(path: str, caller: str) -> bool:
    for folder in ancestors(os.path.dirname(os.path.abspath(path))) if path != caller and "\0" not in path else ():
        if relative_to(caller, folder) or relative_to(os.curdir, folder):
            return False
        name = os.path.basename(folder).lower().replace("_", "").replace("-", "")
        if name in _VENDOR_FOLDERS or os.path.exists(os.path.join(folder, ".git")):
            return True
    return False
