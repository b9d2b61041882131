"""Every kernel of a C or C++ file is checked, not checked, or skipped with a reason."""

import json

from tests.engine.project import check
from tests.inputs.loading import write

BODY = "(float* a) { a[threadIdx.x] = 1; }\n"
MAIN = f"""#include "shared.cuh"
__global__ void plain{BODY}#ifdef ABSENT
__global__ void plain{BODY}template <class T> __global__ void hidden{BODY}#endif
#define KERNEL __global__
template <int N> KERNEL void by_macro{BODY}#define MAKE(name) __global__ void name{BODY}MAKE(made)
#define NEVER(name) __global__ void name{BODY}const char* text = "__global__ void at_run_time(float* a) {{}}";
__global__ void declared(float* a); // __global__ void remark() {{}}
template __global__ void used<1>(float*);
#line 900 "generator.py"
__global__ void generated{BODY}"""


def test_each_kernel_of_a_project_is_accounted_for(project):
    commands = [
        {"directory": ".", "file": "built.cpp", "command": "nvcc -x cu -c built.cpp"},
        {"directory": ".", "file": "host.cpp", "command": "nvcc -c host.cpp"},
    ]
    files = {
        "main.cu": MAIN,
        "shared.cuh": "".join(f"template <int N> __global__ void {name}{BODY}" for name in ("used", "unused", "there")),
        "built.cpp": '#include "shared.cuh"\ntemplate __global__ void there<1>(float*);\n',
        "host.cpp": f"__global__ void in_cpp{BODY}",
        "orphan.h": f"__global__ void orphan{BODY}",
        "amd.hip": f"__global__ void hip{BODY}",
        "amd.cu": f"#include <hip/hip_runtime.h>\n__global__ void hip{BODY}",
        "broken.cu": '#include "behind.cuh"\n#include <absent.h>\n',
        "behind.cuh": f"__global__ void behind{BODY}",
        "compile_commands.json": json.dumps(commands),
    }
    write(project, files)
    report = check()
    names = sorted(kernel.display_name.removeprefix("void ").partition("(")[0] for kernel in report.kernels)
    assert names == ["generated", "made", "plain", "there<1>", "used<1>"]
    assert [error.input for error in report.errors] == ["broken.cu"]
    expected = {
        ("main.cu", 4): "`plain` is under an #if",
        ("main.cu", 5): "`hidden` is under an #if",
        ("main.cu", 8): "`by_macro` is never instantiated",
        ("main.cu", 11): "`NEVER` defines a kernel",
        ("main.cu", 12): "`at_run_time` is in a string",
        ("shared.cuh", 2): "`unused` is never instantiated",
        ("host.cpp", 1): "builds as CUDA",
        ("orphan.h", 1): "nothing includes",
        ("amd.hip", 1): "is HIP",
        ("amd.cu", 2): "is HIP",
        ("behind.cuh", 1): "broken.cu, which was not checked",
    }
    reasons = {(each.path, each.line): each.reason for each in report.skipped}
    assert reasons.keys() == expected.keys()
    assert [place for place, words in expected.items() if words not in reasons[place]] == []


def test_named_files_that_need_no_compiler(project):
    write(project, {"k.hip": f"__global__ void k{BODY}", "api.h": "__global__ void k(Undeclared* a);\n"})
    report = check(["k.hip", "api.h"])
    assert ([each.path for each in report.skipped], report.errors) == (["k.hip"], [])


def test_a_kernel_under_an_accented_path_is_not_taken_for_skipped(project):
    write(project, {"é/noyau é.cu": f"__global__ void plain{BODY}"})
    report = check()
    assert (len(report.kernels), report.skipped) == (1, [])
