"""The worker's main loop. A job imports its compiler once, and each request is then served by a fork.

So every file meets the same pristine compiler, whatever was checked before it, and a crash takes only the fork.
"""

from __future__ import annotations

import gc
import json
import os
import re
import select
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar

from ..evaluate.modules import Project, is_installed
from ..evaluate.source import Source, read_text
from ..evaluate.watch import watch_inputs
from .messages import Finished, Message, Noted, Read, Send, Started, encode

Request = dict[str, Any]
Handler = Callable[[Request, Send], None]
_Site = TypeVar("_Site")
_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_POLL_SECONDS = 0.5
_DEEPEST_RECURSION = 5000
"""A compiler recurses over a kernel's blocks, and here it starts from deeper in the stack than in a script."""


def serve(start: Callable[[], Handler]) -> None:
    """`start` does the work that all requests share, and gives what serves one of them."""
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(_DEEPEST_RECURSION)

    def send(message: Message) -> None:
        replies.write(encode(message))
        replies.flush()

    gc.disable()
    handle = start()
    gc.freeze()
    gc.enable()
    for line in requests:
        alive, held = os.pipe()
        if not (child := os.fork()):
            try:
                _enter(request := json.loads(line))
                handle(request, send)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        os.close(held)
        send(Finished(_wait(child, alive, requests.fileno())))
        os.close(alive)
    os.killpg(0, signal.SIGKILL)


def _wait(child: int, alive: int, requests: int) -> int:
    while True:
        ready = select.select([alive, requests], [], [], _POLL_SECONDS)[0]
        if requests in ready:
            # ptxlint is gone, since it sends nothing while it waits.
            os.killpg(0, signal.SIGKILL)
        done, status = os.waitpid(child, 0 if ready else os.WNOHANG)
        if done:
            return os.waitstatus_to_exitcode(status)


def _enter(request: Request) -> None:
    os.chdir(request["folder"])
    sys.argv = [request["path"]]
    sys.path += [folder for folder in request.get("search", ()) if folder not in sys.path]


class FileRequest:
    """The worker's side of `client.ask_for_sites`: opens the file, and watches what evaluating it reads."""

    def __init__(
        self,
        request: Request,
        send: Send,
        registrars: re.Pattern[str] | None = None,
        ignored_variables: Collection[str] = (),
    ) -> None:
        self._first: int = request["first"]
        self._send = send
        path = request["path"]
        self.source = Source(path, request["text"] if "text" in request else read_text(path))
        self.project = Project(path, self.source, registrars)
        self.project.install()
        self._variables = watch_inputs(self.project.dependencies, ignored_variables)
        self.module = self.project.open(path)

    def answer(self, sites: Sequence[_Site], check: Callable[[_Site], Iterable[Message]]) -> None:
        """`sites` must be the list that the client has."""
        for index in range(self._first, len(sites)):
            self._send(Started(index))
            for message in check(sites[index]):
                self._send(message)
        files = (vars(module).get("__file__") for module in list(sys.modules.values()) if hasattr(module, "__dict__"))
        imported = {file for file in files if isinstance(file, str) and not is_installed(file)}
        self._send(
            Read(sorted(file for file in self.project.dependencies | imported if not file.startswith(_OWN_FOLDER)))
        )
        if self._variables:
            names = ", ".join(sorted(self._variables))
            self._send(Noted(f"its kernels depend on the environment ({names})", transient=True))
