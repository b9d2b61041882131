"""Headers that a bare nvcc lacks: where they are found, and what is said when they are not."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from ptxlint.core.settings import Settings
from ptxlint.inputs.cuda.library_headers import install_advice, installed_flags
from tests.inputs.loading import Loading, script, write

PACKAGES = "lib/python3.12/site-packages"


def test_a_header_of_the_projects_environment_is_found_and_is_a_librarys(project):
    folder = f".venv/{PACKAGES}/nvidia/cu13/include"
    header = "template <class T> __global__ void theirs() {}\n"
    write(
        project, {"k.cu": "#include <cublas_made_up.h>\n__global__ void k() {}", f"{folder}/cublas_made_up.h": header}
    )
    loading = Loading("k.cu")
    assert (str(project / folder) in loading.unit.library_folders, loading.skips) == (True, [])


@pytest.mark.parametrize("way", ["VIRTUAL_ENV", "CONDA_PREFIX", "PATH", "--python"])
def test_torch_is_found_with_the_standard_that_it_needs(project, monkeypatch, way):
    include = project / "env" / PACKAGES / "torch/include"
    write(include, {"ATen/ATen.h": "#error C++23 or later compatible compiler is required\n"})
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.setenv(way.strip("-"), str(project / "env" / ("bin" if way == "PATH" else "")))
    flags = installed_flags("k.cu", Settings(python="env/bin/python" if way == "--python" else None), "torch/types.h")
    assert {f"-idirafter={include}", "-std=c++23"} <= set(flags)


@pytest.mark.parametrize(("release", "ending"), [("13.0", ""), ("12.4", "-cu12")])
def test_one_command_names_all_that_the_project_lacks(project, release, ending):
    write(
        project,
        {"a.cu": "#include <curand_made_up.h>\n", "b.cu": '#include "b.h"', "b.h": "#include <cufft_made_up.h>"},
    )
    nvcc = script(project / "nvcc", f"echo release {release}, V{release}.1")
    advice = install_advice("a.cu", Settings(), nvcc, "curand_made_up.h")
    assert advice.endswith(f" nvidia-cufft{ending} nvidia-curand{ending}`")
    assert install_advice("a.cu", Settings(), nvcc, "own.h") is None


@pytest.mark.system
def test_the_command_that_is_named_fixes_the_compile(project, tmp_path_factory, wheel_nvcc):
    environment = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    (packages,) = environment.glob("lib/*/site-packages")
    write(packages, {"ptxlint.pth": "\n".join([str(Path(__file__).parents[2]), *sys.path])})
    write(project, {"k.cu": "#include <curand_kernel.h>\n__global__ void k() {}\n"})
    command = [environment / "bin/python", "-m", "ptxlint", "check", "--nvcc", wheel_nvcc]

    def run():
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    if (first := run()).returncode == 0:
        pytest.skip("this machine's toolkit has the header")
    subprocess.run(shlex.split(first.stdout.split("`")[1]), check=True)
    assert run().returncode == 0


@pytest.mark.parametrize(
    ("header", "package"), [("pycuda-complex.hpp", "pycuda"), ("cupy/atomics.cuh", "cupy-cuda12x")]
)
def test_the_header_of_a_python_package_names_that_package(project, header, package):
    write(project, {"a.cu": f"#include <{header}>\n"})
    nvcc = script(project / "nvcc", "echo release 12.4, V12.4.1")
    assert install_advice("a.cu", Settings(), nvcc, header).endswith(f" {package}`")
