"""Fixes a project in memory, one verified fix after another, and then writes the files that changed."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from time import time_ns

from ptxlint.core.finding import Frame
from ptxlint.core.overlay import overlay, read_bytes
from ptxlint.core.paths import shown_path
from ptxlint.core.report import Applied, Cause, Notice, Offer, Report, Unchecked
from ptxlint.core.saving import save, uninterrupted
from ptxlint.engine.config.files import Configuration
from ptxlint.engine.pipeline import Progress, check_paths
from ptxlint.engine.schedule.memo import Memo
from ptxlint.fix.draft import NoFixError
from ptxlint.fix.propose import Proposal, proposals
from ptxlint.fix.verify import WithheldError, first_verified
from ptxlint.inputs.c.project import scanning_once

_MOST_ROUNDS = 200
"""A pass makes one fix in each file. The bound only stops fixes that would undo each other for ever."""


class Session:
    """Checks `paths` as it is made. Nothing is written before `write`."""

    def __init__(self, paths: Sequence[str], configuration: Configuration, progress: Progress | None = None) -> None:
        self._paths, self._configuration, self._progress = paths, configuration, progress
        self._memo = Memo()
        self.saved: dict[str, bytes] = {}
        """What each changed file holds on disk, by real path."""
        self.contents: dict[str, bytes] = {}
        self._applied: list[tuple[Applied, Proposal]] = []
        self._refusals: dict[str, NoFixError] = {}
        """Why a cause was left alone, by its id."""
        self._unsafe_offers: dict[str, Offer] = {}
        """The fixes that were not tried for being unsafe, by the cause's id."""
        self.report = self._check()

    @property
    def applied(self) -> list[Applied]:
        return [applied for applied, _ in self._applied]

    def notices(self) -> list[Notice]:
        """Names each fix that a run showed to do harm, and each that was made or shown but not confirmed by one."""
        fixes = [(applied.frame, proposal.fix) for applied, proposal in self._applied]
        fixes += [(cause.frame, cause.fix) for cause in self.report.causes if cause.fix]
        notices = [
            _notice(frame, fix.title, f"not confirmed by a run: {fix.doubt}") for frame, fix in fixes if fix.doubt
        ]
        for cause in self.report.causes:
            if isinstance(refusal := self._refusals.get(cause.id), WithheldError):
                notices.append(_notice(cause.frame, refusal.title, f"withheld: {refusal}"))
        return notices

    def fix(self, *, unsafe: bool) -> None:
        """Goes on until nothing more can be fixed, since one fix may uncover the next."""
        tried: set[str] = set()
        for _ in range(_MOST_ROUNDS):
            touched: set[str] = set()
            # Those that were refused wait for the end, so that each costs one more compile and not one a pass.
            for cause in self._each(sorted(self.report.causes, key=lambda cause: cause.id in tried)):
                files = set(map(os.path.realpath, [cause.path, *(site.input for site in cause.sites)]))
                if touched.isdisjoint(files):
                    tried.add(cause.id)
                    if proposal := self._verified(cause, unsafe=unsafe):
                        self._accept(cause, proposal)
                        touched |= {*files, *proposal.contents}
            if not touched:
                return
            self.report = self._check()
        for path in sorted(touched):
            message = f"stopped after {_MOST_ROUNDS} fixes in this file; run the command again for any others"
            self.report.errors.append(Unchecked(shown_path(path), message))
        self.report.exit_code = 2

    def attach_fixes(self, *, unsafe: bool) -> None:
        """Gives each cause in the report its fix, verified apart from the others."""
        causes = [(cause, self._verified(cause, unsafe=unsafe)) for cause in self._each(self.report.causes)]
        self.report.causes = [replace(cause, fix=found.fix if found else None) for cause, found in causes]

    def explain_what_is_left(self) -> None:
        """Gives each cause that got no fix its reason, or the unsafe fix that it could have."""
        self.report.causes = [
            replace(cause, offer=self._unsafe_offers.get(cause.id), why_unfixed=_reason(self._refusals.get(cause.id)))
            for cause in self.report.causes
        ]

    def write(self) -> None:
        """The files of one fix are written together or not at all. The report then describes what is on disk."""
        refusals = {path: reason for path in self.contents if (reason := self._refusal(path))}
        for group in dict.fromkeys(frozenset(self._tied_to(path)) for path in self.contents):
            if group.isdisjoint(refusals):
                with uninterrupted():
                    refusals |= self._write_together(sorted(group))
        self._applied = [made for made in self._applied if self._tied_to(*made[1].contents).isdisjoint(refusals)]
        if refusals:
            self.contents, self._memo = {}, Memo()
            self.report = self._check()
            self.report.errors += [Unchecked(shown_path(path), f"not fixed: {why}") for path, why in refusals.items()]
            self.report.exit_code = 2
        self.report.applied = self.applied

    def _write_together(self, paths: Sequence[str]) -> dict[str, str]:
        """If one cannot be written, those before it are put back. Gives the reason for each file that failed."""
        failures, written = {}, []
        for path in paths:
            try:
                # Two hard links are one file, which may have been written under its other name.
                if read_bytes(path) not in (self.saved[path], self.contents[path]):
                    failures[path] = "another name of the same file got other fixes; run the command again"
                    break
                save(path, self.contents[path])
                written.append(path)
            except OSError as error:
                failures[path] = f"it cannot be written ({error.strerror})"
                break
        for path in written if failures else ():
            try:
                save(path, self.saved[path])
            except OSError as error:
                failures[path] = f"it has its half of a fix, which cannot be undone ({error.strerror})"
        return failures

    def _check(self) -> Report:
        with overlay(self.contents):
            return check_paths(self._paths, self._configuration, self._progress, self._memo)

    def _each(self, causes: Sequence[Cause]) -> Iterator[Cause]:
        for cause in causes:
            if self._progress and cause.remedy:
                self._progress(0, 1, f"the fix at {cause.frame.position}")
            yield cause

    def _verified(self, cause: Cause, *, unsafe: bool) -> Proposal | None:
        self._refusals.pop(cause.id, None)
        self._unsafe_offers.pop(cause.id, None)
        candidates: list[Proposal] = []
        try:
            with overlay(self.contents), scanning_once():
                candidates = proposals(cause, self._configuration)
                if allowed := [candidate for candidate in candidates if unsafe or candidate.fix.is_safe]:
                    return first_verified(cause, allowed, self._configuration, self._memo, unsafe=unsafe)
        except NoFixError as refusal:
            self._refusals[cause.id] = refusal
        if untried := [candidate.fix for candidate in candidates if not (unsafe or candidate.fix.is_safe)]:
            self._unsafe_offers[cause.id] = Offer(untried[0].title, is_safe=False)
        return None

    def _accept(self, cause: Cause, proposal: Proposal) -> None:
        self.saved = {**proposal.originals, **self.saved}
        self.contents |= proposal.contents
        self._applied.append((Applied(cause.rule, cause.frame, proposal.fix.title), proposal))

    def _refusal(self, path: str) -> str | None:
        try:
            if read_bytes(path) != self.saved[path] or self._memo.started_ns < os.stat(path).st_mtime_ns <= time_ns():
                return "it changed while it was being checked; run the command again"
        except OSError as error:
            return f"it cannot be read ({error.strerror})"
        is_writable = os.access(path, os.W_OK) and os.stat(path).st_mode & 0o222
        return None if is_writable and os.access(os.path.dirname(path), os.W_OK) else "it is read-only"

    def _tied_to(self, *paths: str) -> set[str]:
        """These files, and all that share a fix with them, such as a kernel's and its launch's."""
        tied = set(paths)
        while more := {path for _, fix in self._applied if tied & fix.contents.keys() for path in fix.contents} - tied:
            tied |= more
        return tied


def _notice(frame: Frame, title: str, state: str) -> Notice:
    return Notice(shown_path(frame.path), f"the fix for line {frame.line} ({title}) is {state}")


def _reason(refusal: NoFixError | None) -> str:
    if isinstance(refusal, WithheldError):
        return f"the fix ({refusal.title}) is withheld; see the notice"
    return str(refusal or "")
