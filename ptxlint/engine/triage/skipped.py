"""Decides which skipped code is reported. Inputs share headers, so one may check a kernel that another skips."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from ptxlint.core.report import Skipped
from ptxlint.engine.check.outcome import Outcome, any_sources
from ptxlint.source.outline import Function
from ptxlint.source.regions import region_at, regions


def settle_skipped(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The outcomes with each skipped place listed once, and none that is a kernel which another input checked."""
    if not any(outcome.skipped for outcome in outcomes):
        return list(outcomes)
    checked: dict[str, set[tuple[str, int]]] = defaultdict(set)
    for kernel in (kernel for outcome in outcomes for kernel in outcome.kernels):
        if kernel.frame and "\0" not in kernel.frame.path:
            checked[os.path.realpath(kernel.frame.path)].add((kernel.input, kernel.frame.line))

    regions_of = cache(lambda path: regions(path, any_sources(path)))

    def function_at(path: str, line: int) -> Function | None:
        region = region_at(regions_of(path), line)
        return region.outline.function_at(line) if region else None

    def is_checked_elsewhere(skipped: Skipped, path: str) -> bool:
        lines = {line for input, line in checked[path] if input != skipped.input}
        # A declaration may take several lines, and the compiler's position need not be the first of them.
        function = function_at(path, skipped.line) if lines else None
        return skipped.line in lines or bool(function and any(function == function_at(path, line) for line in lines))

    reached = {place for outcome in outcomes for place in outcome.reached}
    listed_by: dict[tuple[str, int], str] = {}

    def is_listed(skipped: Skipped) -> bool:
        path = os.path.realpath(skipped.path.replace("\0", ""))
        if skipped.is_kernel and ((path, skipped.line) in reached or is_checked_elsewhere(skipped, path)):
            return False
        return listed_by.setdefault((path, skipped.line), skipped.input) == skipped.input

    return [replace(outcome, skipped=list(filter(is_listed, dict.fromkeys(outcome.skipped)))) for outcome in outcomes]
