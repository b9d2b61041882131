"""The one process that checks. It lives as long as the server, so its imports and its Numba worker stay warm."""

import asyncio
import gc
import importlib
import signal
import tempfile
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple, TypeVar

from ptxlint.core.errors import describe_failure
from ptxlint.engine.schedule.workers import Death, Workers
from ptxlint.inputs.python.worker.process import Abandoned, abandon_request

_Answer = TypeVar("_Answer")
_CANCEL = signal.SIGURG
"""A process ignores it by default, so it cannot kill a worker that is still starting."""
_SECONDS_BETWEEN_CANCELS = 0.05
_is_cancellable = False


class Failure(NamedTuple):
    message: str


class Worker:
    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="ptxlint-server-")
        self._workers = Workers(self._scratch.name)
        self._turn = asyncio.Lock()

    async def run(self, call: Callable[[], _Answer]) -> _Answer | Failure:
        """Calls take turns. Cancelling this task stops the call and its compiler, and keeps the process."""
        async with self._turn:
            loop, is_done = asyncio.get_running_loop(), asyncio.Event()
            self._workers.submit(0, partial(_cancellably, call))
            descriptor = self._workers.descriptor(0)
            loop.add_reader(descriptor, is_done.set)
            try:
                await is_done.wait()
            except asyncio.CancelledError:
                await self._cancel(is_done)
                raise
            finally:
                loop.remove_reader(descriptor)
                answers: dict[int, _Answer | Failure | Death] = dict(self._workers.results())
        if isinstance(answer := answers[0], Death):
            return Failure(f"the process that was checking it died ({answer.cause}); the next edit starts another")
        return answer

    async def _cancel(self, is_done: asyncio.Event) -> None:
        # The signal is repeated, since it has no effect while the worker or Numba is being imported.
        while not is_done.is_set() and self._workers.busy:
            self._workers.send_signal(0, _CANCEL)
            try:
                await asyncio.wait_for(is_done.wait(), _SECONDS_BETWEEN_CANCELS)
            except (TimeoutError, asyncio.CancelledError):
                continue

    def stop(self) -> None:
        """Ends a call at once, even one that is still importing."""
        if self._workers.busy:
            self._workers.send_signal(0, signal.SIGTERM)

    def close(self) -> None:
        self._workers.close()
        self._scratch.cleanup()


def _cancellably(call: Callable[[], _Answer]) -> _Answer | Failure:
    global _is_cancellable
    _prepare()
    try:
        try:
            _is_cancellable = True
            return call()
        finally:
            _is_cancellable = False
    except Abandoned:
        return Failure("the check was cancelled")
    except Exception as error:
        return Failure(describe_failure(error))


@cache
def _prepare() -> None:
    # Native modules do not survive an import that was interrupted.
    for name in ("ptxlint.engine.check.unit", "tree_sitter", "tree_sitter_cuda"):
        importlib.import_module(name)
    gc.freeze()
    signal.signal(_CANCEL, _on_cancel)


def _on_cancel(*_: object) -> None:
    """Raises once a call at most, so that the cleaning up is not interrupted too."""
    global _is_cancellable
    if _is_cancellable and not abandon_request():
        _is_cancellable = False
        raise Abandoned
