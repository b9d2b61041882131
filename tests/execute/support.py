"""Runs small kernels on the executor, in this process."""

import struct
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ptxlint.core.settings import Settings
from ptxlint.execute.binding import Device
from ptxlint.execute.results import Execution
from ptxlint.execute.translate import Linked
from ptxlint.inputs.load import load
from ptxlint.inputs.unit import Unit
from ptxlint.ptx.reader import read_module


class Ran(NamedTuple):
    execution: Execution
    arrays: list[np.ndarray]
    """What each array argument holds afterwards."""
    printed: str


class Unwritten(NamedTuple):
    """An argument like one from `cudaMalloc`."""

    count: int
    dtype: type = np.int32


def launch(text, *arguments, kernel="k", grid=1, block=32, **options):
    """An argument is an array, an Unwritten, an `int` of 32 or 64 bits, a `float` of 32, or bytes."""
    device, parameters, arrays = Device(), [], []
    for argument in arguments:
        if isinstance(argument, Unwritten):
            like = np.empty(argument.count, argument.dtype)
            arrays.append((device.allocate(like.nbytes), like))
        elif isinstance(argument, np.ndarray):
            arrays.append((device.upload(argument.tobytes()), argument))
        else:
            format = "<f" if isinstance(argument, float) else "<q"
            parameters.append(argument if isinstance(argument, bytes) else struct.pack(format, argument))
            continue
        parameters.append(struct.pack("<Q", arrays[-1][0]))
    execution = device.load(linked(text)).launch(kernel, _extent(grid), _extent(block), parameters, **options)
    after = [np.frombuffer(device.read(at, like.nbytes), like.dtype).reshape(like.shape) for at, like in arrays]
    return Ran(execution, after, device.printed)


def run_snippet(body, *arguments, head="", **options):
    """`body` is PTX that finds its arguments in `%p0`, `%p1`... and its thread in `%t`. Registers need no declaring."""
    parameters = ", ".join(f".param .u64 p{number}" for number in range(len(arguments)))
    loads = "".join(f"ld.param.u64 %p{number}, [p{number}];" for number in range(len(arguments)))
    text = f".version 8.8 .target sm_90 .address_size 64 {head} .entry k({parameters}) {{ {loads} mov.u32 %t, %tid.x;"
    return launch(f"{text}\n{body}\n}}", *arguments, **options)


@cache
def compiled(name):
    """The PTX of a file in `kernels/`."""
    path = str(Path(__file__).with_name("kernels") / name)
    return next(unit.text for unit in load(path, Settings(arch="sm_90")) if isinstance(unit, Unit))


@cache
def linked(text):
    return Linked([read_module(text, "k.ptx")])


def _extent(size):
    return (*(size if isinstance(size, tuple) else (size,)), 1, 1)[:3]
