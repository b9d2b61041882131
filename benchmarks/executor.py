"""Measures the executor, with all of its checks on, against its two targets, and prints Markdown tables.

    python -m benchmarks.executor

Speed is the CPU time that the program's process spends in one launch, on Numba's simulator and under `ptxlint run`, for
the same kernel and size. An earlier launch of one block has compiled and translated the kernel. Memory is the peak
resident size of the program's process, for two sizes of one array; the slope between them is held to the target.
"""

import os
import subprocess
import sys
from pathlib import Path

PROGRAMS = Path(__file__).with_name("executor_programs.py")
TIMED = {
    "Tiled product, 64 x 64": ("product", 64),
    "Tiled product, 128 x 128": ("product", 128),
    "Reduction of 16,384 floats": ("reduction", 16384),
}
MEASURED = {"Reads": "read", "Updates in place": "update", "Writes, then reads": "write_then_read"}
SMALL, LARGE = 256 << 20, 512 << 20
"""Below these, race records that the constant pays for would count in the slope."""


def printed(command: list[str], environment: dict[str, str]) -> float:
    done = subprocess.run([sys.executable, *command], env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return float(done.stdout.splitlines()[0])


def on_simulator(work: str, size: int) -> float:
    return printed([str(PROGRAMS), work, str(size)], {"NUMBA_ENABLE_CUDASIM": "1"})


def on_executor(work: str, size: int) -> float:
    return printed(["-m", "ptxlint", "run", "--cpu", "--exit-zero", str(PROGRAMS), work, str(size)], {})


def main() -> None:
    print("| Launch | Simulator | Executor | Ratio (target: 1,000) |\n| --- | --- | --- | --- |")
    for name, case in TIMED.items():
        simulator, executor = on_simulator(*case), on_executor(*case)
        print(f"| {name} | {simulator:.1f} s | {executor * 1000:.1f} ms | {simulator / executor:,.0f} |", flush=True)
    print(f"\n| Kernel | Peak for {SMALL >> 20} MiB | Peak for {LARGE >> 20} MiB | Slope (target: 4) | Constant |")
    print("| --- | --- | --- | --- | --- |")
    for name, work in MEASURED.items():
        small, large = on_executor(work, SMALL), on_executor(work, LARGE)
        slope = (large - small) / (LARGE - SMALL)
        peaks = " | ".join(f"{peak / 2**20:,.0f} MiB" for peak in (small, large))
        print(f"| {name} | {peaks} | {slope:.2f} | {(small - slope * SMALL) / 2**20:,.0f} MiB |", flush=True)


if __name__ == "__main__":
    main()
