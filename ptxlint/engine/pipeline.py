"""The whole pipeline: paths, or modules that are already loaded, to a finished report."""

import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial

from ptxlint.core.overlay import overlaid
from ptxlint.core.paths import project_root, relative_to
from ptxlint.core.report import Notice, Report
from ptxlint.core.settings import Settings
from ptxlint.core.sources import suffix
from ptxlint.engine.check.outcome import Outcome, by_place, check_input
from ptxlint.engine.config.files import Configuration
from ptxlint.engine.discovery.census import uncompiled_kernels
from ptxlint.engine.discovery.launchers import settle_launchers
from ptxlint.engine.discovery.templates import settle_templates
from ptxlint.engine.discovery.walk import discover
from ptxlint.engine.schedule.memo import Memo
from ptxlint.engine.triage.baseline import starting_baseline
from ptxlint.engine.triage.causes import with_causes
from ptxlint.engine.triage.finish import finish
from ptxlint.engine.triage.kernels import under_their_files
from ptxlint.engine.triage.skipped import settle_skipped
from ptxlint.inputs.c.project import scanning_once
from ptxlint.inputs.load import HEADER_SUFFIXES, load
from ptxlint.inputs.record import read_record
from ptxlint.inputs.unit import Loaded

Progress = Callable[[int, int, str], None]
"""A callback that takes the inputs done, their total, and the name of one that is under way."""

_MAX_DEFAULT_JOBS = 8
_SMALL_PTX_BYTES = 64 << 10
_COUNTS = ("files", "suppressed", "baselined", "stale_baseline_entries", "below_severity", "needing_signature")


@scanning_once()
def check_paths(
    paths: Sequence[str], configuration: Configuration, progress: Progress | None = None, memo: Memo | None = None
) -> Report:
    """Raises UsageError before anything is checked, except where a baseline cannot be written."""
    read_record()
    found = discover(paths, configuration)
    folders = [path for path in paths if os.path.isdir(path)]
    for settings in set(found.files.values()):
        starting_baseline(settings, project_root())
    outcomes = settle_launchers(settle_templates(_check_with_headers(found.files, configuration, progress, memo)))
    outcomes = settle_skipped([*outcomes, *uncompiled_kernels(found.other_c_files, outcomes, configuration)])
    groups: dict[Settings, list[Outcome]] = {}
    for outcome in [*outcomes, *(Outcome(error.input, errors=[error]) for error in found.errors)]:
        groups.setdefault(configuration.for_file(outcome.input), []).append(outcome)
    groups = groups or {configuration.for_folder(): []}
    report = _combined([finish(group, settings, folders) for settings, group in groups.items()])
    report.kernels = under_their_files(report.kernels)
    report.notices += found.notices
    if not report.errors:
        report.notices += _unmatched_names(report, configuration.flag_settings)
        report.notices += _unmatched_tables(report, groups, folders)
    return with_causes(report)


@scanning_once()
def check_file(path: str, settings: Settings) -> tuple[Report, Outcome]:
    """One file with no discovery, and with its outcome, which tells what the check read."""
    read_record()
    starting_baseline(settings, project_root())
    outcome = _check_files({path: settings}, None, None)[path]
    return with_causes(finish(settle_skipped([outcome]), settings)), outcome


@scanning_once()
def outcomes_of(paths: Sequence[str], configuration: Configuration, memo: Memo) -> list[Outcome]:
    """What the checks give before any filtering."""
    return _check_with_headers(discover(paths, configuration).files, configuration, None, memo)


def check_loaded(
    inputs: Mapping[str, Iterable[Loaded]], settings: Settings, progress: Progress | None = None
) -> Report:
    """Checks what a loader yields for each input, in this process and with no cache.

    Each key is the `input` of the Units under it. An exception from a loader becomes an error for its input.
    """
    starting_baseline(settings, project_root())
    outcomes: list[Outcome] = []
    for input, items in inputs.items():
        if progress:
            progress(len(outcomes), len(inputs), input)
        outcomes.append(check_input(input, items.__iter__, settings))
    return with_causes(finish(settle_skipped(outcomes), settings))


def _check_with_headers(
    files: Mapping[str, Settings], configuration: Configuration, progress: Progress | None, memo: Memo | None
) -> list[Outcome]:
    headers = [path for path in files if suffix(path) in HEADER_SUFFIXES and os.path.isfile(path)]
    if not headers:
        return list(_check_files(files, progress, memo).values())
    from ptxlint.engine.discovery.headers import find_includers, header_outcome

    includers = find_includers(headers, files, configuration)
    sources = [source for path in files for source in includers.get(path, [path])]
    outcomes = _check_files({source: configuration.for_file(source) for source in sources}, progress, memo)
    for header in headers:
        if outcome := header_outcome(header, [outcomes[source] for source in includers[header]]):
            outcomes[header] = outcome
    outcomes |= _check_files({header: files[header] for header in headers if header not in outcomes}, progress, memo)
    return list(outcomes.values())


