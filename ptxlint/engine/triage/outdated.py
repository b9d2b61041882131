"""Finds source files that were edited after the PTX or binary that points into them was built."""

import os
from collections.abc import Iterable

from ptxlint.core.finding import Finding
from ptxlint.core.sources import SOURCE_SUFFIXES, suffix

_CHECKOUT_SECONDS = 5
"""A checkout or a copy writes files in any order, a moment apart."""


def newer_sources(findings: Iterable[Finding]) -> list[tuple[str, str]]:
    """(input, source file) for each that has a finding. ptxlint compiles every other kind of input afresh."""
    built = (one for one in findings if suffix(one.input) == ".ptx" or suffix(one.input) not in SOURCE_SUFFIXES)
    pairs = dict.fromkeys((finding.input, finding.path) for finding in built if not finding.in_ptx)
    return [(input, path) for input, path in pairs if _is_newer(path, input)]


def _is_newer(path: str, input: str) -> bool:
    try:
        return os.path.getmtime(path) > os.path.getmtime(input) + _CHECKOUT_SECONDS
    except (OSError, ValueError):
        return False
