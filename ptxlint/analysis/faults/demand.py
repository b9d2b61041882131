"""Whether one thread of a launch makes any use of what it loads. If not, its load races with nothing.

A compiler runs a load ahead of its condition wherever the address is safe to load from:

    if (t == 0) total += s[0];          v = ld s[0];  total = t == 0 ? total + v : total

The value is followed forward to the branches and effects that it reaches. A condition on the way is worked out if the
thread's indices and the launch's arguments decide it. One that data or a loop decides may go either way.
"""

from collections.abc import Iterator

from ptxlint.analysis.faults.thread import Thread
from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.run import Run
from ptxlint.execute.results import Actor
from ptxlint.ptx.opcodes import Kind


def uses_its_load(run: Run, actor: Actor, *, surely: bool = False) -> bool:
    """A use is not sure if each way to it leads through a select whose condition is not known.

    A load that nothing uses was written for its own sake, and one that the analyses do not see is taken as used.
    """
    loads = [value for value in run.values(actor.site) if value.op in ("ld", "ldu")]
    if not loads or not all(run.kernel.users[load] for load in loads):
        return True
    return _Flow(run, actor, passes_doubts=not surely).reaches_a_use(loads)


class _Flow:
    def __init__(self, run: Run, actor: Actor, *, passes_doubts: bool) -> None:
        """An invented argument decides a condition only where doubts pass."""
        self._kernel = run.kernel
        self._thread = run.once(Thread, actor.block, actor.thread, passes_doubts)
        self._passes_doubts = passes_doubts

    def reaches_a_use(self, loads: list[Value]) -> bool:
        return any(self._is_use(value) for value in walk(loads, self._following) if value not in loads)

    def _is_use(self, value: Value) -> bool:
        if value.op not in ("phi", "part") and value.opcode.kind is not Kind.PURE:
            return True
        return any(map(self._thread.may_run, self._kernel.decided_blocks.get(value, ())))

    def _following(self, value: Value) -> Iterator[Value]:
        return (user for user in self._kernel.users[value] if self._bears_on(value, user))

    def _bears_on(self, value: Value, user: Value) -> bool:
        if not self._thread.may_run(user.block) or (user.guard is not None and not self._holds(user.guard, True)):
            return False
        places = [place for place, argument in enumerate(user.args) if inside(argument) is value]
        if len(places) != 1:
            return True
        if user.op == "phi":
            return self._thread.may_go(user.block.predecessors[places[0]], user.block)
        if user.op == "selp" and places[0] < 2:
            return self._holds(user.args[2], places[0] == 0)
        if user.op in ("and", "or") and user.opcode.type == "pred":
            return self._holds(user.args[1 - places[0]], user.op == "and")
        return True

    def _holds(self, condition: Value, wanted: bool) -> bool:
        outcome = self._thread.outcome(condition)
        return self._passes_doubts if outcome is None else outcome == wanted
