"""Nsight Compute's counters for each machine instruction."""

import csv
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Executed(NamedTuple):
    """One SASS instruction, with its counts over a launch."""

    text: str
    space: str
    """The memory that it touched, such as `Global` or `Shared`."""
    warps: int
    lanes: int
    lanes_predicated_on: int
    divergent: int
    sectors: int
    ideal_sectors: int
    local_sectors: int
    wavefronts: int
    ideal_wavefronts: int


# ncu leaves out the columns of a kind of memory that a kernel never touches.
COLUMNS = {
    "warps": "Instructions Executed",
    "lanes": "Thread Instructions Executed",
    "lanes_predicated_on": "Predicated-On Thread Instructions Executed",
    "divergent": "Divergent Branches",
    "sectors": "L2 Theoretical Sectors Global",
    "ideal_sectors": "L2 Theoretical Sectors Global Ideal",
    "local_sectors": "L2 Theoretical Sectors Local",
    "wavefronts": "L1 Wavefronts Shared",
    "ideal_wavefronts": "L1 Wavefronts Shared Ideal",
}


def profile(module_and_arguments: list[str], report: Path) -> list[list[Executed]]:
    """Run `python -m ...` under ncu, and return the instructions of each launch in order."""
    options = ["--clock-control", "none", "--section", "SourceCounters", "--force-overwrite", "--export", str(report)]
    command = ["ncu", *options, sys.executable, "-m", *module_and_arguments]
    with report.with_suffix(".log").open("w") as log:
        subprocess.run(command, stdout=log, check=True)
    return read_report(report)


def read_report(report: Path) -> list[list[Executed]]:
    command = ["ncu", "--import", str(report), "--page", "source", "--print-source", "sass", "--csv"]
    table = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [
        [_executed(row) for row in csv.DictReader(launch.splitlines()[1:])]
        for launch in table.split('"Kernel Name"')[1:]
    ]


def _executed(row: dict[str, str]) -> Executed:
    counts = {field: int(row.get(column, "0")) for field, column in COLUMNS.items()}
    return Executed(text=row["Source"].strip(), space=row["Address Space"], **counts)
