"""Run what `fix_copies` wrote on a GPU, beside the code as it was: `python -m benchmarks.gpu.fixes`.

It prints a Markdown table, and exits 1 if a fixed kernel computed a wrong value.
"""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.gpu.fix_copies import COPIES, PROGRAMS
from benchmarks.gpu.kernels import WORK, Kernel, assemble, describe_machine, soil_shared_memory
from benchmarks.gpu.measure import ROUNDS, microseconds
from benchmarks.gpu.problems import CASES, Problem, Setting
from benchmarks.gpu.tables import LANGUAGES, wrong_outputs
from samples.regenerate import ARCH, SAMPLES, ptx_path


class Row(NamedTuple):
    name: str
    copy: Path
    wrong_share: float
    speedups: list[float]
    """From DRAM, and then on the chip."""


def load(source: Path, problem: Problem, repeats: int = 1) -> Kernel:
    """Under the bad sample's launch, which a fix to the kernel alone must keep working."""
    cubin = WORK / f"{'.'.join(source.parts[-3:])}.cubin"
    return Kernel(source, assemble(ptx_path(source).read_text(), cubin), problem.launch("bad", repeats))


def wrong_share(source: Path, problem: Problem) -> float:
    kernel, expected = load(source, problem), problem.expected()
    soil_shared_memory()
    kernel.run()
    computed = np.concatenate([kernel.read(name, problem.checked_step) for name in expected])
    right = np.concatenate([values.ravel() for values in expected.values()])
    return float(np.mean(~np.isclose(computed, right, **problem.tolerance)))


def speedup(before: Path, after: Path, problem: Problem, repeats: int) -> float:
    kernels = [load(source, problem, repeats) for source in (before, after)]
    return statistics.median(microseconds(kernels[0]) / microseconds(kernels[1]) for _ in range(ROUNDS))


def samples() -> Iterator[Row]:
    for copy in sorted([*COPIES.glob("*/cu/bad.cu"), *COPIES.glob("*/py/bad.py")]):
        rule, numba = copy.parts[-3], copy.suffix == ".py"
        case, before = CASES[rule], SAMPLES / rule / copy.name
        on_chip = case.build(Setting(dram=False, numba=numba))
        # A hazard's bad sample may fault, so there is nothing to time the fix against.
        timed = [] if case.kind == "hazard" else [(case.build(Setting(True, numba)), 1), (on_chip, case.repeats)]
        yield Row(f"`{rule}`", copy, wrong_share(copy, on_chip), [speedup(before, copy, *each) for each in timed])


def run_program(source: Path) -> list[float]:
    """Its share of wrong outputs, and its microseconds."""
    command: list[str | Path] = [sys.executable, source]
    if source.suffix == ".cu":
        command = [WORK / source.stem]
        subprocess.run(["nvcc", f"-arch={ARCH}", "-O2", source, "-o", *command], check=True)
    return [float(word) for word in subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()]


def programs() -> Iterator[Row]:
    for copy in sorted(COPIES.glob(f"{PROGRAMS.name}/*/*.*")):
        (_, before), (wrong, after) = run_program(PROGRAMS / copy.name), run_program(copy)
        yield Row(copy.stem.replace("_", " ").capitalize(), copy, wrong, [before / after])


def main() -> None:
    if not COPIES.is_dir():
        sys.exit("There is nothing to run: make the copies with `python -m benchmarks.gpu.fix_copies`.")
    WORK.mkdir(parents=True, exist_ok=True)
    print(describe_machine())
    print("| Sample | Language | Results | From DRAM | On chip |\n| --- | --- | --- | --- | --- |")
    is_right = True
    for name, copy, wrong, speedups in (row for rows in (samples(), programs()) for row in rows):
        dram, on_chip, *_ = *(f"{each:.2f}x" for each in speedups), "", ""
        print(f"| {name} | {LANGUAGES[copy.suffix[1:]]} | {wrong_outputs(wrong)} | {dram} | {on_chip} |", flush=True)
        is_right &= not wrong
    sys.exit(int(not is_right))


if __name__ == "__main__":
    main()
