"""Which files are a library's."""

import pytest

from ptxlint.toolchain.libraries import Libraries
from tests.inputs.loading import write

FILES = {
    "thrust-sim/include/cuda/kernels.cuh": True,
    "thrust-sim/thrust/system/engine.cuh": True,
    "app/cub/block/own.cuh": True,
    "app/math_functions.h": True,
    "env/site-packages/own_package/kernel.py": True,
    "env/site-packages/numba_cuda/numba/cuda/mathimpl.py": False,
    "anywhere/cuda_runtime_api.h": False,
    "anywhere/driver_types.h": False,
    "anywhere/crt/device_functions.hpp": False,
    "app/vendor/copy/cub.cuh": False,
    "app/vendor/copy/util_arch.cuh": False,
    "app/vendor/copy/block/block_scan.cuh": False,
    "searched/by/the/compiler.h": False,
}


def test_a_file_on_this_machine_is_told_by_what_is_around_it(tmp_path):
    write(tmp_path, dict.fromkeys(FILES, ""))
    libraries = Libraries("k.ptx", [str(tmp_path / "searched")])
    assert {name: libraries.is_own(str(tmp_path / name)) for name in FILES} == FILES


@pytest.mark.parametrize(
    ("path", "is_own"),
    [
        ("/elsewhere/cuda-12.4/targets/x86_64-linux/include/cuda_fp16.hpp", False),
        ("/elsewhere/cuda/include/cuda/std/atomic", False),
        ("/elsewhere/cccl/cub/cub/agent/agent_reduce.cuh", False),
        ("/elsewhere/thrust-sim/kernels.cuh", True),
        ("/elsewhere/app/include/cuda/kernels.cuh", True),
        ("/elsewhere/app/cuda/include/kernels.cuh", True),
    ],
)
def test_a_path_from_another_machine_needs_an_installers_layout(path, is_own):
    assert Libraries("k.ptx").is_own(path) == is_own
