"""Runs a program while its stand-in devices are served, until it ends, its budget is spent or Ctrl-C is pressed."""

import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import IO, Any, NamedTuple

from ptxlint.core.errors import UsageError
from ptxlint.inputs.program.command import Command
from ptxlint.inputs.program.host import Host
from ptxlint.inputs.program.processes import adopt_orphans, descendants, send_signal
from ptxlint.inputs.program.server import Server

Progress = Callable[[str | None], None]
"""It is told, twice a second, of the long launch that is under way, or None."""

_POLL_SECONDS = 0.02
_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_TO_REPORT = 0.6
"""A launch that is under way asks whether to go on several times in this long."""
_SECONDS_TO_END = 3.0


class Ending(NamedTuple):
    status: int
    """Negative for a signal."""
    is_over_budget: bool = False
    is_interrupted: bool = False
    left_running: int = 0
    """How many processes were still using the stand-in device when the program had ended."""


def supervise(
    command: Command, folder: str, host: Host, budget: float, output: IO[Any] | None, progress: Progress
) -> Ending:
    """`budget` is in seconds of CPU time, and 0 for none. `output` replaces the program's standard output."""
    with ExitStack() as stack:
        server = stack.enter_context(closing(Server(folder, host)))
        adopt_orphans(True)
        stack.callback(adopt_orphans, False)
        supervisor = _Supervisor(server, host)
        stack.enter_context(_on_interrupt(supervisor.interrupt))
        try:
            program = subprocess.Popen(command.words, env=command.environment, stdout=output)
        except OSError as error:
            raise UsageError(f"cannot start {command.words[0]}: {error.strerror}") from None
        try:
            return supervisor.follow(program, budget, progress)
        except BaseException:
            supervisor.kill(supervisor.processes)
            program.wait()
            raise


class _Supervisor:
    def __init__(self, server: Server, host: Host) -> None:
        self._server = server
        self._host = host
        self._is_interrupted = False
        self._earlier = {process.pid for process in descendants()}

    def interrupt(self) -> None:
        self._is_interrupted = True

    def processes(self) -> set[int]:
        return {process.pid for process in descendants() if process.is_running} - self._earlier

    def follow(self, program: subprocess.Popen[bytes], budget: float, progress: Progress) -> Ending:
        is_over_budget, left_running = False, 0
        while program.poll() is None and not (is_over_budget or self._is_interrupted):
            self._serve_until(lambda: program.poll() is not None or self._is_interrupted, _SECONDS_BETWEEN_LOOKS)
            if program.poll() is None:
                progress(self._long_launch())
                is_over_budget = 0 < budget <= self._cpu_seconds()
        if is_over_budget or self._is_interrupted:
            self._stop_launches()
        if self._is_interrupted:
            # The terminal has sent it Ctrl-C too, and it may have things to save or to say.
            self._serve_until(lambda: program.poll() is not None, _SECONDS_TO_END)
        if is_over_budget or self._is_interrupted or program.returncode < 0:
            self._end(self.processes)
        else:
            # A process that does not use the device, such as a compiler's cache server, may be meant to stay.
            self._serve_until(lambda: not self._server.peers, _SECONDS_TO_END)
            left_running = len(self._users())
            self._end(self._users)
        while self._server.serve(0):
            pass
        return Ending(program.wait(), is_over_budget, self._is_interrupted, left_running)

    def kill(self, chosen: Callable[[], set[int]]) -> None:
        """It looks again, since a process may have forked before the signal reached it."""
        killed: set[int] = set()
        while fresh := chosen() - killed:
            for pid in fresh:
                send_signal(pid, signal.SIGKILL)
            killed |= fresh

    def _users(self) -> set[int]:
        return {peer.pid for peer in self._server.peers} & self.processes()

    def _stop_launches(self) -> None:
        self._host.is_stopping = True
        self._serve_until(lambda: not self._server.peers, _SECONDS_TO_REPORT)
        self._serve_until(lambda: not any(peer.running for peer in self._server.peers), _SECONDS_TO_END)

    def _end(self, chosen: Callable[[], set[int]]) -> None:
        for pid in chosen():
            send_signal(pid, signal.SIGTERM)
        self._serve_until(lambda: not chosen(), _SECONDS_TO_END)
        self.kill(chosen)

    def _serve_until(self, is_done: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not is_done() and time.monotonic() < deadline:
            self._server.serve(_POLL_SECONDS)

    def _cpu_seconds(self) -> float:
        return sum(process.cpu_seconds for process in descendants() if process.pid not in self._earlier)

    def _long_launch(self) -> str | None:
        for peer in self._server.peers:
            if peer.running:
                return f"kernel `{peer.running.name}` has finished {peer.finished_blocks:,} of {peer.blocks:,} blocks"
        return None


@contextmanager
def _on_interrupt(handle: Callable[[], None]) -> Iterator[None]:
    earlier = signal.getsignal(signal.SIGINT)
    if earlier != signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: handle())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)
