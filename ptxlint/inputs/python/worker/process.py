"""Keeps one confined worker a Python and job for the life of this process, and replaces one that dies or hangs."""

import atexit
import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ptxlint.core.cache import Cache
from ptxlint.core.errors import InputError
from ptxlint.inputs.python.worker.messages import Answered, Finished, Message, decode
from ptxlint.toolchain.confinement import start_confined

_ENVIRONMENT = {
    # The answer must not depend on the machine's GPU, nor on the order of a set.
    "CUDA_VISIBLE_DEVICES": "",
    "PYTHONHASHSEED": "0",
    # A process with threads cannot be forked safely.
    "OPENBLAS_NUM_THREADS": "1",
    "MPLBACKEND": "agg",
    # Its processes need named locks, which are files.
    "JOBLIB_MULTIPROCESSING": "0",
}
_DROPPED_VARIABLES = ("NUMBA_DISABLE_JIT", "NUMBA_DISABLE_CUDA", "PTXLINT_RUN_OPTIONS")
_MOST_BYTECODE_BYTES = 200 << 20
_LONGEST_QUOTE = 300


class Job(NamedTuple):
    module: str
    """Under `inputs/python`, such as `numba.job`. Its `start(*arguments)` gives the function that serves a request."""
    arguments: tuple[str, ...] = ()
    kinds: Sequence[type] = ()
    """The classes of its own messages."""


class Reply(NamedTuple):
    messages: list[Message]
    crash: str = ""
    """How the worker died, if it did."""
    timed_out: bool = False
    is_over_memory: bool = False
    refusal: str = ""
    """The last complaint about the confinement before time ran out. A process may wait for ever for one that met it."""


class Abandoned(BaseException):
    """The answer is no longer wanted. It is no Exception, so that nothing reports it as a failed check."""


