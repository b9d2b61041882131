"""The whole pipeline: paths, or modules that are already loaded, to a finished report."""

import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial

from ptxlint.core.report import Notice, Report
from ptxlint.core.settings import Settings
from ptxlint.core.sources import suffix
from ptxlint.engine.baseline import starting_baseline
from ptxlint.engine.config import Configuration
from ptxlint.engine.discovery import discover
from ptxlint.engine.finish import finish
from ptxlint.engine.outcome import Outcome, by_place, check_input
from ptxlint.engine.paths import project_root
from ptxlint.inputs.load import load
from ptxlint.inputs.unit import Loaded

Progress = Callable[[int, int, str], None]
"""Is told how many inputs are done, how many there are, and one that is under way."""

_MAX_DEFAULT_JOBS = 8
_SMALL_PTX_BYTES = 64 << 10
_COUNTS = ("files", "suppressed", "baselined", "stale_baseline_entries", "below_severity", "needing_signature")


def check_paths(paths: Sequence[str], configuration: Configuration, progress: Progress | None = None) -> Report:
    """Raises UsageError before anything is checked, except where a baseline cannot be written."""
    found = discover(paths, configuration)
    folders = [path for path in paths if os.path.isdir(path)]
    groups: dict[Settings, list[Outcome]] = {settings: [] for settings in found.files.values()}
    groups = groups or {configuration.for_folder(): []}
    for settings in groups:
        starting_baseline(settings, project_root())
    outcomes = _outcomes(found.files, next(iter(groups)).jobs, progress)
    for path, settings in found.files.items():
        groups[settings].append(outcomes[path])
    next(iter(groups.values())).extend(Outcome(error.input, errors=[error]) for error in found.errors)
    report = _combined([finish(group, settings, folders) for settings, group in groups.items()])
    report.notices += found.notices
    if not report.kernels and not report.errors and (pattern := configuration.for_folder().kernel):
        report.notices.append(Notice("--kernel", f"no kernel's name matches `{pattern}`"))
    return report


def check_loaded(inputs: Mapping[str, Iterable[Loaded]], settings: Settings) -> Report:
    """Checks what a loader yields for each input, in this process and with no cache.

    Each key is the `input` of the Units under it. An exception from a loader becomes an error for its input.
    """
    starting_baseline(settings, project_root())
    return finish([check_input(input, items.__iter__, settings) for input, items in inputs.items()], settings)


def _outcomes(files: Mapping[str, Settings], jobs: int, progress: Progress | None) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}
    cache = None
    if any(settings.cache for settings in files.values()):
        from ptxlint.engine.outcome_cache import OutcomeCache

        cache = OutcomeCache()
        outcomes = {path: known for path, settings in files.items() if (known := cache.get(path, settings))}
    pending = {path: settings for path, settings in files.items() if path not in outcomes}
    with closing(_check_all(pending, jobs or _default_jobs(pending))) as fresh:
        while pending_path := next((path for path in pending if path not in outcomes), None):
            if progress:
                progress(len(outcomes), len(files), pending_path)
            outcome = next(fresh)
            outcomes[outcome.input] = outcome
            if cache:
                cache.put(outcome)
    if cache:
        cache.trim()
    return outcomes


def _check_all(files: Mapping[str, Settings], jobs: int) -> Generator[Outcome, None, None]:
    if jobs > 1:
        from ptxlint.engine.jobs import check_in_parallel

        yield from check_in_parallel(files, jobs)
    else:
        for path, settings in files.items():
            yield check_input(path, partial(load, path, settings), settings)


def _default_jobs(files: Iterable[str]) -> int:
    """One for a little PTX, which is checked in less time than workers take to start."""
    sizes = (
        os.path.getsize(path) if suffix(path) == ".ptx" else _SMALL_PTX_BYTES for path in filter(os.path.isfile, files)
    )
    if sum(sizes) < _SMALL_PTX_BYTES:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MAX_DEFAULT_JOBS)


def _combined(reports: list[Report]) -> Report:
    """One report for the inputs of several configuration files."""
    whole, *others = reports
    for other in others:
        whole.findings = sorted(whole.findings + other.findings, key=by_place)
        whole.kernels += other.kernels
        whole.errors += other.errors
        whole.notices += other.notices
        whole.roots += other.roots
        whole.exit_code = max(whole.exit_code, other.exit_code)
        for count in _COUNTS:
            setattr(whole, count, getattr(whole, count) + getattr(other, count))
    return whole
