"""Asks the worker for the kernels of one file, and turns its common messages into what the engine takes."""

import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from ptxlint.core.cache import default_folder
from ptxlint.core.calls import Call, Convention, Holder, Passed
from ptxlint.core.finding import Frame
from ptxlint.core.formulas import Allocation, HostSizes
from ptxlint.core.launch import Launch, Multiple, Unclamped
from ptxlint.core.notebook import read_notebook
from ptxlint.core.overlay import overlaid
from ptxlint.core.paths import shown_path
from ptxlint.core.report import Uncompiled
from ptxlint.core.settings import Settings
from ptxlint.core.sources import NOTEBOOK_SUFFIX, suffix
from ptxlint.inputs.python.evaluate.failures import Rejection
from ptxlint.inputs.python.worker.messages import (
    Failed,
    Hindered,
    Message,
    Noted,
    Read,
    SeenCall,
    SeenLaunch,
    Skipped,
    Started,
)
from ptxlint.inputs.python.worker.process import Job, Reply, ask
from ptxlint.inputs.unit import Dependency, Loaded, Problem, Remark, Skip
from ptxlint.toolchain.options import DEFAULT_ARCH


class Site(Protocol):
    """A place where a file makes a kernel."""

    @property
    def name(self) -> str: ...
    @property
    def line(self) -> int: ...


def request_for(path: str, settings: Settings) -> dict[str, object]:
    request: dict[str, object] = {
        "path": os.path.abspath(path),
        "folder": os.getcwd(),
        "arch": settings.arch or DEFAULT_ARCH,
        "cache": default_folder() if settings.cache else None,
        "factories": settings.factories,
        "most_bytes": settings.python_memory * (1 << 30),
        "overlay": {path: data.decode("latin-1") for path, data in overlaid().items()},
    }
    if suffix(path) == NOTEBOOK_SUFFIX:  # Jupyter runs it in its own folder.
        request |= {"text": read_notebook(path).python, "folder": os.path.dirname(os.path.abspath(path))}
    return request


def ask_for_sites(
    python: str, job: Job, path: str, sites: Sequence[Site], settings: Settings, extra: Mapping[str, object]
) -> Iterator[Message]:
    """After a crash, the rest of the file is taken up again from the next site. `extra` is added to the request."""
    deadline = time.monotonic() + settings.timeout
    first = 0
    while first < len(sites):
        reply = _best_reply(python, job, {**request_for(path, settings), **extra, "first": first}, deadline)
        yield from reply.messages
        if not reply.crash and not reply.timed_out:
            return
        started = [message.site for message in reply.messages if isinstance(message, Started)]
        culprit = started[-1] if started else first
        first = culprit + 1 if started and reply.crash else len(sites)
        for site in sites[culprit:first]:
            cause, advice = interruption(reply, settings)
            if started and site is not sites[culprit]:
                cause = f"the file's time ran out at `{sites[culprit].name}`"
            yield Failed(site.name, os.path.abspath(path), site.line, cause, advice)


def _best_reply(python: str, job: Job, request: Mapping[str, object], deadline: float) -> Reply:
    """A mirror costs a copy of the project, so only code that asks for one is run in one."""
    reply = ask(python, job, request, deadline)
    if not any(isinstance(message, Hindered) for message in reply.messages):
        return reply
    folders = [request["folder"], os.path.dirname(str(request["path"])), os.getcwd()]
    again = ask(python, job, {**request, "mirrored": folders}, deadline)
    return reply if (again.crash or again.timed_out) and not reply.crash else again


def interruption(reply: Reply, settings: Settings) -> tuple[str, str]:
    if reply.refusal:
        return (
            f"it was not compiled within {settings.timeout:g} seconds, after code that it needs was refused "
            f"a change or a connection ({reply.refusal})",
            "give the kernel its values without that, or raise --timeout",
        )
    if reply.timed_out:
        return (
            f"it was not compiled within {settings.timeout:g} seconds",
            "raise --timeout, or look for a constant that never finishes",
        )
    if reply.is_over_memory:
        return (
            f"the Python that was compiling it took over {settings.python_memory:g} GB of memory",
            "look for a value that grows without end, or raise `python-memory` in the configuration",
        )
    return (
        f"the Python that was compiling it {reply.crash}",
        "see whether it compiles without ptxlint, and if so report this as a bug",
    )


def common_results(input: str, messages: Iterable[Message], settings: Settings) -> list[Loaded]:
    """All but the front end's own messages, each once."""
    results: list[Loaded] = []
    for message in messages:
        match message:
            case Failed() if re.search(settings.kernel or "", message.name):
                cause = Frame(message.cause_path, message.cause_line)
                frame = cause if cause.path else Frame(message.path, message.line)
                results.append(Problem(_described(input, message), frame, _uncompiled(message)))
            case Skipped():
                results.append(Skip(*message))
            case Noted(text, transient):
                results.append(Remark(text, transient))
            case Read(paths):
                results += map(Dependency, paths)
    return list({(type(result), result): result for result in results}.values())


def as_launch(seen: SeenLaunch) -> Launch:
    """`seen` may have come through JSON as a plain tuple."""
    fields = SeenLaunch(*seen)._asdict()
    frame = Frame(fields.pop("path"), fields.pop("line"), fields.pop("column"))
    fields["multiples"] = tuple(Multiple(*multiple) for multiple in fields["multiples"])
    fields["host_sizes"] = tuple(map(_as_host_sizes, fields["host_sizes"]))
    for name in ("unclamped_block", "unclamped_grid"):
        fields[name] = tuple(size and Unclamped(*size) for size in fields[name])
    fields["unclamped_shared"] = fields["unclamped_shared"] and Unclamped(*fields["unclamped_shared"])
    fields["opt_in_frame"] = fields["opt_in_frame"] and Frame(*fields["opt_in_frame"])
    return Launch(**fields, frame=frame if frame.path else None)


def as_call(seen: SeenCall) -> Call:
    path, line, column, convention, arguments = seen
    passed = tuple(Passed(Holder(holder), *others) for holder, *others in arguments)  # type: ignore[arg-type]
    return Call(Frame(path, line, column), Convention(convention), passed)


def _as_host_sizes(fields: tuple[Any, ...]) -> HostSizes:
    sizes = HostSizes(*fields)
    return sizes._replace(allocations=tuple(given and Allocation(*given) for given in sizes.allocations))


def _uncompiled(failure: Failed) -> Uncompiled | None:
    if failure.rejection is None:
        return None
    rejection = Rejection(*failure.rejection)
    return Uncompiled(
        names=(failure.name,),
        start=Frame(failure.path, failure.line),
        compiler=rejection.compiler,
        reason=rejection.reason,
        advice=rejection.advice,
        frames=tuple(Frame(*place) for place in rejection.places),
        remarks=rejection.remarks,
        assumes=(rejection.assumes,) if rejection.assumes else (),
    )


def _described(input: str, failure: Failed) -> str:
    def place(path: str, line: int) -> str:
        return f"{input if path == os.path.abspath(input) else shown_path(path)}:{line}"

    own = place(failure.path, failure.line)
    other = place(failure.cause_path, failure.cause_line) if failure.cause_path else own
    cause = failure.cause if other == own else f"{failure.cause} (at {other})"
    return f"{own}: kernel `{failure.name}` was not checked: {cause}; {failure.advice}"
