"""What the worker process does: checks one file, or tries one fix, with the editor's buffers in place of the files."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from ptxlint.core.errors import UsageError
from ptxlint.core.finding import Severity
from ptxlint.core.overlay import overlaid, overlay
from ptxlint.core.paths import ancestors, shown_path
from ptxlint.core.report import Edit
from ptxlint.core.settings import Settings
from ptxlint.core.sources import SOURCE_SUFFIXES, suffix
from ptxlint.engine.config.files import Configuration
from ptxlint.engine.discovery.walk import discover
from ptxlint.engine.pipeline import check_file, check_paths
from ptxlint.engine.schedule.memo import Memo
from ptxlint.fix.draft import NoFixError
from ptxlint.fix.verify import checked_fix
from ptxlint.inputs.c.database import databases_for
from ptxlint.inputs.c.project import scanning_once
from ptxlint.inputs.record import record_path
from ptxlint.server.describe import describe, failed
from ptxlint.server.documents import lines_of, whole_line
from ptxlint.server.results import SKIPPED, Item, Replacement, Result
from ptxlint.server.users import find_users, is_header, may_have_kernels
from ptxlint.server.worker import Failure
from ptxlint.source.syntax import read_source


class Job(NamedTuple):
    path: str
    folder: str
    """The check is that of `ptxlint check PATH` in this folder."""
    flags: Mapping[str, Any]
    buffers: Mapping[str, str]
    """The text of each open document, by real path."""
    had_kernels: bool
    """A Python file with a syntax error may not show that it has any."""


class CheckedFix(NamedTuple):
    replacements: list[Replacement]
    texts: dict[str, str]
    """Each file that they change, as it was checked."""
    is_safe: bool
    doubt: str | None = None
    """Why running it did not confirm it."""


def check(job: Job) -> Result:
    if not os.path.isfile(job.path):
        return _unsaved(job)
    with _entered(job) as path:
        try:
            result = _check(path, job)
        except UsageError as error:
            result = failed(path, str(error)) if may_have_kernels(path, Settings()) else Result()
        result.dependencies = _real_paths({*result.dependencies, *_configuration_files(job)})
        result.buffers = frozenset(filter(_is_taken_from_editor, job.buffers))
        return result


def _unsaved(job: Job) -> Result:
    reason, text = "not checked until it has been saved", job.buffers.get(os.path.realpath(job.path), "")
    with overlay({job.path: text.encode(errors="replace")}):
        is_named = bool(text.strip()) and may_have_kernels(job.path, Settings())
    skipped = [Item(whole_line(job.path, text, 0), SKIPPED, Severity.NOTE, reason)] if is_named else []
    return Result(skipped=skipped, notices=[f"{job.path}: {reason}"])


def _check(path: str, job: Job) -> Result:
    configuration = Configuration(job.flags)
    settings = discover([path], configuration).files.get(path)
    if settings is None:
        return Result(notices=[f"{path}: not checked: the configuration excludes it"])
    users = find_users(path, configuration) if os.path.realpath(path) in job.buffers else []
    if (users and is_header(path)) or not (job.had_kernels or may_have_kernels(path, settings)):
        return Result(users=users)
    uses_cache = settings.cache and os.path.realpath(path) not in overlaid()
    try:
        report, outcome = check_file(path, replace(settings, jobs=1, profile=True, cache=uses_cache))
        result = describe(report, outcome, configuration)
        result.dependencies = {*outcome.dependencies, *(frame.path for frame in outcome.error_frames.values())}
    except UsageError as error:
        result = failed(path, str(error))
    result.dependencies.update(filter(None, [settings.baseline, *databases_for(path, settings.compile_commands)]))
    result.dependencies.add(record_path())
    result.users = users
    return result


def try_fix(job: Job, cause_id: str) -> CheckedFix | Failure:
    with _entered(job) as path:
        configuration, memo = Configuration({**job.flags, "jobs": 1}), Memo()
        report = check_paths([path], configuration, memo=memo)
        cause = next((candidate for candidate in report.causes if candidate.id == cause_id), None)
        if cause is None:
            return Failure("the file no longer compiles" if report.errors else "the finding is no longer there")
        try:
            fix = checked_fix(cause, configuration, memo)
        except NoFixError as refusal:
            return Failure(str(refusal))
        texts = {edit.path: read_source(edit.path) for edit in fix.edits}
        return CheckedFix(list(map(_replacement, fix.edits)), texts, fix.is_safe, fix.doubt)


def _replacement(edit: Edit) -> Replacement:
    start, end = ((line - 1, column - 1) for line, column in (edit.start, edit.end))
    return Replacement(edit.path, start, end, edit.text)


@contextlib.contextmanager
def _entered(job: Job) -> Iterator[str]:
    """Gives the file's name as a message should show it."""
    os.chdir(job.folder)
    unsaved = {path: text.encode(errors="replace") for path, text in job.buffers.items() if _differs(path, text)}
    with overlay(unsaved), scanning_once():
        yield shown_path(job.path)


def _is_taken_from_editor(path: str) -> bool:
    """An overlay does not cover the configuration, nor a file that has yet to be saved."""
    return suffix(path) in SOURCE_SUFFIXES and os.path.isfile(path) and os.access(path, os.R_OK)


def _differs(path: str, text: str) -> bool:
    """A buffer that equals its file is left out of the overlay, so that the cache can answer."""
    return _is_taken_from_editor(path) and lines_of(read_source(path)) != lines_of(text)


def _configuration_files(job: Job) -> list[str]:
    """With those that do not exist, since a new one would apply."""
    if named := job.flags.get("config"):
        return [named]
    folders = {*ancestors(os.path.dirname(job.path)), *ancestors(job.folder)}
    return [os.path.join(folder, name) for folder in folders for name in ("ptxlint.toml", "pyproject.toml")]


def _real_paths(paths: set[str]) -> set[str]:
    """A compile reads hundreds of headers, from a few folders."""
    real_folder = cache(os.path.realpath)
    joined = (os.path.join(real_folder(os.path.dirname(path)), os.path.basename(path)) for path in paths)
    return {os.path.realpath(path) if os.path.islink(path) else path for path in joined}
