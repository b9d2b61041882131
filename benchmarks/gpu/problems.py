"""The data on which each rule's samples run, and what they should compute, in float64."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from benchmarks.gpu.kernels import Arguments, Array, Launch

DRAM_ELEMENTS = 1 << 26
"""256 MiB of floats, five times an H100's L2 cache."""
CHIP_ELEMENTS = 1 << 18


class Setting(NamedTuple):
    dram: bool
    """Stream large arrays and do little with each element; otherwise keep the data on the chip."""
    numba: bool

    @property
    def n(self) -> int:
        return DRAM_ELEMENTS if self.dram else CHIP_ELEMENTS


@dataclass(frozen=True)
class Problem:
    arguments: Arguments
    expected: Callable[[], dict[str, Array]]
    threads: int
    good_threads: int | None = None
    """Where the fix shares out the work differently."""
    block: int = 512
    shapes: dict[str, tuple[tuple[int, int], tuple[int, ...]]] = field(default_factory=dict)
    """Each variant's grid and block, where the launch is what the samples differ in."""
    checked_step: int = 1
    """Only every so many elements of a large output are read back."""
    tolerance: dict[str, float] = field(default_factory=lambda: {"rtol": 1e-4, "atol": 1e-5})

    def launch(self, variant: str, repeats: int = 1) -> Launch:
        """No sample reads the grid's z, so each layer of it repeats the work on data that is by then in cache."""
        if variant in self.shapes:
            grid, block = self.shapes[variant]
            return Launch((*grid, repeats), block, self.arguments)
        threads = self.good_threads if variant == "good" and self.good_threads else self.threads
        return Launch((math.ceil(threads / self.block), 1, repeats), (self.block,), self.arguments)


class Case(NamedTuple):
    build: Callable[[Setting], Problem]
    kind: Literal["speed", "math", "hazard"]
    """A hazard's bad sample may hang or fault."""
    counter: str | None
    on_chip: str
    """Where the working set lies when DRAM is out of the way."""
    sanitizer: str
    """The tool of compute-sanitizer that a hazard's samples also run under."""

    @property
    def repeats(self) -> int:
        """How often one timed launch passes over an on-chip problem. Those that loop are long enough sooner."""
        return 256 if self.on_chip == "L2" else 4


CASES: dict[str, Case] = {}
Builder = Callable[[Setting], Problem]


def case(
    kind: Literal["speed", "math", "hazard"],
    counter: str | None = None,
    on_chip: str = "L2",
    sanitizer: str = "memcheck",
) -> Callable[[Builder], Builder]:
    """Register a problem for the rule that the function is named after."""

    def register(build: Builder) -> Builder:
        CASES[build.__name__.replace("_", "-")] = Case(build, kind, counter, on_chip, sanitizer)
        return build

    return register


def uniform(shape: int | tuple[int, ...], low: float = 0, high: float = 1, seed: int = 0) -> Array:
    values = np.random.default_rng(seed).random(shape, np.float32)
    values *= high - low
    values += low
    return values


def integers(n: int, low: int, high: int, dtype: type) -> Array:
    values: Array = np.random.default_rng(0).integers(low, high, n, dtype)
    return values


def unwritten(shape: int | tuple[int, ...]) -> Array:
    """An output whose value no sample computes, so that an element which is never stored is wrong."""
    return np.full(shape, -12345, np.float32)


def wide(values: Array) -> Array:
    return values.astype(np.float64)


@case("speed", "divergent branches", "registers")
def divergent_branch(setting: Setting) -> Problem:
    n, dt, steps = setting.n, 0.01, 1 if setting.dram else 256
    start = uniform(n, 0.05, 0.5)

    def expected() -> dict[str, Array]:
        euler, midpoint = wide(start), wide(start)
        for _ in range(2 * steps):
            euler += 0.5 * dt * euler * (1 - euler)
        for _ in range(steps):
            half = midpoint + 0.5 * dt * midpoint * (1 - midpoint)
            midpoint += dt * half * (1 - half)
        return {"euler": euler, "midpoint": midpoint}

    outputs = {"euler": unwritten(n), "midpoint": unwritten(n)}
    return Problem({"start": start, "dt": dt, "steps": steps, "n": n, **outputs}, expected, 2 * n, good_threads=n)


