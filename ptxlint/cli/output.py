"""Sends a report where the options ask, and ends the command with its exit status."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from ptxlint.cli.terminal import print_error, print_output, style_for
from ptxlint.core.errors import UsageError
from ptxlint.core.report import Report
from ptxlint.core.saving import save
from ptxlint.core.settings import FORMATS, Settings
from ptxlint.report.render import STATISTICS_FORMATS, render

_STANDARD_OUTPUT = "-"


class Output:
    def __init__(self, options: Mapping[str, Any], settings: Settings, inputs: Iterable[str] = ()) -> None:
        """Make it before the check, so that a mistake in the options costs no wait. `inputs` are never overwritten."""
        self._color = options.get("color")
        self._statistics = bool(options.get("statistics"))
        self._reports = [(settings.format, options.get("output") or _STANDARD_OUTPUT)]
        self._reports += map(_parse_report, options.get("report", ()))
        if self._statistics and settings.format not in STATISTICS_FORMATS:
            raise UsageError(f"--statistics has no {settings.format} form; use {', '.join(STATISTICS_FORMATS)}")
        _hint_at_format(options, settings)
        kept = [*inputs, settings.baseline, settings.write_baseline, options.get("config")]
        taken = {os.path.realpath(path) for path in kept if path}
        for _, path in self._reports:
            if path == _STANDARD_OUTPUT:
                continue
            if os.path.isdir(path):
                raise UsageError(f"cannot write a report to {path}, which is a folder; name a file")
            if os.path.realpath(path) in taken and (os.path.isfile(path) or not os.path.exists(path)):
                raise UsageError(f"{path} is an input, the baseline or another report; write this report elsewhere")
            taken.add(os.path.realpath(path))

    def deliver(self, report: Report) -> NoReturn:
        """A report that cannot be written costs none of the others."""
        status = report.exit_code
        for number, (format, path) in enumerate(self._reports):
            try:
                self._write(report, format, path, statistics=self._statistics and number == 0)
            except UsageError as error:
                print_error(str(error))
                status = 2
        formats = [format for format, _ in self._reports]
        if "github" in formats and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
            _append_job_summary(report, summary)
        if not _is_told_of_errors(self._reports):
            from ptxlint.report.skipped import skipped_by_kernel
            from ptxlint.report.summary import folded, skipped_line

            for _, lines in folded(report.errors):
                print_error("\n".join(lines))
            for skipped in skipped_by_kernel(report) if report.strict else ():
                print_error(f"skipped: {skipped_line(skipped)}")
        sys.exit(status)

    def _write(self, report: Report, format: str, path: str, statistics: bool) -> None:
        if path == _STANDARD_OUTPUT:
            print_output(render(report, format, statistics=statistics, **style_for(self._color)._asdict()))
            return
        text = render(report, format, statistics=statistics, color=self._color == "always")
        try:
            save(path, text.encode())
        except OSError as error:
            raise UsageError(f"cannot write the report {path}: {error.strerror}") from None


def _hint_at_format(options: Mapping[str, Any], settings: Settings) -> None:
    suffix = os.path.splitext(options.get("output") or "")[1].removeprefix(".")
    if suffix in ("html", "json", "sarif") and settings.format == "text" and not options.get("format"):
        print(f"notice: --output does not choose the format; for {suffix}, add --format {suffix}", file=sys.stderr)


def _parse_report(value: str) -> tuple[str, str]:
    format, _, path = value.partition(":")
    if format not in FORMATS or not path:
        raise UsageError(f"--report: `{value}` is not FORMAT:FILE, where FORMAT is one of {', '.join(FORMATS)}")
    return format, os.path.expanduser(path)


def _is_told_of_errors(reports: list[tuple[str, str]]) -> bool:
    """Whether the person who ran the command sees why it exits with 2."""
    return any(path == _STANDARD_OUTPUT and format in ("text", "concise", "github") for format, path in reports)


def _append_job_summary(report: Report, path: str) -> None:
    from ptxlint.report.github import job_summary

    try:
        with open(path, "a", encoding="utf-8") as stream:
            stream.write(job_summary(report))
    except OSError as error:
        print_error(f"cannot add to the job summary {path}: {error.strerror}")
