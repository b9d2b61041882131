"""Compare two outputs of `programs/textures.cu`: `python -m benchmarks.gpu.textures FROM_THE_GPU FROM_PTXLINT`."""

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Samples(NamedTuple):
    places: NDArray[np.float32]
    results: NDArray[np.uint32]


def read_cases(path: Path) -> dict[str, Samples]:
    """Each case is a name, texels, places and results. Each of those follows its length."""
    rest, fields = memoryview(path.read_bytes()), []
    while rest:
        end = 4 + int.from_bytes(rest[:4], "little")
        fields.append(bytes(rest[4:end]))
        rest = rest[end:]
    return {
        name.decode(): Samples(
            np.frombuffer(places, np.float32).reshape(-1, 4), np.frombuffer(results, np.uint32).reshape(-1, 4)
        )
        for name, places, results in zip(fields[::4], fields[2::4], fields[3::4], strict=True)
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("theirs", type=Path)
    parser.add_argument("ours", type=Path)
    parser.add_argument("--show", type=int, default=1, help="examples for each case that differs")
    arguments = parser.parse_args()
    theirs, ours = read_cases(arguments.theirs), read_cases(arguments.ours)
    agreeing = differing = 0
    for name, (places, expected) in theirs.items():
        results = ours[name].results if name in ours else ~expected
        wrong = np.flatnonzero((results != expected).any(axis=1))
        agreeing += len(wrong) == 0
        differing += len(wrong)
        if len(wrong):
            print(f"{name}: {len(wrong)} of {len(places)} differ")
        for sample in wrong[: arguments.show]:
            result, wanted = (texels[sample].view(np.float32).tolist() for texels in (results, expected))
            print(f"    {places[sample].tolist()} gives {result}, on the GPU {wanted}")
    samples = sum(len(case.places) for case in theirs.values())
    print(f"{agreeing} of {len(theirs)} cases agree bit for bit; {differing:,} of {samples:,} samples differ")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
