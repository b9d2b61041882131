"""Chooses the loader for a path: by suffix for source code, and by content for everything else."""

import os
import sys
from collections.abc import Iterator
from typing import BinaryIO

from ptxlint.core.errors import InputError, LimitError
from ptxlint.core.limits import MAX_PTX_BYTES
from ptxlint.core.settings import Settings
from ptxlint.inputs.content import HEAD_BYTES, Kind, decode, kind_of, suffix_of
from ptxlint.inputs.unit import Loaded, Problem, Unit

STANDARD_INPUT = "-"
STANDARD_INPUT_NAME = "<stdin>"
HEADER_SUFFIXES = frozenset({".cuh", ".h", ".hpp", ".hh", ".hxx", ".inl", ".inc"})
CUDA_SUFFIXES = frozenset({".cu", ".cpp", ".cc", ".cxx"})
"""Some projects keep CUDA in C++ files and build them with `-x cu`. A folder walk takes only `.cu`."""


def load(path: str, settings: Settings) -> Iterator[Loaded]:
    """The PTX modules of one input. Whatever the user can mend is yielded as a Problem, never raised."""
    try:
        yield from _load(path, settings)
    except InputError as error:
        yield Problem(str(error))
    except OSError as error:
        yield Problem(f"{error.filename or path}: {error.strerror or error}")


def is_lintable(path: str) -> bool:
    """Whether a folder walk takes this file."""
    if suffix_of(path) == ".py":
        from ptxlint.inputs.python.loader import defines_kernels

        return defines_kernels(path)
    return suffix_of(path) in (".ptx", ".cu", ".cl")


def toolchain_key(path: str, settings: Settings) -> str:
    """What decides the PTX of `path`, besides the settings, its content and its Dependencies. Starts no compiler."""
    suffix = suffix_of(path)
    if suffix == ".py":
        from ptxlint.inputs.python.worker.interpreter import python_key

        return python_key(settings)
    if suffix in CUDA_SUFFIXES:
        from ptxlint.inputs.cuda.build import build_key

        return build_key(path, settings)
    if suffix == ".cl":
        from ptxlint.toolchain.clang import clang_key

        return clang_key()
    if suffix in HEADER_SUFFIXES:
        from ptxlint.inputs.sources import header_key

        return header_key(path, settings)
    return ""


def _load(path: str, settings: Settings) -> Iterator[Loaded]:
    if path == STANDARD_INPUT:
        yield from _load_by_content(sys.stdin.buffer, path, settings)
        return
    # Source files are opened too, so that a missing or unreadable one gets the same message in every language.
    with open(path, "rb") as stream:
        suffix = suffix_of(path)
        if suffix == ".py":
            from ptxlint.inputs.python.loader import load_python

            yield from load_python(path, settings)
        elif suffix in CUDA_SUFFIXES or suffix == ".cl":
            from ptxlint.inputs.sources import load_source

            yield from load_source(path, settings)
        elif suffix in HEADER_SUFFIXES:
            from ptxlint.inputs.sources import load_header

            yield from load_header(path, settings)
        else:
            yield from _load_by_content(stream, path, settings)


def _load_by_content(stream: BinaryIO, path: str, settings: Settings) -> Iterator[Loaded]:
    name = STANDARD_INPUT_NAME if path == STANDARD_INPUT else path
    head = stream.read(HEAD_BYTES)
    kind = kind_of(head)
    if kind not in (Kind.PTX, None):
        from ptxlint.inputs.binary.loader import load_binary

        yield from load_binary(head, stream, path, name, settings)
    elif kind is Kind.PTX or path == STANDARD_INPUT or suffix_of(path) == ".ptx":
        # What claims to be PTX goes to the reader whatever it holds: the reader can name the line that is wrong.
        data = head + stream.read(MAX_PTX_BYTES)
        if len(data) > MAX_PTX_BYTES:
            raise LimitError(f"{name}: larger than the limit of {MAX_PTX_BYTES >> 20} MB for one PTX module; split it")
        text = decode(data)
        del data
        yield Unit(path, text, name, folder=os.path.dirname(path) or ".")
    else:
        raise InputError(
            f"{name}: not PTX, a CUDA binary or a wheel, and not named as source code is (.cu, .cuh, .cl, .py)"
        )
