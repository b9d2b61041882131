"""What one launch gave: its faults, its counts and what it reached. `native/faults.h` has the same records."""

from collections.abc import Sequence
from struct import Struct
from typing import Literal

import msgspec

from ptxlint.ptx.model import Operand

Space = Literal["generic", "global", "shared", "local", "const", "param"]
Action = Literal["read", "write", "update"]
"""An update is an atomic."""
Use = Literal["none", "copy", "result"]
"""The most that any thread made of a faulty value. A copy went to global memory unchanged. A result is anything else
that went there, or decided whether or where something did. The fault names a thread that made this use."""
Ending = Literal["finished", "trapped", "assert-failed", "deadlocked", "unsupported", "stack-overflow", "stopped"]
_LANES = Struct("32Q")


class Site:
    """An instruction of the PTX. Each has one Site in a program."""

    __slots__ = ("function", "guard", "key", "line", "module", "opcode")

    def __init__(self, module: int, function: str, line: int, opcode: str, guard: Operand | None = None) -> None:
        self.module = module
        """Its position among the modules that were linked."""
        self.function = function
        self.line = line
        self.opcode = opcode
        self.guard = guard
        self.key = line, opcode
        """It is what matches a site with an instruction of the analyses."""

    def __repr__(self) -> str:
        return f"<{self.opcode} on line {self.line}>"


class _Record(msgspec.Struct, frozen=True, gc=False):
    """A launch gives thousands. None is part of a cycle, so the collector need not walk them."""


class Actor(_Record, frozen=True):
    """One thread at one instruction. Blocks and threads are counted along x, then y, then z."""

    site: Site
    block: int
    thread: int


class Region(_Record, frozen=True):
    """The allocation or variable that an address is in, or is nearest to."""

    name: str
    """A variable's name in the PTX, or what the allocation was called. It may be empty."""
    address: int
    size: int
    offset: int
    """Of the access, in bytes from the start."""


class Wrap(_Record, frozen=True):
    """A 32-bit `add`, `sub`, `mul`, `mad` or `shl` whose signed result did not fit."""

    site: Site
    left: int
    right: int
    addend: int


class _Fault(_Record, frozen=True, tag_field="fault"):
    """The first of its kind at one instruction, or for a race at one pair of them."""

    actor: Actor
    times: int
    """How many lanes met it in this launch."""


class BadAccess(_Fault, frozen=True, tag="access"):
    """The access was left undone, and a load gave zeros."""

    kind: Literal["overrun", "freed", "null", "wild", "misaligned"]
    """A wild address is near no allocation, as a pointer to the host's memory is."""
    action: Action
    space: Space
    address: int
    size: int
    region: Region | None
    wraps: Sequence[Wrap]
    """This thread's latest, at each instruction that some global address is computed from."""
    use: Use = "result"
    """Of what a load gave."""


class UnwrittenRead(_Fault, frozen=True, tag="unwritten"):
    """Nothing wrote any byte of one element that was read. An element that no instruction goes on to use is ignored."""

    action: Action
    space: Space
    size: int
    region: Region
    use: Use = "result"


class Race(_Fault, frozen=True, tag="race"):
    """Nothing orders `earlier` before `actor`, and one of them changes what the memory holds."""

    action: Action
    earlier: Actor
    earlier_action: Action
    space: Space
    size: int
    region: Region
    old_bits: int
    """What the memory held before `actor` came, up to 64 bits of it."""
    new_bits: int
    """The same afterwards."""
    is_in_flight: bool
    """`earlier` is an asynchronous copy that its thread has not waited for."""


class Stall(_Fault, frozen=True, tag="stall"):
    """A wait that can never end. Where lanes wait for others of their warp, the launch goes on without those."""

    kind: Literal["barrier", "warp", "spin"]
    waiting: int
    """The threads that have arrived."""
    expected: int
    """The threads that must. It is 0 for a spin."""


class Inaccuracy(_Fault, frozen=True, tag="inaccuracy"):
    """An approximate instruction, or one that flushes to zero, gave what the accurate function would not."""

    kind: Literal["nan", "infinity", "error", "flush"]
    operands: Sequence[float]
    result: float
    accurate: float
    use: Use = "result"


Fault = BadAccess | UnwrittenRead | Race | Stall | Inaccuracy


class Count(_Record, frozen=True):
    """Sums for one instruction, over the counted blocks. The fields from `splits` on are 0 unless it is a branch."""

    site: Site
    runs: int
    """By warps, or by the parts of a split warp. A run counts even if the guard is false in every lane."""
    lanes: int
    """The active lanes of those runs."""
    splits: int = 0
    """The runs in which the lanes went different ways."""
    taken_runs: int = 0
    """Those in which some lane jumped."""
    taken_lanes: int = 0
    split_lanes: int = 0
    """The active lanes of the runs that split."""
    split_taken_lanes: int = 0
    example_active: int = 0
    example_taken: int = 0
    """Both are masks, of the most even split."""


class Sample(_Record, frozen=True):
    """One warp's request."""

    warp: int
    mask: int
    packed: bytes

    @property
    def addresses(self) -> Sequence[int]:
        """One for each lane, 0 if it is idle. An allocation starts at a multiple of 256."""
        return _LANES.unpack(self.packed)


class Traffic(_Record, frozen=True):
    """Sums for one instruction's requests to global or shared memory, over the counted blocks."""

    site: Site
    space: Space
    size: int
    """The bytes that a lane moves."""
    requests: int
    taken: int
    """Sectors or wavefronts."""
    ideal: int
    wavefronts: int
    """Those of shared memory, or those that L1 takes to serve global memory."""
    new_sectors: int
    """The sectors that no recent request had moved in the same direction."""
    worst: Sample
    samples: Sequence[Sample]
    """A few, drawn evenly from all the requests."""


class Probe(_Record, frozen=True):
    """The operands of one run of an instruction that was watched."""

    site: Site
    block: int
    warp: int
    mask: int
    packed: bytes

    @property
    def slots(self) -> Sequence[Sequence[int]]:
        """In the order of `native/form.h`, with 64 bits for each lane. A collective's results are the old ones."""
        return list(_LANES.iter_unpack(self.packed))


class Execution(msgspec.Struct, frozen=True):
    ending: Ending
    ended_at: Actor | None
    """Where a launch that did not finish was."""
    reason: str
    """The text of a failed `assert`, or what the executor lacks."""
    finished_blocks: int
    counted_blocks: int
    steps: int
    """Warp-instructions."""
    faults: Sequence[Fault]
    reached: Sequence[Site]
    """The instructions that any lane of any block ran."""
    counts: Sequence[Count]
    traffic: Sequence[Traffic]
    limits: Sequence[str]
    """What a limit of the executor's kept it from looking for."""
    cuts: Sequence[Site] = ()
    """The exits by which `Controls` made lanes leave a loop."""
    probes: Sequence[Probe] = ()


def read_execution(text: bytes, sites: Sequence[Site]) -> Execution:
    # JSON has no NaN, so floats come as strings. An assertion's text is whatever bytes the kernel pointed to.
    valid = text if text.isascii() else text.decode(errors="replace")
    return msgspec.json.decode(valid, type=Execution, strict=False, dec_hook=lambda _, number: sites[number])