@case("speed", "active lanes", "registers")
def divergent_loop(setting: Setting) -> Problem:
    n, points = setting.n, 4 if setting.dram else 64
    seeds = integers(n, 0, 1 << 32, np.uint32)

    def expected() -> dict[str, Array]:
        states, moment, drawn = seeds.copy(), np.zeros(n), np.zeros(n, np.int32)
        while (busy := np.flatnonzero(drawn < points)).size:
            square = np.zeros(busy.size)
            for _ in "xyz":
                states[busy] = states[busy] * np.uint32(1664525) + np.uint32(1013904223)
                square += ((states[busy] >> 24) / 256) ** 2
            moment[busy] += np.where(square < 1, square, 0)
            drawn[busy] += square < 1
        return {"moment": moment}

    return Problem({"seeds": seeds, "moment": unwritten(n), "points": points, "n": n}, expected, n, block=128)


@case("speed", "divergent branches", "registers")
def missed_predication(setting: Setting) -> Problem:
    n, count = setting.n, 1 if setting.dram else 256
    size, reference = uniform(n, 1, 9), uniform(count, 1, 9, seed=1)

    def expected() -> dict[str, Array]:
        return {"score": np.add.reduce([np.minimum(size / other, other / size) for other in wide(reference)])}

    return Problem(
        {"size": size, "reference": reference, "score": unwritten(n), "references": count, "n": n}, expected, n
    )


@case("speed", "global sectors")
def select_store(setting: Setting) -> Problem:
    n = setting.n
    image, dead = uniform(n), (uniform(n, seed=1) < 0.01).astype(np.uint8)
    return Problem({"image": image, "dead": dead, "fill": 2.0, "n": n}, lambda: {"image": np.where(dead, 2, image)}, n)


@case("hazard", sanitizer="synccheck")
def divergent_barrier(setting: Setting) -> Problem:
    weight = uniform(setting.n, 0.1, 1)

    def expected() -> dict[str, Array]:
        runs = wide(weight).reshape(-1, 256)
        return {"share": (runs / runs.sum(axis=1, keepdims=True)).ravel()}

    return Problem({"weight": weight, "share": unwritten(setting.n)}, expected, setting.n, block=256)


@case("hazard", sanitizer="synccheck")
def divergent_warp_sync(setting: Setting) -> Problem:
    value = uniform(setting.n)
    return Problem(
        {"value": value, "running": unwritten(setting.n)},
        lambda: {"running": wide(value).reshape(-1, 32).cumsum(axis=1).ravel()},
        setting.n,
    )


@case("speed", "global sectors")
def split_access(setting: Setting) -> Problem:
    n = setting.n
    if setting.numba:
        window = 8
        signal = uniform(2 * (n + window - 1), -1, 1)
        return Problem(
            {"signal": signal, "sums": unwritten(2 * n)},
            lambda: {"sums": np.add.reduce([wide(signal[2 * k : 2 * (k + n)]) for k in range(window)])},
            n,
        )
    pixels = uniform((n, 4))
    return Problem(
        {"straight": pixels, "blended": unwritten((n, 4)), "n": n},
        lambda: {"blended": np.hstack([wide(pixels[:, :3]) * pixels[:, 3:], pixels[:, 3:]])},
        n,
    )


@case("hazard")
def misaligned_access(setting: Setting) -> Problem:
    samples, per_thread = uniform(setting.n), 2 if setting.numba else 4
    return Problem(
        {"samples": samples, "delta": unwritten(setting.n)},
        lambda: {"delta": np.diff(wide(samples).reshape(-1, 256 * per_thread), prepend=0).ravel()},
        setting.n // per_thread,
        block=256,
    )


@case("speed", "global sectors")
def uncoalesced_access(setting: Setting) -> Problem:
    columns = 256
    rows = setting.n // columns
    matrix = uniform((rows, columns))
    arguments: Arguments = {"matrix": matrix, "energy": unwritten(rows), "rows": rows, "columns": columns}
    return Problem(arguments, lambda: {"energy": (wide(matrix) ** 2).sum(axis=1)}, rows, 32 * rows, block=256)


