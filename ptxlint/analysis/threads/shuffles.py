"""What shuffles, votes and reductions do to lane values. Every lane that a shuffle reads is taken to be present."""

from collections.abc import Mapping

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.threads.lane_values import Arithmetic, LaneValue
from ptxlint.analysis.threads.vectors import Threads, Vector
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.ptx.integers import shuffle_source
from ptxlint.ptx.opcodes import Opcode

COMMUTATIVE = frozenset(("add", "and", "max", "min", "mul", "or", "xor"))


def collective(math: Arithmetic, value: Value, operands: list[LaneValue]) -> LaneValue:
    threads = math.threads
    if value.op == "shfl":
        return _shuffle(math, value, operands)
    if value.op == "activemask":
        return math.unknown(threads.by_warp)
    if value.op in ("vote", "redux") or (value.op == "match" and "all" in value.opcode.qualifiers):
        # Lanes that name the same peers get the same answer.
        peers = math.classes(operands[-1]) if "sync" in value.opcode.qualifiers else threads.zero
        return math.unknown(threads.meet(threads.by_warp, peers))
    return math.unknown(threads.by_thread)


def shuffle_sources(math: Arithmetic, shuffle: Value, lane: LaneValue, clamp: LaneValue) -> Vector | None:
    """The thread that each thread reads, where that is exact."""
    if not _has_exact_sources(lane, clamp):
        return None
    return math.threads.memoised(_sources, shuffle.opcode, lane.base, lane.offsets, clamp.base)


def reads_past_the_block(math: Arithmetic, shuffle: Value, lane: LaneValue, clamp: LaneValue) -> dict[int, int]:
    """Returns the threads that surely read a lane which the block's last warp lacks, each with the thread it names."""
    count = math.threads.count
    if not _has_exact_sources(lane, clamp):
        return {}
    first = count - count % WARP_SIZE
    reads = {}
    for thread in range(first, count):
        selector = lane.base + lane.offsets.items[thread]
        source = first + shuffle_source(shuffle.opcode, thread - first, selector, clamp.base)
        if source >= count:
            reads[thread] = source
    return reads


def _has_exact_sources(lane: LaneValue, clamp: LaneValue) -> bool:
    return clamp.is_constant and (lane.unknown is None or lane.zero_bits >= 5)


def _shuffle(math: Arithmetic, value: Value, operands: list[LaneValue]) -> LaneValue:
    threads = math.threads
    data, lane, clamp = operands[:3]
    sources = shuffle_sources(math, value, lane, clamp)
    if sources is not None:
        base, offsets = threads.memoised(_gathered, data.offsets, sources)
        if data.unknown is None:
            return LaneValue(data.base + base, offsets)
        unknown = threads.memoised(gathered_classes, data.unknown, sources)
        return math.inexact(data.base + base, offsets, unknown, data.zero_bits)
    if data.is_warp_uniform:
        return data
    if "idx" in value.opcode.qualifiers and clamp.is_constant and clamp.base & 31 == 31:
        segments = threads.memoised(_segments, clamp.base >> 8 & 31)
        return math.unknown(threads.meet(segments, math.classes(lane)))
    return math.unknown(threads.by_thread)


def butterfly_step(math: Arithmetic, value: Value, facts: Mapping[Value, LaneValue]) -> LaneValue | None:
    """`x op shfl.bfly(x)` is equal in the two lanes that exchanged, so five such steps make a warp uniform."""
    own, shuffle = value.args[::-1] if value.args[0].op == "shfl" else value.args
    if shuffle.op != "shfl" or shuffle.args[0] is not own or "bfly" not in shuffle.opcode.qualifiers:
        return None
    data, lane, clamp = (facts.get(argument) for argument in shuffle.args[:3])
    sources = shuffle_sources(math, shuffle, lane, clamp) if lane and clamp else None
    if data is None or data.unknown is None or sources is None:
        return None
    return math.unknown(math.threads.memoised(_paired_classes, math.classes(data), sources))


def _sources(threads: Threads, code: Opcode, base: int, offsets: Vector, clamp: int) -> Vector:
    sources = []
    for thread, offset in enumerate(offsets.items):
        lane = thread % WARP_SIZE
        source = thread - lane + shuffle_source(code, lane, base + offset, clamp)
        sources.append(source if source < threads.count else thread)
    return threads.vector(sources)


def _gathered(threads: Threads, vector: Vector, sources: Vector) -> tuple[int, Vector]:
    return threads.split_off_base(vector.items[source] for source in sources.items)


def gathered_classes(threads: Threads, classes: Vector, sources: Vector) -> Vector:
    return threads.partition(classes.items[source] for source in sources.items)


def _paired_classes(threads: Threads, classes: Vector, sources: Vector) -> Vector:
    pairs = zip(classes.items, sources.items, strict=True)
    return threads.partition(frozenset((own, classes.items[source])) for own, source in pairs)


def _segments(threads: Threads, segment_mask: int) -> Vector:
    return threads.partition((thread // WARP_SIZE, thread & segment_mask) for thread in range(threads.count))
