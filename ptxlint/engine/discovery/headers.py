"""A named header stands for the files that include it.

The header loader would compile those once for each header. A commit that touches ten headers of one source file must
compile it once, so they become inputs of their own, and only a header that none of them includes goes to that loader.
"""

import os
from collections.abc import Mapping, Sequence

from ptxlint.core.errors import InputError
from ptxlint.core.paths import shown_path
from ptxlint.core.report import Notice
from ptxlint.core.settings import Settings
from ptxlint.engine.check.outcome import Outcome
from ptxlint.engine.config.files import Configuration
from ptxlint.engine.discovery.walk import discover
from ptxlint.inputs.c.includers import possible_includers


def find_includers(
    headers: Sequence[str], files: Mapping[str, Settings], configuration: Configuration
) -> dict[str, list[str]]:
    """For each header, the files that may include it, spelt as in `files` where they are there already."""
    spelling = {os.path.realpath(path): path for path in files}
    includers = {}
    for header in headers:
        try:
            paths = [shown_path(path) for path in possible_includers(header, files[header])]
        except InputError:
            # The loader will meet the same fault, and report it.
            paths = []
        kept = discover(paths, configuration).files
        includers[header] = [spelling.setdefault(os.path.realpath(path), path) for path in kept]
    return includers


def header_outcome(header: str, includers: Sequence[Outcome]) -> Outcome | None:
    """What is left to say of a header once they are checked. None if the compiler found that none includes it."""
    if failed := [outcome.input for outcome in includers if outcome.errors]:
        return Outcome(header, notices=[Notice(header, f"not checked in full, since {failed[0]} was not", True)])
    real, name = os.path.realpath(header), os.path.basename(header)
    read = (path for outcome in includers for path in outcome.dependencies if os.path.basename(path) == name)
    if real not in map(os.path.realpath, read):
        return None
    return Outcome(header)
