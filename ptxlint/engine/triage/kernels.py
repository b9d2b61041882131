"""Tells when two PTX entries are one kernel.

A header's kernel is an entry of each file that includes it, a binary may hold a kernel for several targets, and Python
compiles one for each signature or text. Each instance of a C++ template is a kernel of its own.
"""

import os
from collections.abc import Hashable, Iterable, Sequence
from functools import cache

from ptxlint.core.report import CheckedKernel
from ptxlint.core.sources import SOURCE_SUFFIXES, suffix
from ptxlint.ptx.names import instance_name, is_mangled, is_numba_name, template_name


def distinct(kernels: Iterable[CheckedKernel]) -> list[CheckedKernel]:
    """The first entry of each kernel."""
    real_path = cache(_real_path)
    firsts: dict[Hashable, CheckedKernel] = {}
    for kernel in kernels:
        frame = kernel.frame
        if frame and suffix(frame.path) in SOURCE_SUFFIXES - {".ptx"}:
            firsts.setdefault((real_path(frame.path), frame.cell, frame.line, _name(kernel)), kernel)
        else:
            firsts.setdefault((kernel.input, _name(kernel)), kernel)
    return list(firsts.values())


def under_their_files(kernels: Sequence[CheckedKernel]) -> list[CheckedKernel]:
    """Lists an entry once for an input, and not at all if the file that defines it is an input that lists it.

    An input that defines no kernel keeps those that it includes, which show that it was checked.
    """
    real_path = cache(_real_path)
    homes = {kernel: real_path(kernel.frame.path) if kernel.frame else "" for kernel in kernels}
    own = {kernel for kernel, home in homes.items() if home == real_path(kernel.input)}
    listed_at_home = {(homes[kernel], kernel.name) for kernel in own}
    defining = {kernel.input for kernel in own}
    return [
        kernel
        for kernel, home in homes.items()
        if kernel in own or kernel.input not in defining or (home, kernel.name) not in listed_at_home
    ]


def template_names(kernels: Iterable[CheckedKernel]) -> dict[str, str]:
    """By entry, the name that it shares with the other instances of its template, or variants of its Python kernel."""
    return {kernel.name: template_name(kernel.display_name) for kernel in kernels}


def _name(kernel: CheckedKernel) -> str:
    """Parameter types tell C++ overloads apart, but only the variants of a Python kernel."""
    is_cpp = is_mangled(kernel.name) and not is_numba_name(kernel.name)
    return kernel.display_name if is_cpp else instance_name(kernel.display_name)


def _real_path(path: str) -> str:
    return path if "\0" in path else os.path.realpath(path)
