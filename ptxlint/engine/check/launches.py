"""Merges what the source, the configuration and the kernel's own directives say of its launches."""

from collections.abc import Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.parameters import Role
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.safety.shapes import Guesses
from ptxlint.core.block import legal_block
from ptxlint.core.launch import Launch
from ptxlint.core.settings import StatedLaunch

_MOST_JUDGED = 4


class Launches(NamedTuple):
    every: list[Guesses]
    """With the illegal and the partly known ones, for the rules about the launch itself."""
    judged: list[Guesses]
    """The launches that the kernel's code is judged under. There is at least one."""


def merge_launches(kernel: Kernel, found: Sequence[Launch], stated: StatedLaunch) -> Launches:
    launches: dict[Launch, Launch] = {}
    for launch in found or [Launch()]:
        launch = _restated(kernel, launch, stated)
        launches.setdefault(launch._replace(frame=None), launch)
    every = [Guesses(kernel, launch) for launch in launches.values()]
    legal = [each for each in every if legal_block([1 if it is None else it for it in each.launch.block])]
    # Beside a launch that gives the block, a guess at another's would only add doubtful findings.
    best = [each for each in legal if None not in each.launch.block] or legal
    best = list({each.launch._replace(frame=None, block_line=None): each for each in reversed(best)}.values())[::-1]
    distinct = {each.launch.block: each for each in reversed(best)}
    judged = sorted(best, key=lambda each: each not in distinct.values())[:_MOST_JUDGED]
    return Launches(every, judged or [Guesses(kernel, _restated(kernel, Launch(), stated))])


def unknown_arguments(kernel: Kernel, stated: StatedLaunch) -> list[str]:
    """The names that `stated` gives a value, but that are no scalar parameter of the kernel."""
    return [name for name, _ in stated.arguments if name not in _positions(kernel)]


def _restated(kernel: Kernel, launch: Launch, stated: StatedLaunch) -> Launch:
    required = legal_block(kernel.function.directives.get("reqntid", ()))
    if block := stated.block or (required if None in launch.block else None):
        # The rest of a launch was written for its own block.
        agrees = all(own in (None, extent) for own, extent in zip(launch.block, block, strict=True))
        launch = launch._replace(block=block) if agrees else Launch(block)
    if stated.grid:
        launch = launch._replace(grid=stated.grid)
    if stated.shared_bytes is not None:
        launch = launch._replace(shared_bytes=stated.shared_bytes)
    if stated.arguments:
        positions, arguments = _positions(kernel), dict(enumerate(launch.arguments))
        arguments |= {positions[name]: value for name, value in stated.arguments if name in positions}
        launch = launch._replace(arguments=tuple(map(arguments.get, range(max(arguments, default=-1) + 1))))
    return launch


def _positions(kernel: Kernel) -> dict[str | None, int]:
    return {each.name: each.position for each in kernel.parameters.values() if each.role is Role.SCALAR}
