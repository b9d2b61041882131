"""Turns what the host has seen into what the engine checks: a Unit for each PTX module that had a launch."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import prod

from ptxlint.core.launch import Part, Slot
from ptxlint.core.paths import shown_path
from ptxlint.core.phrases import counted, listed
from ptxlint.execute.results import Execution
from ptxlint.inputs.observed import Observed
from ptxlint.inputs.program.host import problem_at
from ptxlint.inputs.program.modules import LoadedKernel, LoadedModule, Piece
from ptxlint.inputs.unit import KernelHints, Loaded, Problem, Remark, Skip, Unit
from ptxlint.ptx.model import Function, Location

_FIRST_LINE = re.compile(r"^\s*\.loc\s+(\d+)\s+(\d+)")
_UNFINISHED = {
    "trapped": "trapped",
    "assert-failed": "failed an assertion (`{}`)",
    "unsupported": "met what ptxlint cannot execute ({})",
    "stack-overflow": "overflowed its stack",
    "stopped": "was stopped here",
}


def launched_kernels(modules: Iterable[LoadedModule]) -> list[LoadedKernel]:
    return [kernel for module in modules for kernel in module.kernels.values() if kernel.observed]


def collected(kernels: Sequence[LoadedKernel]) -> dict[str, list[Loaded]]:
    """By input."""
    alike: dict[object, list[LoadedKernel]] = defaultdict(list)
    for kernel in kernels:
        piece = kernel.piece
        if not piece.description.is_library:
            slots = piece.described(kernel.function.name).slots
            alike[piece.input, piece.canonical_text, slots, piece.ptxas_options].append(kernel)
    inputs: dict[str, list[Loaded]] = defaultdict(list)
    for group in sorted(alike.values(), key=lambda group: (group[0].piece.input, min(each.name for each in group))):
        unit = _unit(group)
        inputs[unit.input] += [unit, *_never_launched(group[0].piece, unit, kernels)]
    for kernel in kernels:
        inputs[shown_path(kernel.piece.input)] += dict.fromkeys(_shortfalls(kernel))
    return {input: items for input, items in inputs.items() if items}


def _unit(kernels: Sequence[LoadedKernel]) -> Unit:
    """The kernels are of one module, which several processes may have compiled."""
    piece = kernels[0].piece
    description, input = piece.description, shown_path(piece.input)
    observed: dict[int, list[Observed]] = defaultdict(list)
    for kernel in kernels:
        observed[kernel.function.line] += kernel.observed
    functions = [function for function in piece.module.kernels if function.line in observed]
    return Unit(
        input,
        piece.text.ptx,
        name=f"{input}[{description.name}].ptx" if description.name else f"{input}.ptx",
        language=description.language,
        hints={function.name: _hints(piece, function, observed[function.line]) for function in functions},
        folder=description.folder,
        fast_math_flag=description.fast_math_flag,
        ptxas=description.ptxas,
        ptxas_options=piece.ptxas_options,
        library_folders=description.library_folders,
    )


def _hints(piece: Piece, function: Function, observed: Sequence[Observed]) -> KernelHints:
    described = piece.described(function.name)
    return KernelHints(
        display_name=described.display_name,
        parameter_names=described.parameter_names,
        launches=tuple(dict.fromkeys(each.launch for each in observed)),
        slots=_as_passed([Slot(*slot) for slot in described.slots], observed),
        observed=tuple(observed),
        declared_types=described.declared_types,
    )


def _as_passed(slots: Sequence[Slot], observed: Sequence[Observed]) -> tuple[Slot, ...]:
    """An array of any layout, such as `float32[:, :]`, is taken for C order unless every launch passed F order."""
    strides: dict[tuple[int, str], list[int]] = defaultdict(list)
    for position, slot in enumerate(slots):
        if slot.layout == "A" and slot.part in (Part.STRIDE, Part.ITEM_STRIDE):
            strides[slot.argument, slot.member].append(position)

    def is_column_major(launch: Observed, positions: Sequence[int]) -> bool:
        first, last = (int.from_bytes(launch.parameters[positions[end]], "little", signed=True) for end in (0, -1))
        return abs(first) < abs(last)

    arrays = {array for array, positions in strides.items() if all(is_column_major(run, positions) for run in observed)}
    return tuple(slot._replace(layout="F") if (slot.argument, slot.member) in arrays else slot for slot in slots)


def _never_launched(piece: Piece, unit: Unit, launched: Sequence[LoadedKernel]) -> Iterator[Skip | Remark]:
    """A template is left out if any of its instances was launched."""
    functions = [function for function in piece.module.kernels if function.name not in unit.hints]
    if not functions:
        return
    if not piece.module.files:
        names = listed([f"`{piece.shown_name(function.name)}`" for function in functions])
        yield Remark(f"the program never launched {counted(len(functions), 'kernel')} of this module: {names}")
        return
    lines = unit.text.split("\n")
    taken = {kernel.frame[:2] for kernel in launched if kernel.frame}
    for function in functions:
        # Reading each body would be slow where a library has made hundreds of kernels.
        first = next(filter(None, map(_FIRST_LINE.match, lines[function.line : function.end_line])), None)
        frame = piece.frame(Location(int(first[1]), int(first[2]), 0)) if first else None
        if frame and frame[:2] not in taken:
            taken.add(frame[:2])
            yield Skip(frame.path, frame.line, f"kernel `{piece.shown_name(function.name)}` was never launched")


def _shortfalls(kernel: LoadedKernel) -> Iterator[Problem | Skip]:
    told: set[object] = set()
    for observed in kernel.observed:
        execution = observed.execution
        if execution is None:
            continue
        for limit in execution.limits:
            yield kernel.part_skipped(f"in kernel `{kernel.name}`, {limit}", limit)
        site = execution.ended_at.site if execution.ended_at else None
        if execution.ending in _UNFINISHED and (execution.ending, site) not in told:
            told.add((execution.ending, site))
            frame = kernel.module.frame(site) if site else None
            yield problem_at(frame or kernel.frame, f"kernel `{kernel.name}` {_cut_short(observed, execution)}")


def _cut_short(observed: Observed, execution: Execution) -> str:
    """Such as "trapped in launch 2, in thread 0 of block 5, when 5 of 8 blocks had finished"."""
    launch, actor = observed.launch, execution.ended_at
    words = f"{_UNFINISHED[execution.ending].format(execution.reason)} in launch {observed.number:,}"
    if observed.test:
        words += f" (made by {observed.test})"
    if actor:
        words += f", in thread {_index(actor.thread, launch.block)} of block {_index(actor.block, launch.grid)}"
    blocks = counted(prod(extent or 1 for extent in launch.grid), "block")
    return f"{words}, when {execution.finished_blocks:,} of {blocks} had finished"


def _index(number: int, extent: Sequence[int | None]) -> str:
    """`5`, or `(5, 1, 0)` where there are several axes."""
    width, height, depth = (size or 1 for size in extent)
    if height == depth == 1:
        return str(number)
    return f"({number % width}, {number // width % height}, {number // width // height})"
