"""CUDA C++ under `ptxlint run`, with the real compiler."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import ptxlint.runtime
from ptxlint.toolchain.find import tool_candidates, tool_release
from tests.engine.project import command, write

PROGRAMS = Path(__file__).with_name("cuda_programs")
RUNTIME = Path(ptxlint.runtime.__file__).parent
BUGS = ("--select", "safety,sync,launch-limit")
SMALL = """\
#include <cstdio>
__global__ void store(int* data) { data[threadIdx.x] = VALUE; }
int main() {
    int* data;
    cudaMallocManaged(&data, 128);
    store<<<1, 32>>>(data);
    cudaDeviceSynchronize();
    std::printf("stored %d\\n", data[31]);
}
"""


def wheel_toolkit():
    return Path([*tool_candidates("nvcc")][-1]).parents[1]


@pytest.fixture(params=["wheel", pytest.param("CUDA12_HOME", marks=pytest.mark.system)], scope="module")
def toolkit(request):
    return wheel_toolkit() if request.param == "wheel" else Path(os.environ[request.param])


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_programs(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(PROGRAMS, tmp_path / "a projéct"))


def run(*arguments, toolkit=None):
    """The exit status, the report, and the program's own output."""
    nvcc = (toolkit or wheel_toolkit()) / "bin" / "nvcc"
    done = command("run", "--format", "json", "--nvcc", str(nvcc), *BUGS, *arguments)
    return done.returncode, json.loads(done.stdout or "{}"), done.stderr


def errors(report):
    return "\n".join(map(str, report["errors"]))


def real_runtime(toolkit):
    return next(toolkit.rglob("libcudart.so.1?"))


def nvcc(toolkit, *arguments):
    subprocess.run([toolkit / "bin" / "nvcc", "-w", "-cudadevrt=none", *arguments], check=True)


def shared_build(toolkit, source, output, *flags):
    """As CMake links it: with the real runtime, and an RPATH that leads there."""
    library = real_runtime(toolkit)
    linking = f"-Xlinker={library},--disable-new-dtags,-rpath,{library.parent},-z,now,--allow-shlib-undefined"
    nvcc(toolkit, "-cudart=none", linking, *flags, source, "-o", output)


def exported(library):
    with open(library, "rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        return {symbol.name for symbol in symbols if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_size"]}


@pytest.fixture(scope="module")
def failures(toolkit, tmp_path_factory):
    program = tmp_path_factory.mktemp("build") / "failures"
    driver = f"-Xlinker={RUNTIME / 'libnodriver.so'}"
    shared_build(toolkit, PROGRAMS / "failures.cu", program, "-lineinfo", "-arch=compute_90", driver)
    return str(program)


def test_the_types_are_laid_out_as_in_the_toolkit(toolkit):
    headers = next(toolkit.rglob("cuda_runtime_api.h")).parent
    subprocess.run(
        ["c++", "-std=c++17", "-fsyntax-only", f"-I{headers}", f"-I{RUNTIME / 'cudart'}", "layouts.cpp"], check=True
    )


def test_no_call_of_the_toolkit_is_left_to_the_loader(toolkit):
    major = tool_release(str(toolkit / "bin" / "nvcc"))[0]
    real = exported(real_runtime(toolkit))
    assert "cudaMalloc" in real
    assert real - exported(RUNTIME / f"libcudart{major}.so") == set()


def test_the_calls_give_what_a_gpu_gives_and_times_repeat(toolkit):
    before = sorted(os.listdir())
    status, report, output = run("calls.cu", toolkit=toolkit)
    assert re.search(r"^0 of \d{3} checks failed", output, re.MULTILINE), output
    assert report["findings"] == []
    said = json.dumps(report)
    assert "cudaMemcpy failed with cudaErrorInvalidValue" in said
    assert "the destination has 128 bytes, and the call asks for 132 bytes" in said
    assert "the memory was already freed" in said
    assert sorted(os.listdir()) == before

    flags = ("--nvcc-flag=--default-stream=per-thread", "--nvcc-flag=-rdc=true")
    assert run(*flags, "calls.cu", toolkit=toolkit)[::2] == (status, output)


