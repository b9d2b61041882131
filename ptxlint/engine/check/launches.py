"""Merges what the source, the configuration and the kernel's own directives say of its launches."""

import os
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from ptxlint.analysis.guesses import Guesses
from ptxlint.analysis.ir.parameters import Role
from ptxlint.analysis.kernel import Kernel
from ptxlint.core.block import legal_block, padded
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.core.language import Language
from ptxlint.core.launch import UNKNOWN_EXTENT, Launch, with_pooled_sizes
from ptxlint.core.phrases import listed
from ptxlint.core.settings import StatedLaunch

MOST_JUDGED = 64
"""Each launch takes up to a dozen executions, whose results are kept until the kernel is done."""


class Launches(NamedTuple):
    every: list[Guesses]
    """With the illegal and the partly known ones, for the rules about the launch itself."""
    judged: list[Guesses]
    """The launches that the kernel's code is judged under. There is at least one, and the warm-ups come last."""
    left_out: tuple[str, ...] = ()
    """Which launches the code is not judged under, and why."""
    unrecorded: "Launches | None" = None
    """Where some are recorded, what they would be without those."""

    @property
    def weighed(self) -> list[Guesses]:
        """Those that say what the code costs. A warm-up does only if there is no other launch."""
        return [guesses for guesses in self.judged if not _is_warm_up(guesses.launch)] or self.judged


def merge_launches(kernel: Kernel, found: Sequence[Launch], stated: StatedLaunch) -> Launches:
    seen = _without_unseen(found) or [Launch()]
    launches = with_pooled_sizes(_restated(kernel, _as_declared(kernel, launch), stated) for launch in seen)
    real_blocks = (legal_block(launch.block) for launch in launches if not _is_warm_up(launch))
    likely = [block for block in dict.fromkeys(real_blocks) if block and prod(block) > 1]
    every = {launch: Guesses(kernel, launch, likely) for launch in launches}
    legal = _alike_merged(kernel, [launch for launch in every if _may_be_legal(launch)])
    # Under the limit, a new block shows more than new arguments do.
    firsts = {launch.block: launch for launch in reversed(legal)}
    ranked = sorted(legal, key=lambda launch: launch is not firsts[launch.block])
    kept = sorted(ranked[:MOST_JUDGED], key=lambda launch: (_is_warm_up(launch), None in launch.block))
    kept = kept or [_restated(kernel, Launch(), stated)]
    judged = [every.get(launch) or Guesses(kernel, launch, likely) for launch in kept]
    left_out = [_past_the_limit(ranked[MOST_JUDGED:])] if ranked[MOST_JUDGED:] else []
    if any(launch.is_unread for launch in found):
        left_out.append("some launches may be missed: the host code takes too many steps to read")
    return Launches(list(every.values()), judged, tuple(left_out))


def unknown_arguments(kernel: Kernel, stated: StatedLaunch) -> list[str]:
    """The names that `stated` gives a value, but that are no scalar parameter of the kernel."""
    return [name for name, _ in stated.arguments if name not in _positions(kernel)]


def _may_be_legal(launch: Launch) -> bool:
    return legal_block([1 if extent is None else extent for extent in launch.block]) is not None


def _is_warm_up(launch: Launch) -> bool:
    """A single block of one warp at the most says nothing of the launches that do the work."""
    block = legal_block(launch.block)
    return block is not None and prod(block) <= WARP_SIZE and launch.grid == (1, 1, 1)


def _without_unseen(found: Sequence[Launch]) -> Sequence[Launch]:
    """A bare launch stands for a use of the kernel's name that was not followed, and may be no launch at all.

    It has lost the arguments that the others have, so beside one with several threads it would only add false alarms.
    """
    has_real = any(prod(legal_block(launch.block) or (1,)) > 1 for launch in found)
    return [launch for launch in found if not launch.is_bare] if has_real else found


def _alike_merged(kernel: Kernel, launches: list[Launch]) -> list[Launch]:
    """Launches that differ only in numbers which become data, as a time or a seed does, are one with those unknown."""
    are_equal = len({launch.arguments for launch in launches}) < 2
    steering = set() if are_equal else _steering_positions(kernel)
    merged: dict[Launch, Launch] = {}
    for launch in launches:
        kept = tuple(value if at in steering else None for at, value in enumerate(launch.arguments))
        key = launch.without_limits._replace(frame=None, block_line=None, arguments=kept, host_sizes=())
        first = merged.setdefault(key, launch)
        pairs = zip(first.arguments, launch.arguments, strict=True)
        merged[key] = first._replace(
            arguments=tuple(one if one == other else None for one, other in pairs),
            host_sizes=tuple(dict.fromkeys((*first.host_sizes, *launch.host_sizes))),
        )
    return list(merged.values())


def _steering_positions(kernel: Kernel) -> set[int]:
    """Of the arguments that an address, a condition or the lane that a shuffle reads depends on."""
    lanes = [operand for shuffle in kernel.values_of("shfl") for operand in shuffle.args[1:]]
    conditions = [block.condition for block in kernel.graph.blocks]
    values = list(kernel.dependence.of(*lanes, *conditions))
    for operation in (*kernel.accesses_of, *kernel.values_of("bar", "barrier")):
        values += kernel.dependence.of_effect(operation)
    return {kernel.parameters[value.name].position for value in values if value.name in kernel.parameters}


def _past_the_limit(launches: Sequence[Launch]) -> str:
    frames = (launch.frame for launch in launches if launch.frame)
    places = list(dict.fromkeys(f"{os.path.basename(frame.path)}:{frame.line}" for frame in frames))
    where = f" (at {listed(places)})" if places else ""
    return f"the code is checked under ptxlint's limit of {MOST_JUDGED} launches, and not {len(launches)} more{where}"


def _as_declared(kernel: Kernel, launch: Launch) -> Launch:
    """With `__block_size__`, a launch gives 1 in place of the block, and its grid counts clusters."""
    directives = kernel.function.directives
    counts_clusters = "blocksareclusters" in directives
    if counts_clusters:
        cluster = padded(directives.get("reqnctapercluster", ()))
        x, y, z = (count and count * size for count, size in zip(launch.grid, cluster, strict=True))
        launch = launch._replace(grid=(x, y, z))
    # CUDA C++ has no other way to write `.reqntid`.
    is_declared = "reqntid" in directives and (counts_clusters or kernel.language is Language.CUDA)
    return launch._replace(block=UNKNOWN_EXTENT) if is_declared and launch.block == (1, 1, 1) else launch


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
    return {
        parameter.name: parameter.position for parameter in kernel.parameters.values() if parameter.role is Role.SCALAR
    }
