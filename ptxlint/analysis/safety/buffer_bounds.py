"""Accesses that leave the allocation behind a pointer parameter, where a recorded launch gives its size.

The blocks at the corners of the grid are run. Only an access with nothing made up in its address or its conditions is
judged.
"""

from typing import NamedTuple

import numpy as np

from ptxlint.analysis.dryrun.inputs import ARRAY_SPACING
from ptxlint.analysis.dryrun.taint import MADE_UP, POINTER, SMOOTH
from ptxlint.analysis.dryrun.trace import Touch, Trace
from ptxlint.analysis.ir.parameters import Parameter
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.safety.scenarios import Scenarios
from ptxlint.core.launch import Buffer


class BufferOverrun(NamedTuple):
    access: Access
    trace: Trace
    pointer: Parameter
    buffer: Buffer
    thread: int
    offset: int
    """In bytes, from the pointer."""


def buffer_overruns(launched: Launched) -> list[BufferOverrun]:
    """One for each instruction."""
    buffers = dict(enumerate(launched.launch.buffers))
    found: dict[Access, BufferOverrun] = {}
    for trace in launched.once(Scenarios).corner_blocks() if any(buffers.values()) else ():
        for touch in trace.events:
            if type(touch) is not Touch or touch.access in found or not _is_certain(touch):
                continue
            access = touch.access
            pointer = launched.kernel.aliasing.parameter(access)
            if pointer is None or (buffer := buffers.get(pointer.position)) is None:
                continue
            offsets = (touch.bases + (access.offset + ARRAY_SPACING // 2)) % ARRAY_SPACING - ARRAY_SPACING // 2
            starts = offsets + buffer.offset
            is_outside = touch.mask & ((starts < 0) | (starts + access.size > buffer.size))
            if is_outside.any():
                thread = int(is_outside.argmax())
                offset = int(np.broadcast_to(offsets, is_outside.shape)[thread])
                found[access] = BufferOverrun(access, trace, pointer, buffer, thread, offset)
    return list(found.values())


def _is_certain(touch: Touch) -> bool:
    """A test of a pointer does not count as known, since the real one may have been null."""
    is_made_up = touch.taint & (MADE_UP | SMOOTH) or touch.control & (MADE_UP | SMOOTH | POINTER)
    return touch.space == "global" and not touch.visit.detour and not is_made_up
