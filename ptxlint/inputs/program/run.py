"""Runs a program on the stand-in device, and gives its launched kernels and all that kept others from being checked."""

import signal
import tempfile
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from ptxlint.core.phrases import counted, listed_as_code
from ptxlint.core.settings import Settings
from ptxlint.core.sources import suffix
from ptxlint.inputs.load import load
from ptxlint.inputs.program.command import Request, prepare
from ptxlint.inputs.program.host import Host
from ptxlint.inputs.program.recording import record_launches
from ptxlint.inputs.program.supervisor import Ending, Progress, supervise
from ptxlint.inputs.program.units import collected, launched_kernels
from ptxlint.inputs.record import read_record
from ptxlint.inputs.unit import Loaded, Problem, Remark, Unit

_NOT_EXECUTED = {
    "on-gpu": "ran on the GPU; with --cpu they are executed and checked as they run",
    "skipped": "were skipped, as --skip-launches asks",
}
_MOST_NAMED = 12


class Ran(NamedTuple):
    inputs: dict[str, list[Loaded]]
    """What is to be said of the program itself comes under its name."""
    is_interrupted: bool


def run_program(request: Request, settings: Settings, output: IO[Any] | None, progress: Progress) -> Ran:
    """Raises InputError if the program cannot be built or started."""
    if request.record:
        # A damaged file is refused before the program runs.
        read_record()
    host = Host(settings, skip_launches=request.skip_launches)
    with tempfile.TemporaryDirectory(prefix="ptxlint-") as folder:
        command = prepare(request, settings, folder)
        host.defaults = command.described
        ending = supervise(command, folder, host, request.budget, output, progress)
    kernels = launched_kernels(host.modules.values())
    inputs = collected(kernels)
    said = [*map(Remark, command.remarks), *host.said, *_about_calls(host), *_about_ending(request, host, ending)]
    if not kernels and not any(isinstance(item, Problem) for item in said):
        inputs.setdefault(request.program, []).extend(_without_launches(request, settings))
    if request.record:
        said += record_launches(kernels)
    if said:
        inputs.setdefault(request.program, []).extend(dict.fromkeys(said))
    return Ran(inputs, ending.is_interrupted)


def _without_launches(request: Request, settings: Settings) -> list[Loaded]:
    """A program may rightly have no work to launch. The kernels of its own file are then checked from their code."""
    is_source = not request.is_module and suffix(request.program) in (".py", ".cu")
    loaded = list(load(request.program, settings)) if is_source else []
    if not any(isinstance(item, Unit) for item in loaded):
        return [Problem("the program launched no kernel, so nothing was checked; `ptxlint check` needs no launch")]
    return [*loaded, Remark("the program launched no kernel, so its kernels were checked from their code alone")]


def _about_calls(host: Host) -> Iterator[Problem | Remark]:
    for how, names in sorted(host.not_executed.items()):
        named = listed_as_code(sorted(names), _MOST_NAMED)
        yield Remark(f"launches of {named} {_NOT_EXECUTED[how]}")
    if host.not_provided:
        named = listed_as_code(sorted(host.not_provided), _MOST_NAMED)
        yield Problem(f"the program uses {named}, which `ptxlint run` does not provide")


def _about_ending(request: Request, host: Host, ending: Ending) -> Iterator[Problem]:
    if ending.is_over_budget:
        advice = "give it a smaller input, or raise --budget"
        yield Problem(f"the program was stopped when its {request.budget:g} s of CPU time were spent; {advice}")
    elif ending.is_interrupted:
        yield Problem("the program was interrupted, so it may not have launched all of its kernels")
    elif ending.status:
        hint = "; a skipped launch leaves its results unwritten" if "skipped" in host.not_executed else ""
        yield Problem(f"the program {_failure(ending.status)}, so it may not have launched all of its kernels{hint}")
    if ending.left_running:
        processes = counted(ending.left_running, "process", "processes")
        yield Problem(f"the program ended without waiting for {processes} on the GPU, which ptxlint stopped")


def _failure(status: int) -> str:
    if status > 0:
        return f"exited with status {status}"
    cause = ", as happens when memory runs out" if -status == signal.SIGKILL else ""
    return f"was killed by signal {-status} ({signal.strsignal(-status)}){cause}"
