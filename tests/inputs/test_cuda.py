"""CUDA C++ through the real nvcc."""

import json
import os
import subprocess
import sys
import tempfile

import pytest

from ptxlint.core.language import Language
from ptxlint.core.settings import Settings
from ptxlint.inputs.load import toolchain_key
from tests.inputs.loading import Loading, script, write

KERNEL = 'extern "C" __global__ void scale(float* a)\n{\n    a[threadIdx.x] *= 2;\n}\n'
TEMPLATES = """template <int N> __global__ void used(float* a) { a[threadIdx.x] = N; }
template <int N>
__global__ void __launch_bounds__(N) unused(float* a) { a[threadIdx.x] = N; }
"""


def test_a_file_gives_ptx_with_lines_and_what_its_build_implies(project, wheel_nvcc):
    source = '#include "factor.h"\n' + TEMPLATES + "void run() { used<FACTOR><<<1, dim3(32, 4)>>>(0); }\n"
    write(project, {"src/k.cu": source, "second/factor.h": "#define FACTOR 3\n"})
    flags = ("-Ifirst", "-I", "second", "--use_fast_math", "-maxrregcount=40")
    loading = Loading("src/k.cu", nvcc=wheel_nvcc, nvcc_flags=flags)
    unit = loading.unit
    assert ".target sm_90\n" in unit.text
    assert f'.file\t1 "{project}/src/k.cu"' in unit.text
    assert (unit.language, unit.fast_math_flag) == (Language.CUDA, "--use_fast_math")
    assert unit.ptxas == os.path.join(os.path.dirname(os.path.realpath(wheel_nvcc)), "ptxas")
    assert unit.ptxas_options == ("-maxrregcount=40",)
    assert [launch.block for launch in unit.hints["_Z4usedILi3EEvPf"].launches] == [(32, 4, 1)]
    # A factor.h in either of the earlier folders would be found first.
    headers = {str(project / folder / "factor.h") for folder in ("src", "first", "second")}
    assert loading.dependencies >= {wheel_nvcc, *headers}
    assert [skip.line for skip in loading.skips] == [4]


def test_a_file_as_people_save_it(project):
    content = b"\xef\xbb\xbf// caf\xe9\r\n" + KERNEL.replace("\n", "\r\n").rstrip().encode() + b"\0"
    path = write(project, {"mes noyaux/é #1.CU": content})
    loading = Loading(path)
    assert (loading.kernels, ".loc\t1 4 5" in loading.unit.text) == (["scale"], True)
    assert str(path) in loading.dependencies


def test_a_file_name_is_never_run(project):
    name = write(project, {"$(touch ran)`touch ran`.cu": KERNEL}).name
    assert f'"{project / name}"' in Loading(name).unit.text
    assert "rename it" in Loading(write(project, {'";touch ran;".cu': KERNEL})).problem
    assert not (project / "ran").exists()


def test_names_in_an_anonymous_namespace_are_the_same_every_run(project):
    path = write(project, {"k.cu": "namespace { __global__ void k() {} }\nstatic void run() { k<<<1, 1>>>(); }\n"})
    assert Loading(path).unit.text == Loading(path).unit.text


def test_a_file_with_no_kernel_is_not_an_error(project):
    loading = Loading(write(project, {"host.cu": "int main() {}\n"}))
    assert (loading.units, loading.problems, loading.remarks) == ([], [], [])


def test_an_error_names_file_line_and_cause(project):
    write(project, {"k.cu": "__global__ void k()\n{\n    oops = 1;\n    again = 2;\n}\n"})
    assert Loading("k.cu").problem.startswith('k.cu:3: does not compile: identifier "oops" is undefined (and 1 more')


def test_a_missing_header_is_named_with_its_includer(project):
    write(project, {"k.cu": '#include "inc/a.h"\n', "inc/a.h": "\n#include <absent.h>\n"})
    problem = Loading("k.cu").problem
    assert problem.startswith("k.cu: does not compile: inc/a.h:2: the header absent.h was not found; give its folder")


def test_a_bad_flag_is_quoted(project):
    assert "--no-such-flag" in Loading(write(project, {"k.cu": KERNEL}), nvcc_flags=("--no-such-flag",)).problem


def test_headers_are_found_in_the_project(project):
    files = {"src/k.cu": "#include <lib/a.h>\n", "include/lib/a.h": '#include "b.h"\n', "vendor/b.h": KERNEL}
    loading = Loading(write(project, files))
    assert loading.kernels == ["scale"]
    assert loading.remarks == ["missing headers were found in the project, with -Iinclude -Ivendor"]


