"""From a cause to edits that may remove it, by syntax alone. None of them is to be shown before it is verified."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import NamedTuple

from ptxlint.core.errors import describe_failure
from ptxlint.core.finding import Frame
from ptxlint.core.paths import project_root, relative_to, shown_path
from ptxlint.core.remedy import AddBarrier, Remedy
from ptxlint.core.report import Cause, Fix
from ptxlint.core.sources import C_SUFFIXES, PYTHON_SUFFIXES, suffix
from ptxlint.engine.config.files import Configuration
from ptxlint.engine.discovery.walk import is_excluded
from ptxlint.fix.cuda.code import CudaCode
from ptxlint.fix.cuda.fixers import CUDA_FIXERS
from ptxlint.fix.cuda.strings import string_at
from ptxlint.fix.draft import DROPS_A_COMMENT, Draft, NoFixError, Request
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.python.fixers import PYTHON_FIXERS
from ptxlint.fix.text import SourceFile
from ptxlint.inputs.python.evaluate.modules import is_installed
from ptxlint.source.outline import Outline

_NO_EDIT = "ptxlint cannot make this change; follow the help"
_NOT_EDITABLE = "only CUDA C++ and Python files are edited"
_NOT_PLAIN = "the code is not in a form that the fix can edit"
_EDITABLE = C_SUFFIXES | PYTHON_SUFFIXES


class Proposal(NamedTuple):
    fix: Fix
    originals: dict[str, bytes]
    contents: dict[str, bytes]
    """Each changed file before the fix and after it, by real path."""
    inputs: tuple[str, ...]
    """What must be checked again."""


def proposals(cause: Cause, configuration: Configuration) -> list[Proposal]:
    """The safe ones first, and then the likeliest. Files are read through the overlay.

    Raises NoFixError if there is none.
    """
    request = _request(cause, configuration)
    found: list[Proposal] = []
    reasons: list[str] = []
    try:
        for draft in _drafts(cause, request, reasons):
            if draft.changes:
                with _noting_refusal(reasons):
                    found.append(_proposal(draft, request, configuration))
    except (OSError, ValueError, SyntaxError, RecursionError):
        raise NoFixError("the source cannot be read or parsed") from None
    except Exception as error:
        # Every check asks the fixers, so a fault in one must cost no more than its fix.
        raise NoFixError(describe_failure(error)) from error
    if not found:
        raise NoFixError(reasons[0] if reasons else _NOT_PLAIN)
    distinct = {proposal.fix.edits: proposal for proposal in found}
    return sorted(distinct.values(), key=lambda proposal: not proposal.fix.is_safe)


@contextmanager
def _noting_refusal(reasons: list[str]) -> Iterator[None]:
    try:
        yield
    except NoFixError as error:
        reasons.append(str(error))


def _request(cause: Cause, configuration: Configuration) -> Request:
    if cause.remedy is None:
        raise NoFixError(_NO_EDIT)
    sites = [site for site in cause.sites if suffix(site.input) in _EDITABLE]
    if not sites:
        raise NoFixError(_NOT_EDITABLE)
    if not (sites := [site for site in sites if not site.needs_signature]):
        raise NoFixError("the finding rests on a guessed type; pass --signature")
    origins = (site.origin for site in cause.sites if site.rule == cause.rule)
    if not all(origin and type(origin.remedy) is type(cause.remedy) for origin in origins):
        raise NoFixError("the kernels or launches that share this line do not all allow the same edit")
    _require_changeable(cause.path, configuration)
    related = [label.frame for site in sites for label in site.related]
    return Request(
        cause.frame,
        _lines_in(cause.path, [cause.frame, *(site.frame for site in sites), *related]),
        tuple(dict.fromkeys(site.input for site in sites)),
        _lines_in(cause.path, related),
    )


def _lines_in(path: str, frames: Iterable[Frame]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(frame.line for frame in frames if frame.path == path))


def _drafts(cause: Cause, request: Request, reasons: list[str]) -> Iterator[Draft]:
    file, remedy = SourceFile(os.path.realpath(cause.path)), _for_all_sites(cause)
    drafts: list[Draft] = []
    with _noting_refusal(reasons):
        # What a fixer yields before it gives up is kept.
        for draft in _drafts_at(file, remedy, request):
            drafts.append(draft)
    yield from drafts
    if drafts and isinstance(remedy, AddBarrier):
        yield from _barriers_at_sites(file, cause, request, drafts[0], remedy)


def _barriers_at_sites(
    file: SourceFile, cause: Cause, request: Request, at_cause: Draft, remedy: AddBarrier
) -> Iterator[Draft]:
    """The cause's place is chosen in the compiled code, where a load may be in another arm or a loop unrolled.

    The source may then need its barrier at one of the accesses, or there as well. Only a proof says who arrives there.
    """
    only_if_safe = AddBarrier(remedy.scope, all_arrive=False)
    sites = {site.line: site for site in cause.sites if site.path == cause.path and site.line != cause.line}
    for _, site in sorted(sites.items()):
        related = _lines_in(cause.path, (label.frame for label in site.related))
        site_request = request._replace(at=site.frame, related_lines=related)
        with suppress(NoFixError):
            if at_site := next(_drafts_at(file, only_if_safe, site_request), None):
                yield at_site
                changes, users = [*at_cause.changes, *at_site.changes], [*at_cause.also_check, *at_site.also_check]
                yield Draft(at_cause.title, changes, users, at_cause.is_safe)


def _drafts_at(file: SourceFile, remedy: Remedy | None, request: Request) -> Iterator[Draft]:
    python = PythonCode(file) if file.is_python else None
    cuda = string_at(python, request.at.line) if python else CudaCode(file)
    if cuda and (for_cuda := CUDA_FIXERS.get(type(remedy))):
        # Python's own comments are compared later, and those within its strings only here.
        yield from (draft for draft in for_cuda(cuda, remedy, request) if not cuda.drops_a_comment(draft.changes))
    elif python and (for_python := PYTHON_FIXERS.get(type(remedy))):
        yield from for_python(python, remedy, request)
    else:
        raise NoFixError(_NO_EDIT)


def _for_all_sites(cause: Cause) -> Remedy | None:
    """One launch may need a barrier where another needs only a warp sync, or may not bring all its threads there."""
    barriers = [
        site.origin.remedy for site in cause.sites if site.origin and isinstance(site.origin.remedy, AddBarrier)
    ]
    if not barriers:
        return cause.remedy
    is_one_warp = all(each.scope == "warp" for each in barriers)
    return AddBarrier("warp" if is_one_warp else "block", all(each.all_arrive for each in barriers))


def _proposal(draft: Draft, request: Request, configuration: Configuration) -> Proposal:
    edits = tuple(sorted(dict.fromkeys(change.edit for change in draft.changes), key=lambda edit: edit[:3]))
    files = {change.file.path: change.file for change in draft.changes}
    contents = {path: file.edited(edits) for path, file in files.items()}
    if any(one.path == two.path and one.end > two.start for one, two in pairwise(edits)):
        raise NoFixError(_NOT_PLAIN)
    for path, file in files.items():
        _require_changeable(path, configuration)
        if _comments(path, file.data) != _comments(path, contents[path]):
            raise NoFixError(DROPS_A_COMMENT)
    originals = {path: file.data for path, file in files.items()}
    return Proposal(Fix(draft.title, edits, draft.is_safe), originals, contents, (*request.inputs, *draft.also_check))


def _require_changeable(path: str, configuration: Configuration) -> None:
    real = os.path.realpath(path)
    inside = relative_to(real, os.path.realpath(project_root()))
    if suffix(real) not in _EDITABLE:
        raise NoFixError(_NOT_EDITABLE)
    if inside is None or is_installed(inside):
        raise NoFixError(f"{shown_path(path)} is not one of this project's files")
    if is_excluded(path, configuration) or is_excluded(real, configuration):
        raise NoFixError(f"{shown_path(path)} is excluded")


def _comments(path: str, data: bytes) -> list[str]:
    outline = Outline(data.decode(errors="replace"), suffix(path))
    return [comment.text for comment in outline.comments("")]
