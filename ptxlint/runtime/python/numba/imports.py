"""Calls back just before a module is executed, and just after, before its importer can use it."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

Callback = Callable[[], object]


def watch_import(name: str, *, before: Callback = lambda: None, after: Callback = lambda: None) -> None:
    sys.meta_path.insert(0, _Watcher(name, before, after))


class _Watcher:
    def __init__(self, name: str, before: Callback, after: Callback) -> None:
        self._name = name
        self._before = before
        self._after = after
        self._is_waiting = True

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name or not self._is_waiting:
            return None
        self._is_waiting = False
        try:
            spec = importlib.util.find_spec(name)
        finally:
            # The caller may only be asking whether the module exists.
            self._is_waiting = True
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_between_callbacks(module: ModuleType) -> None:
                self._before()
                execute(module)
                self._is_waiting = False
                package, _, attribute = name.rpartition(".")
                if package:
                    setattr(sys.modules[package], attribute, module)
                self._after()

            spec.loader.exec_module = execute_between_callbacks  # type: ignore[method-assign]
        return spec
