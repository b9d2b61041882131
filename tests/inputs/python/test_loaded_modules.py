"""A launch counts wherever it stands, however a helper loads and keeps the module."""

from pathlib import Path
from textwrap import dedent

import pytest

import ptxlint

BLEND = """\
extern "C" __global__ void blend(const float* in, float* out, int step, int taps, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float s = 0.f;
    for (int k = 0; k < taps; ++k) s += in[i * step + k];
    out[i] = s;
}
"""
HEAD = """\
import functools
from pathlib import Path
import cupy as cp
def text(name):
    return (Path(__file__).parent / f"{name}.cu").read_text()
"""
LOADERS = {
    "a module": ("def get(name): return cp.RawModule(code=text(name))", 'get("blend").get_function("blend")'),
    "a memoized function": (
        """
        @functools.cache
        def module_of(name): return cp.RawModule(code=text(name))
        def get(file, name): return module_of(file).get_function(name)
        """,
        'get("blend", "blend")',
    ),
    "a dictionary of kernels": (
        """
        _kernels = {}
        def get(name):
            if name not in _kernels:
                _kernels[name] = cp.RawKernel(text(name), name)
            return _kernels[name]
        """,
        'get("blend")',
    ),
    "a dictionary of modules": (
        """
        _modules = {}
        def get(name):
            module = _modules.get(name)
            if module is None:
                module = _modules[name] = cp.RawModule(code=text(name))
            return module
        """,
        'get("blend").get_function("blend")',
    ),
    "a lazy global": (
        """
        _module = None
        def get():
            global _module
            if _module is None:
                _module = cp.RawModule(code=text("blend"))
            return _module
        """,
        'get().get_function("blend")',
    ),
    "a table by name": (
        """
        def get(file, names):
            module = cp.RawModule(code=text(file))
            return {name: module.get_function(name) for name in names}
        """,
        'get("blend", ["blend"])["blend"]',
    ),
    "a constant": (
        """
        _module = cp.RawModule(code=text("blend"))
        get = {"smooth": _module.get_function("blend")}
        """,
        'get["smooth"]',
    ),
    "a class": (
        """
        class get:
            def __init__(self, name): self.module = cp.RawModule(code=text(name))
            def function(self, name): return self.module.get_function(name)
        """,
        'get("blend").function("blend")',
    ),
}


def launching(kernel, step):
    return f"def smooth(a, out):\n    {kernel}(((out.size + 127) // 128,), (128,), (a, out, {step}, 8, out.size))\n"


def check(files):
    for name, text in {"blend.cu": BLEND, **files}.items():
        Path(name).write_text(text)
    report = ptxlint.check(".", cache=False, jobs=1, ptxas="off", select=["uncoalesced-access"])
    assert not report.errors, report.errors
    return report


@pytest.mark.parametrize("form", LOADERS)
def test_a_launch_in_another_file_settles_the_stride(project, form):
    loader, kernel = LOADERS[form]
    report = check({"loader.py": HEAD + dedent(loader), "use.py": f"from loader import get\n{launching(kernel, 1)}"})
    assert (report.findings, report.skipped) == ([], [])


@pytest.mark.parametrize(("local", "has_finding"), [("", False), (", kernel", True)])
def test_a_kernel_that_another_function_makes_global_is_followed_unless_a_local_hides_it(project, local, has_finding):
    init = 'def init():\n    global kernel\n    kernel = cp.RawModule(code=text("blend")).get_function("blend")\n'
    use = launching("kernel", 1).replace("out):", f"out{local}):")
    assert bool(check({"use.py": f"{HEAD}kernel = None\n{init}{use}"}).findings) == has_finding


def test_a_stride_that_a_launch_two_imports_away_gives_is_reported(project):
    loader, kernel = LOADERS["a module"]
    files = {"loader.py": HEAD + loader, "filters.py": f"from loader import get\nblend = {kernel}\n"}
    (finding,) = check({**files, "use.py": f"import filters\n{launching('filters.blend', 64)}"}).findings
    assert (finding.path, finding.line, finding.assumes) == ("blend.cu", 5, ("block is 128x1x1",))


def test_a_launch_in_the_loaders_own_file_settles_it_too(project):
    loader, kernel = LOADERS["a dictionary of kernels"]
    assert check({"loader.py": HEAD + dedent(loader) + launching(kernel, 1)}).findings == []


def test_with_no_launch_the_kernels_own_file_is_still_reported(project):
    loader, kernel = LOADERS["a module"]
    report = check({"loader.py": HEAD + loader, "use.py": f"from loader import get\nblend = {kernel}\n"})
    assert [finding.input for finding in report.findings] == ["blend.cu"]
    assert len(report.skipped) == 1


def test_another_files_launch_is_not_given_to_the_text_of_a_default(project):
    loader = """
        def get(size=32):
            return cp.RawKernel(f'''extern "C" __global__ void fill(float* a) {{
                __shared__ float row[{size}];
                row[threadIdx.x] = 1;
                __syncthreads();
                a[threadIdx.x] = row[0];
            }}''', "fill")
        """
    Path("loader.py").write_text(HEAD + dedent(loader))
    Path("use.py").write_text("from loader import get\ndef fill(a): get(256)((1,), (256,), (a,))\n")
    assert ptxlint.check(".", cache=False, jobs=1, ptxas="off", select=["out-of-bounds"]).findings == []