def test_a_header_is_not_guessed_between_equals(project):
    files = {"src/k.cu": '#include "config.h"\n', "linux/config.h": KERNEL, "macos/config.h": KERNEL}
    assert "config.h was not found" in Loading(write(project, files)).problem


def test_an_old_architecture_falls_back_and_says_so(project, wheel_nvcc):
    entry = {"directory": str(project), "file": "k.cu", "arguments": [wheel_nvcc, "-arch=sm_61", "-DN=2", "k.cu"]}
    write(project, {"k.cu": KERNEL.replace("2", "N"), "build/compile_commands.json": json.dumps([entry])})
    loading = Loading("k.cu")
    assert ".target sm_75\n" in loading.unit.text
    assert loading.remarks == ["this nvcc does not support sm_61, so the code is compiled for sm_75"]


def test_a_missing_nvcc_says_what_to_install(project, monkeypatch):
    path = write(project, {"k.cu": KERNEL})
    assert "--nvcc /no/nvcc is not a program" in Loading(path, nvcc="/no/nvcc").problem
    for name in ("PATH", "CUDA_HOME", "CUDA_PATH"):
        monkeypatch.setenv(name, str(project))
    monkeypatch.setattr(sys, "path", [each for each in sys.path if "-packages" not in each])
    assert "[cuda]" in Loading(path).problem


def test_a_missing_host_compiler_says_what_to_install(project, monkeypatch, wheel_nvcc):
    monkeypatch.setenv("PATH", str(project))
    assert "install g++" in Loading(write(project, {"k.cu": KERNEL}), nvcc=wheel_nvcc).problem


def test_a_compiler_that_hangs_leaves_nothing_behind(project, monkeypatch):
    (project / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(project / "temporary"))
    nvcc = script(project / "nvcc", 'touch "$TMPDIR/tmpxft"; sleep 60')
    write(project, {"k.cu": KERNEL})
    assert Loading("k.cu", nvcc=nvcc, timeout=0.3).problem.startswith("k.cu: nvcc did not finish in 0.3 seconds")
    assert list((project / "temporary").iterdir()) == []


def test_a_header_is_checked_through_its_includers(project):
    files = {
        "include/kernels.cuh": TEMPLATES,
        "include/all.h": '#include "kernels.cuh"\n',
        "src/a.cu": "#include <all.h>\nvoid run() { used<1><<<1, 1>>>(0); }\n",
        "src/off.cu": '#if 0\n#include "../include/kernels.cuh"\n#endif\n' + KERNEL,
        "src/unrelated.cu": "does not compile",
    }
    write(project, files)
    loading = Loading("include/kernels.cuh")
    assert (loading.unit.input, loading.kernels) == ("include/kernels.cuh", ["_Z4usedILi1EEvPf"])
    assert [skip.line for skip in loading.skips] == [3]


def test_a_header_that_nothing_includes_is_compiled_if_it_has_a_kernel(project):
    write(project, {"k.cuh": KERNEL, "device.h": "__device__ int f();\n", "host.h": "// __global__\nint f();\n"})
    assert Loading("k.cuh").kernels == ["scale"]
    assert "device functions are not checked" in Loading("device.h").remarks[0]
    assert not any(vars(Loading("host.h")).values())


def test_a_new_includer_changes_the_key_of_a_header(project):
    write(project, {"k.cuh": KERNEL, "a.cu": ""})
    before = toolchain_key("k.cuh", Settings())
    write(project, {"a.cu": '#include "k.cuh"\n'})
    assert toolchain_key("k.cuh", Settings()) != before


def test_a_fragment_is_checked_through_the_file_that_includes_it(project):
    write(project, {"part.cu": KERNEL.replace("2", "N"), "main.cu": '#define N 2\n#include "part.cu"\n'})
    loading = Loading("part.cu")
    assert (loading.unit.input, loading.kernels) == ("part.cu", ["scale"])


