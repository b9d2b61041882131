"""Fix a copy of each bad sample and program, for `fixes` to run: `python -m benchmarks.gpu.fix_copies`.

It needs ptxlint with its `numba` extra, and no GPU. Only the copies that changed are kept.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from samples.regenerate import SAMPLES, regenerate

COPIES = SAMPLES.parent / "build" / "fixed"
PROGRAMS = Path(__file__).with_name("programs")
"""Whole programs, for a fix that changes the launch too."""


def fixed_copy(source: Path, *options: str) -> Path | None:
    copy = COPIES / source.parent.name / source.suffix[1:] / source.name
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, copy)
    command = [sys.executable, "-m", "ptxlint", "check", "--fix", "--unsafe-fixes", "--exit-zero", *options, copy.name]
    subprocess.run(command, cwd=copy.parent, stdout=subprocess.DEVNULL, check=True)
    if copy.read_bytes() == source.read_bytes():
        copy.unlink()
        return None
    print(copy.relative_to(COPIES), flush=True)
    return copy


def main() -> None:
    shutil.rmtree(COPIES, ignore_errors=True)
    for sample in sorted([*SAMPLES.glob("*/bad.cu"), *SAMPLES.glob("*/bad.py")]):
        if copy := fixed_copy(sample, f"--select={sample.parent.name}", "--min-severity=note"):
            regenerate(copy)
    for program in sorted(PROGRAMS.glob("*.*")):
        fixed_copy(program)


if __name__ == "__main__":
    main()
