"""Finds and reads configuration files, and lays the flags over them. The nearest file wins, unmerged."""

import copy
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ptxlint.core.errors import UsageError
from ptxlint.core.paths import ancestors, path_patterns, shown_path
from ptxlint.core.settings import Settings, StatedLaunch
from ptxlint.engine.config import options
from ptxlint.engine.config.names import check_name, unknown_name

_PLAIN_KEYS = {field.replace("_", "-") for field in options.PARSERS} - {"signatures", "write-baseline"}
KEYS = _PLAIN_KEYS | {"exclude", "severity", "per-file-ignores", "kernels", "factories"}
_DEEPEST = 32


class Configuration:
    """The settings that hold in each folder. Every method raises UsageError."""

    def __init__(self, flags: Mapping[str, Any], default_jobs: int = 1) -> None:
        """`flags` are as `options.parse_flags` takes them, and `config` among them names the file for every folder."""
        self._flags = options.parse_flags({name: value for name, value in flags.items() if name != "config"})
        self._defaults = Settings(jobs=default_jobs)
        self._by_folder: dict[str, Settings | None] = {}
        self._plain = self._settings({})
        self._named: Settings | None = None
        self._is_unfiltered = False
        if flags.get("config") is not None:
            path = os.path.abspath(flags["config"])
            table = _read_table(path)
            if table is None:
                raise UsageError(f"{shown_path(path)} has no [tool.ptxlint] table")
            self._named = self._settings(_parse(table, path))

    def for_folder(self, folder: str = ".") -> Settings:
        """A folder with no configuration above it, such as a compiler's cache, takes the working folder's."""
        found = self._named or self._nearest(os.path.abspath(folder)) or self._nearest(os.getcwd()) or self._plain
        return replace(found, select=(), ignore=(), kernel=None) if self._is_unfiltered else found

    def unfiltered(self) -> "Configuration":
        """The same, but with every rule run on every kernel."""
        other = copy.copy(self)
        other._is_unfiltered = True
        return other

    @property
    def flag_settings(self) -> Settings:
        """What the flags alone ask for."""
        return self._plain

    def for_file(self, path: str) -> Settings:
        return self.for_folder(os.path.dirname(path) or ".")

    def _nearest(self, start: str) -> Settings | None:
        for folder in ancestors(start):
            if folder not in self._by_folder:
                self._by_folder[folder] = self._own(folder)
            if settings := self._by_folder[folder]:
                return settings
        return None

    def _own(self, folder: str) -> Settings | None:
        for name in ("ptxlint.toml", "pyproject.toml"):
            path = os.path.join(folder, name)
            if os.path.isfile(path) and (table := _read_table(path)) is not None:
                return self._settings(_parse(table, path))
        return None

    def _settings(self, configured: dict[str, Any]) -> Settings:
        base, flags = replace(self._defaults, **configured), dict(self._flags)
        flags["ignore"] = (() if "select" in flags else base.ignore) + flags.get("ignore", ())
        flags["nvcc_flags"] = base.nvcc_flags + flags.get("nvcc_flags", ())
        given = flags.get("signatures", ())
        flags["signatures"] = tuple(pair for pair in base.signatures if pair[0] not in dict(given)) + given
        if "block" in flags:
            flags["kernel_launches"] = tuple((name, one._replace(block=None)) for name, one in base.kernel_launches)
        return replace(base, **flags)


def _read_table(path: str) -> Mapping[str, Any] | None:
    """None for a pyproject.toml that does not configure ptxlint."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as stream:
            text = stream.read().rstrip("\0")
    except OSError as error:
        raise UsageError(f"cannot read the configuration {shown_path(path)}: {error.strerror}") from None
    is_pyproject = os.path.basename(path) == "pyproject.toml"
    if is_pyproject and "ptxlint" not in text:
        return None
    import tomllib

    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{shown_path(path)} is not valid TOML: {error}") from None
    except (ValueError, RecursionError):
        raise UsageError(f"{shown_path(path)} has a number that is too long, or values nested too deeply") from None
    tools = document.get("tool")
    if isinstance(tools, dict) and "ptxlint" in tools:
        with _within(f"{shown_path(path)}: tool.ptxlint"):
            return options.table(tools["ptxlint"])
    return None if is_pyproject else document


def _parse(table: Mapping[str, Any], path: str) -> dict[str, Any]:
    folder = os.path.dirname(path)
    fields: dict[str, Any] = {"config_folder": folder}
    with _within(shown_path(path)):
        for key, value in table.items():
            if key not in KEYS:
                raise unknown_name("key", key, KEYS)
            with _within(key):
                _check_size(value)
                fields |= _parse_key(key, value, folder)
    return fields


def _check_size(value: object, depth: int = 0) -> None:
    if depth > _DEEPEST:
        raise UsageError(f"values are nested over {_DEEPEST} deep")
    if isinstance(value, int) and value.bit_length() > 64:
        raise UsageError("an integer has over 64 bits")
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _check_size(item, depth + 1)


def _parse_key(key: str, value: Any, folder: str) -> dict[str, Any]:
    if key in _PLAIN_KEYS:
        field = key.replace("-", "_")
        return {field: options.PARSERS[field](value, folder)}
    if key == "exclude":
        patterns = options.texts(value, folder)
        path_patterns(patterns)
        return {"exclude": patterns}
    entries = options.table(value).items()
    if key == "severity":
        return {"severities": tuple((check_name(name), options.severity(level, folder)) for name, level in entries)}
    if key == "per-file-ignores":
        path_patterns(tuple(value))
        return {"path_ignores": tuple((pattern, options.rule_names(names, folder)) for pattern, names in entries)}
    if key == "factories":
        return {"factories": tuple((name, _factory_arguments(name, known)) for name, known in entries)}
    return _parse_kernels(options.table(value), folder)


def _factory_arguments(name: str, known: Any) -> str:
    import ast
    import json

    def checked(table: dict[str, Any]) -> dict[str, Any]:
        if list(table) == ["python"]:
            try:
                ast.parse(str(table["python"]).strip(), mode="eval")
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                raise UsageError(f"{table['python']!r} is not a Python expression") from None
            return {"python": str(table["python"])}
        return table

    with _within(name):
        for key in options.table(known).keys() - {"arguments"}:
            raise unknown_name("key", key, ["arguments"])
        with _within("arguments"):
            text = json.dumps(options.table(known.get("arguments", {})), default=str)
            return json.dumps(json.loads(text, object_hook=checked))


def _parse_kernels(kernels: Mapping[str, Any], folder: str) -> dict[str, Any]:
    launches = []
    signatures: list[tuple[str, str]] = []
    for kernel, known in kernels.items():
        stated = {}
        with _within(kernel):
            for key, given in options.table(known).items():
                if key == "signature":
                    signatures += [(kernel, signature) for signature in options.texts(given, folder)]
                elif key in options.LAUNCH_PARSERS:
                    with _within(key):
                        stated[key.replace("-", "_")] = options.LAUNCH_PARSERS[key](given, folder)
                else:
                    raise unknown_name("key", key, (*options.LAUNCH_PARSERS, "signature"))
        if stated:
            launches.append((kernel, StatedLaunch(**stated)))
    return {"kernel_launches": tuple(launches), "signatures": tuple(signatures)}


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None