def _check_files(files: Mapping[str, Settings], progress: Progress | None, memo: Memo | None) -> dict[str, Outcome]:
    """In the order of `files`, whichever finishes first."""
    outcomes = {path: known for path, settings in files.items() if memo and (known := memo.get(path, settings))}
    unknown = {path: settings for path, settings in files.items() if path not in outcomes}
    cache = None
    if any(settings.cache for settings in unknown.values()):
        from ptxlint.engine.schedule.outcome_cache import OutcomeCache

        cache = OutcomeCache()
        outcomes |= {path: known for path, settings in unknown.items() if (known := cache.get(path, settings))}
    pending = {path: settings for path, settings in files.items() if path not in outcomes}
    jobs = max((settings.jobs for settings in pending.values()), default=1) or _default_jobs(pending)
    with closing(_check_all(pending, jobs, memo)) as fresh:
        unfinished = dict.fromkeys(pending)
        while unfinished:
            if progress:
                progress(len(outcomes), len(files), next(iter(unfinished)))
            outcome = next(fresh)
            outcomes[outcome.input] = outcome
            del unfinished[outcome.input]
            if cache:
                cache.put(outcome)
    if cache:
        cache.trim()
    for path, settings in unknown.items():
        if memo:
            memo.put(outcomes[path], settings)
    return {path: outcomes[path] for path in files}


def _check_all(files: Mapping[str, Settings], jobs: int, memo: Memo | None) -> Generator[Outcome, None, None]:
    # An overlay does not reach other processes.
    if jobs > 1 and not overlaid():
        from ptxlint.engine.schedule.jobs import check_in_parallel

        yield from check_in_parallel(files, jobs)
    else:
        for path, settings in files.items():
            yield check_input(path, partial(memo.load if memo else load, path, settings), settings)


def _default_jobs(files: Iterable[str]) -> int:
    """One for a little PTX, which is checked in less time than workers take to start."""
    sizes = (
        os.path.getsize(path) if suffix(path) == ".ptx" else _SMALL_PTX_BYTES for path in filter(os.path.isfile, files)
    )
    if sum(sizes) < _SMALL_PTX_BYTES:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MAX_DEFAULT_JOBS)


def _unmatched_names(report: Report, flags: Settings) -> Iterator[Notice]:
    """A misspelt kernel name would otherwise pass for a clean check, or leave a guess in force."""
    if flags.kernel is not None:
        if not report.kernels:
            yield Notice("--kernel", f"no kernel's name matches `{flags.kernel}`")
        return
    for name in _unknown_kernels(dict(flags.signatures), report):
        yield Notice("--signature", f"no kernel is named `{name}`")


def _unmatched_tables(report: Report, configured: Iterable[Settings], folders: Sequence[str]) -> Iterator[Notice]:
    """Only a check of a configuration's whole folder shows that one of its `[kernels.NAME]` names nothing."""
    for settings in configured:
        is_whole = any(relative_to(settings.config_folder, folder) is not None for folder in folders)
        if is_whole and settings.kernel is None and not report.skipped:
            for name in _unknown_kernels(dict(settings.kernel_launches), report):
                yield Notice(f"[kernels.{name}]", f"no kernel is named `{name}`")


def _unknown_kernels(names: Iterable[str], report: Report) -> list[str]:
    texts = (f"{kernel.name} {kernel.display_name}" for kernel in report.kernels)
    words = {word for text in texts for word in re.findall(r"\w+", text)}
    return [name for name in names if not words.issuperset(re.findall(r"\w+", name.rpartition(".")[2]))]


def _combined(reports: list[Report]) -> Report:
    """One report for the inputs of several configuration files."""
    whole, *others = reports
    for other in others:
        whole.findings = sorted(whole.findings + other.findings, key=by_place)
        whole.possible_costs += other.possible_costs
        whole.kernels += other.kernels
        whole.errors += other.errors
        whole.explained |= other.explained
        whole.skipped += other.skipped
        whole.strict |= other.strict
        whole.all_sites |= other.all_sites
        whole.newer_sources |= other.newer_sources
        whole.rules = tuple(dict.fromkeys(whole.rules + other.rules))
        whole.notices += other.notices
        whole.roots += other.roots
        whole.exit_code = max(whole.exit_code, other.exit_code)
        for count in _COUNTS:
            setattr(whole, count, getattr(whole, count) + getattr(other, count))
    return whole
