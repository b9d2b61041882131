"""Keeps Numba off its simulator, under which nothing compiles. The program still sees the variable that asks for it."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import Any

VARIABLE = "NUMBA_ENABLE_CUDASIM"
_IN_ITS_PLACE = {
    VARIABLE: "0",
    # A kernel cannot call an `@njit` function that was left as plain Python.
    "NUMBA_DISABLE_JIT": "0",
    # The simulator gives neither, and a test suite may take a warning for an error.
    "NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS": "0",
    "NUMBA_CUDA_WARN_ON_IMPLICIT_COPY": "0",
}


def is_requested(environment: Mapping[str, object] = os.environ) -> bool:
    return str(environment.get(VARIABLE, "0")) not in ("", "0", "False")


def keep_off() -> None:
    """Numba reads its environment again at each compile."""
    reloader = sys.modules["numba.core.config"]._env_reloader
    process = reloader.process_environ

    def process_without_simulator(environment: dict[str, Any]) -> None:
        process(environment | _IN_ITS_PLACE if is_requested(environment) else environment)

    reloader.process_environ = process_without_simulator
    reloader.reset()
