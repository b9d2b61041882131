"""Measures ptxlint's time and memory against its targets, as ratios within one run, and prints a Markdown table.

    python -m benchmarks.speed FOLDER [--cuxray PATH] [--row N ...]

FOLDER holds the corpus, and is filled first if it does not (see `corpus`). The two sides of a ratio run in turn, and
the least of several times is taken for each, since other work on a machine only ever adds time.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click

import ptxlint
from benchmarks.corpus import ptx_files, wheel
from benchmarks.workloads import write_module, write_numba_project
from ptxlint.toolchain.find import find_tool

Command = Sequence[str | Path]
Row = tuple[str, str, str]
"""The work, the target, and what was measured."""

SAMPLES = Path(__file__).parent.parent / "samples"
FIRST_CONTACT = Path(__file__).parent / "first_contact"
LIBRARIES = {"nvjpeg11": "nvJPEG", "cub": "CUB"}


class Cost(NamedTuple):
    wall: float
    cpu: float
    """Child processes included."""
    megabytes: float
    """Of the largest process."""


def cost_of(commands: Sequence[Command]) -> Cost:
    started, cpu, megabytes = time.perf_counter(), 0.0, 0.0
    for command in commands:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 1):
            raise click.ClickException(f"{' '.join(map(str, command))} exited with {process.returncode}")
        cpu, megabytes = cpu + usage.ru_utime + usage.ru_stime, max(megabytes, usage.ru_maxrss / 1024)
    return Cost(time.perf_counter() - started, cpu, megabytes)


def compare(*sides: Sequence[Command], rounds: int = 5) -> list[Cost]:
    runs = [[cost_of(side) for side in sides] for _ in range(rounds)]
    return [Cost(*map(min, zip(*side, strict=True))) for side in zip(*runs, strict=True)]


def check(*arguments: str | Path, jobs: int = 1, cache: bool = False) -> list[Command]:
    options = ["--include-libraries", "--format", "json", f"--jobs={jobs}", *([] if cache else ["--no-cache"])]
    return [[sys.executable, "-m", "ptxlint", "check", *arguments, *options]]


def assemble(files: Sequence[Path]) -> list[Command]:
    return [[find_tool("ptxas") or "ptxas", "-arch=sm_90", file, "-o", os.devnull] for file in files]


class Benchmark:
    def __init__(self, corpus: Path, scratch: Path, cuxray: str | None) -> None:
        self._corpus, self._scratch, self._cuxray = corpus, scratch, cuxray

    def against_ptxas(self) -> Iterator[Row]:
        for library, name in LIBRARIES.items():
            files = ptx_files(self._corpus, library)
            ptxas, off, on = compare(assemble(files), check(*files, "--ptxas=off"), check(*files, "--ptxas=on"))
            yield f"{name}, `--ptxas off`: CPU time over ptxas's", "1x" * (name == "nvJPEG"), ratio(off.cpu, ptxas.cpu)
            yield f"{name}, `--ptxas on`", "2.3x" * (name == "nvJPEG"), ratio(on.cpu, ptxas.cpu)
            if self._cuxray:
                peer = cost_of([[self._cuxray, "report", file, "--json", "--no-cache"] for file in files])
                yield f"{name}, `cuxray report`", "", ratio(peer.cpu, ptxas.cpu)

    def against_nvcc(self) -> Iterator[Row]:
        files = sorted(FIRST_CONTACT.rglob("*.cu"))
        nvcc = [[find_tool("nvcc") or "nvcc", "-arch=sm_90", "-c", it, "-o", self._scratch / "out.o"] for it in files]
        built, own = compare(nvcc, [command for file in files for command in check(file)], rounds=2)
        yield "A cold check of each `.cu` file: CPU time over `nvcc -c`'s", "1.1x", ratio(own.cpu, built.cpu)

    def small_file(self) -> Iterator[Row]:
        file, imports = SAMPLES / "bank-conflict/bad.cu.ptx", "import click, json, numpy, pygments.lexer"
        python, ptxas, own = compare([[sys.executable, "-c", imports]], assemble([file]), check(file), rounds=15)
        yield "One small file, less ptxas: over the bare imports", "2.5x", ratio(own.wall - ptxas.wall, python.wall)

    def second_run(self) -> Iterator[Row]:
        for name, pattern in (("Numba", "*/bad.py"), ("CUDA", "*/bad.cu")):
            command = check(*sorted(SAMPLES.glob(pattern)), cache=True)
            first, (second,) = cost_of(command), compare(command)
            yield f"The {name} samples, second run over first", "0.1x", ratio(second.wall, first.wall)

    def numba_files(self) -> Iterator[Row]:
        folder = self._scratch / "numba"
        bare, own = compare([[sys.executable, *write_numba_project(folder, 20)]], check(folder, jobs=2), rounds=3)
        yield "20 Numba files: over compiling them in one process", "1.3x", ratio(own.wall, bare.wall)

    def two_jobs(self) -> Iterator[Row]:
        module = max(ptx_files(self._corpus, "nvjpeg13"), key=lambda file: file.stat().st_size)
        for name, path in (("nvJPEG 13's wheel", wheel(self._corpus, "nvjpeg13")), ("its largest module", module)):
            one, two = compare(check(path), check(path, jobs=2), rounds=3)
            yield f"Two jobs on {name}: speed over one job", "1.7x or more", ratio(one.wall, two.wall)

    def scaling(self) -> Iterator[Row]:
        for name, sizes in (("kernels", ((100, 30), (1000, 30))), ("length", ((1, 1000), (1, 10000)))):
            files = [write_module(self._scratch / f"{kernels}x{steps}.ptx", kernels, steps) for kernels, steps in sizes]
            small, large = compare(*(check(file, "--ptxas=off") for file in files), rounds=2)
            yield f"Ten times the {name}: time", "12x", ratio(large.cpu, small.cpu)
            yield f"Ten times the {name}: memory", "12x", ratio(large.megabytes, small.megabytes, "MB")

    def large_wheels(self) -> Iterator[Row]:
        for library, name in (("cupy", "CuPy"), ("xgboost", "xgboost")):
            cost = cost_of(check(wheel(self._corpus, library), "--ptxas=off", jobs=2))
            yield (
                f"{name}'s wheel, `--ptxas off`: largest process",
                "1 GB",
                f"{cost.megabytes:.0f} MB ({cost.wall:.0f} s)",
            )


ROWS: list[Callable[[Benchmark], Iterator[Row]]] = [
    Benchmark.against_ptxas,
    Benchmark.against_nvcc,
    Benchmark.small_file,
    Benchmark.second_run,
    Benchmark.numba_files,
    Benchmark.two_jobs,
    Benchmark.scaling,
    Benchmark.large_wheels,
]


def ratio(measured: float, reference: float, unit: str = "s") -> str:
    return f"{measured / reference:.2f}x ({measured:.3g} / {reference:.3g} {unit})"


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--cuxray", default=shutil.which("cuxray"), help="The peer; it wants cuobjdump and nvdisasm on PATH.")
@click.option("--row", "rows", type=click.IntRange(1, len(ROWS)), multiple=True, help="Only this group of rows.")
def main(folder: Path, cuxray: str | None, rows: tuple[int, ...]) -> None:
    # An installed package has its bytecode, and a checkout may not.
    compileall.compile_dir(Path(ptxlint.__file__).parent, quiet=1)
    click.echo("| Work | Target | Measured |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PTXLINT_CACHE_DIR"] = os.path.join(scratch, "cache")
        for number in rows or range(1, len(ROWS) + 1):
            for row in ROWS[number - 1](Benchmark(folder, Path(scratch), cuxray)):
                click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
