"""Chooses between the GPU's driver and the stand-in, and tells the stand-in what Python knows."""

from __future__ import annotations

import ctypes
import functools
import os
import subprocess
import sys

from .. import device
from ..library import FOLDER, library
from . import simulator

_DRIVER = "libcuda.so.1"
_FIND_GPU = f"import ctypes; raise SystemExit(ctypes.CDLL({_DRIVER!r}).cuInit(0))"


def choose(options: device.Options) -> None:
    """It is called before Numba opens the driver."""
    if options.cpu or simulator.is_requested() or not _has_gpu():
        _load_stand_in()


def is_standing_in() -> bool:
    return hasattr(ctypes.CDLL(_DRIVER), "ptxlint_connect_driver")


@functools.cache
def _has_gpu() -> bool:
    """Another process asks, since a driver cannot be unloaded again, nor used after a fork."""
    return subprocess.run([sys.executable, "-I", "-S", "-c", _FIND_GPU], capture_output=True).returncode == 0


@functools.cache
def _load_stand_in() -> None:
    from importlib import metadata

    stand_in = ctypes.CDLL(os.path.join(FOLDER, "libcuda", "libdriver.so"))
    stand_in.ptxlint_connect_driver(library().ptxlint_find_driver_function)
    if not is_standing_in():
        device.problem(
            "Numba's launches were not executed: the program loaded NVIDIA's driver; import Numba before that"
        )
    # As new as any toolkit of the bindings' major version, so that nothing is refused for the driver's age.
    versions = [found.version for found in metadata.distributions(name="cuda-bindings")]
    major = int(versions[0].partition(".")[0]) if versions else 13
    library().ptxlint_set_driver_version(major * 1000 + 90)
