"""Measure every rule's sample pairs on a GPU: `python -m benchmarks.gpu.measure [--rule NAME ...]`.

It writes results.json and the tables of docs/costs.md, and exits 1 if a good sample computed a wrong value.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import numpy as np

from benchmarks.gpu import tables
from benchmarks.gpu.kernels import WORK, Array, Kernel, assemble, describe_machine, soil_shared_memory
from benchmarks.gpu.problems import CASES, Problem, Setting
from benchmarks.gpu.profiler import Executed, profile
from samples.regenerate import SAMPLES, ptx_path

MODULE = "benchmarks.gpu.measure"
VARIANTS = ("bad", "good")
ROUNDS, LAUNCHES, WARM_UP = 3, 21, 10
HANG_SECONDS, SANITIZER_SECONDS = 25, 90
SANITIZERS_AT_ONCE = 10
LAUNCHED = "the kernel has finished"

COUNTERS: dict[str, Callable[[list[Executed]], float]] = {
    "instructions": lambda code: sum(i.warps for i in code),
    "active lanes": lambda code: round(sum(i.lanes for i in code) / sum(i.warps for i in code), 1),
    "divergent branches": lambda code: sum(i.divergent for i in code),
    "global sectors": lambda code: sum(i.sectors for i in code),
    "local sectors": lambda code: sum(i.local_sectors for i in code),
    "shared wavefronts": lambda code: sum(i.wavefronts for i in code),
    "atomic operations": lambda code: sum(
        i.lanes_predicated_on for i in code if re.search(r"\b(RED|ATOM)G?\b", i.text)
    ),
    "float64 instructions": lambda code: sum(i.warps for i in code if re.search(r"\b(D(FMA|ADD|MUL)|F64)\b", i.text)),
}


class Pair(NamedTuple):
    rule: str
    suffix: str

    def source(self, variant: str) -> Path:
        return SAMPLES / self.rule / f"{variant}.{self.suffix}"

    def cubin(self, variant: str) -> Path:
        return WORK / f"{self.rule}.{variant}.{self.suffix}.cubin"

    def problem(self, *, dram: bool = False) -> Problem:
        return CASES[self.rule].build(Setting(dram, numba=self.suffix == "py"))

    def kernel(self, variant: str, problem: Problem, repeats: int = 1) -> Kernel:
        return Kernel(self.source(variant), self.cubin(variant), problem.launch(variant, repeats))


def check_values(pair: Pair, variants: tuple[str, ...]) -> dict[str, Any]:
    """The share of each variant's outputs that is wrong, and the element where the first variant is furthest off."""
    problem = pair.problem()
    expected = problem.expected()
    right = np.concatenate([values.ravel() for values in expected.values()])
    computed: dict[str, Array] = {}
    for variant in variants:
        kernel = pair.kernel(variant, problem)
        soil_shared_memory()
        kernel.run()
        computed[variant] = np.concatenate([kernel.read(name, problem.checked_step) for name in expected])
    allowed = problem.tolerance["atol"] + problem.tolerance["rtol"] * np.abs(right)
    excess = {name: np.nan_to_num(np.abs(got - right) / allowed, nan=np.inf) for name, got in computed.items()}
    result: dict[str, Any] = {"wrong_share": {name: float(np.mean(off > 1)) for name, off in excess.items()}}
    if result["wrong_share"][variants[0]]:
        worst = int(np.argmax(excess[variants[0]]))
        inputs = {
            name: value[worst]
            for name, value in problem.arguments.items()
            if isinstance(value, np.ndarray) and value.shape == right.shape and name not in expected
        }
        outputs = {"exact": right[worst]} | {name: got[worst] for name, got in computed.items()}
        # As text, because JSON has no NaN.
        result["worst"] = {
            "inputs": {name: f"{value:.6g}" for name, value in inputs.items()},
            **{name: f"{value:.6g}" for name, value in outputs.items()},
        }
    return result


def microseconds(kernel: Kernel) -> float:
    """The median of launches that are queued back to back, which keeps Python's own time out of it."""
    for _ in range(WARM_UP):
        kernel.start()
    events = [cupy.cuda.Event() for _ in range(LAUNCHES + 1)]
    events[0].record()
    for event in events[1:]:
        kernel.start()
        event.record()
    events[-1].synchronize()
    return 1000 * float(statistics.median(cupy.cuda.get_elapsed_time(*span) for span in pairwise(events)))


def compare_times(pair: Pair, *, dram: bool) -> dict[str, float]:
    problem = pair.problem(dram=dram)
    kernels = [pair.kernel(variant, problem, 1 if dram else CASES[pair.rule].repeats) for variant in VARIANTS]
    rounds = [[microseconds(kernel) for kernel in kernels] for _ in range(ROUNDS)]
    bad, good = np.median(rounds, axis=0)
    ratios = [first / second for first, second in rounds]
    spread = max(ratios) / min(ratios) - 1
    return {
        "bad_us": round(bad, 1),
        "good_us": round(good, 1),
        "ratio": round(bad / good, 3),
        "spread": round(spread, 3),
    }


def run_hazard(pair: Pair) -> dict[str, Any]:
    """Run a bad sample in a process of its own: a fault spoils the CUDA context, and a hang never returns."""
    command = [sys.executable, "-m", MODULE, "--hazard", *pair]
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=HANG_SECONDS)
    except subprocess.TimeoutExpired as stopped:
        if not stopped.stdout:
            raise  # It had not reached the kernel.
        return {"hang_seconds": HANG_SECONDS}
    return dict(json.loads(done.stdout.splitlines()[-1]))


