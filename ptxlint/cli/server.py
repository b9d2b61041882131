"""`ptxlint server`."""

import os
import sys
from typing import Any

import click

from ptxlint.cli.options import COMPILING, KERNELS, RULES, WORK, SectionedCommand, limit_numpy_threads, with_options

_RULES = RULES[0], {flag: option for flag, option in RULES[1].items() if flag != "--write-baseline"}
_WORK = WORK[0], {"--no-cache": WORK[1]["--no-cache"]}


@click.command(cls=SectionedCommand, short_help="Serve findings to an editor, as you type.")
@click.option("--stdio", is_flag=True, expose_value=False, hidden=True)  # Some editors always pass it.
@with_options(_RULES, KERNELS, COMPILING, _WORK)
def server(**options: Any) -> None:
    """Speak the Language Server Protocol on standard input and output.

    An editor starts this. Checking runs some of the project's code, so start it only in a project that you trust.
    The options override the project's configuration, and a relative path starts at the workspace's folder.
    """
    from ptxlint.engine.config.options import parse_flags
    from ptxlint.server.app import serve

    parse_flags({name: value for name, value in options.items() if name != "config"})
    limit_numpy_threads()
    # Nothing that a child process prints may reach the editor as protocol.
    protocol = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # A new Python imports from its working folder, where the project may have a `select.py` of its own.
    os.chdir(os.sep)
    # An ordinary exit would wait for the thread that reads standard input.
    os._exit(serve(options, sys.stdin.buffer, protocol))
