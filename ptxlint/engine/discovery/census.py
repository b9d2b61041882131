"""Accounts for the kernels in the C and C++ files that a walk passed and that no compile read."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

from ptxlint.core.errors import InputError
from ptxlint.core.paths import shown_path
from ptxlint.core.settings import Settings
from ptxlint.core.sources import C_SUFFIXES, OPENCL_SUFFIXES, suffix
from ptxlint.engine.check.outcome import Outcome
from ptxlint.engine.config.files import Configuration
from ptxlint.inputs.unit import Loaded
from ptxlint.source.kernels import KERNEL_MARK
from ptxlint.source.syntax import read_source
from ptxlint.toolchain.libraries import Libraries

_COMPILED_ALONE = (".cpp", ".cc", ".cxx")


def uncompiled_kernels(
    paths: Sequence[str], outcomes: Sequence[Outcome], configuration: Configuration
) -> Iterator[Outcome]:
    compiles = (outcome for outcome in outcomes if suffix(outcome.input) in C_SUFFIXES | OPENCL_SUFFIXES)
    names = {os.path.basename(path) for path in paths}
    read = {path for outcome in compiles for path in (outcome.input, *outcome.dependencies)}
    accounted = {os.path.realpath(path) for path in read if os.path.basename(path) in names}
    failed = {os.path.realpath(outcome.input) for outcome in outcomes if outcome.errors}
    for path in paths:
        if os.path.realpath(path) not in accounted and os.path.isfile(path):
            accounted.add(os.path.realpath(path))
            outcome = Outcome(path, is_census_only=True)
            list(outcome.units(partial(_skips, path, failed, configuration.for_file(path))))
            if outcome.skipped or outcome.errors:
                yield outcome


def _skips(path: str, failed: set[str], settings: Settings) -> Iterator[Loaded]:
    text = read_source(path)
    if not KERNEL_MARK.search(text) or not Libraries(os.curdir).is_own(os.path.abspath(path)):
        return
    from ptxlint.inputs.c.census import HIP, is_hip, skipped_whole
    from ptxlint.inputs.c.includers import possible_includers

    try:
        includers = possible_includers(path, settings)
    except InputError:
        includers = []
    if is_hip(path, text):
        reason = HIP
    elif broken := [each for each in includers if os.path.realpath(each) in failed]:
        reason = f"is included by {shown_path(broken[0])}, which was not checked"
    elif includers:
        reason = f"is in a file that no checked file includes; name it, or {shown_path(includers[0])}"
    elif suffix(path) in _COMPILED_ALONE:
        reason = "is in a file that no compile_commands.json builds as CUDA; name the file to check it as CUDA"
    else:
        reason = "is in a file that nothing includes; name the file to check it by itself"
    yield from skipped_whole(path, text, reason)
