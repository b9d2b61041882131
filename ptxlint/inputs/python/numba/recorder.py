"""Watches the launches of a program under `ptxlint run`, and compiles each kernel for the types that it was given.

Each process appends its messages to a file of its own, at once, so a program that crashes has still told of what it
launched. With a GPU the launches go through. Without one they are simulated or skipped.
"""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ..evaluate.failures import Unavailable
from ..worker.messages import Message, encode
from .backend import Backend, ImportWatcher, Kernel
from .failures import failed, first_cause
from .messages import Compiled, Launched

if TYPE_CHECKING:
    from ..signature.launches import Block

MOST_SIMULATED_THREADS = 1 << 14
"""The simulator starts a Python thread for each."""
_MOST_BLOCK_SHAPES = 8
_FORALL_BLOCK = 256


def install(request: str) -> None:
    recorder = _Recorder(**json.loads(request))
    recorder.watcher = ImportWatcher(recorder.prepare)


class _Recorder:
    watcher: ImportWatcher

    def __init__(self, folder: str, arch: str, skip: bool) -> None:
        self._folder = folder
        self._arch = arch
        self._skip = skip
        self._compiled: dict[object, list[Compiled]] = {}
        self._said: set[object] = set()

    def prepare(self, backend: Backend) -> None:
        has_gpu = backend.cuda.is_available() and not self.watcher.wanted_simulator
        if not has_gpu:
            backend.stand_in_for_gpu()
        backend.target(self._arch)
        backend.watch_jit(defer=not has_gpu)
        configure = backend.dispatcher.configure

        def configured(dispatcher: Any, grid: Any, block: Any, *more: Any, **named: Any) -> Callable[..., Any]:
            real = configure(dispatcher, grid, block, *more, **named) if has_gpu else None

            def launch(*arguments: Any) -> Any:
                function = dispatcher.py_func
                kernel = backend.kernel_of(function) or Kernel(function, dispatcher.targetoptions, [], backend)
                self._record(kernel, dispatcher, arguments, _shape(block))
                how = "ran on the GPU" if real else self._simulate(kernel, (grid, block, *more), arguments)
                self._say_once(Launched(function.__name__, how))
                return real(*arguments) if real else None

            return launch

        backend.dispatcher.configure = configured
        backend.dispatcher.__getitem__ = lambda dispatcher, shape: configured(dispatcher, *shape)
        if not has_gpu:
            backend.dispatcher.specialize = lambda dispatcher, *_: dispatcher
            backend.dispatcher.forall = lambda dispatcher, ntasks, tpb=0, **_: configured(
                dispatcher, -(-ntasks // (tpb or _FORALL_BLOCK)), tpb or _FORALL_BLOCK
            )

    def _record(self, kernel: Kernel, dispatcher: Any, arguments: Sequence[Any], block: Block) -> None:
        from .variants import Variants

        code, name = kernel.function.__code__, kernel.function.__name__
        try:
            signatures = kernel.signatures or [tuple(map(dispatcher.typeof_pyval, arguments))]
            key = kernel.function, str(signatures)
            if key not in self._compiled:
                self._compiled[key] = []
                self._compiled[key] = [Variants(kernel, name).declared(signature) for signature in signatures]
        except Exception as error:
            failure = error if isinstance(error, Unavailable) else Unavailable(first_cause(error), "fix its arguments")
            place = code.co_filename, code.co_firstlineno
            self._say_once(failed(name, *place, failure))
            return
        for index, compiled in enumerate(self._compiled[key]):
            if block not in compiled.blocks and len(compiled.blocks) < _MOST_BLOCK_SHAPES:
                self._compiled[key][index] = compiled._replace(blocks=[*compiled.blocks, block])
                self._say(self._compiled[key][index])

    def _simulate(self, kernel: Kernel, configuration: tuple[Any, ...], arguments: Sequence[Any]) -> str:
        if self._skip:
            return "skipped, as --skip-launches asks"
        threads = math.prod(_shape(configuration[0]) + _shape(configuration[1]))
        if threads > MOST_SIMULATED_THREADS and not self.watcher.wanted_simulator:
            return f"skipped, having over {MOST_SIMULATED_THREADS} threads (NUMBA_ENABLE_CUDASIM=1 simulates them all)"
        try:
            kernel.backend.simulate(kernel.function, configuration, arguments)
        except Exception as error:
            cause = first_cause(error).rpartition("]: ")[2]
            return f"skipped, since Numba's simulator cannot run it ({cause})"
        return "ran on Numba's simulator"

    def _say_once(self, message: Message) -> None:
        if message not in self._said:
            self._said.add(message)
            self._say(message)

    def _say(self, message: Message) -> None:
        with open(os.path.join(self._folder, str(os.getpid())), "ab") as stream:
            stream.write(encode(message))


def _shape(given: Any) -> Block:
    x, y, z = (*map(int, given if isinstance(given, tuple | list) else [given]), 1, 1)[:3]
    return x, y, z
