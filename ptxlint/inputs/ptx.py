"""PTX text, and the binaries that hold it, which only their content tells apart."""

import io
import os
import sys
from collections.abc import Iterator
from typing import BinaryIO

from ptxlint.core.errors import InputError, LimitError
from ptxlint.core.limits import MAX_PTX_BYTES
from ptxlint.core.overlay import is_overlaid, read_bytes
from ptxlint.core.settings import Settings
from ptxlint.core.sources import suffix
from ptxlint.inputs.content import HEAD_BYTES, Kind, decode, kind_of
from ptxlint.inputs.unit import STANDARD_INPUT, FrontEnd, Loaded, Unit

_STANDARD_INPUT_NAME = "<stdin>"


def _load(path: str, settings: Settings) -> Iterator[Loaded]:
    if path != STANDARD_INPUT:
        with io.BytesIO(read_bytes(path)) if is_overlaid(path) else open(path, "rb") as stream:
            yield from _read(stream, path, path, settings)
    elif sys.stdin is None:
        raise InputError(f"{_STANDARD_INPUT_NAME}: standard input is closed; pipe PTX into it, or name a file")
    else:
        yield from _read(sys.stdin.buffer, path, _STANDARD_INPUT_NAME, settings)


def _read(stream: BinaryIO, path: str, name: str, settings: Settings) -> Iterator[Loaded]:
    head = stream.read(HEAD_BYTES)
    kind = kind_of(head)
    if kind not in (Kind.PTX, None):
        from ptxlint.inputs.binary.loader import load_binary

        yield from load_binary(head, stream, path, name, settings)
    elif kind is Kind.PTX or path == STANDARD_INPUT or suffix(path) == ".ptx":
        # What claims to be PTX goes to the reader whatever it holds: the reader can name the line that is wrong.
        data = head + stream.read(MAX_PTX_BYTES)
        if len(data) > MAX_PTX_BYTES:
            raise LimitError(f"{name}: larger than the limit of {MAX_PTX_BYTES >> 20} MB for one PTX module; split it")
        text = decode(data)
        del data
        yield Unit(path, text, name, folder=os.path.dirname(path) or ".")
    else:
        raise InputError(
            f"{name}: not PTX, a CUDA binary or a wheel, and not named as source code is (.cu, .cuh, .cl, .py, .ipynb)"
        )


FRONT_END = FrontEnd(_load, key=lambda path, settings: "", is_lintable=lambda path, settings: suffix(path) == ".ptx")
