"""Chooses between the GPU's driver and the stand-in, and tells the stand-in what Python knows."""

from __future__ import annotations

import ctypes
import functools
import os
import sys

from .. import device
from ..library import FOLDER, library
from . import simulator

_DRIVER = "libcuda.so.1"


def choose(options: device.Options) -> None:
    """It is called before Numba opens the driver."""
    if config := sys.modules.get("numba.core.config"):
        # The program may have set it by hand.
        vars(config)["ENABLE_CUDASIM"] = 0
    if options.cpu or simulator.is_requested() or not device.has_gpu():
        _load_stand_in()


@functools.cache
def is_standing_in() -> bool:
    return hasattr(ctypes.CDLL(_DRIVER), "ptxlint_connect_driver")


@functools.cache
def _load_stand_in() -> None:
    from importlib import metadata

    stand_in = ctypes.CDLL(os.path.join(FOLDER, "libdriver.so"))
    stand_in.ptxlint_connect_driver(library().ptxlint_find_driver_function)
    if not is_standing_in():
        device.problem(
            "Numba's launches were not executed, since NVIDIA's driver was loaded first; import Numba sooner"
        )
    # As new as any toolkit of the bindings' major version, so that nothing is refused for the driver's age.
    versions = [found.version for found in metadata.distributions(name="cuda-bindings")]
    major = int(versions[0].partition(".")[0]) if versions else 13
    library().ptxlint_set_driver_version(major * 1000 + 90)
