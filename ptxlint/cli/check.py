"""`ptxlint check`."""

import atexit
import gc
import os
from typing import Any

import click

from ptxlint.cli.options import (
    COMPILING,
    FIXES,
    KERNELS,
    REPORT,
    RULES,
    WORK,
    SectionedCommand,
    configuration_from,
    limit_numpy_threads,
    with_options,
)
from ptxlint.core.errors import UsageError


@click.command(
    cls=SectionedCommand,
    short_help="Check files, folders or binaries.",
    epilog="Exit status: 0 clean, 1 findings, 2 a usage error or an unchecked input.",
)
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False, allow_dash=True))
@with_options(RULES, KERNELS, COMPILING, WORK, FIXES, REPORT)
def check(paths: tuple[str, ...], **options: Any) -> None:
    """Check files, folders (by default this one), or PTX on standard input (-).

    Binaries and wheels are checked only when they are named.
    """
    from ptxlint.cli.output import Output
    from ptxlint.cli.terminal import progress_line
    from ptxlint.engine.pipeline import check_paths
    from ptxlint.fix.offers import with_offers

    limit_numpy_threads()
    fixing = {name: bool(options.pop(name)) for name in ("fix", "diff", "show_fixes", "unsafe_fixes")}
    if fixing["diff"] and any(options[name] for name in ("format", "output", "report", "statistics")):
        raise UsageError("--diff prints a diff and no report; for edits in a report, use --show-fixes")
    configuration = configuration_from(options)
    output = Output(options, configuration.for_folder(), paths)
    # What has been imported lives until the end, so the collector need not walk it again and again.
    # Nor need it take anything apart at the exit.
    gc.freeze()
    atexit.register(gc.freeze)
    if not any(fixing.values()):
        with progress_line() as progress:
            report = check_paths(paths or [os.curdir], configuration, progress)
        output.deliver(with_offers(report, configuration))
    from ptxlint.cli.fixing import Fixing, print_diff

    with progress_line() as progress:
        session = Fixing(**fixing).run(paths or [os.curdir], configuration, progress)
    if fixing["diff"]:
        print_diff(session, exit_zero=configuration.for_folder().exit_zero)
    output.deliver(session.report)
