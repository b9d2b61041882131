"""The options that commands share. Their values are checked by the engine, as a configuration file's are.

@click.command(cls=SectionedCommand)
@with_options(RULES, KERNELS, REPORT)
def command(**options):
    settings = configuration_from(options).for_folder()
    output = Output(options, settings)
    output.deliver(check_loaded({name: items}, settings))
"""

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ptxlint.core.finding import Severity
from ptxlint.core.settings import FORMATS

if TYPE_CHECKING:
    from ptxlint.engine.config.files import Configuration

_Function = TypeVar("_Function", bound=Callable[..., Any])
Section = tuple[str, Mapping[str, Mapping[str, Any]]]
"""A title in --help, and click's arguments for each flag under it."""

OUTPUT_OPTIONS = ("output", "report", "color", "statistics")


def complete_rule_names(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    from ptxlint.engine.config.names import known_names

    earlier, comma, last = typed.rpartition(",")
    return [earlier + comma + name for name in known_names() if name.startswith(last)]


def _value(metavar: str, help: str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, **more}


def _switch(help: str) -> dict[str, Any]:
    return {"is_flag": True, "default": None, "help": help}


_NAMES = {"multiple": True, "shell_complete": complete_rule_names}
_SEVERITY = click.Choice([severity.value for severity in Severity])
_FILE = click.Path(readable=False)

COLOR = {"--color": _value("WHEN", "auto, always or never.", type=click.Choice(["auto", "always", "never"]))}
RULES: Section = (
    "Rules",
    {
        "--select": _value("NAME[,NAME]", "Run only these rules or families.", **_NAMES),
        "--ignore": _value("NAME[,NAME]", "Do not run these rules or families.", **_NAMES),
        "--min-severity": _value("LEVEL", "Show note, warning (default) or error, and above.", type=_SEVERITY),
        "--include-libraries": _switch("Report on library kernels too (CUB, Thrust)."),
        "--baseline": _value("FILE", "Hide the findings that FILE lists.", type=_FILE),
        "--write-baseline": _value("FILE", "Record today's findings in FILE.", type=_FILE),
    },
)
KERNELS: Section = (
    "Kernels",
    {
        "--kernel": _value("REGEX", "Check only the kernels whose name matches."),
        "--block": _value("X[,Y[,Z]]", "The block shape that they are launched with."),
        "--arch": _value("sm_NN", "The target (sm_90, or the PTX's own)."),
        "--ptxas": _value("MODE", "Ask ptxas: auto (default), on or off.", type=click.Choice(["auto", "on", "off"])),
        "--python": _value("PATH", "The Python that has your packages and Numba.", type=_FILE),
        "--timeout": _value("SECONDS", "The limit on one compile (300).", type=float),
        "--config": _value("FILE", "Use this configuration, not the nearest.", type=_FILE),
    },
)
BUILDING: Section = (
    "Compiling",
    {
        "--nvcc": _value("PATH", "The CUDA compiler.", type=_FILE),
        "--nvcc-flag": _value("FLAG", "Pass FLAG to nvcc. Repeatable.", multiple=True),
        "--compile-commands": _value("PATH", "compile_commands.json, or its folder.", type=_FILE),
    },
)
COMPILING: Section = (
    "Compiling",
    {
        "--signature": _value("KERNEL=SIG", "Numba types, as 'k=void(float32[::1])'. Repeatable.", multiple=True),
        **BUILDING[1],
    },
)
FIXES: Section = (
    "Fixes",
    {
        "--fix": _switch("Make the safe fixes that pass a second check."),
        "--diff": _switch("Print the fixes as a diff, and change nothing."),
        "--show-fixes": _switch("Put each cause's fix in the report."),
        "--unsafe-fixes": _switch("Also those that may change results or layout."),
    },
)
WORK: Section = (
    "Compiling",
    {
        "--jobs -j": _value("N", "Worker processes (one a core, up to 8).", type=int),
        "--no-cache": _switch("Neither read nor write the cache."),
    },
)
REPORT: Section = (
    "Report and exit status",
    {
        "--format": _value("FORMAT", f"{', '.join(FORMATS)}.", type=click.Choice(FORMATS)),
        "--output -o": _value("FILE", "Write the report to FILE.", type=_FILE),
        "--report": _value("FORMAT:FILE", "Write another report too. Repeatable.", multiple=True),
        "--all-sites": _switch("Show every cause in full, with all its sites."),
        "--statistics": _switch("Count the findings of each rule."),
        **COLOR,
        "--fail-on": _value("LEVEL", "Exit 1 from this severity up (warning).", type=_SEVERITY),
        "--exit-zero": _switch("Do not exit 1 for findings."),
        "--allow-unchecked": _switch("Do not exit 2 for inputs that were not checked."),
        "--strict": _switch("Exit 2 for code that was skipped, too."),
    },
)


class _SectionedOption(click.Option):
    def __init__(self, *args: Any, section: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.section = section


class SectionedCommand(click.Command):
    """Lists its options under their sections' titles."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.params:
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                title = param.section if isinstance(param, _SectionedOption) else "Options"
                sections.setdefault(title, []).append(record)
        width = max((len(flag) for records in sections.values() for flag, _ in records), default=0)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl([(flag.ljust(width), help) for flag, help in records])


def with_options(*sections: Section) -> Callable[[_Function], _Function]:
    """An option that is not given reaches the command as None, or as () if it is repeatable."""

    def decorate(function: _Function) -> _Function:
        for title, options in reversed(sections):
            for flags, arguments in reversed(list(options.items())):
                function = click.option(*flags.split(), cls=_SectionedOption, section=title, **arguments)(function)
        return function

    return decorate


def limit_numpy_threads() -> None:
    """The analysis does no linear algebra, and OpenBLAS would start a thread for each core when NumPy loads."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def configuration_from(options: Mapping[str, Any]) -> "Configuration":
    """`.for_folder()` and `.for_file(path)` of the result give Settings."""
    from ptxlint.engine.config.files import Configuration

    return Configuration({name: value for name, value in options.items() if name not in OUTPUT_OPTIONS}, default_jobs=0)
