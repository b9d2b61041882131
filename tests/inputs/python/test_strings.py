"""CUDA C++ in Python strings. CuPy, PyCUDA and torch are not installed, and need not be."""

import re
from pathlib import Path
from textwrap import dedent

import pytest

import ptxlint
from ptxlint.core.settings import Settings
from ptxlint.inputs.load import load
from ptxlint.inputs.unit import Unit

RULE = "uncoalesced-access"
PICK = """\
extern "C" __global__ void pick(const float* a, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = a[i * STEP];  // here
}
"""


def check(text, *others, **options):
    Path("k.py").write_text(dedent(text))
    return ptxlint.check(["k.py", *others], **{"cache": False, "jobs": 1, "ptxas": "off", "select": [RULE], **options})


def marked(*paths):
    return {
        (path, number)
        for path in paths
        for number, line in enumerate(Path(path).read_text().splitlines(), 1)
        if re.search(r"(//|#) here", line)
    }


def places(report):
    assert not report.errors, report.errors
    return {(finding.path, finding.line) for finding in report.findings}


def launches(text):
    Path("k.py").write_text(dedent(text))
    units = [each for each in load("k.py", Settings()) if isinstance(each, Unit)]
    return [{entry: hints.launches for entry, hints in unit.hints.items()} for unit in units]


def test_findings_fall_on_the_lines_where_each_piece_was_written(project):
    Path("pieces.py").write_text(
        'HELPER = """\n__device__ float get(const float* a, int i) {\n  return a[i * 64];  // here\n}"""\n'
    )
    Path("on_disk.txt").write_text("// A comment.\n" + PICK)
    report = check(r'''
        import cupy as cp
        from pathlib import Path
        from pieces import HELPER

        NAMED = """
        extern "C" __global__ void {name}(const float* a, float* out) {{
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            out[i] = a[i * {step}];
        }}"""
        FAULTY = """
        extern "C" __global__ void second(const float* a, float* out) {{
            int i = blockIdx.x * blockDim.x + threadIdx.x;
        #define FAR(index) \\
            (index * {step})
            /* A comment
               of two lines. */
            out[i] = a[FAR(i)];  // here
        }}"""
        cp.RawKernel(NAMED.format(name="first", step=1), "first")
        cp.RawModule(code=FAULTY.format(step=32) + HELPER + (
            'extern "C" __global__ void third(float* a) {'
            "  a[threadIdx.x * 32] = 0;"  # here
            "  a[threadIdx.x + 99999] = get(a + 9999, threadIdx.x);"
            "}"
        ))
        cp.RawKernel(Path(__file__).with_name("on_disk.txt").read_text(), "pick", options=("-DSTEP=32", "--std=c++11"))
    ''')
    assert places(report) == marked("k.py", "pieces.py", "on_disk.txt")
    assert (len(report.kernels), report.skipped) == (4, [])


def test_what_nvrtc_and_old_toolkits_accept_is_accepted(project):
    report = check('''
        from cupy import RawModule
        from pycuda.compiler import SourceModule
        RawModule(code="""
        typedef long long int64_t;
        float twice(float x) { return 2 * x; }
        template <int N> __global__ void step(float* a) { a[(int64_t)threadIdx.x * N] = twice(a[0]); }  // here
        template <int N> __global__ void unused(float* a) {}
        """, name_expressions=["step<32>"])
        SourceModule("""
        texture<unsigned char, 2> image;
        __global__ void copy(float* a) { a[threadIdx.x] = tex2D(image, threadIdx.x, 0.5f); }
        """)
    ''')
    assert places(report) == marked("k.py")
    assert ([each.name for each in report.kernels][1:], [each.line for each in report.skipped]) == (["copy"], [8])


def test_a_suppression_works_inside_the_string(project):
    code = PICK.replace("STEP", "32").replace("// here", f"// ptxlint: ignore[{RULE}] sampled")
    report = check(f'import cupy\ncupy.RawKernel("""\n{code}""", "pick")', min_severity="note")
    assert (len(report.kernels), places(report)) == (1, set())


def test_launches_are_read_from_each_librarys_calls(project):
    cupy, pycuda = launches("""
        import cupy as cp, numpy as np
        from pycuda.compiler import SourceModule
        CODE = 'extern "C" { __global__ void f(float* a, int n) {} __global__ void g() {} }'
        f, g = cp.RawKernel(CODE, "f"), cp.RawKernel(CODE, "g")
        f((4,), (16, 8), (a, np.int32(7)), shared_mem=512)
        g(block=(threads,), grid=(1,), args=())
        module = SourceModule("__global__ void h(float* a, int n) {}")
        module.get_function("h")(a, np.int32(3), block=(64, 1, 1))
        module.get_function("h").prepare("Pi").prepared_call((2, 2), (32, 1, 1), a, 5)
    """)
    assert [(each.block, each.grid, each.shared_bytes, each.arguments) for each in cupy["f"] + pycuda["h"]] == [
        ((16, 8, 1), (4, 1, 1), 512, (None, 7)),
        ((64, 1, 1), (1, 1, 1), 0, (None, 3)),
        ((32, 1, 1), (2, 2, 1), 0, (None, 5)),
    ]
    assert [each.block for each in cupy["g"]] == [(None, 1, 1)]


