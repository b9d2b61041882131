"""Checks the value of each option, whether it came from a flag, a configuration file or a Python keyword.

Each parser takes the value and the folder that a path in it is relative to, and raises UsageError.
"""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from ptxlint.core.block import BlockShape, block_fault, padded
from ptxlint.core.errors import UsageError
from ptxlint.core.finding import Severity
from ptxlint.core.settings import FORMATS
from ptxlint.engine.config.names import check_name, unknown_name

_PATH_FLAGS = ("-I", "--include-path", "-isystem", "--system-include", "-include", "--pre-include")

Parser = Callable[[Any, str], Any]


def text(value: Any, folder: str) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise UsageError(f"expected a string, not {value!r}")
    return value


def texts(value: Any, folder: str) -> tuple[str, ...]:
    """A list of strings; one string stands for a list of itself."""
    return tuple(text(item, folder) for item in (value if isinstance(value, list | tuple) else [value]))


def table(value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise UsageError(f"expected a table, not {value!r}")
    return value


def rule_names(value: Any, folder: str) -> tuple[str, ...]:
    return tuple(check_name(name) for item in texts(value, folder) for name in item.replace(",", " ").split())


def severity(value: Any, folder: str) -> Severity:
    return Severity(_choice("severity", tuple(Severity))(value, folder))


def block(value: Any, folder: str) -> BlockShape:
    shape = _sizes(value, "block")
    if fault := block_fault(shape):
        raise UsageError(fault)
    return shape


def _sizes(value: Any, kind: str) -> tuple[int, int, int]:
    sizes = [str(size) for size in value] if isinstance(value, list | tuple) else re.split("[,x]", str(value))
    if not 1 <= len(sizes) <= 3 or not all(re.fullmatch(r"\s*[1-9][0-9]{0,9}\s*", size) for size in sizes):
        raise UsageError(f"{value!r} is not a {kind} shape; give one to three positive sizes, such as 256 or 16,16")
    return padded([int(size) for size in sizes])


def _byte_count(value: Any, folder: str) -> int:
    if type(value) is not int or value < 0:
        raise UsageError(f"expected a number of bytes, not {value!r}")
    return value


def _arguments(value: Any, folder: str) -> tuple[tuple[str, int | float], ...]:
    for name, given in table(value).items():
        if not isinstance(given, int | float):
            raise UsageError(f"{name}: expected a number, true or false, not {given!r}")
    return tuple((name, int(given) if isinstance(given, bool) else given) for name, given in value.items())


def _choice(kind: str, choices: tuple[str, ...]) -> Parser:
    def parse(value: Any, folder: str) -> str:
        if value not in choices:
            raise unknown_name(kind, str(value), choices)
        return str(value)

    return parse


def _switch(value: Any, folder: str) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"expected true or false, not {value!r}")
    return value


def _jobs(value: Any, folder: str) -> int:
    if type(value) is not int or value < 0:
        raise UsageError(f"expected a number of processes, or 0 to suit the machine, not {value!r}")
    return value


def _amount(unit: str) -> Parser:
    def parse(value: Any, folder: str) -> float:
        if type(value) not in (int, float) or not 0 < value <= 1e6:
            raise UsageError(f"expected a number of {unit} above 0 and up to a million, not {value!r}")
        return float(value)

    return parse


def _arch(value: Any, folder: str) -> str:
    match = re.fullmatch(r"(?:sm_?|compute_)?([1-9][0-9]{1,2}[af]?)", str(value))
    if not match:
        raise UsageError(f"{value!r} is not an architecture; write it as sm_80 or sm_90a")
    return f"sm_{match[1]}"


def _regex(value: Any, folder: str) -> str:
    pattern = text(value, folder)
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"`{pattern}` is not a regular expression: {error}") from None
    return pattern


def _path(value: Any, folder: str) -> str:
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    return os.path.join(folder, os.path.expanduser(text(path, folder)))


def _program(value: Any, folder: str) -> str:
    """A bare name is left to be found on PATH."""
    path = _path(value, "")
    return os.path.join(folder, path) if os.path.dirname(path) else path


def _signatures(value: Any, folder: str) -> tuple[tuple[str, str], ...]:
    if isinstance(value, Mapping):
        return tuple((text(name, folder), one) for name, given in value.items() for one in texts(given, folder))
    pairs = []
    for item in texts(value, folder):
        match = re.fullmatch(r"\s*([^=()\s]+)\s*=\s*(\S.*)", item, re.DOTALL)
        if not match:
            raise UsageError(f"`{item}` names no kernel; write it as 'KERNEL=void(float32[::1], int32)'")
        pairs.append((match[1], match[2].strip()))
    return tuple(pairs)


def _nvcc_flags(value: Any, folder: str) -> tuple[str, ...]:
    flags: list[str] = []
    for flag in texts(value, folder):
        if flags and flags[-1] in _PATH_FLAGS:
            flag = os.path.join(folder, flag)
        elif match := re.fullmatch(rf"((?:{'|'.join(_PATH_FLAGS)})=|-I)(.+)", flag):
            flag = match[1] + os.path.join(folder, match[2])
        flags.append(flag)
    return tuple(flags)


PARSERS: Mapping[str, Parser] = {
    "select": rule_names,
    "ignore": rule_names,
    "min_severity": severity,
    "fail_on": severity,
    "exit_zero": _switch,
    "allow_unchecked": _switch,
    "strict": _switch,
    "include_libraries": _switch,
    "block": block,
    "arch": _arch,
    "kernel": _regex,
    "signatures": _signatures,
    "nvcc_flags": _nvcc_flags,
    "nvcc": _program,
    "python": _program,
    "compile_commands": _path,
    "ptxas": _choice("mode", ("auto", "on", "off")),
    "timeout": _amount("seconds"),
    "python_memory": _amount("gigabytes"),
    "jobs": _jobs,
    "cache": _switch,
    "format": _choice("format", FORMATS),
    "all_sites": _switch,
    "baseline": _path,
    "write_baseline": _path,
}
"""By the name of the field in Settings."""

LAUNCH_PARSERS: Mapping[str, Parser] = {
    "block": block,
    "grid": lambda value, _: _sizes(value, "grid"),
    "shared-bytes": _byte_count,
    "arguments": _arguments,
}
"""By the key in `[kernels.NAME]`, which is the name of the field in StatedLaunch."""

_FLAG_NAMES = {"signature": "signatures", "nvcc_flag": "nvcc_flags", "no_cache": "cache"}


def parse_flags(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Fields of Settings from flags or keywords, named as the flag or as the field is. None means not given."""
    fields = {}
    for name, value in flags.items():
        field = _FLAG_NAMES.get(name, name)
        if field not in PARSERS:
            raise unknown_name("option", name, [*PARSERS, *_FLAG_NAMES, "config"])
        if value is None or value == ():
            continue
        try:
            parsed = PARSERS[field](value, "")
        except UsageError as error:
            raise UsageError(f"--{name.replace('_', '-')}: {error}") from None
        fields[field] = not parsed if name == "no_cache" else parsed
    return fields
