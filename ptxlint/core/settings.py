"""The options of one run, after flags and configuration are merged."""

from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

from ptxlint.core.block import BlockShape
from ptxlint.core.finding import Severity

FORMATS = ("text", "concise", "json", "github", "sarif", "gitlab", "html")
# These act only after a check. Every other setting is in the cache's key, and so is any that is added later.
_REPORTING_SETTINGS = frozenset(
    {"min_severity", "fail_on", "exit_zero", "allow_unchecked", "jobs", "format", "baseline", "write_baseline"}
    | {"severities", "exclude", "path_ignores", "strict", "all_sites"}
)


class StatedLaunch(NamedTuple):
    """What `[kernels.NAME]` says of a kernel's launch. None means that it does not say."""

    block: BlockShape | None = None
    grid: tuple[int, int, int] | None = None
    shared_bytes: int | None = None
    arguments: tuple[tuple[str, int | float], ...] = ()
    """(the parameter's name in the source, its value)."""


@dataclass(frozen=True, slots=True)
class Settings:
    select: tuple[str, ...] = ()
    """Rule or family names; none means all."""
    ignore: tuple[str, ...] = ()
    min_severity: Severity = Severity.WARNING
    fail_on: Severity = Severity.WARNING
    exit_zero: bool = False
    allow_unchecked: bool = False
    strict: bool = False
    include_libraries: bool = False
    block: BlockShape | None = None
    kernel_launches: tuple[tuple[str, StatedLaunch], ...] = ()
    """By kernel name: the entry's, or the readable one without its arguments."""
    arch: str | None = None
    kernel: str | None = None
    """A regular expression, searched for in the entry name and the readable name."""
    signatures: tuple[tuple[str, str], ...] = ()
    """(kernel name, Numba signature)."""
    factories: tuple[tuple[str, str], ...] = ()
    """(the name of a Python function or class that makes kernels, its arguments as a JSON object)."""
    nvcc_flags: tuple[str, ...] = ()
    nvcc: str | None = None
    python: str | None = None
    compile_commands: str | None = None
    ptxas: Literal["auto", "on", "off"] = "auto"
    timeout: float = 300.0
    """Seconds for one run of a compiler, or for one Python file."""
    python_memory: float = 2.0
    """Gigabytes for the process that evaluates and compiles one Python file."""
    jobs: int = 1
    """0 means as many as suit the machine and the work."""
    cache: bool = True
    format: str = "text"
    all_sites: bool = False
    baseline: str | None = None
    write_baseline: str | None = None
    severities: tuple[tuple[str, Severity], ...] = ()
    """(rule or family, the severity that its findings get)."""
    exclude: tuple[str, ...] = ()
    """Patterns in the syntax of .gitignore, relative to `config_folder`."""
    path_ignores: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """(such a pattern, rule or family names)."""
    config_folder: str = "."
    profile: bool = False
    """Also record each kernel's resources and memory requests, for an editor."""


def checking_settings(settings: Settings) -> list[object]:
    """The values that decide an input's outcome."""
    return [getattr(settings, field.name) for field in fields(settings) if field.name not in _REPORTING_SETTINGS]
