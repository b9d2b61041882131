"""Which threads of a run make any use of what they load. The others' loads race with nothing.

A compiler runs a load ahead of its condition wherever the address is safe to load from:

    if (t == 0) total += s[0];          v = ld s[0];  total = t == 0 ? total + v : total
    if (t == 0 && s[0] > 0) ...         v = ld s[0];  if (t == 0 & v > 0) ...

The value is followed forward to the branches and effects that it reaches. Only a condition that neither data nor a
loop changes can discard it.
"""

import numpy as np

from ptxlint.analysis.dryrun.taint import DATA, MADE_UP, UNKNOWN
from ptxlint.analysis.dryrun.trace import Mask, Trace
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.predicates import implied_terms
from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Kernel
from ptxlint.ptx.opcodes import Kind

_MOST_STEPS = 400
_MOST_BEHIND_A_TEST = 32


class Demand:
    def __init__(self, kernel: Kernel, trace: Trace, *, surely: bool = False) -> None:
        """With `surely`, a condition that rests on something made up discards the value in every thread."""
        self._surely = surely
        self._kernel = kernel
        self._trace = trace
        self._everyone = trace.visits[0].mask
        self._present: dict[Block, Mask] = {}
        for visit in trace.visits:
            self._present[visit.block] = self._present.get(visit.block, visit.mask) | visit.may

    def of(self, load: Value) -> Mask:
        kernel, loading = self._kernel, self._running(load.block)
        holders, pending, users = {load: loading}, [load], np.zeros_like(loading)
        for _ in range(_MOST_STEPS):
            if not pending:
                # A load that nothing uses was written for its own sake.
                return users if kernel.users[load] else loading
            value = pending.pop()
            for block in kernel.decided_blocks.get(value, ()):
                users |= holders[value] & self._running(block)
            for user in kernel.users[value]:
                threads = holders[value] & self._passing(value, user)
                if user.op not in ("phi", "part") and user.opcode.kind is not Kind.PURE:
                    users |= threads
                elif (threads > (holders.get(user, users) | users)).any():
                    holders[user] = threads | holders.get(user, threads)
                    pending.append(user)
            if not (loading > users).any():
                break
        return loading

    def _passing(self, value: Value, user: Value) -> Mask:
        """The threads in which `value` can bear on `user`."""
        threads = self._running(user.block)
        if user.guard is not None:
            threads = threads & self._where(user.guard, holds=True)
        places = [place for place, argument in enumerate(user.args) if inside(argument) is value]
        if len(places) != 1:
            return threads
        if user.op == "phi":
            return threads & self._running(user.block.predecessors[places[0]])
        if user.op == "selp" and places[0] < 2:
            return threads & self._where(user.args[2], holds=places[0] == 0)
        if user.op in ("and", "or") and user.opcode.type == "pred":
            return threads & self._where(user.args[1 - places[0]], holds=user.op == "and")
        return threads

    def _running(self, block: Block) -> Mask:
        return self._present.get(block, self._everyone)

    def _where(self, condition: Value, holds: bool) -> Mask:
        """The threads in which `condition` may be so."""
        threads = self._everyone
        for test, wanted in implied_terms(condition, holds):
            outcomes, taint = self._trace.values.get(test, (None, UNKNOWN))
            if self._surely and taint & MADE_UP:
                return np.zeros_like(threads)
            if outcomes is not None and not taint & (DATA | UNKNOWN) and _is_constant(test):
                narrowed = threads & (outcomes.astype(np.bool_) == wanted)
                # Where another block or other arguments would let some thread pass, it could be any.
                threads = narrowed if narrowed.any() or not taint else threads
        return threads


def _is_constant(test: Value) -> bool:
    """For each thread, so that the last outcome in the run stands for all."""
    sources = list(behind(test, lambda value: value.opcode.kind is Kind.PURE, _MOST_BEHIND_A_TEST))
    is_moving = any(it.op == "phi" or (it.args and it.opcode.kind is not Kind.PURE) for it in sources)
    return len(sources) < _MOST_BEHIND_A_TEST and not is_moving