@pytest.mark.system
def test_thrust_gets_right_results_and_no_finding(toolkit):
    status, report, output = run("algorithms.cu", toolkit=toolkit)
    assert (status, report["findings"], output) == (0, [], "0 of 3 checks failed\n")


def test_a_script_starts_a_program_whose_rpath_has_the_real_runtime(failures):
    status, report, _ = run("sh", "-c", f"cd / && {failures} nothing && {failures} overrun")
    [finding] = report["findings"]
    assert (status, finding["rule"], Path(finding["path"]).name, finding["line"]) == (
        1,
        "out-of-bounds",
        "failures.cu",
        9,
    )


def test_a_failed_assertion_is_sticky(failures):
    status, report, output = run(failures, "assert")
    assert (status, "0 of 4 checks failed" in output) == (2, True), output
    assert "failed an assertion" in errors(report)


def test_a_refused_launch_is_not_sticky(failures):
    _, report, output = run(failures, "refused")
    assert "0 of 3 checks failed" in output
    assert [finding["rule"] for finding in report["findings"]] == ["launch-limit"]


def test_a_kernel_that_waits_for_the_host_is_not_said_to_hang(failures):
    status, report, _ = run(failures, "latch")
    assert (status, report["findings"]) == (2, [])
    assert "a wait that only the host could end" in errors(report)


def test_calls_that_are_not_provided_fail_and_are_named(failures):
    status, report, output = run(failures, "missing")
    assert (status, "0 of 3 checks failed" in output) == (2, True), output
    assert "uses `cuInit` and `cudaIpcGetMemHandle`, which" in errors(report)


def test_a_static_program_is_stopped_and_told_how_to_link(toolkit):
    write("small.cu", SMALL)
    nvcc(toolkit, "-DVALUE=1", "-arch=compute_90", "-Xlinker=--gc-sections", "small.cu", "-o", "a")
    status, report, output = run("sh", "-c", "./a || true")
    assert (status, "stored" in output) == (2, False)
    assert re.search("a is linked with the static.*-cudart shared.*CMAKE_CUDA_RUNTIME_LIBRARY=Shared", errors(report))


def test_a_program_with_no_ptx_is_told_how_to_embed_it():
    write("small.cu", SMALL)
    shared_build(wheel_toolkit(), "small.cu", "small", "-DVALUE=1", "-gencode=arch=compute_90,code=sm_90")
    status, report, _ = run("./small")
    assert status == 2
    assert re.search("no PTX.*code=compute_90.*CMAKE_CUDA_ARCHITECTURES", errors(report))


def test_a_program_with_no_lines_runs_and_is_told_how_to_get_them():
    write("small.cu", SMALL)
    shared_build(wheel_toolkit(), "small.cu", "small", "-DVALUE=1", "-arch=compute_90")
    _, report, output = run("./small")
    assert output == "stored 1\n"
    assert re.search("-lineinfo.*CMAKE_CUDA_FLAGS", json.dumps(report))


def test_a_file_is_built_with_the_databases_flags_and_its_other_files():
    entry = {"directory": os.getcwd(), "file": "Small.CU", "command": "nvcc -DVALUE=other() -rdc=true -c Small.CU"}
    write("Small.CU", f"__device__ int other();\n{SMALL}")
    write("other.cu", "__device__ int other() { return 77; }")
    write("compile_commands.json", json.dumps([entry]))
    status, _, output = run("Small.CU")
    assert status == 2
    assert re.search(r"Small.CU: does not link: nothing defines `other\(\)`.*--nvcc-flag", output)
    assert run("--nvcc-flag=other.cu", "Small.CU")[::2] == (0, "stored 77\n")


def test_a_compile_error_names_its_line():
    write("small.cu", SMALL)
    status, _, output = run("small.cu")
    assert status == 2
    assert 'small.cu:2: does not compile: identifier "VALUE" is undefined' in output