def test_a_launch_belongs_only_to_the_text_that_was_made_for_it(project):
    found = launches("""
        import cupy as cp
        def run(size):
            kernel = cp.RawKernel('extern "C" __global__ void f%d() {}' % size, "f%d" % size)
            cp.RawKernel(f'extern "C" __global__ void g(int* a) {{ a[{size}] = 0; }}', "g")((1,), (size,), ())
        run(32)
        run(64)
        for size in (128, 256):
            cp.RawKernel(f'extern "C" __global__ void h(int* a) {{ a[{size}] = 0; }}', "h")((1,), (size,), ())
    """)
    blocks = [(name, [each.block[0] for each in unit[name]]) for unit in found for name in unit if name in "gh"]
    assert blocks == [("g", [32]), ("g", [64]), ("h", [None]), ("h", [None])]


def test_a_finding_that_rests_on_an_unknown_value_is_a_note(project):
    report = check(
        '''
        import cupy as cp
        def make(array):
            return cp.RawKernel(f"""
            extern "C" __global__ void f({cp.dtype(array.dtype).name}* a, float* b, float* c) {{
                a[threadIdx.x * 64] = 1;  // here
                if ({array.shape[1]} > 8) b[threadIdx.x * 64] = 2;
            }}""", "f")
        ''',
        min_severity="note",
    )
    assert not report.errors
    assert [(each.line, each.severity) for each in report.findings] == [(6, "warning"), (7, "note")]
    assert "array.shape[1]" in " ".join(report.findings[0].assumes)


@pytest.mark.parametrize("placeholder", ["${step}", "%(step)d", "{{ step }}"])
def test_a_template_that_something_else_fills_in_is_checked_with_guesses(project, placeholder):
    code = PICK.replace("STEP", f"32 * {placeholder}")
    assert places(check(f'import absent\nkernel = absent.build("""\n{code}""")')) == marked("k.py")


def test_a_placeholder_on_the_first_line_stands_for_includes(project):
    code = PICK.replace("STEP", "32")
    assert places(check(f'import absent\nkernel = absent.build("""\n$header\n{code}""")')) == marked("k.py")


def test_what_cannot_be_compiled_is_named_and_the_rest_is_checked(project):
    report = check(f'''
import cupy as cp, our_generator
broken = cp.RawKernel("""
__global__ void broken(float* a) {{
    a[0] = undeclared;
}}""", "broken")
made = cp.RawModule(code=our_generator.code())
sound = cp.RawKernel("""{PICK.replace("STEP", "1")}""", "pick")
def helper(code):
    return cp.RawModule(code=code)
PIECE = "__global__ void piece(Real* a) {{}}"
''')
    made, broken = sorted((each.message for each in report.errors), reverse=True)
    assert re.match(r"k\.py:3: kernel `broken` was not checked: .*k\.py:5: .*undeclared", broken)
    assert "ptxlint-" not in broken
    assert made.startswith("k.py:7: kernel `made`")
    assert "our_generator" in made
    assert ([each.name for each in report.kernels], sorted(each.line for each in report.skipped)) == (
        ["pick"],
        [14, 15],
    )


def test_elementwise_kernels(project):
    report = check(
        """
        import cupy as cp, numpy as np
        from pycuda.elementwise import ElementwiseKernel
        pick = cp.ElementwiseKernel(
            "raw T x, T scale, int32 n", "T y",
            "y = scale * x[i * 32 + n];",  # here
            "pick")
        pick(cp.zeros(4096, dtype=cp.float32), 2.0, 64)
        gather = cp.ElementwiseKernel("raw T x, I j, raw T shift", "T y", "y = 0.3 * x[j] + shift", "gather")
        ElementwiseKernel("float *a, float *b",
            "b[i] = a[32 * i]",  # here
            "sample")
        """,
        select=[RULE, "fp64-promotion"],
    )
    assert (places(report), len(report.kernels)) == (marked("k.py"), 3)


