"""Worker processes that each run one call at a time. One that dies costs its call alone, and is replaced."""

import contextlib
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

from ptxlint.inputs.python.worker.process import stop_workers as stop_numba_workers

_SECONDS_TO_STOP = 5


class Death(NamedTuple):
    """What a call gives in place of a result when its worker died."""

    cause: str


class Workers:
    """Numbered from 0, and each started when it is first needed. Their temporary files go under `scratch`."""

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._running: dict[int, tuple[BaseProcess, Connection]] = {}
        self.busy: set[int] = set()

    def submit(self, number: int, call: Callable[[], Any]) -> None:
        if number in self._running and not self._running[number][0].is_alive():
            self._bury(number)
        if number not in self._running:
            self._start(number)
        self.busy.add(number)
        # If it has just died, `results` will say so.
        with contextlib.suppress(ConnectionError):
            self._running[number][1].send(call)

    def descriptor(self, number: int) -> int:
        """Readable once a busy worker has finished or died, for a caller that cannot wait in `results`."""
        return self._running[number][1].fileno()

    def send_signal(self, number: int, which: signal.Signals) -> None:
        if (process := self._running[number][0]).pid and process.is_alive():
            os.kill(process.pid, which)

    def results(self) -> Iterator[tuple[int, Any]]:
        """Waits for at least one busy worker, and gives the number and result of each that has finished."""
        numbers = {self._running[number][1]: number for number in self.busy}
        ready = wait(list(numbers))
        for connection, number in numbers.items():
            if connection in ready:
                self.busy.remove(number)
                try:
                    result = connection.recv()
                except (EOFError, OSError):
                    result = self._bury(number)
                yield number, result

    def close(self) -> None:
        """SIGTERM unwinds a busy worker, which ends the compiler that it waits for."""
        for number, (process, connection) in self._running.items():
            connection.close()
            if number in self.busy:
                process.terminate()
        for number in list(self._running):
            self._bury(number)

    def _start(self, number: int) -> None:
        # A fork starts at once with everything imported, but is safe only with no other thread.
        forks = sys.platform == "linux" and threading.active_count() == 1
        context = multiprocessing.get_context("fork") if forks else multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        inherited = [ours, *(connection for _, connection in self._running.values())] if forks else []
        process = context.Process(target=_serve, args=(theirs, inherited, self._scratch))
        process.start()
        theirs.close()
        self._running[number] = process, ours

    def _bury(self, number: int) -> Death:
        process, connection = self._running.pop(number)
        connection.close()
        process.join(_SECONDS_TO_STOP)
        process.kill()
        process.join()
        code = process.exitcode or 0
        return Death(f"signal {-code}, {signal.strsignal(-code)}" if code < 0 else f"exit status {code}")


def _serve(connection: Connection, inherited: list[Connection], scratch: str) -> None:
    # With the parent's ends closed here, the parent's death reads as the end of the pipe.
    for other in inherited:
        other.close()
    tempfile.tempdir = scratch
    # Ctrl-C reaches the whole process group. The parent answers it, so that a worker is not unwound twice at once.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        with contextlib.suppress(EOFError, ConnectionError):
            while True:
                connection.send(connection.recv()())
    finally:
        # multiprocessing runs no exit handlers in a child.
        stop_numba_workers()
