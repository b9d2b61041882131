"""The table of front ends. Source code goes to one by its suffix, and everything else by its content."""

import importlib
from collections.abc import Iterator

from ptxlint.core.errors import InputError
from ptxlint.core.settings import Settings
from ptxlint.core.sources import suffix
from ptxlint.inputs.unit import FrontEnd, Loaded, Problem

HEADER_SUFFIXES = frozenset({".cuh", ".h", ".hpp", ".hh", ".hxx", ".inl", ".inc"})

# Each module has a FRONT_END, and is imported only when a file needs it.
_MODULES = {
    **dict.fromkeys((".cu", ".cpp", ".cc", ".cxx"), "ptxlint.inputs.cuda.loader"),
    **dict.fromkeys((*HEADER_SUFFIXES, ".hip"), "ptxlint.inputs.headers"),
    ".cl": "ptxlint.inputs.opencl",
    ".py": "ptxlint.inputs.python.loader",
    ".ipynb": "ptxlint.inputs.python.notebooks.loader",
}
_BY_CONTENT = "ptxlint.inputs.ptx"


def load(path: str, settings: Settings) -> Iterator[Loaded]:
    """The PTX modules of one input. Whatever the user can fix is yielded as a Problem, never raised."""
    try:
        if suffix(path) in _MODULES:
            # So that a missing or unreadable file gets the same message in every language.
            open(path, "rb").close()
        yield from _front_end(path).load(path, settings)
    except InputError as error:
        yield Problem(str(error), error.frame)
    except OSError as error:
        yield Problem(f"{error.filename or path}: {error.strerror or error}")


def is_lintable(path: str, settings: Settings) -> bool:
    """Whether a folder walk takes this file."""
    return _front_end(path).is_lintable(path, settings)


def toolchain_key(path: str, settings: Settings) -> str:
    """What decides the PTX of `path`, besides the settings, its content and its Dependencies. Starts no compiler."""
    return _front_end(path).key(path, settings)


def _front_end(path: str) -> FrontEnd:
    front_end: FrontEnd = importlib.import_module(_MODULES.get(suffix(path), _BY_CONTENT)).FRONT_END
    return front_end
