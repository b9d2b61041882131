"""`ptxlint run`."""

import os
import sys
from typing import Any

import click

from ptxlint.cli.options import KERNELS, REPORT, RULES, SectionedCommand, configuration_from, with_options


@click.command(
    cls=SectionedCommand,
    short_help="Check the Numba kernels that a program launches.",
    context_settings={"allow_interspersed_args": False},
    epilog="Exit status: 0 clean, 1 findings, 2 the program failed or a kernel was not checked.",
)
@click.argument("program", metavar="SCRIPT|-m MODULE")
@click.argument("arguments", nargs=-1, metavar="[ARG]...", type=click.UNPROCESSED)
@click.option("-m", "is_module", is_flag=True, help="Run a module, as `python -m` does.")
@click.option("--skip-launches", is_flag=True, help="With no GPU, do not run launches on Numba's simulator.")
@click.option("--no-cache", is_flag=True, expose_value=False, hidden=True)
@with_options(RULES, KERNELS, REPORT)
def run(program: str, arguments: tuple[str, ...], is_module: bool, skip_launches: bool, **options: Any) -> None:
    """Run a Python program, and check each Numba kernel that it launches with its real types and block shapes.

    With a GPU the launches go through. Without one, small launches run on Numba's simulator and the rest are skipped.
    ptxlint's own options come before the program's name.
    """
    from ptxlint.cli.output import Output
    from ptxlint.core.errors import InputError, UsageError
    from ptxlint.engine.pipeline import check_loaded
    from ptxlint.inputs.python.numba.program import record_program

    if not is_module and not os.path.exists(program):
        raise UsageError(f"{program}: there is no such script; for a module, write `ptxlint run -m {program}`")
    settings = configuration_from(options).for_folder()
    output = Output(options, settings, [program])
    command = ["-m" if is_module else "--", program, *arguments]
    # A report for machines keeps standard output to itself.
    is_shared = settings.format in ("text", "concise") or options["output"]
    try:
        inputs = record_program(
            program, command, settings, skip_launches=skip_launches, output=None if is_shared else sys.stderr
        )
    except InputError as error:
        raise UsageError(str(error)) from None
    output.deliver(check_loaded(inputs, settings))
