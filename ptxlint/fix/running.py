"""Runs each kernel that a fix changes, before the edit and after it, on the same invented inputs.

A fix for speed must leave the same bytes in global memory. A fix for a bug may change them. Neither may add a fault.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

from ptxlint.analysis.cases.case import Case, Sizing
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.leads import find_leads
from ptxlint.analysis.trials import Trial
from ptxlint.core.errors import describe_failure
from ptxlint.core.launch import Launch
from ptxlint.core.paths import shown_path
from ptxlint.core.remedy import ExpandPower, JoinOperands, SwapAxes, UseFloat32, WidenIndex
from ptxlint.core.report import Cause, Edit
from ptxlint.engine.triage.causes import is_bug
from ptxlint.execute.results import BadAccess, Race, Stall, UnwrittenRead
from ptxlint.fix.replay import Execution, Replay, possible_booleans
from ptxlint.fix.results import EXACT, FLOAT32_ROUNDING, ROUNDING, Results, Tolerance
from ptxlint.fix.versions import Version
from ptxlint.ptx.model import Instruction
from ptxlint.ptx.opcodes import Kind

_Extent = TypeVar("_Extent")
_ENDINGS = {
    "stopped": "takes too many steps",
    "unsupported": "has an instruction that cannot be executed",
    "trapped": "traps",
    "assert-failed": "fails an assertion",
    "deadlocked": "hangs",
    "stack-overflow": "overflows its stack",
}
_CLOCKS = ("%clock", "%globaltimer")


class Verdict(NamedTuple):
    """With no harm and no doubt, the runs confirm the fix."""

    harm: str | None = None
    """What a run showed to be wrong with it."""
    doubt: str | None = None
    """Why the runs do not show that it is right."""
    changes_rounding: bool = False
    """True if the compiler fuses other multiplications with additions in the edited code, and results show it."""


def run_fix(cause: Cause, edits: Sequence[Edit], changed: Iterable[tuple[Version, Version]]) -> Verdict:
    """`changed` has the old and the new version of each kernel."""
    try:
        pairs = list(changed)
    except Exception as error:
        return Verdict(doubt=f"its kernels could not be compared: {describe_failure(error)}")
    verdicts = []
    for old, new in pairs:
        try:
            verdict = _KernelRuns(cause, edits, old, new).verdict()
        except Exception as error:
            verdict = Verdict(doubt=f"could not be run: {describe_failure(error)}")
        if verdict.harm:
            return Verdict(harm=f"when kernel `{old.name}` is run on invented data, {verdict.harm}")
        verdicts.append(verdict._replace(doubt=verdict.doubt and f"kernel `{old.name}` {verdict.doubt}"))
    if not verdicts:
        return Verdict(doubt="it changes no kernel's PTX")
    doubt = next((verdict.doubt for verdict in verdicts if verdict.doubt), None)
    return Verdict(None, doubt, any(verdict.changes_rounding for verdict in verdicts))


class _KernelRuns:
    def __init__(self, cause: Cause, edits: Sequence[Edit], old: Version, new: Version) -> None:
        self._cause, self._old, self._new = cause, old, new
        # A compiler may join two `bool`s with one `and` of their bytes, which is right only for 0 and 1.
        flags = possible_booleans(old.kernel) if isinstance(cause.remedy, JoinOperands) else ()
        self._replay = Replay(old.kernel, new.kernel, self._exchanged, flags)
        self._unreached = _edited_code(cause, edits, old)
        self._is_compared = False
        self._changes_rounding = False
        self._doubt = "has no case to run"

    def verdict(self) -> Verdict:
        sizes = [
            [parameter.size for parameter in version.kernel.function.parameters] for version in (self._old, self._new)
        ]
        if sizes[0] != sizes[1]:
            return Verdict(doubt="has parameters of other sizes with the fix")
        if harm := self._unswapped_launch() or next(self._harms(), None):
            return Verdict(harm=harm)
        return Verdict(None, self._remaining_doubt(), self._changes_rounding)

    def _remaining_doubt(self) -> str | None:
        if not self._is_compared:
            return self._doubt
        if self._unreached:
            path, line = min(self._unreached)
            return f"does not reach {shown_path(path)}:{line} in any case that can be compared"
        return None

    def _harms(self) -> Iterator[str]:
        for launched in self._old.launches:
            yield from self._harms_under(launched)
        if not self._is_compared:
            # The program's own sizes may be too much to run.
            for launched in self._old.launches:
                launch = Launch(launched.launch.block, shared_bytes=launched.launch.shared_bytes)
                yield from self._harms_under(Launched(launched.kernel, launch, launched.shape))

    def _harms_under(self, launched: Launched) -> Iterator[str]:
        """Runs the usual case at each size, and each case that leads to other code at the first size that will do."""
        for sizing in Sizing:
            if harm := self._try(launched, Case(sizing)).harm:
                yield harm
        for lead in launched.once(find_leads):
            for sizing in Sizing:
                verdict = self._try(launched, lead.trial.case._replace(sizing=sizing))
                if verdict.harm:
                    yield verdict.harm
                if not verdict.doubt:
                    break

    def _try(self, launched: Launched, case: Case) -> Verdict:
        first = self._replay.first(launched, case)
        if first is None:
            return Verdict(doubt=self._doubt)
        verdict = self._compare(first)
        self._changes_rounding |= verdict.changes_rounding
        if verdict.doubt:
            self._doubt = verdict.doubt
        elif not verdict.harm:
            self._is_compared = True
            self._unreached = {
                place: code for place, code in self._unreached.items() if not any(map(first.trial.has_reached, code))
            }
        return verdict

    def _compare(self, first: Execution) -> Verdict:
        if (ending := first.trial.execution.ending) != "finished":
            return Verdict(doubt=f"{_ENDINGS[ending]}, even without the fix")
        second = self._replay.second(first)
        ending = second.trial.execution.ending
        if not first.is_exact or not second.is_exact:
            return Verdict(doubt="has a texture, a call or another instruction that cannot be run on invented data")
        if ending in ("stopped", "unsupported"):
            return Verdict(doubt=f"{_ENDINGS[ending]} with the fix")
        if ending != "finished":
            return Verdict(harm=f"it {_ENDINGS[ending]}")
        if isinstance(self._cause.remedy, WidenIndex) and _leaves_invented_arrays(second.trial):
            return Verdict(doubt="has offsets too large for an invented array")
        if added := _faults(second.trial) - _faults(first.trial):
            return Verdict(harm=f"it adds {min(added)}")
        if is_bug(self._cause.rule):
            return Verdict()
        return self._compare_memory(first, second)

    def _compare_memory(self, first: Execution, second: Execution) -> Verdict:
        if any(isinstance(fault, BadAccess | Stall) for fault in first.trial.execution.faults):
            return Verdict(doubt="faults on invented data, even without the fix")
        arrays = [Results(array) for array in self._replay.arrays(first, second)]
        tolerance = ROUNDING if _adds_floats_atomically(first.trial) else EXACT
        if isinstance(self._cause.remedy, UseFloat32 | ExpandPower):
            tolerance = FLOAT32_ROUNDING
        difference = _difference(arrays, tolerance)
        is_fused = any(version.kernel.values_of("fma") for version in (self._old, self._new))
        if difference is None or (is_fused and _difference(arrays, ROUNDING) is None):
            doubt = None if any(array.has_output for array in arrays) else "writes no results on invented data"
            return Verdict(None, doubt, changes_rounding=difference is not None)
        if _depends_on_timing(first.trial):
            return Verdict(doubt="gives other results with the fix, but they also depend on the order of its threads")
        return Verdict(harm=difference)

    def _exchanged(self, extents: tuple[_Extent, _Extent, _Extent]) -> tuple[_Extent, _Extent, _Extent]:
        remedy, axes = self._cause.remedy, dict(zip("xyz", extents, strict=True))
        if isinstance(remedy, SwapAxes):
            axes |= {remedy.first: axes[remedy.second], remedy.second: axes[remedy.first]}
        return axes["x"], axes["y"], axes["z"]

    def _unswapped_launch(self) -> str | None:
        """The new kernel is run with its axes exchanged, so the edited host code must launch it that way."""
        if not isinstance(self._cause.remedy, SwapAxes):
            return None

        def fits(old: Launch, new: Launch) -> bool:
            pairs = zip(self._exchanged(old.block) + self._exchanged(old.grid), new.block + new.grid, strict=True)
            return all(wanted == found or None in (wanted, found) for wanted, found in pairs)

        for new in self._new.found_launches:
            if self._old.found_launches and not any(fits(old, new) for old in self._old.found_launches):
                return "the axes of a launch do not change with the kernel's"
        return None


def _edited_code(cause: Cause, edits: Sequence[Edit], old: Version) -> dict[tuple[str, int], list[Instruction]]:
    """Returns the instructions of each line that a run must reach. The sites stand in for an edited declaration."""
    real = cache(os.path.realpath)
    wanted = {(real(site.path), site.line) for site in cause.sites}
    wanted |= {(edit.path, line) for edit in edits for line in range(edit.start[0], edit.end[0] + 1)}
    code: dict[tuple[str, int], list[Instruction]] = {}
    for instruction in old.kernel.body.instructions:
        for frame in old.frames(instruction):
            if (place := (real(frame.path), frame.line)) in wanted:
                code.setdefault(place, []).append(instruction)
    return code


def _difference(arrays: Sequence[Results], tolerance: Tolerance) -> str | None:
    return next(filter(None, (array.difference(tolerance) for array in arrays)), None)


def _faults(trial: Trial) -> set[str]:
    """Returns only the kinds of the faults, since the two versions have no instruction in common."""
    kinds = set()
    for fault in trial.execution.faults:
        match fault:
            case BadAccess(kind="misaligned"):
                kinds.add(f"a misaligned access to {fault.space} memory")
            case BadAccess():
                kinds.add(f"an access outside {fault.space} memory's arrays")
            case UnwrittenRead() if fault.use != "none":
                kinds.add(f"a read of {fault.space} memory that nothing wrote")
            case Race():
                kinds.add(f"a race in {fault.space} memory")
            case Stall():
                kinds.add("a wait that never ends")
    return kinds


def _leaves_invented_arrays(trial: Trial) -> bool:
    """A product of invented sizes that wrapped in 32 bits may, once widened, be more than any array holds."""
    accesses = (fault for fault in trial.execution.faults if isinstance(fault, BadAccess))
    return any(fault.kind in ("wild", "overrun") and fault.space in ("global", "generic") for fault in accesses)


def _adds_floats_atomically(trial: Trial) -> bool:
    """The order of such sums, and so their rounding, changes from one launch to the next on a GPU too."""
    atomics = (access for access in trial.kernel.accesses if access.kind is Kind.ATOMIC)
    return any(atomic.value.opcode.is_float and trial.has_reached(atomic.instruction) for atomic in atomics)


def _depends_on_timing(trial: Trial) -> bool:
    """True if the unchanged kernel could give other results too. An atomic sum that nobody reads back cannot."""
    kernel = trial.kernel
    for access in kernel.accesses:
        is_reduction = access.kind is Kind.ATOMIC and access.value.opcode.qualifiers.isdisjoint(("exch", "cas"))
        is_ordered = kernel.users[access.value] if is_reduction else not access.is_plain
        if is_ordered and trial.has_reached(access.instruction):
            return True
    return (
        any(isinstance(fault, Race) for fault in trial.execution.faults)
        or any(name.startswith(_CLOCKS) for name in kernel.ssa.specials)
        or any(call.name == "malloc" for call in kernel.values_of("call"))
    )
