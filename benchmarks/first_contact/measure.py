"""Profile the kernels on an sm_90 GPU and write truth.json: `python -m benchmarks.first_contact.measure`."""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import cupy

from benchmarks.first_contact import instrument
from benchmarks.first_contact.launches import LAUNCHES, Data
from benchmarks.gpu.kernels import Kernel, Launch, assemble, describe_machine, entry_name
from benchmarks.gpu.profiler import Executed, profile
from samples.regenerate import ptx_path

HERE = Path(__file__).resolve().parent
WORK = HERE.parents[1] / "build" / "first_contact"
SOURCES = [HERE / "kernels" / name for name in LAUNCHES]
PROFILED_BUILDS = ("plain", "exits")

Lines = defaultdict[int, dict[str, Any]]


def cubin(source: Path, build: str) -> Path:
    return WORK / f"{source.name}.{build}.cubin"


def build_all(source: Path) -> None:
    ptx = ptx_path(source).read_text()
    plain = assemble(ptx, cubin(source, "plain"))
    cubin(source, "exits").write_bytes(instrument.with_exits_as_branches(plain.read_bytes(), entry_name(ptx)))
    assemble(instrument.with_probes(ptx), cubin(source, "probes"))


def add(line: dict[str, Any], key: str, **counts: int) -> None:
    line.setdefault(key, Counter()).update(counts)


def add_profile(lines: Lines, source: Path, plain: list[Executed], exits: list[Executed]) -> None:
    entry = entry_name(ptx_path(source).read_text())
    numbers = instrument.sass_source_lines(cubin(source, "plain"), entry, source.name)
    for number, ran, patched in zip(numbers, plain, exits, strict=True):
        if not ran.warps:
            continue
        line = lines[number]
        totals = {"inst": ran.warps, "thread_inst": ran.lanes, "thread_inst_pred_on": ran.lanes_predicated_on}
        line.update({key: line.get(key, 0) + count for key, count in totals.items()})
        if instrument.CONDITIONAL_SASS.match(ran.text):
            counted = patched if "EXIT" in ran.text else ran
            add(line, "branch", executed=counted.warps, divergent=counted.divergent)
        if ran.ideal_sectors:
            add(line, "global", requests=ran.warps, sectors=ran.sectors, ideal_sectors=ran.ideal_sectors)
        if ran.ideal_wavefronts:
            add(line, "shared", requests=ran.warps, wavefronts=ran.wavefronts, ideal_wavefronts=ran.ideal_wavefronts)


def add_probes(lines: Lines, source: Path, launch: Launch) -> None:
    ptx = ptx_path(source).read_text()
    branches, numbers = instrument.conditional_branches(ptx), instrument.source_lines(ptx, source.name)
    kernel = Kernel(source, cubin(source, "probes"), launch)
    kernel.run()
    counts = cupy.ndarray((len(branches), 2), cupy.uint64, kernel.module.get_global(instrument.PROBE_COUNTS)).get()
    for branch, (executed, divergent) in zip(branches, counts.tolist(), strict=True):
        lines[numbers[branch]]["ptx_branch"] = True
        add(lines[numbers[branch]], "ptx_probe", executed=executed, divergent=divergent)


def truth_of(source: Path, launch: Launch, plain: list[Executed], exits: list[Executed]) -> dict[str, Any]:
    lines: Lines = defaultdict(dict)
    add_profile(lines, source, plain, exits)
    add_probes(lines, source, launch)
    return {
        "file": ptx_path(source).name,
        "source": source.name,
        "kernel": entry_name(ptx_path(source).read_text()),
        "block": (*launch.block, 1, 1)[:3],
        "grid": (*launch.grid, 1, 1)[:3],
        "lines": {number: lines[number] for number in sorted(lines) if number},
    }


def launch_all() -> None:
    for source in SOURCES:
        launch = LAUNCHES[source.name](Data())
        for build in PROFILED_BUILDS:
            Kernel(source, cubin(source, build), launch).run()


def measure() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    for source in SOURCES:
        build_all(source)
    profiles = profile(["benchmarks.first_contact.measure", "--launch-only"], WORK / "kernels.ncu-rep")
    kernels = [
        json.dumps(truth_of(source, LAUNCHES[source.name](Data()), plain, exits))
        for source, plain, exits in zip(SOURCES, profiles[::2], profiles[1::2], strict=True)
    ]
    (HERE / "truth.json").write_text("[\n" + ",\n".join(kernels) + "\n]\n")
    print(f"Measured {len(kernels)} kernels:", *describe_machine().values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launch-only", action="store_true", help=argparse.SUPPRESS)
    if parser.parse_args().launch_only:
        launch_all()
    else:
        measure()