@pytest.mark.system
def test_a_cmake_project(project, wheel_nvcc):
    files = {
        "CMakeLists.txt": """cmake_minimum_required(VERSION 3.18)
project(demo CUDA)
configure_file(factor.h.in generated/factor.h)
add_library(demo src/k.cu)
target_include_directories(demo PRIVATE ${CMAKE_BINARY_DIR}/generated)
target_compile_definitions(demo PRIVATE "SCALED=(2 * FACTOR)" NAME="a b")
target_compile_options(demo PRIVATE --use_fast_math -Werror all-warnings)
""",
        "factor.h.in": "#define FACTOR 3\n",
        "src/k.cu": '#include "factor.h"\nstatic_assert(sizeof NAME == 4, "");\n' + KERNEL.replace("2", "SCALED"),
    }
    write(project, files)
    libraries = os.path.join(os.path.dirname(wheel_nvcc), "..", "lib")
    options = ["-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DCMAKE_CUDA_ARCHITECTURES=75;86"]
    options += [f"-DCMAKE_CUDA_COMPILER={wheel_nvcc}", f"-DCMAKE_CUDA_FLAGS=-L{libraries}"]
    subprocess.run(["cmake", "-B", "build", *options], check=True, capture_output=True)
    loading = Loading("src/k.cu")
    assert (loading.remarks, loading.unit.fast_math_flag) == ([], "--use_fast_math")
    assert ".target sm_86\n" in loading.unit.text
    assert "mul.ftz.f32" in loading.unit.text
    assert "0f40C00000" in loading.unit.text


def test_the_text_of_a_flag_stays_text(project):
    text = "$(touch ran) `touch ran` a,b 'c' \\\\"
    folder = "$(touch ran),x"
    arguments = ["clang++", "-x", "cuda", f'-DTEXT="{text}"', f"-I{folder}", "-include", f"{folder}/forced.h", "k.cu"]
    files = {
        "k.cu": f'#include <a.h>\nstatic_assert(sizeof TEXT == {len(text)} && A && FORCED, "");\n' + KERNEL,
        f"{folder}/a.h": "#define A 1\n",
        f"{folder}/forced.h": "#define FORCED 1\n",
        "compile_commands.json": json.dumps([{"directory": ".", "file": "k.cu", "arguments": arguments}]),
    }
    assert Loading(write(project, files)).kernels == ["scale"]
    for flag in ("-maxrregcount=$(touch ran)", "-Xcompiler=;touch", "-ccbin=g++;touch ran"):
        assert "would hand it to a shell" in Loading("k.cu", nvcc_flags=(flag,)).problem
    assert not (project / "ran").exists()


def test_wgmma_and_a_newer_standard_give_way_to_what_works(project):
    write(project, {"k.cu": '__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); }'})
    loading = Loading("k.cu", nvcc_flags=("-std=gnu++2b",))
    assert ".target sm_90a" in loading.unit.text
    assert loading.remarks == ["the code has instructions that sm_90 lacks, so it is compiled for sm_90a"]


def test_host_code_for_an_older_cuda_does_not_hide_the_kernels(project, wheel_nvcc):
    host = """int run(cudaDeviceProp p, float* a) {
    cudaMemPrefetchAsync(a, 4, 0); cudaMemAdvise(a, 4, cudaMemAdviseSetReadMostly, cudaCpuDeviceId);
    scale<<<1, p.clockRate>>>(a); cudaThreadSynchronize();
    return p.memoryClockRate + p.deviceOverlap + p.computeMode + p.kernelExecTimeoutEnabled + p.maxTexture1DLinear
        + p.singleToDoublePrecisionPerfRatio + p.cooperativeMultiDeviceLaunch;
}"""
    loading = Loading(write(project, {"k.cu": KERNEL + host}), nvcc=wheel_nvcc)
    assert (loading.kernels, "stand-ins" in loading.remarks[0]) == (["scale"], True)
    write(project, {"k.cu": "texture<float, 1> image;"})
    assert "an nvcc of CUDA 11" in Loading("k.cu").problem


def test_headers_that_only_one_side_includes_are_watched(project, wheel_nvcc):
    sides = '#ifdef __CUDA_ARCH__\n#include "device.h"\n#else\n#include "host.h"\n#endif\n'
    files = dict.fromkeys(("device.h", "host.h"), "#define THREADS 64\n")
    write(project, {"k.cu": sides + KERNEL + "void run() { scale<<<1, THREADS>>>(0); }\n", **files})
    assert {str(project / name) for name in files} <= set(Loading("k.cu", nvcc=wheel_nvcc).dependencies)


@pytest.mark.parametrize("annotation", ["__device__", "ON_DEVICE"])
def test_a_device_lambda_needs_no_flag(project, wheel_nvcc, annotation):
    source = "#define ON_DEVICE __device__\ntemplate <class F> __global__ void each(F f) { f(); }\n"
    write(project, {"k.cu": source + f"void run(int* a) {{ each<<<1, 32>>>([=] {annotation} () {{ *a = 1; }}); }}\n"})
    assert ".entry" in Loading("k.cu", nvcc=wheel_nvcc).unit.text
