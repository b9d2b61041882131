"""The readers on what NVIDIA's own tools write."""

import subprocess

import pytest

from ptxlint.ptx.reader import read_module
from tests.inputs.loading import Loading, write

SOURCE = """extern "C" __global__ void scale(float* a) { a[threadIdx.x] *= 2; }
#if __CUDA_ARCH__ >= 1000
extern "C" __global__ void newer(float* a) { a[threadIdx.x] = 3; }
#endif
"""
TWO_TARGETS = "-gencode arch=compute_80,code=[compute_80,sm_80] -gencode arch=compute_100a,code=compute_100a"


@pytest.fixture
def build(project, wheel_nvcc):
    write(project, {"k.cu": SOURCE})

    def run(flags, output="out", source="k.cu"):
        subprocess.run([wheel_nvcc, *flags.split(), source, "-o", output], check=True)
        return output

    return run


@pytest.mark.parametrize(
    ("flags", "kernels"),
    [
        ("-c -arch=sm_80", ["scale"]),
        ("-fatbin -arch=sm_80 --compress-mode=speed", ["scale"]),
        ("-fatbin -arch=sm_80 --compress-mode=none", ["scale"]),
        (f"-fatbin --concat -lineinfo -maxrregcount=40 {TWO_TARGETS}", ["newer", "scale"]),
        ("-cubin -arch=sm_100 -lineinfo", ["newer", "scale"]),
        ("-fatbin -gencode arch=compute_80,code=sm_80 -lineinfo", ["scale"]),
    ],
)
def test_the_kernels_are_found_and_their_ptx_reads(build, wheel_nvcc, flags, kernels):
    if "--concat" not in subprocess.run([wheel_nvcc, "--help"], capture_output=True, text=True).stdout:
        flags = flags.replace("--concat", "")  # nvcc 13.0 has no such option.
    loading = Loading(build(flags))
    assert (loading.problems, loading.kernels) == ([], kernels)
    for unit in loading.units:
        assert read_module(unit.text, unit.name).kernels
        assert ("-maxrregcount=40" in unit.ptxas_options) == ("maxrregcount" in flags)


def test_machine_code_alone_is_unchecked(build):
    assert "the kernel scale only as machine code" in Loading(build("-cubin -arch=sm_90")).problem


def test_relocatable_code_in_libraries(build):
    objects = [build("-dc -arch=sm_80 -Xcompiler -fPIC", "an_object_with_a_long_name.o")]
    objects.append(build("-dlink -arch=sm_80 -cudadevrt none -Xcompiler -fPIC", "link.o", objects[0]))
    subprocess.run(["gcc", "-shared", "-s", *objects, "-o", "libk.so"], check=True)
    subprocess.run(["ar", "rcs", "libk.a", *objects], check=True)
    subprocess.run(["ar", "rcsT", "thin.a", *objects], check=True)
    assert Loading("libk.so").unit.name == "libk.so[1].ptx"
    assert Loading("libk.a").unit.name == "libk.a[an_object_with_a_long_name.o][1].ptx"
    assert Loading("thin.a").kernels == ["scale"]
