"""The processes that this one has started, and theirs in turn."""

import ctypes
import os
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

_PR_SET_CHILD_SUBREAPER = 36


class Process(NamedTuple):
    pid: int
    is_running: bool
    """False if it has ended, and its parent has not yet waited for it."""
    cpu_seconds: float
    """With those of the children that it has waited for."""


def adopt_orphans(is_wanted: bool) -> None:
    """While this is set, a descendant stays one when its parent ends."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(is_wanted), 0, 0, 0)


def descendants() -> list[Process]:
    children: dict[int, list[Process]] = defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as stream:
            state, parent, *fields = stream.read().rpartition(b")")[2].split()
            seconds = sum(map(int, fields[9:13])) / os.sysconf("SC_CLK_TCK")
            children[int(parent)].append(Process(int(name), state != b"Z", seconds))
    found = children.pop(os.getpid(), [])
    for process in found:
        found += children.pop(process.pid, [])
    return found


def send_signal(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)
