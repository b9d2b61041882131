"""What the syntax of a Python file says that it holds."""

import pytest

from ptxlint.inputs.python.evaluate.source import Source
from ptxlint.inputs.python.loader import defines_kernels
from ptxlint.inputs.python.numba.sites import find_sites

HEAD = "import numba\nfrom numba import cuda\n"
F = "def f(a):\n    a[cuda.grid(1)] = 1\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@cuda.jit\ndef add(a):\n    cuda.atomic.add(a, 0, 1)", "KERNEL add"),
        (f"@cuda.jit\n{F}@cuda.jit\ndef k(a):\n    f(a)", "KERNEL k, DEVICE f"),
        (f"@cuda.jit\n{F}@cuda.jit\ndef k(a):\n    f(a)\nf[1, 1](a)", "KERNEL f, KERNEL k"),
        ("@cuda.jit\ndef f(a):\n    return a", "DEVICE f"),
        (f"@cuda.jit(device=True)\n{F}", "DEVICE f"),
        (f"{F}g = cuda.jit(device=True)(f)", "DEVICE f"),
        (f"@numba.njit\n{F}", "DEVICE f"),
        (F, "BARE f"),
        (f"{F}k = cuda.jit(func_or_sig=f)", "KERNEL k"),
        (f"{F}def build(g):\n    return cuda.jit(g)", "APPLIED g, BARE f"),
        (f"@mine\n{F}", "WRAPPED f"),
        ("from numba.cuda import *\n@jit\ndef k(a):\n    pass", "KERNEL k"),
        ("from numba import jit\n@jit\ndef c(): pass\nfrom numba.cuda import jit\n@jit\ndef k(): pass", "KERNEL k"),
        ("from compat import gpu\n@gpu.jit\ndef k(a):\n    a[gpu.grid(1)] = 1", "KERNEL k"),
        ("@numba.vectorize(['f4(f4)'], target='cuda')\ndef u(x):\n    return x", "UFUNC u"),
        ("@cuda.reduce\ndef r(a, b):\n    return a + b", "REDUCTION r"),
        ("@numba.vectorize(['f4(f4)'], target='parallel')\ndef u(x):\n    return x", ""),
        ("from cupyx import jit\n@jit.rawkernel()\ndef k(a):\n    a[jit.threadIdx.x] = 1", ""),
        ("import jax\n@jax.jit\ndef k(a):\n    plot.grid(1)", ""),
        ("decorator = cuda.jit('void(f4[:])')", ""),
    ],
)
def test_sites(text, expected):
    assert ", ".join(f"{site.kind.name} {site.name}" for site in find_sites(Source("k.py", HEAD + text))) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("def make(cuda):\n    def f(a):\n        a[cuda.threadIdx.x] = 1", True),
        ("from numba import cuda\n@cuda.jit(device=True)\ndef f(): pass", True),
        ("from numba import cuda\n@cuda.jit\ndef broken(", True),
        ("exec(f'@cuda.jit\\ndef k({names}): pass')", True),
        ('"""Write\n@cuda.jit\nabove it."""', False),
        ("import torch\nx = torch.zeros(3).cuda()", False),
    ],
)
def test_which_files_a_folders_check_takes(project, text, expected):
    (project / "k.py").write_text(text)
    assert defines_kernels("k.py") == expected
