"""Run every form on the executor, against what `record` saved: `python -m benchmarks.gpu.opcodes.compare FOLDER`."""

import sys
from argparse import Namespace
from collections import Counter
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from benchmarks.gpu.opcodes.catalogue import command_line, forms_of
from benchmarks.gpu.opcodes.forms import BLOCK, CELL_BYTES, Bound, Form
from benchmarks.gpu.opcodes.operands import THREADS, Kind, Words
from ptxlint.execute.binding import Device
from ptxlint.execute.translate import Linked
from ptxlint.ptx.reader import read_module


@lru_cache(maxsize=1)
def linked(ptx: str) -> Linked:
    return Linked([read_module(ptx, "form.ptx")])


def execute(form: Form, block: int) -> Words | str:
    """The results, or why there are none."""
    device = Device()
    empty = np.zeros(form.results_shape, np.uint64).tobytes()
    sources, results, cells = map(device.upload, (form.operands.tobytes(), empty, bytes(THREADS * CELL_BYTES)))
    parameters = [address.to_bytes(8, "little") for address in (sources, results, cells)]
    module = device.load(linked(form.ptx))
    execution = module.launch(form.kernel, grid=(THREADS // block, 1, 1), block=(block, 1, 1), parameters=parameters)
    if execution.ending != "finished":
        return f"{execution.ending}: {execution.reason}"
    return np.frombuffer(device.read(results, len(empty)), np.uint64).reshape(form.results_shape)


def elements(words: Words, kind: Kind) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The floats that each word holds, and their ranks among the values of their type."""
    count = 2 if kind.name.endswith("x2") else 1
    width = kind.bits // count
    bits = np.stack([words >> np.uint64(width * element) for element in range(count)], axis=1).astype(f"u{width // 8}")
    values = (bits.astype(np.uint32) << 16).view(np.float32) if "bf16" in kind.name else bits.view(f"f{width // 8}")
    magnitudes = (bits & ((1 << width - 1) - 1)).astype(np.int64)
    return values.astype(np.float64), np.where(np.signbit(values), -magnitudes, magnitudes)


def is_within(bound: Bound, kind: Kind, ours: Words, theirs: Words) -> NDArray[np.bool_]:
    with np.errstate(invalid="ignore", over="ignore"):
        (values, ranks), (expected, expected_ranks) = elements(ours, kind), elements(theirs, kind)
        is_near = (abs(ranks - expected_ranks) <= bound.ulps) | (abs(values - expected) <= bound.absolute)
    agrees = np.where(np.isnan(values) | np.isnan(expected), np.isnan(values) & np.isnan(expected), is_near)
    return np.asarray(agrees.all(axis=1))


def differs(form: Form, ours: Words, theirs: Words) -> NDArray[np.bool_]:
    if form.bound is None:
        return np.asarray((ours != theirs).any(axis=1))
    return ~is_within(form.bound, form.results[0], ours[:, 0], theirs[:, 0])


def compare(form: Form, theirs: Words, shown: int) -> int:
    """Print and count the threads whose results differ."""
    wrong: dict[int, Words] = {}
    # One lane's NaN takes its whole warp off a fast path, so each thread also runs alone.
    for block in (BLOCK,) if form.needs_warp else (BLOCK, 1):
        ours = execute(form, block)
        if isinstance(ours, str):
            print(f"{form.name}: {ours}")
            return THREADS
        wrong |= {int(thread): ours[thread] for thread in np.flatnonzero(differs(form, ours, theirs))}
    if wrong:
        print(f"{form.name}: {len(wrong)} of {THREADS} differ")
    for thread in list(wrong)[:: max(1, len(wrong) // max(shown, 1))][:shown]:
        sources, result, expected = (
            " ".join(f"{word:x}" for word in row) for row in (form.operands[thread], wrong[thread], theirs[thread])
        )
        print(f"    {sources} gives {result}, on the GPU {expected}")
    return len(wrong)


def compare_table(table: str, arguments: Namespace) -> bool:
    recorded = np.load(arguments.folder / f"{table}.npz")
    forms: Counter[str] = Counter()
    agreeing: Counter[str] = Counter()
    mismatches: Counter[str] = Counter()
    is_complete = True
    for form in forms_of(table, arguments.seed):
        if arguments.only not in form.name:
            continue
        if form.key not in recorded:
            print(f"{form.name}: not recorded")
            is_complete = False
            continue
        standard = "bit for bit" if form.bound is None else "within a bound"
        wrong = compare(form, recorded[form.key], arguments.show)
        forms[standard] += 1
        agreeing[standard] += wrong == 0
        mismatches[standard] += wrong
    for standard, count in forms.items():
        print(
            f"{table}, {standard}: {agreeing[standard]} of {count} forms agree; "
            f"{mismatches[standard]:,} of {count * THREADS:,} operand sets differ"
        )
    return is_complete and agreeing == forms


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument("--only", default="", help="text that a form's name must hold")
    parser.add_argument("--show", type=int, default=3, help="examples for each form that differs")
    arguments = parser.parse_args()
    outcomes = [compare_table(table, arguments) for table in arguments.tables]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
