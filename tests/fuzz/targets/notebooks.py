"""Notebooks with magics, cells of CUDA C++ and strings."""

import json

from tests.fuzz.checking import check_files
from tests.fuzz.damage import damaged_json

_KERNEL = "__global__ void k(float* a) {\n  a[threadIdx.x * 32] = 1;\n}"
_NOTEBOOKS = (
    [f'%%cuda -c "-O3 -DN=4"\n{_KERNEL}\nint main() {{ k<<<1, 96>>>(0); }}', f"%%bash\ncat <<E\n{_KERNEL}\nE"],
    [
        f"%%writefile inc/a.cuh\n{_KERNEL}  // ptxlint: ignore[memory]",
        '%%writefile k.cu\n#include "inc/a.cuh"',
        f"# @title More\n\n%%writefile -a k.cu\n{_KERNEL}",
        "!nvcc -DSTEP=32 \\\n  -o k k.cu && ./k",
        f'%%cuda_group_save -n "b.cu" -g shared\n{_KERNEL}',
    ],
    [
        "!pip install \\\n cupy\nimport cupy\nif colab:\n    %cd /content\nfiles = !ls\ncupy??",
        f'%%time\nk = cupy.RawKernel("""\n{_KERNEL}""", "k")\n%timeit -n 10 k((4,), (64,), (a,))',
        "%%writefile other.py\n  x = 1",
    ],
)
_WORDS = ("%%", "%time ", "!", "%%file", "-a", "--name", ".", "..", "inc", "k.cu", "k.cu/a.cuh", "a.py", "\\", "?")


def seeds():
    def stored(cells, split):
        outputs = [{"text": ['"source": [\n'], "data": {"source": "{"}}]
        code = [{"cell_type": "code", "outputs": outputs, "source": split(cell)} for cell in cells]
        return json.dumps({"cells": [{"cell_type": "markdown", "source": "# A"}, *code], "nbformat": 4}, indent=1)

    return [stored(cells, split) for cells in _NOTEBOOKS for split in (str, lambda cell: cell.splitlines(True))]


def mutated(text, random):
    return damaged_json(text, random, _WORDS)


def check(text):
    check_files({"k.ipynb": text})
