"""Where a value began to differ between lanes, for a finding to point at."""

from collections.abc import Iterator

from ptxlint.analysis.ir.graph import Loop
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.threads.lane_values import Origin
from ptxlint.analysis.threads.uniformity import Lanes
from ptxlint.ptx.model import Instruction
from ptxlint.ptx.opcodes import Kind

_MOST_STEPS = 200
_SOURCES = (Kind.LOAD, Kind.ATOMIC)


def varying_slice(lanes: Lanes, value: Value) -> Iterator[Value]:
    """What `value` is computed from that differs between threads, nearest first, as far back as the loads."""
    found = [value]
    seen = {value}
    for current in found:
        yield current
        lanes.threads.budget.spend(1)
        if len(found) < _MOST_STEPS and (current.opcode.kind not in _SOURCES or current.op == "part"):
            for source in lanes.inputs(current):
                if source not in seen and not lanes.of(source).is_block_uniform:
                    seen.add(source)
                    found.append(source)


def loads_behind(lanes: Lanes, value: Value) -> Iterator[Value]:
    return (each for each in varying_slice(lanes, value) if each.opcode.kind in _SOURCES and each.op != "part")


def cause_of(lanes: Lanes, value: Value) -> Iterator[tuple[Instruction, str]]:
    """A label on the load of each lane's data, or else on what made a pattern of the thread's index."""
    if lanes.of(value).origins & Origin.PER_LANE:
        for load in loads_behind(lanes, value):
            if load.instruction is not None:
                yield load.instruction, "each lane loads its own value here"
                return
    steps = [each for each in varying_slice(lanes, value) if each.instruction is not None and each is not value]
    patterns = [each for each in steps if not lanes.threads.is_monotone(lanes.of(each).offsets)]
    if steps and (first := (patterns or steps)[-1].instruction):
        yield first, "differs between lanes from here"


def run_time_factors(samples: Lanes, address: Value) -> list[Value]:
    """The uniform values, unknown until the launch, by which something that differs within a warp is multiplied."""
    factors = []
    for product in varying_slice(samples, address):
        if product.op in ("mul", "mad", "shl", "mul24", "mad24"):
            for factor, index in (product.args[:2], product.args[1::-1]):
                fact = samples.of(factor)
                if fact.is_warp_uniform and fact.origins & Origin.RUN_TIME and not samples.of(index).is_warp_uniform:
                    factors.append(factor)
    return factors


def leaves_behind(value: Value, loop: Loop | None = None) -> list[Value]:
    """The parameters, special registers, constants and phis of `loop` that it is computed from, short of any load."""

    def is_leaf(each: Value) -> bool:
        return not each.args or (each.is_loop_phi and each.block.loop is loop)

    found = [value]
    for current in found:
        if len(found) < _MOST_STEPS and current.opcode.kind not in _SOURCES and not is_leaf(current):
            found += [argument for argument in current.args if argument not in found]
    return list(filter(is_leaf, found))
