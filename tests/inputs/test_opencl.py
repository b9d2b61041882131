import subprocess

import pytest

from ptxlint.core.language import Language
from ptxlint.toolchain.find import find_tool
from tests.inputs.loading import Loading, script, write

SOURCE = """#include "scale.h"
__kernel __attribute__((reqd_work_group_size(TILE, TILE / 2, 1))) void tiled(__global float* a)
{
    a[get_global_id(0) - get_global_offset(0)] *= SCALE;
}
__kernel void powers(__global float4* a, read_only image2d_t image)
{
    a[0] = native_powr(a[1], a[2]) + read_imagef(image, (int2)(1, 2));
}
"""


@pytest.mark.system
def test_opencl_gives_ptx_that_assembles(project):
    write(project, {"mes noyaux/k.CL": SOURCE, "include/scale.h": "#define SCALE 3\n"})
    flags = ("-DTILE=16", "-Iinclude", "-cl-fast-relaxed-math", "--use_fast_math")
    loading = Loading("mes noyaux/k.CL", nvcc_flags=flags, arch="sm_999")
    unit = loading.unit
    assert (unit.language, unit.fast_math_flag) == (Language.OPENCL, "-cl-fast-relaxed-math")
    assert loading.remarks[0].startswith("this clang does not support sm_999")
    assert loading.dependencies >= {str(project / "include/scale.h"), str(project / "mes noyaux/k.CL")}
    tiled, powers = unit.text.split(".entry powers")
    assert (".reqntid 16, 8, 1" in tiled, ".reqntid" in powers, "call" in tiled) == (True, False, False)
    assert (powers.count("lg2.approx.f32"), powers.count("ex2.approx.f32")) == (4, 4)
    # The built-in functions take the line of their call.
    assert "builtins.h" not in unit.text
    assert f'"{project}/mes noyaux/k.CL"' in unit.text
    ptx = write(project, {"k.ptx": Loading("mes noyaux/k.CL", nvcc_flags=flags).unit.text})
    subprocess.run([find_tool("ptxas"), "-c", "-arch=sm_90", ptx, "-o", "k.cubin"], check=True)


@pytest.mark.system
def test_an_error_names_file_line_and_cause(project):
    write(project, {"k.cl": SOURCE, "scale.h": ""})
    assert Loading("k.cl").problem.startswith("k.cl:2: does not compile: use of undeclared identifier 'TILE'")


@pytest.mark.system
def test_a_header_is_checked_through_opencl_too(project):
    write(project, {"k.cl": SOURCE, "scale.h": "#define SCALE 3\n#define TILE 8\n"})
    assert Loading("scale.h").kernels == ["powers", "tiled"]


def test_a_missing_toolchain_says_what_to_install(project, monkeypatch):
    path = write(project, {"k.cl": SOURCE})
    monkeypatch.setenv("PATH", str(project / "bin"))
    assert "clang was not found; on Debian or Ubuntu, `apt install clang-19 libclc-19`" in Loading(path).problem
    script(project / "bin" / "clang", "")
    assert "needs libclc" in Loading(path).problem
