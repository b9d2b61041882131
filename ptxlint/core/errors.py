"""Faults that the user can fix. Anything else that is raised is a bug in ptxlint."""

import os
from typing import Self

from ptxlint.core.finding import Frame


class PtxlintError(Exception):
    """An error whose text the user sees unchanged. The text names the cause and what to do."""


class UsageError(PtxlintError, ValueError):
    """A bad option, configuration file or baseline: nothing is checked."""


class InputError(PtxlintError):
    """One input or kernel cannot be checked; the others still are."""

    frame: Frame | None = None
    """Where the user's source is at fault."""

    def at(self, frame: Frame | None) -> Self:
        self.frame = frame
        return self


class LimitError(InputError):
    """An input is past one of the limits in `limits`."""


def describe_failure(error: Exception) -> str:
    """The message for any exception that ends the check of an input."""
    if isinstance(error, PtxlintError):
        return str(error)
    if isinstance(error, MemoryError):
        return "ran out of memory; check fewer kernels at once with --kernel, or lower --jobs"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"internal error, {type(error).__name__}: {error} (in {place.name}, {os.path.basename(place.filename)}:"
        f"{place.lineno}); this is a bug in ptxlint: please report it with this input and `ptxlint --version`"
    )
