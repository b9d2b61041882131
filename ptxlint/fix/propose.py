"""From a cause to edits that may remove it, by syntax alone. None of them is to be shown before it is verified."""

import os
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ptxlint.core.finding import Severity
from ptxlint.core.paths import project_root, relative_to
from ptxlint.core.remedy import AddBarrier, PadArray, SelectSign, StoreUnderIf, UseAccurateCall, WidenIndex
from ptxlint.core.report import Cause, Fix
from ptxlint.core.sources import C_SUFFIXES, PYTHON_SUFFIXES, suffix
from ptxlint.engine.config.files import Configuration
from ptxlint.engine.discovery.walk import is_excluded
from ptxlint.fix.cuda.code import CudaCode
from ptxlint.fix.cuda.fixers import CUDA_FIXERS
from ptxlint.fix.cuda.strings import string_at
from ptxlint.fix.draft import Draft, Request
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.python.fixers import PYTHON_FIXERS
from ptxlint.fix.text import SourceFile
from ptxlint.inputs.python.evaluate.modules import is_installed
from ptxlint.source.outline import Outline

_SAFE = (PadArray, AddBarrier, UseAccurateCall, SelectSign, StoreUnderIf, WidenIndex)
_EDITABLE = C_SUFFIXES | PYTHON_SUFFIXES


class Proposal(NamedTuple):
    fix: Fix
    originals: dict[str, bytes]
    contents: dict[str, bytes]
    """Each changed file before the fix and after it, by real path."""
    inputs: tuple[str, ...]
    """What must be checked again."""


def proposals(cause: Cause, configuration: Configuration) -> list[Proposal]:
    """The likeliest first. Files are read through the overlay."""
    # PTX and binaries cannot be built again, and a note on a guessed type may be false.
    sites = [site for site in cause.sites if suffix(site.input) in _EDITABLE and not site.needs_signature]
    # Another kernel or launch that shares the line may not allow the same change.
    is_agreed = all(site.origin and type(site.origin.remedy) is type(cause.remedy) for site in cause.sites)
    if cause.remedy is None or not sites or not is_agreed or not _may_change(cause.path, configuration):
        return []
    frames = [cause.frame, *(site.frame for site in sites), *(it.frame for site in sites for it in site.related)]
    request = Request(
        cause.frame,
        tuple(dict.fromkeys(frame.line for frame in frames if frame.path == cause.path)),
        tuple(dict.fromkeys(site.input for site in sites)),
        cause.severity is Severity.NOTE,
    )
    try:
        drafts = list(_drafts(cause, request))
        found = [
            _proposal(draft, isinstance(cause.remedy, _SAFE), request, configuration)
            for draft in drafts
            if draft.changes
        ]
    except (OSError, ValueError, SyntaxError, RecursionError):
        return []
    return list({each.fix.edits: each for each in found if each}.values())


def _drafts(cause: Cause, request: Request) -> Iterator[Draft]:
    file = SourceFile(os.path.realpath(cause.path))
    python = PythonCode(file) if file.is_python else None
    cuda = string_at(python, cause.line) if python else CudaCode(file)
    if cuda and (for_cuda := CUDA_FIXERS.get(type(cause.remedy))):
        yield from for_cuda(cuda, cause.remedy, request)
    elif python and (for_python := PYTHON_FIXERS.get(type(cause.remedy))):
        yield from for_python(python, cause.remedy, request)


def _proposal(draft: Draft, is_safe: bool, request: Request, configuration: Configuration) -> Proposal | None:
    edits = tuple(sorted(dict.fromkeys(change.edit for change in draft.changes), key=lambda edit: edit[:3]))
    files = {change.file.path: change.file for change in draft.changes}
    contents = {path: file.edited(edits) for path, file in files.items()}
    overlap = any(one.path == two.path and one.end > two.start for one, two in pairwise(edits))
    if overlap or not all(_may_change(path, configuration) for path in files):
        return None
    if any(_comments(path, file.data) != _comments(path, contents[path]) for path, file in files.items()):
        return None
    originals = {path: file.data for path, file in files.items()}
    return Proposal(Fix(draft.title, edits, is_safe), originals, contents, (*request.inputs, *draft.also_check))


def _may_change(path: str, configuration: Configuration) -> bool:
    real = os.path.realpath(path)
    inside = relative_to(real, os.path.realpath(project_root()))
    if suffix(real) not in _EDITABLE or inside is None or is_installed(inside):
        return False
    return not is_excluded(path, configuration) and not is_excluded(real, configuration)


def _comments(path: str, data: bytes) -> list[str]:
    outline = Outline(data.decode(errors="replace"), suffix(path))
    return [comment.text for comment in outline.comments("")]
