"""Launches that go wrong, one a test. `test_numba.py` runs this with pytest."""

import os

import numpy as np
import pytest
from helpers import put
from numba import config, cuda

pytestmark = pytest.mark.filterwarnings("error")


@cuda.jit(cache=True)
def scatter(out, slots):
    put(out, slots[cuda.grid(1)])


@cuda.jit
def copy(out, values):
    i = cuda.grid(1)
    out[i] = values[i] + 1  # expect: uninitialized-global


def test_the_simulator_is_asked_for_and_not_used():
    assert (os.environ["NUMBA_ENABLE_CUDASIM"], config.ENABLE_CUDASIM) == ("1", 0)


def test_overrun():
    scatter[1, 32](np.zeros(32, np.float32), np.arange(1, 33))


def test_half_written():
    values = cuda.device_array(32, np.float32)
    values[:16].copy_to_device(np.ones(16, np.float32))
    copy[1, 32](cuda.device_array_like(values), values)


def test_refused():
    values = cuda.to_device(np.zeros(2048, np.float32))
    with pytest.raises(ValueError, match="grid"):
        copy[0, 32](values, values)  # expect: launch-limit
    with pytest.raises(Exception, match="CUDA_ERROR_INVALID_VALUE"):
        copy[1, 2048](values, values)  # expect: launch-limit
