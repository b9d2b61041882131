"""Decides which skipped code is reported. Inputs share headers, so one may check a kernel that another skips."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from ptxlint.core.report import Skipped
from ptxlint.core.sources import suffix
from ptxlint.engine.check.outcome import Outcome, any_sources
from ptxlint.source.outline import Outline


def settle_skipped(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The outcomes with each skipped place listed once, and none that is a kernel which another input checked."""
    if not any(outcome.skipped for outcome in outcomes):
        return list(outcomes)
    checked: dict[str, set[tuple[str, int]]] = defaultdict(set)
    for kernel in (kernel for outcome in outcomes for kernel in outcome.kernels):
        if kernel.frame and "\0" not in kernel.frame.path:
            checked[os.path.realpath(kernel.frame.path)].add((kernel.input, kernel.frame.line))

    @cache
    def outline(path: str) -> Outline:
        return Outline("\n".join(any_sources(path).lines(path) or ()), suffix(path))

    def is_checked_elsewhere(skipped: Skipped, path: str) -> bool:
        lines = {line for input, line in checked[path] if input != skipped.input}
        # A declaration may take several lines, and the compiler's position need not be the first of them.
        function = outline(path).function_at(skipped.line) if lines else None
        return skipped.line in lines or bool(function and function in map(outline(path).function_at, lines))

    listed_by: dict[tuple[str, int], str] = {}

    def is_listed(skipped: Skipped) -> bool:
        path = os.path.realpath(skipped.path.replace("\0", ""))
        if skipped.is_kernel and is_checked_elsewhere(skipped, path):
            return False
        return listed_by.setdefault((path, skipped.line), skipped.input) == skipped.input

    return [replace(outcome, skipped=list(filter(is_listed, dict.fromkeys(outcome.skipped)))) for outcome in outcomes]
