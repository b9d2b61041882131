"""A `.cu` file that does not compile by itself may be a template, which a Python file reads, fills in and compiles."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

from ptxlint.core.sources import C_SUFFIXES, PYTHON_SUFFIXES, suffix
from ptxlint.engine.check.outcome import Outcome
from ptxlint.inputs.unit import Loaded, Remark
from ptxlint.source.syntax import read_source


def settle_templates(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Such a file's failure gives way to a skip for each kernel, which stays only if no reader's build has it."""
    failed = [each for each in outcomes if each.errors and not each.kernels and suffix(each.input) in C_SUFFIXES]
    if not failed:
        return list(outcomes)
    readers = {
        os.path.realpath(path): outcome.input
        for outcome in outcomes
        if suffix(outcome.input) in PYTHON_SUFFIXES
        for path in {kernel.frame.path for kernel in outcome.kernels if kernel.frame}
    }
    settled = {}
    for path in (each.input for each in failed):
        if reader := readers.get(os.path.realpath(path)):
            settled[path] = Outcome(path, is_census_only=True)
            list(settled[path].units(partial(_through, path, reader)))
    return [settled.get(outcome.input, outcome) for outcome in outcomes]


def _through(path: str, reader: str) -> Iterator[Loaded]:
    from ptxlint.inputs.c.census import skipped_whole

    yield Remark(f"does not compile by itself, so it is checked as {reader} compiles it")
    yield from skipped_whole(path, read_source(path), f"is not in the text that {reader} compiles")
