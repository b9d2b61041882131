"""Whether a program can use a real GPU."""

import subprocess
import sys
from collections.abc import Mapping
from typing import Any

from ptxlint.core.settings import Settings

_PROBE = "import ctypes, sys; sys.exit(ctypes.CDLL('libcuda.so.1').cuInit(0) != 0)"


def has_gpu(request: Mapping[str, Any], settings: Settings) -> dict[str, bool]:
    """The driver is asked under the program's own environment, which may hide the GPUs."""
    probe = subprocess.run([sys.executable, "-I", "-S", "-c", _PROBE], env=request["environment"], capture_output=True)
    return {"has_gpu": probe.returncode == 0}