@case("speed", "shared wavefronts")
def bank_conflict(setting: Setting) -> Problem:
    batch = uniform((setting.n // 1024, 32, 32))
    arguments = {"batch": batch, "flipped": unwritten(batch.shape)}
    return Problem(arguments, lambda: {"flipped": batch.transpose(0, 2, 1)}, setting.n // 4, block=256)


@case("speed", "local sectors")
def local_memory(setting: Setting) -> Problem:
    steps, window = 128, 32
    n = setting.n // steps
    series = uniform((steps, n))

    def expected() -> dict[str, Array]:
        age = np.subtract.outer(np.arange(steps), np.arange(steps))
        weights = np.where((age >= 0) & (age < window), window - age, 0)
        return {"average": weights @ wide(series) * 2 / (window * (window + 1))}

    arguments: Arguments = {"series": series, "average": unwritten(series.shape), "steps": steps, "n": n}
    return Problem(arguments, expected, n, block=256)


@case("speed", "local sectors")
def register_spill(setting: Setting) -> Problem:
    steps, orders = 128, 32
    n = setting.n // steps
    series = uniform((steps, n))
    return Problem(
        {"series": series, "sums": unwritten((orders, n)), "steps": steps, "n": n},
        lambda: {"sums": np.array([(wide(series) ** (k + 1)).sum(axis=0) for k in range(orders)])},
        n,
        block=256,
    )


@case("speed", "global sectors", "L1")
def redundant_load(setting: Setting) -> Problem:
    axes, centres = 16, 2 if setting.dram else 32
    n = setting.n // (axes if setting.dram else 2)
    point, centre = uniform((axes, n)), uniform((centres, axes), seed=1)
    return Problem(
        {"point": point, "centre": centre, "distance": unwritten((centres, n)), "centres": centres, "n": n},
        lambda: {"distance": np.array([((wide(point) - each[:, None]) ** 2).sum(axis=0) for each in centre])},
        n,
        block=256,
    )


@case("math")
def fast_pow_domain(setting: Setting) -> Problem:
    n = setting.n
    x = uniform(n, 0, 10)
    return Problem({"x": x, "term": unwritten(n), "mean": 5.0, "n": n}, lambda: {"term": (wide(x) - 5) ** 3}, n)


@case("math")
def fast_trig_range(setting: Setting) -> Problem:
    n = setting.n
    delay = integers(n, 0, 1 << 16, np.uint16)
    return Problem(
        {"delay": delay, "wave": unwritten(n), "n": n},
        lambda: {"wave": np.sin((1_000_000 + wide(delay)) * 1001 * 2 * np.pi / 4096)},
        n,
    )


@case("math")
def fast_div_range(setting: Setting) -> Problem:
    n = setting.n
    count = integers(n, 0, 4_000_000_000, np.uint32)
    return Problem(
        {"count": count, "bound": unwritten(n), "n": n},
        lambda: {"bound": wide(count) ** 4 / (1e32 + wide(count) ** 4)},
        n,
    )


@case("math")
def fast_exp_overflow(setting: Setting) -> Problem:
    n = setting.n
    yes = uniform(n, 0, 100)
    no = yes + uniform(n, -3, 3, seed=1)
    return Problem(
        {"yes": yes, "no": no, "chance": unwritten(n), "n": n}, lambda: {"chance": 1 / (1 + np.exp(wide(no) - yes))}, n
    )


@case("math")
def fast_log_accuracy(setting: Setting) -> Problem:
    n = setting.n
    ppm = integers(n, 1, 256, np.uint8)
    return Problem(
        {"ppm": ppm, "rate": unwritten(n), "n": n},
        lambda: {"rate": np.log1p(ppm * 1e-6)},
        n,
        tolerance={"rtol": 1e-4, "atol": 0},
    )


@case("math")
def flush_to_zero(setting: Setting) -> Problem:
    n = setting.n
    sloped = uniform(n, seed=2) > 0.1
    dx, dy = uniform(n, -1, 1) * sloped, uniform(n, -1, 1, seed=1) * sloped
    return Problem(
        {"dx": dx, "dy": dy, "cosine": unwritten(n), "n": n},
        lambda: {"cosine": dx / np.sqrt(wide(dx) ** 2 + wide(dy) ** 2 + 1e-40)},
        n,
    )


@case("speed", "float64 instructions", "registers")
def fp64_promotion(setting: Setting) -> Problem:
    n, steps = setting.n, 1 if setting.dram else 2048
    before = uniform(n, 0, 100)
    return Problem(
        {"before": before, "after": unwritten(n), "steps": steps, "n": n},
        lambda: {"after": 20 + (wide(before) - 20) * 0.999**steps},
        n,
    )


@case("speed", "instructions", "L1")
def slow_int_division(setting: Setting) -> Problem:
    n, taps = setting.n, 1 if setting.dram else 256
    signal, weight = uniform(n), uniform(taps, seed=1)
    return Problem(
        {"signal": signal, "weight": weight, "filtered": unwritten(n), "taps": taps, "n": n},
        lambda: {"filtered": np.correlate(wide(np.concatenate([signal, signal[: taps - 1]])), wide(weight))},
        n,
    )


@case("speed", "instructions", "L1")
def slow_pow(setting: Setting) -> Problem:
    n, count = setting.n, 1 if setting.dram else 256
    x, centre = uniform(n), uniform(count, seed=1)
    return Problem(
        {"x": x, "centre": centre, "spread": unwritten(n), "count": count, "n": n},
        lambda: {"spread": count * wide(x) ** 2 - 2 * wide(x) * wide(centre).sum() + (wide(centre) ** 2).sum()},
        n,
    )


@case("hazard", sanitizer="racecheck")
def shared_race(setting: Setting) -> Problem:
    if setting.numba:
        values = uniform((setting.n // 256, 256))
        arguments: Arguments = {"values": values.ravel(), "out": unwritten(setting.n)}
        return Problem(arguments, lambda: {"out": values[:, ::-1].ravel()}, setting.n, block=256)
    blocks, tiles = 264, 16
    runs = uniform((blocks, tiles, 256))
    arguments = {"in": runs, "out": unwritten((blocks, 256)), "tiles": tiles}
    return Problem(arguments, lambda: {"out": wide(runs).sum(axis=1)[:, ::-1]}, blocks * 256, block=256)


@case("hazard")
def global_race(setting: Setting) -> Problem:
    rows = setting.n // 256
    table = uniform((rows, 256))
    arguments: Arguments = {"table": table, "scores": table, "total": np.zeros(256, np.float32), "rows": rows}
    blocks = rows if setting.numba else 128
    return Problem(arguments, lambda: {"total": wide(table).sum(axis=0)}, blocks * 256, block=256)


@case("hazard")
def out_of_bounds(setting: Setting) -> Problem:
    # An odd size leaves a gap after the signal, so that the next array does not lie where it overruns.
    n, taps = setting.n - 3 * setting.numba, 15
    out = unwritten(n)
    if setting.numba:
        signal = uniform(n)
        return Problem({"signal": signal, "out": out}, lambda: {"out": np.append(np.diff(wide(signal)), out[-1])}, n)
    padded, weight = uniform(n + taps), uniform(taps, seed=1)
    return Problem(
        {"padded": padded, "weight": weight, "out": out},
        lambda: {"out": np.correlate(wide(padded[:-1]), wide(weight))},
        n,
        block=256,
    )


@case("hazard")
def uninitialized_shared(setting: Setting) -> Problem:
    n = 1000
    values, starts = uniform(n), np.arange(0, n, 256)
    reduction = np.maximum if setting.numba else np.add
    arguments: Arguments = {"in": values, "values": values, "out": unwritten(starts.size), "n": n}
    return Problem(arguments, lambda: {"out": reduction.reduceat(wide(values), starts)}, n, block=256)


@case("hazard")
def index_overflow(_setting: Setting) -> Problem:
    rows, width = 3072, 1 << 20
    arguments: Arguments = {"table": np.zeros(rows * width, np.uint8), "width": width}
    return Problem(arguments, lambda: {"table": np.ones(rows)}, rows * 256, block=256, checked_step=width)


@case("hazard")
def launch_limit(_setting: Setting) -> Problem:
    height, width = 256, 512
    image = uniform((height, width))
    return Problem(
        {"image": image, "width": width},
        lambda: {"image": wide(image) + 1},
        image.size,
        shapes={
            name: ((width // x, height // y), (x, y)) for name, (x, y) in {"bad": (64, 64), "good": (32, 8)}.items()
        },
    )


@case("speed", "active lanes")
def block_size(setting: Setting) -> Problem:
    n = setting.n
    x = uniform(n)
    shapes = {"bad": ((n // 8, 1), (8,)), "good": ((n // 256, 1), (256,))}
    return Problem({"x": x}, lambda: {"x": 2 * wide(x)}, n, shapes=shapes)


@case("speed", "atomic operations")
def atomic_contention(setting: Setting) -> Problem:
    """The terms are 0 or 1, so that the order of the additions changes nothing."""
    n = setting.n // (4 if setting.dram else 16)
    a, b = ((uniform(n, seed=seed) < 0.5).astype(np.float32) for seed in (0, 1))
    arguments: Arguments = {"a": a, "b": b, "total": np.zeros(1, np.float32), "n": n}
    return Problem(arguments, lambda: {"total": np.array([wide(a) @ wide(b)])}, n, block=256)
