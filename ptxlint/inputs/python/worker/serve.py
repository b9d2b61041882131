"""The worker's main loop. A job imports its compiler once, and each request is then served by a fork.

So every file meets the same pristine compiler, whatever was checked before it, and a crash takes only the fork.
"""

from __future__ import annotations

import contextlib
import gc
import json
import mmap
import os
import re
import select
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar

from ..confine import aliases
from ..confine.install import use_scratch
from ..confine.mirror import enter_mirror
from ..confine.private_tree import PrivateTree
from ..evaluate import obstacles
from ..evaluate.failures import Unavailable, failed_statements
from ..evaluate.modules import Project
from ..evaluate.source import Source, read_text
from ..evaluate.unsaved import read_instead
from ..evaluate.watch import Watch
from .messages import Answered, Failed, Finished, Hindered, Message, Noted, Read, Send, Started, encode

Request = dict[str, Any]
Handler = Callable[[Request, Send], None]
_Site = TypeVar("_Site")
_POLL_SECONDS = 0.05
_DEEPEST_RECURSION = 5000
"""A compiler recurses over a kernel's blocks, and here it starts from deeper in the stack than in a script."""


def serve(start: Callable[[], Handler], tree: PrivateTree) -> None:
    """`start` does the work that all requests share, and gives what serves one of them."""
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(_DEEPEST_RECURSION)

    def send(message: Message) -> None:
        # ptxlint knows files only by their real paths.
        mirror = json.dumps(aliases.prefix()).strip('"').encode()
        replies.write(encode(message).replace(mirror, b""))
        replies.flush()

    gc.disable()
    handle = start()
    gc.freeze()
    gc.enable()
    for line in requests:
        request = json.loads(line)
        alive, held = os.pipe()
        if not (child := os.fork()):
            try:
                _enter(request, tree)
                handle(request, send)
                send(Answered(request["path"]))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        os.close(held)
        send(_wait(child, alive, requests.fileno(), request["most_bytes"]))
        os.close(alive)
    os.killpg(0, signal.SIGKILL)


def _wait(child: int, alive: int, requests: int, most_bytes: float) -> Finished:
    def abandon(*_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL)

    signal.signal(signal.SIGURG, abandon)
    is_over_memory = False
    while True:
        ready = select.select([alive, requests], [], [], _POLL_SECONDS)[0]
        if requests in ready:
            # ptxlint is gone, since it sends nothing while it waits.
            os.killpg(0, signal.SIGKILL)
        done, status = os.waitpid(child, 0 if ready else os.WNOHANG)
        if done:
            signal.signal(signal.SIGURG, signal.SIG_DFL)
            return Finished(os.waitstatus_to_exitcode(status), is_over_memory)
        if _own_bytes(child) > most_bytes:
            is_over_memory = True
            abandon()


def _own_bytes(process: int) -> int:
    """What it holds in memory that no file backs; 0 where there is no /proc.

    An rlimit would not do, since it also counts what is only reserved, such as a large `np.zeros`.
    """
    try:
        with open(f"/proc/{process}/statm") as file:
            _, resident, shared, *_ = map(int, file.read().split())
    except OSError:
        return 0
    return (resident - shared) * mmap.PAGESIZE


def _enter(request: Request, tree: PrivateTree) -> None:
    use_scratch(tree, request["scratch"])
    os.chdir(request["folder"])
    if folders := request.get("mirrored"):
        enter_mirror(tree, folders)
    sys.argv = [aliases.alias_of(request["path"])]
    if overlay := request.get("overlay"):
        read_instead({path: text.encode("latin-1") for path, text in overlay.items()})
    sys.path += [folder for folder in request.get("search", ()) if folder not in sys.path]


class FileRequest:
    """The worker's side of `client.ask_for_sites`: opens the file, and watches what evaluating it reads."""

    def __init__(
        self,
        request: Request,
        send: Send,
        registrars: re.Pattern[str] | None = None,
        ignored_variables: Collection[str] = (),
        compilers: Collection[str] = (),
    ) -> None:
        """`compilers` are the packages whose own reading of files and variables is not the user's."""
        self._first: int = request["first"]
        self._is_in_mirror: bool = "mirrored" in request
        self._send = send
        path = request["path"]
        self.source = Source(path, request["text"] if "text" in request else read_text(path))
        self.project = Project(path, self.source, registrars)
        self.project.install()
        self.project.factories = {name: json.loads(arguments) for name, arguments in request["factories"]}
        self._watch = Watch(self.project, compilers, ignored_variables)
        if not self._is_in_mirror:
            self._watch.before_leaving_python(self._leave_for_mirror, is_guarded=request["is_guarded"])
        self.module = self.project.open(path)

    def _leave_for_mirror(self) -> None:
        """Outside Python a refusal may pass unseen and leave a wrong value, and without Landlock there is none."""
        self._send(Hindered(self.source.path))
        os._exit(0)

    def failed(self, name: str, line: int, error: Unavailable) -> Failed:
        """For a kernel of a kind that `ptxlint run` does not record."""
        advice = error.advice_without_run
        return Failed(name, self.source.path, line, error.cause, advice, error.path, error.line, error.rejection)

    def answer(self, sites: Sequence[_Site], check: Callable[[_Site], Iterable[Message]]) -> None:
        """`sites` must be the list that the client has."""
        has_failed = False
        for index in range(self._first, len(sites)):
            self._send(Started(index))
            for message in check(sites[index]):
                has_failed |= isinstance(message, Failed)
                self._send(message)
        self._send(Read(self._watch.files()))
        written = self._watch.written()
        # Native code does not see what Python wrote in private.
        if obstacles.denials or (written and (has_failed or failed_statements)):
            self._send(Hindered(self.source.path))
        for (path, line), attempt in failed_statements.items():
            if attempt and not has_failed:
                text = (
                    f"a value is guessed or unknown, since the statement at {os.path.basename(path)}:{line} {attempt}"
                )
                self._send(Noted(text, transient=True))
        if reason := self._why_not_cached(written):
            self._send(Noted(f"not cached, since {reason}", transient=True))

    def _why_not_cached(self, written: str) -> str:
        if written:
            return f"code that its kernels need changes {written}; a check changes only a copy"
        if unwatchable := self._watch.unwatchable():
            return f"its kernels depend on {', '.join(unwatchable)}"
        if self._is_in_mirror:
            return "native code that its kernels need may change files; a check changes only a copy"
        return ""
