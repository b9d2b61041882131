"""Fills FOLDER with production PTX: FOLDER/NAME/*.ptx for each library, and the wheels in FOLDER/wheels.

    python benchmarks/corpus.py FOLDER [NAME ...]

The names are nvjpeg11, nvjpeg13, cub, cupy and xgboost; the default is all (280 MB to download, 200 MB of PTX). A
library that FOLDER already has is left alone. NVIDIA's wheels are proprietary, so keep FOLDER out of the repository.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from ptxlint.core.settings import Settings
from ptxlint.inputs.load import load
from ptxlint.inputs.unit import Problem, Unit

WHEELS = {
    "nvjpeg11": "nvidia-nvjpeg-cu11==11.9.0.86",
    "nvjpeg13": "nvidia-nvjpeg==13.2.3.58",
    "cupy": "cupy-cuda12x==14.2.0",
    "xgboost": "xgboost==3.2.0",
}
LIBRARIES = ("nvjpeg11", "nvjpeg13", "cub", "cupy", "xgboost")
CUB_SOURCES = Path(__file__).parent / "cub"

# The same wheels on every machine: they are read, never installed.
_PLATFORMS = ("manylinux1_x86_64", "manylinux2014_x86_64", "manylinux_2_28_x86_64")
_DOWNLOAD = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--python-version=3.11"]


def ptx_files(folder: Path, library: str) -> list[Path]:
    """The PTX of one library, which is made first if `folder` lacks it."""
    target = folder / library
    if not target.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        # An interrupted run must not leave a folder that looks complete.
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
            partial = Path(scratch, library)
            partial.mkdir()
            for name, text in _modules(folder, library):
                (partial / f"{name}.ptx").write_text(text, encoding="utf-8")
            partial.rename(target)
    return sorted(target.glob("*.ptx"))


def wheel(folder: Path, library: str) -> Path:
    """The wheel of one library, which is downloaded first if `folder` lacks it."""
    name, version = WHEELS[library].split("==")
    wheels, pattern = folder / "wheels", f"{name.replace('-', '_')}-{version}-*.whl"
    if not any(wheels.glob(pattern)):
        platforms = [f"--platform={platform}" for platform in _PLATFORMS]
        command = [sys.executable, "-m", "pip", *_DOWNLOAD, *platforms, f"--dest={wheels}", WHEELS[library]]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise click.ClickException(f"pip could not download {WHEELS[library]}:\n{result.stderr}")
    return min(wheels.glob(pattern))


def _modules(folder: Path, library: str) -> Iterator[tuple[str, str]]:
    if library == "cub":
        for source in sorted(CUB_SOURCES.glob("*.cu")):
            yield from ((source.stem, text) for text in _texts(source))
    else:
        yield from ((f"{number:02}", text) for number, text in enumerate(_texts(wheel(folder, library)), 1))


def _texts(path: Path) -> Iterator[str]:
    for loaded in load(str(path), Settings()):
        if isinstance(loaded, Unit):
            yield loaded.text
        elif isinstance(loaded, Problem) and path.suffix == ".cu":
            raise click.ClickException(loaded.message)
        elif isinstance(loaded, Problem):
            click.echo(loaded.message, err=True)  # A wheel can have kernels as machine code only.


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("libraries", nargs=-1, type=click.Choice(LIBRARIES), metavar="[NAME]...")
def main(folder: Path, libraries: tuple[str, ...]) -> None:
    for library in libraries or LIBRARIES:
        files = ptx_files(folder, library)
        click.echo(f"{library}: {len(files)} modules, {sum(path.stat().st_size for path in files) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
