"""Shares the loading and checking of inputs among workers, with the same outcomes as one process gives.

A loader writes each module to a scratch file as it comes, so no process holds more than one. Modules are then checked
largest first, and one that is a large part of all the work is split by kernel among the workers.
"""

import importlib
import math
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from ptxlint.core.errors import describe_failure
from ptxlint.core.report import Report, Unchecked
from ptxlint.core.settings import Settings
from ptxlint.core.sources import NOTEBOOK_SUFFIX, PYTHON_SUFFIXES, suffix
from ptxlint.engine.check.outcome import Outcome, check_share
from ptxlint.engine.schedule.workers import Death, Workers
from ptxlint.inputs.load import load
from ptxlint.inputs.unit import STANDARD_INPUT, Unit

_MIN_SHARD_BYTES = 32 << 10
_NUMBA_SUFFIXES = PYTHON_SUFFIXES | {NOTEBOOK_SUFFIX}
_NUMBA_WORKER = 0
"""Importing Numba takes seconds and compiling a kernel far less, so one worker loads every Python file."""


class _Module(NamedTuple):
    file: str
    name: str
    size: int
    kernels: int


class _Task(NamedTuple):
    path: str
    call: Callable[[], Any]
    module: _Module | None = None
    """None for the task that loads the input."""
    size: int = 0


@dataclass
class _Input:
    outcome: Outcome
    unfinished: int = 0
    shares: dict[_Module, list[Report]] = field(default_factory=dict)


def check_in_parallel(files: Mapping[str, Settings], jobs: int) -> Iterator[Outcome]:
    """In the order in which they finish."""
    # Imported once here, and not once in each fork.
    importlib.import_module("ptxlint.engine.check.unit")
    with tempfile.TemporaryDirectory(prefix="ptxlint-") as scratch, closing(Workers(scratch)) as workers:
        schedule = _Schedule(files, jobs)
        for path, settings in files.items():
            task = _Task(path, partial(_load, path, settings, scratch))
            if os.path.isfile(path) and path != STANDARD_INPUT:
                schedule.loads.append(task)
            else:
                # Standard input and other pipes belong to this process.
                yield from schedule.record(task, task.call())
        running: dict[int, _Task] = {}
        while True:
            for number in range(jobs):
                if number not in running and (next_task := schedule.take(number)):
                    running[number] = next_task
                    workers.submit(number, next_task.call)
            if not running:
                return
            for number, result in workers.results():
                yield from schedule.record(running.pop(number), result)


class _Schedule:
    def __init__(self, files: Mapping[str, Settings], jobs: int) -> None:
        self.loads: list[_Task] = []
        self._checks: list[_Task] = []
        self._inputs: dict[str, _Input] = {}
        self._files = files
        self._jobs = jobs

    def take(self, worker: int) -> _Task | None:
        """Loads come first while few checks wait, so that the largest modules are known early."""
        python = (task for task in self.loads if suffix(task.path) in _NUMBA_SUFFIXES)
        others = (task for task in self.loads if suffix(task.path) not in _NUMBA_SUFFIXES)
        task = next(python, None) if worker == _NUMBA_WORKER else None
        if task is None and len(self._checks) < 4 * self._jobs:
            task = next(others, None)
        if task:
            self.loads.remove(task)
        return task or (self._checks.pop() if self._checks else None)

    def record(self, task: _Task, result: Any) -> Iterator[Outcome]:
        """Yields the input's outcome if this was its last task."""
        if task.module is None:
            outcome, modules = (
                (Outcome(task.path, errors=[_loss(task, result)]), []) if isinstance(result, Death) else result
            )
            input = self._inputs[task.path] = _Input(outcome)
            self._plan(task.path, modules)
        else:
            input = self._inputs[task.path]
            input.shares[task.module].append(
                Report(errors=[_loss(task, result)]) if isinstance(result, Death) else result
            )
            input.unfinished -= 1
        if not input.unfinished:
            for module, shares in input.shares.items():
                input.outcome.add(shares)
                os.unlink(module.file)
            yield self._inputs.pop(task.path).outcome

    def _plan(self, path: str, modules: list[_Module]) -> None:
        input = self._inputs[path]
        ahead = sum(module.size for module in modules) + sum(task.size for task in self._checks)
        for module in modules:
            wanted = math.ceil(self._jobs * module.size / max(ahead, 1))
            count = max(1, min(wanted, module.kernels, module.size // _MIN_SHARD_BYTES))
            input.shares[module] = []
            input.unfinished += count
            for share in range(count):
                call = partial(_check, module.file, self._files[path], (share, count))
                self._checks.append(_Task(path, call, module, module.size // count))
        self._checks.sort(key=lambda task: task.size)


def _loss(task: _Task, death: Death) -> Unchecked:
    work = f"checking {task.module.name}" if task.module else "loading it"
    return Unchecked(
        task.path, f"the worker process died while {work} ({death.cause}); if memory ran out, try again with --jobs 1"
    )


def _load(path: str, settings: Settings, scratch: str) -> tuple[Outcome, list[_Module]]:
    outcome = Outcome(path)
    modules = []
    try:
        for unit in outcome.units(partial(load, path, settings)):
            with tempfile.NamedTemporaryFile(dir=scratch, suffix=".unit", delete=False) as stream:
                pickle.dump(_picklable(unit), stream)
            modules.append(_Module(stream.name, unit.name, len(unit.text), unit.text.count(".entry")))
    except (OSError, MemoryError) as error:
        outcome.errors.append(Unchecked(path, describe_failure(error)))
    return outcome, modules


def _picklable(unit: Unit) -> Unit:
    return unit._replace(hints=dict(unit.hints), alternatives=tuple(map(_picklable, unit.alternatives)))


def _check(file: str, settings: Settings, shard: tuple[int, int]) -> Report:
    with open(file, "rb") as stream:
        return check_share(pickle.load(stream), settings, shard)