TORCH = '''
from torch.utils.cpp_extension import load_inline
SOURCE = """
#include <torch/types.h>
__global__ void pick_kernel(const float* a, float* out) {
    out[threadIdx.x] = a[threadIdx.x * STEP];  // here
}
torch::Tensor pick(torch::Tensor a) {
    pick_kernel<<<1, 64>>>(a.data_ptr<float>(), a.data_ptr<float>());
    return a;
}"""
load_inline("pick", "torch::Tensor pick(torch::Tensor);", [SOURCE], extra_cuda_cflags=["-O3 -DSTEP=32"])
load_inline("on_cpu", cpp_sources="int f() { return 1; }")
'''


def test_load_inline_and_its_launch_are_read_without_torch(project):
    report = check(TORCH)
    assert "256" not in " ".join(report.findings[0].assumes)
    assert (places(report), report.skipped) == (marked("k.py"), [])


def test_a_template_whose_host_code_does_not_compile_costs_no_other_kernel(project):
    template = "template <typename T> __global__ void generic(T* a) {}\ntorch::Tensor pick"
    report = check(TORCH.replace("torch::Tensor pick", template, 1).replace("<torch/types.h>", "<torch/absent.h>"))
    assert ([each.line for each in report.findings], [each.message[:7] for each in report.errors]) == ([6], ["k.py:8:"])


def test_a_file_is_found_beside_the_script_that_opens_it(project):
    Path("app").mkdir()
    Path("app/pick.cu").write_text(PICK.replace("STEP", "32"))
    Path("app/run.py").write_text('import cupy\ncupy.RawKernel(open("pick.cu").read(), "pick")')
    assert places(check("", "app/run.py")) == marked("app/pick.cu")


@pytest.mark.parametrize(
    "read",
    [
        'importlib.resources.files("library").joinpath("kernels", "pick.cu").read_text()',
        'pkgutil.get_data("library", "kernels/pick.cu").decode()',
    ],
)
def test_a_template_among_a_packages_resources_is_checked_as_python_fills_it_in(project, read):
    Path("library/kernels").mkdir(parents=True)
    Path("library/__init__.py").touch()
    Path("library/kernels/pick.cu").write_text(PICK + "#ifdef MORE\n__global__ void more() {}\n#endif\n")
    Path("library/kernels/broken.cu").write_text(PICK)
    Path("library/run.py").write_text(
        f'import cupy, importlib.resources, pkgutil\ncupy.RawModule(code={read}.replace("STEP", "32"))'
    )
    report = check("", "library")
    assert {(each.path, each.line) for each in report.findings} == marked("library/kernels/pick.cu")
    assert [each.input for each in report.errors] == ["library/kernels/broken.cu"]
    assert [each.line for each in report.skipped] == [6]


def test_every_kernel_that_loops_give_to_one_call_is_checked(project):
    names = ("a", "b", "c", "d", "e")
    strings = [f"{name} = 'extern \"C\" __global__ void {name}(T* x) {{ x[0] = x[1] * 2; }}'" for name in names]
    strings[-1] = strings[-1].replace("* 2", "% 2")
    Path("texts.py").write_text("\n".join(strings))
    report = check(f"""
        import cupy, texts
        def setup():
            types = {{"f": "float", "i": "int"}}
            def make(name, code):
                return cupy.RawKernel(getattr(texts, name).replace("T", types[code]), name)
            for code in types:
                for name in {names}:
                    make(name, code)
    """)
    assert (sorted({each.name for each in report.kernels}), report.errors) == (list(names), [])
    assert ["for some of its values, kernel `e`" in each.reason for each in report.skipped] == [True]


def test_a_launch_is_read_in_the_librarys_own_checkout(project):
    Path("pycuda").mkdir()
    Path("pycuda/__init__.py").touch()
    Path("pycuda/compiler.py").write_text(
        "class SourceModule:\n    def get_function(self, name):\n        return self.module.get_function(name)"
    )
    (found,) = launches("""
        from pycuda.compiler import SourceModule
        SourceModule("__global__ void f() {}").get_function("f")(block=(4, 4, 1))
    """)
    assert [each.block for each in found["f"]] == [(4, 4, 1)]


def test_a_string_that_starts_on_the_line_of_its_call_is_not_taken_for_its_twin(project):
    report = check(r'''
        import cupy as cp

        TWIN = """
        extern "C" __global__ void twin(const float* a, float* out, int n) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            out[i] = a[i * 32] + a[0];  // here
        }
        """
        cp.RawKernel(TWIN, "twin")
        own_kernel = cp.RawKernel(r"""extern "C" __global__ void own(const float* a, float* out, int n) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            out[i] += a[i * 32] + a[0];  // here
        }""", "own", options=("-std=c++17",), backend="nvrtc")
    ''')
    assert places(report) == marked("k.py")
