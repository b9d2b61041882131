"""Run every form on an sm_90 GPU, and save its results: `python -m benchmarks.gpu.opcodes.record FOLDER`."""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cupy
import numpy as np

from benchmarks.gpu.opcodes.catalogue import command_line, forms_of
from benchmarks.gpu.opcodes.forms import BLOCK, CELL_BYTES, Form
from benchmarks.gpu.opcodes.operands import THREADS, Words


def assemble(ptx: str, cubin: Path) -> Path | None:
    source = cubin.with_suffix(".ptx")
    source.write_text(ptx)
    ended = subprocess.run(["ptxas", "-arch=sm_90", str(source), "-o", str(cubin)], check=False)
    return cubin if ended.returncode == 0 else None


def run(form: Form, cubin: Path) -> Words:
    results = cupy.zeros(form.results_shape, np.uint64)
    cells = cupy.zeros(THREADS * CELL_BYTES, np.uint8)
    kernel = cupy.RawModule(path=str(cubin)).get_function(form.kernel)
    kernel((THREADS // BLOCK,), (BLOCK,), (cupy.asarray(form.operands), results, cells))
    return np.asarray(results.get())


def record(forms: list[Form], work: Path) -> dict[str, Words]:
    modules = list(dict.fromkeys(form.ptx for form in forms))
    with ThreadPoolExecutor() as pool:
        paths = [work / f"{number}.cubin" for number in range(len(modules))]
        cubins = dict(zip(modules, pool.map(assemble, modules, paths), strict=True))
    recorded = {}
    for form in forms:
        if cubin := cubins[form.ptx]:
            recorded[form.key] = run(form, cubin)
        else:
            print(f"ptxas refuses {form.name}")
    return recorded


def main() -> None:
    arguments = command_line(__doc__).parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    card = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    with tempfile.TemporaryDirectory() as work:
        for table in arguments.tables:
            folder = Path(work, table)
            folder.mkdir()
            recorded = record(forms_of(table, arguments.seed), folder)
            np.savez_compressed(arguments.folder / f"{table}.npz", allow_pickle=False, **recorded)
            print(f"{table}: {len(recorded)} forms on {card}", flush=True)


if __name__ == "__main__":
    main()
