"""`ptxlint run`."""

import signal
import sys
from typing import Any

import click

from ptxlint.cli.options import BUILDING, KERNELS, REPORT, RULES, SectionedCommand, configuration_from, with_options

_DEFAULT_BUDGET = 600


@click.command(
    cls=SectionedCommand,
    short_help="Run a program with no GPU, and check the kernels that it launches.",
    context_settings={"allow_interspersed_args": False},
    epilog="Exit status: 0 clean, 1 findings, 2 the program failed or a kernel was not checked.",
)
@click.argument("program", metavar="SCRIPT|-m MODULE|FILE.cu|COMMAND")
@click.argument("arguments", nargs=-1, metavar="[ARG]...", type=click.UNPROCESSED)
@click.option("-m", "is_module", is_flag=True, help="Run a module, as `python -m` does.")
@click.option(
    "--budget",
    metavar="SECONDS",
    type=click.FloatRange(min=0),
    default=_DEFAULT_BUDGET,
    help=f"Stop the program after this much CPU time ({_DEFAULT_BUDGET}; 0 for never).",
)
@click.option("--record", is_flag=True, help="Save a few launches of each kernel, for `ptxlint check`.")
@click.option("--cpu", is_flag=True, help="Execute Python's launches even if there is a GPU.")
@click.option("--skip-launches", is_flag=True, help="Note each launch, and do not execute it.")
@click.option("--no-cache", is_flag=True, default=None, help="Compile CuPy's kernels anew.")
@with_options(RULES, KERNELS, BUILDING, REPORT)
def run(
    program: str,
    arguments: tuple[str, ...],
    is_module: bool,
    budget: float,
    record: bool,
    cpu: bool,
    skip_launches: bool,
    **options: Any,
) -> None:
    """Run a program with its kernels executed on the CPU, and check them on its real data.

    It may be Python that uses Numba or CuPy, a .cu file, or any command whose programs use the shared CUDA runtime.
    ptxlint's own options come before the program's name.
    """
    from ptxlint.cli.output import Output
    from ptxlint.cli.terminal import progress_line, run_progress
    from ptxlint.core.errors import InputError, UsageError
    from ptxlint.engine.pipeline import check_loaded
    from ptxlint.inputs.program.command import Request
    from ptxlint.inputs.program.run import run_program

    settings = configuration_from(options).for_folder()
    output = Output(options, settings, [program])
    request = Request(program, arguments, is_module, cpu, skip_launches, budget, record)
    # A report for machines keeps standard output to itself.
    is_shared = settings.format in ("text", "concise") or options["output"]
    try:
        with run_progress() as progress:
            ran = run_program(request, settings, None if is_shared else sys.stderr, progress)
    except InputError as error:
        raise UsageError(str(error)) from None
    with progress_line() as checking:
        report = check_loaded(ran.inputs, settings, checking)
    if ran.is_interrupted:
        report.exit_code = 128 + signal.SIGINT
    output.deliver(report)
