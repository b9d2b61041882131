"""The `ptxlint` command: finds its subcommands, and turns every way of ending into an exit status."""

import importlib
import os
import signal
import sys
from typing import Any

import click

# A module is imported only when its command is asked for.
_COMMAND_MODULES = {
    "check": "check",
    "run": "run",
    "inspect": "inspect",
    "explain": "manual",
    "rules": "manual",
    "server": "server",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMAND_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMAND_MODULES:
            return None
        command: click.Command = getattr(importlib.import_module(f"ptxlint.cli.{_COMMAND_MODULES[cmd_name]}"), cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMAND_MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            import difflib

            nearest = difflib.get_close_matches(args[0], _COMMAND_MODULES, n=1) or [f"check {args[0]}"]
            ctx.fail(f"No such command {args[0]!r}. Did you mean `ptxlint {nearest[0]}`?")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        _replace_closed_streams()
        # Ending by an exception lets every compiler be stopped and every temporary file be removed.
        for name in ("SIGTERM", "SIGHUP"):
            if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
                signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            from ptxlint.cli.terminal import print_error
            from ptxlint.core.errors import describe_failure

            print_error(describe_failure(error))
            sys.exit(2)


def _replace_closed_streams() -> None:
    """Python gives None for a closed stream. These stand-ins fail as the closed one would, with an OSError."""
    sys.stdin = sys.stdin or os.fdopen(os.open(os.devnull, os.O_WRONLY))
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")


def _print_version(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        from importlib.metadata import PackageNotFoundError, version

        from ptxlint.toolchain.find import describe_toolchain

        def describe(package: str) -> str:
            try:
                return f"{package} {version(package)}"
            except PackageNotFoundError:
                return f"{package} not installed"

        python = f"python {sys.version.split()[0]} ({sys.executable})"
        click.echo("\n  ".join([describe("ptxlint"), python, *describe_toolchain(), describe("numba-cuda")]))
        ctx.exit()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option(
    "--version",
    "-V",
    is_flag=True,
    expose_value=False,
    is_eager=True,
    callback=_print_version,
    help="Show the version and the toolchain that was found.",
)
def main() -> None:
    """A linter for NVIDIA GPU kernels in CUDA C++, Numba, CuPy, Triton, Warp, OpenCL and PTX. It needs no GPU.

    Start with `ptxlint check`, in a project's folder.
    """
