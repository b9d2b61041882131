"""A kernel's own file may show no launch, while a Python file compiles the same text and does launch it."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import replace

from ptxlint.core.finding import Finding
from ptxlint.core.report import CheckedKernel
from ptxlint.core.sources import PYTHON_SUFFIXES, suffix
from ptxlint.engine.check.outcome import Outcome
from ptxlint.rules.registry import all_rules
from ptxlint.rules.rule import Family


def settle_launchers(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """What was found under a guessed launch gives way to the check under the real one."""
    launchers = {
        _definition(kernel): outcome.input
        for outcome in outcomes
        if suffix(outcome.input) in PYTHON_SUFFIXES and outcome.is_complete
        for kernel in outcome.kernels
        if kernel.is_launched
    }
    if not launchers:
        return list(outcomes)
    settled = []
    for outcome in outcomes:
        unlaunched = (kernel for kernel in outcome.kernels if not kernel.is_launched)
        replaced = {
            kernel.name for kernel in unlaunched if launchers.get(_definition(kernel), outcome.input) != outcome.input
        }
        replaced -= {kernel.name for kernel in outcome.kernels if kernel.is_launched}
        findings = [found for found in outcome.findings if _rests_on_flags(found) or replaced.isdisjoint(found.kernels)]
        settled.append(replace(outcome, findings=findings))
    return settled


def _definition(kernel: CheckedKernel) -> Hashable:
    frame = kernel.frame
    return (os.path.realpath(frame.path.replace("\0", "")), frame.line, kernel.name) if frame else kernel


def _rests_on_flags(finding: Finding) -> bool:
    """The file's own build may have other math options than Python's."""
    return all_rules()[finding.rule].family is Family.MATH