class _Worker:
    def __init__(self, python: str, job: Job, environment: Mapping[str, str], cache: str | None) -> None:
        self.environment = environment
        self.is_asked = self.is_abandoned = False
        self._kinds = job.kinds
        self._scratch = os.path.realpath(tempfile.mkdtemp(prefix="ptxlint-"))
        self._errors = tempfile.TemporaryFile(buffering=0, dir=self._scratch)  # noqa: SIM115
        bytecode = _bytecode_folder(cache)

        def start(is_guarded: bool) -> subprocess.Popen[bytes]:
            self._is_guarded = is_guarded
            confinement = json.dumps({"scratch": self._scratch, "bytecode": bytecode, "is_guarded": is_guarded})
            return subprocess.Popen(
                [
                    python,
                    "-B",
                    os.path.join(os.path.dirname(__file__), "start.py"),
                    confinement,
                    job.module,
                    *job.arguments,
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env={**environment, "TMPDIR": self._scratch},
                bufsize=0,
                start_new_session=True,
            )

        try:
            self._process = start_confined(start, [self._scratch, *filter(None, [bytecode])])
        except BaseException:
            self._remove_files()
            raise

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None and os.path.isdir(self._scratch)

    def ask(self, request: Mapping[str, object], deadline: float) -> Reply:
        """Each request starts from the real files, so what it changed in private is thrown away after it."""
        scratch = os.path.join(self._scratch, f"request-{time.monotonic_ns()}")
        try:
            return self._reply({**request, "scratch": scratch, "is_guarded": self._is_guarded}, deadline)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _reply(self, request: Mapping[str, object], deadline: float) -> Reply:
        self._errors.seek(0)
        self._errors.truncate()
        messages: list[Message] = []
        is_answered = False
        try:
            lines = self._exchange(json.dumps(request).encode() + b"\n", deadline)
            for message in filter(None, (decode(line, self._kinds) for line in lines)):
                if isinstance(message, Finished):
                    crash = "" if is_answered else self._describe(message.status)
                    return Reply(messages, crash, is_over_memory=message.is_over_memory)
                is_answered |= isinstance(message, Answered)
                messages.append(message)
        except TimeoutError:
            refusals = [
                line for line in self._said().splitlines() if "Permission denied" in line or "[Errno 13]" in line
            ]
            self.stop()
            return Reply(messages, timed_out=True, refusal=refusals[-1][:_LONGEST_QUOTE] if refusals else "")
        return Reply(messages, self._describe(self._process.wait()))

    def _exchange(self, request: bytes, deadline: float) -> Iterator[bytes]:
        assert self._process.stdin and self._process.stdout
        sink, source = self._process.stdin.fileno(), self._process.stdout.fileno()
        pending = b""
        while True:
            wait = max(deadline - time.monotonic(), 0)
            readable, writable, _ = select.select([source], [sink] if request else [], [], wait)
            if readable:
                if not (chunk := os.read(source, 1 << 20)):
                    return
                *lines, pending = (pending + chunk).split(b"\n")
                yield from lines
            elif writable:
                try:
                    request = request[os.write(sink, request[: select.PIPE_BUF]) :]
                except BrokenPipeError:
                    return
            else:
                raise TimeoutError

    def abandon(self) -> None:
        self.is_abandoned = True
        self._process.send_signal(signal.SIGURG)

    def _said(self) -> str:
        self._errors.seek(0)
        return self._errors.read().decode(errors="replace").strip()

    def _describe(self, status: int) -> str:
        said = self._said().rpartition("\n")[2][:_LONGEST_QUOTE]
        how = (
            f"was killed by {signal.Signals(-status).name}"
            if status < 0
            else f"exited with status {status} and no answer"
        )
        return f"{how} ({said})" if said else how

    def stop(self) -> None:
        """Kills the worker's whole group, which holds its fork and whatever the user's code started."""
        if not self._errors.closed:
            with self._process, contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._remove_files()

    def _remove_files(self) -> None:
        self._errors.close()
        shutil.rmtree(self._scratch, ignore_errors=True)


def _bytecode_folder(cache: str | None) -> str | None:
    """A folder of its own, since the worker must not be able to write results."""
    if not cache:
        return None
    folder = os.path.abspath(os.path.join(cache, "bytecode"))
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError:
        return None
    Cache(folder, _MOST_BYTECODE_BYTES).trim()
    return folder


_workers: dict[tuple[int, str, Job], _Worker] = {}
_lock = threading.Lock()


def ask(python: str, job: Job, request: Mapping[str, Any], deadline: float) -> Reply:
    """`request` comes from `client.request_for`."""
    if sys.platform != "linux":
        raise InputError("checking kernels in Python needs Linux; run ptxlint under WSL or in a container")
    environment = {name: value for name, value in os.environ.items() if name not in _DROPPED_VARIABLES} | _ENVIRONMENT
    environment.pop("PYTEST_CURRENT_TEST", None)
    # A forked child of this process must not share its parent's worker.
    key = (os.getpid(), python, job)
    with _lock:
        worker = _workers.get(key)
        if worker and not (worker.is_alive and worker.environment == environment):
            worker.stop()
            worker = None
        worker = _workers[key] = worker or _Worker(python, job, environment, request["cache"])
        try:
            worker.is_abandoned, worker.is_asked = False, True
            reply = worker.ask(request, deadline)
        except BaseException:
            worker.stop()
            raise
        finally:
            worker.is_asked = False
    if worker.is_abandoned:
        raise Abandoned
    return reply


def abandon_request() -> bool:
    """For a signal handler. False if no request is under way; otherwise `ask` will raise Abandoned.

    Only the worker's fork is killed, so the compiler stays loaded. A worker that has not yet forked ignores this.
    """
    asked = [worker for worker in _workers.values() if worker.is_asked]
    for worker in asked:
        worker.abandon()
    return bool(asked)


@atexit.register
def stop_workers() -> None:
    for key in [key for key in _workers if key[0] == os.getpid()]:
        _workers.pop(key).stop()