def report_hazard(pair: Pair) -> None:
    check_values(pair, ("good",))
    print("launching the bad sample", flush=True)
    try:
        print(json.dumps(check_values(pair, ("bad",))))
    except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError) as fault:
        print(json.dumps({"fault": str(fault)}))


def sanitize(pair: Pair, variant: str) -> str:
    """compute-sanitizer's first report on one launch, without its numbers, or `clean`."""
    tool = ["compute-sanitizer", "--tool", CASES[pair.rule].sanitizer, "--print-limit", "1"]
    command = [*tool, sys.executable, "-m", MODULE, "--run-once", *pair, variant]
    try:
        log = subprocess.run(command, capture_output=True, text=True, check=False, timeout=SANITIZER_SECONDS).stdout
    except subprocess.TimeoutExpired:
        return "hangs"
    pair.cubin(variant).with_suffix(".log").write_text(log)
    _banner, first, *_ = re.findall(r"^========= (\S.*)", log, re.MULTILINE)
    if re.match(r"\w+ SUMMARY: 0 ", first):
        return "clean" if LAUNCHED in log else "did not run"
    return str(re.split(r" at | due to | between ", first)[0].removeprefix("Error: ").rstrip("."))


def run_once(pair: Pair, variant: str) -> None:
    # A pool would hide an overrun from memcheck, and so would the pinned buffer of a copy.
    cupy.cuda.set_allocator(None)
    cupy.cuda.set_pinned_memory_allocator(None)
    kernel = pair.kernel(variant, pair.problem())
    cupy.cuda.Device().synchronize()
    cupy.asarray(np.zeros(1))  # CuPy frees the buffers of finished copies when it makes the next.
    kernel.run()
    print(LAUNCHED, flush=True)


def counted(pairs: list[Pair]) -> list[tuple[Pair, str]]:
    return [(pair, variant) for pair in pairs if CASES[pair.rule].counter for variant in VARIANTS]


def measure(pairs: list[Pair]) -> Iterator[tuple[Pair, dict[str, Any]]]:
    """Yield each part of a pair's results as it is taken."""
    for pair in pairs:
        case = CASES[pair.rule]
        for variant in VARIANTS:
            assemble(ptx_path(pair.source(variant)).read_text(), pair.cubin(variant))
        yield pair, {"kind": case.kind, **check_values(pair, ("good",) if case.kind == "hazard" else VARIANTS)}
        if case.kind != "hazard":
            on_chip = {"where": case.on_chip, **compare_times(pair, dram=False)}
            yield pair, {"dram": compare_times(pair, dram=True), "on_chip": on_chip}
    if launches := counted(pairs):
        rules = [f"--rule={rule}" for rule in dict.fromkeys(pair.rule for pair in pairs)]
        profiles = profile([MODULE, "--launch-only", *rules], WORK / "samples.ncu-rep")
        for (pair, variant), code in zip(launches, profiles, strict=True):
            counts = {name: count(code) for name, count in COUNTERS.items()}
            yield pair, {"counter": CASES[pair.rule].counter, f"{variant}_counters": counts}
    hazards = [pair for pair in pairs if CASES[pair.rule].kind == "hazard"]
    for pair in hazards:
        yield pair, {"bad_outcome": run_hazard(pair)}
    runs = list(product(hazards, VARIANTS))
    with ThreadPoolExecutor(SANITIZERS_AT_ONCE) as pool:
        for (pair, variant), report in zip(runs, pool.map(lambda run: sanitize(*run), runs), strict=True):
            yield pair, {"sanitizer": CASES[pair.rule].sanitizer, f"{variant}_report": report}


def record(pairs: list[Pair]) -> bool:
    """Replace these pairs' results and keep the others'. True if every good sample was right."""
    WORK.mkdir(parents=True, exist_ok=True)
    taken: dict[str, dict[str, dict[str, Any]]] = {}
    for pair, part in measure(pairs):
        print(*pair, json.dumps(part), flush=True)
        taken.setdefault(pair.rule, {}).setdefault(pair.suffix, {}).update(part)
    earlier = json.loads(tables.RESULTS.read_text())["rules"] if len(taken) < len(CASES) else {}
    results = {"machine": describe_machine(), "rules": earlier | taken}
    tables.RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    tables.PAGE.write_text(tables.page_with(results))
    wrong = [pair for pair in pairs if taken[pair.rule][pair.suffix]["wrong_share"]["good"]]
    for pair in wrong:
        print(f"{pair.source('good')} computed wrong values", file=sys.stderr)
    return not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rule", action="append", choices=CASES, help="measure only this rule (repeatable)")
    parser.add_argument("--launch-only", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--hazard", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--run-once", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    pairs = [Pair(rule, suffix) for rule in options.rule or CASES for suffix in tables.LANGUAGES]
    if options.hazard:
        report_hazard(Pair(*options.hazard))
    elif options.run_once:
        run_once(Pair(*options.run_once[:2]), options.run_once[2])
    elif options.launch_only:
        for pair, variant in counted(pairs):
            pair.kernel(variant, pair.problem()).run()
    elif not record(pairs):
        sys.exit(1)


if __name__ == "__main__":
    main()
