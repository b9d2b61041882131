"""Count the wavefronts and sectors of matrix instructions and asynchronous copies: `python -m benchmarks.gpu.matrices`.

It writes matrices.json, against which the tests hold ptxlint's model of these instructions.
"""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cupy
import numpy as np

from benchmarks.gpu.kernels import WORK, assemble, describe_machine
from benchmarks.gpu.matrix_probes import MISALIGNED, RUNS, SHARED_BYTES, Probe, kernel
from benchmarks.gpu.profiler import Executed, profile

MODULE = "benchmarks.gpu.matrices"
RESULTS = Path(__file__).with_suffix(".json")


def launch(runs: list[tuple[Probe, int]], name: str) -> None:
    cubin = assemble(kernel(runs, hides_pitch=True), WORK / f"{name}.cubin")
    matrix = cupy.asarray(np.zeros(SHARED_BYTES, np.uint8))
    cupy.RawModule(path=str(cubin)).get_function("probes")((1,), (32,), (matrix, np.uint32(0)))
    cupy.cuda.Device().synchronize()


def between_barriers(code: list[Executed]) -> list[list[Executed]]:
    parts: list[list[Executed]] = [[]]
    for instruction in code:
        if instruction.text.startswith("BAR"):
            parts.append([])
        else:
            parts[-1].append(instruction)
    return parts[:-1]


def count() -> dict[str, dict[int, list[int]]]:
    """By probe and pitch: shared wavefronts, then global sectors."""
    (code,) = profile([MODULE, "--launch-only"], WORK / "matrices.ncu-rep")
    counts: dict[str, dict[int, list[int]]] = {}
    for (probe, pitch), part in zip(RUNS, between_barriers(code), strict=True):
        counts.setdefault(probe.name, {})[pitch] = [sum(i.wavefronts for i in part), sum(i.sectors for i in part)]
    return counts


def outcome(number: int) -> str:
    """A fault spoils the CUDA context, so each run gets a process."""
    command = [sys.executable, "-m", MODULE, "--misaligned", str(number)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def record() -> None:
    counts = count()
    outcomes: dict[str, dict[int, str]] = {}
    with ThreadPoolExecutor() as pool:
        for (probe, pitch), result in zip(MISALIGNED, pool.map(outcome, range(len(MISALIGNED))), strict=True):
            outcomes.setdefault(probe.name, {})[pitch] = result
    tables = {"machine": describe_machine(), "counts": counts, "misaligned": outcomes}
    parts = (
        f' "{title}": {{\n' + ",\n".join(f'  "{key}": {json.dumps(row)}' for key, row in table.items()) + "\n }"
        for title, table in tables.items()
    )
    RESULTS.write_text("{\n" + ",\n".join(parts) + "\n}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launch-only", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--misaligned", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    if options.launch_only:
        launch(RUNS, "matrices")
    elif options.misaligned is not None:
        try:
            launch([MISALIGNED[options.misaligned]], f"misaligned{options.misaligned}")
            print("runs")
        except cupy.cuda.runtime.CUDARuntimeError as fault:
            print(str(fault).partition(":")[0])
    else:
        record()


if __name__ == "__main__":
    main()
