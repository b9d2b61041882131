"""Runs the rules on each kernel of one module. A fault in one rule or kernel costs no other result."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ptxlint.analysis.kernel import Kernel
from ptxlint.core.errors import InputError
from ptxlint.core.finding import Evidence, Finding, Label, Severity
from ptxlint.core.language import Language
from ptxlint.core.report import CheckedKernel, Report, Unchecked
from ptxlint.core.settings import Settings
from ptxlint.engine.check.context import Context
from ptxlint.engine.check.outcome import describe_failure
from ptxlint.engine.check.places import Place
from ptxlint.engine.check.shapes import Shapes, shape_text
from ptxlint.inputs.unit import Unit
from ptxlint.ptx.model import Function
from ptxlint.rules.registry import selected_rules
from ptxlint.rules.rule import Diagnosis, Family, Rule

_DEBUG_BUILD = "a debug build (-G) is not optimised, so the rules about speed stand down; check a -lineinfo build"
_MOST_COPIES_NAMED = 4
_STEPS_A_FINDING = 40


def check_unit(unit: Unit, settings: Settings, shard: tuple[int, int] = (0, 1)) -> Report:
    """Raises InputError if the module cannot be read at all."""
    context = Context(unit, settings, shard)
    rules = selected_rules(settings.select, settings.ignore)
    if context.module.is_debug and context.functions and not all(rule.finds_wrong_results for rule in rules):
        rules = [rule for rule in rules if rule.finds_wrong_results]
        context.notice(_DEBUG_BUILD)
    report = Report(notices=context.notices)
    for function in context.functions:
        try:
            with _collecting_afterwards():
                _check_kernel(context, function, rules, report)
        except Exception as error:
            message = f"kernel `{context.display_name(function)}` was not checked: {describe_failure(error)}"
            report.errors.append(Unchecked(unit.input, message))
    if unit.alternatives:
        report.findings = _settled(report.findings, unit, settings)
    return report


@contextmanager
def _collecting_afterwards() -> Iterator[None]:
    """A kernel's graphs live until its end and then die together, so searching them for garbage earlier is wasted."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _check_kernel(context: Context, function: Function, rules: Sequence[Rule], report: Report) -> None:
    kernel, name, places = context.kernel(function), context.display_name(function), context.places
    is_library = places.is_library_kernel(kernel.body)
    findings: list[Finding] = []
    if not is_library or context.settings.include_libraries:
        shapes = context.shapes(kernel)
        for rule in rules:
            try:
                findings += _findings(context, kernel, rule, _diagnoses(kernel, rule, shapes))
            except (InputError, MemoryError):
                raise
            except Exception as error:
                message = f"{rule.name} did not check kernel `{name}`: {describe_failure(error)}"
                report.errors.append(Unchecked(context.unit.input, message))
        if kernel.unfollowed_calls:
            context.notice(f"calls that were not followed, so their code is unchecked: {kernel.unfollowed_calls}")
    start = places.of_kernel(kernel.body, function.line).frames[0]
    report.kernels.append(CheckedKernel(context.unit.input, function.name, name, is_library, start))
    report.findings += findings


def _diagnoses(kernel: Kernel, rule: Rule, shapes: Shapes) -> list[Diagnosis]:
    """Under each known shape; or under the first usual one, keeping what the others bear out."""
    first, *others = shapes.choices
    kernel.launch_with(first, is_known=shapes.is_known)
    found = list(rule.check(kernel))
    if not found and not (shapes.is_known and others):
        return []
    if shapes.is_known:
        found = _assuming(found, shape_text(first))
    for shape in others:
        if not shapes.is_known and not any(each.rests_on_block for each in found):
            break
        kernel.launch_with(shape, is_known=shapes.is_known)
        kernel.warps.focus = None if shapes.is_known else {each.at for each in found}
        again = [each for each in rule.check(kernel) if each.rests_on_block]
        found = found + _assuming(again, shape_text(shape)) if shapes.is_known else _borne_out(found, again)
    return found if shapes.is_known else _assuming(found, " or ".join(map(shape_text, shapes.choices)))


def _assuming(found: list[Diagnosis], shapes: str) -> list[Diagnosis]:
    assumption = f"block is {shapes}"
    return [each._replace(assumes=(assumption, *each.assumes)) if each.rests_on_block else each for each in found]


def _borne_out(found: list[Diagnosis], again: list[Diagnosis]) -> list[Diagnosis]:
    others = {each.at: each for each in again}
    return [
        min(each, others[each.at], key=lambda one: one.severity.rank) if each.rests_on_block else each
        for each in found
        if not each.rests_on_block or each.at in others
    ]


def _findings(context: Context, kernel: Kernel, rule: Rule, diagnoses: list[Diagnosis]) -> Iterator[Finding]:
    places, body = context.places, kernel.body
    copies: dict[object, list[tuple[Diagnosis, Place]]] = {}
    for diagnosis in sorted(diagnoses, key=lambda each: (-each.severity.rank, each.at.line if each.at else 0)):
        place = places.of(diagnosis.at, body) if diagnosis.at else places.of_kernel(body, kernel.function.line)
        if context.settings.include_libraries or not _is_a_librarys_affair(place, rule):
            # With no source lines, the copies that a compiler made are known only by reading alike.
            is_anonymous = place.in_ptx and kernel.language is not Language.PTX
            key = diagnosis.message if is_anonymous else tuple(frame[:2] for frame in place.frames)
            copies.setdefault(key, []).append((diagnosis, place))
    for (diagnosis, place), *others in copies.values():
        if place.in_ptx and (lines := sorted({other.frames[0].line for _, other in others} - {place.frames[0].line})):
            listed = ", ".join(map(str, lines[:_MOST_COPIES_NAMED])) + (", ..." if lines[_MOST_COPIES_NAMED:] else "")
            alike = Evidence("note", f"the same on {len(lines)} more {'lines' if lines[1:] else 'line'}: {listed}")
            diagnosis = diagnosis._replace(evidence=(*diagnosis.evidence, alike))
        yield _finding(context, kernel, rule, diagnosis, place)


def _is_a_librarys_affair(place: Place, rule: Rule) -> bool:
    """How a library branches, or how CUB and Thrust move their data, is not for their caller to mend."""
    if place.is_library or (place.inlined_from and rule.family is Family.BRANCH):
        return True
    return place.in_template_library and not rule.finds_wrong_results


def _finding(context: Context, kernel: Kernel, rule: Rule, diagnosis: Diagnosis, place: Place) -> Finding:
    places, frame = context.places, place.frames[0]
    kernel.budget.spend(_STEPS_A_FINDING)
    ptx_line = diagnosis.at.line if diagnosis.at else kernel.function.line
    labels = (Label(places.of(cause, kernel.body).frames[0], text) for cause, text in diagnosis.related)
    return Finding(
        rule=rule.name,
        severity=diagnosis.severity,
        message=diagnosis.message,
        help=diagnosis.advice.worded_for(kernel.language),
        input=context.unit.input,
        kernels=(kernel.function.name,),
        path=frame.path,
        line=frame.line,
        column=frame.column,
        inlined_at=place.frames[1:],
        ptx_line=ptx_line,
        assumes=(*diagnosis.assumes, *context.hints(kernel.function).assumes),
        label=diagnosis.label,
        related=tuple(dict.fromkeys(label for label in labels if label.frame[:2] != frame[:2])),
        evidence=diagnosis.evidence,
        opcode=diagnosis.at.opcode.text if diagnosis.at else "",
        ptx_excerpt=places.excerpt(ptx_line),
        in_ptx=place.in_ptx,
    )


def _settled(findings: list[Finding], unit: Unit, settings: Settings) -> list[Finding]:
    """Lowers to a note each finding that another plausible dtype or size would remove."""
    for alternative in unit.alternatives:
        shown = {finding.rule for finding in findings if finding.severity is not Severity.NOTE}
        if not shown:
            break
        others = check_unit(alternative, replace(settings, select=tuple(shown), ignore=(), kernel=None)).findings
        kept = {(other.rule, other.path, other.line) for other in others if other.severity is not Severity.NOTE}
        findings = [
            finding
            if finding.severity is Severity.NOTE or (finding.rule, finding.path, finding.line) in kept
            else replace(
                finding,
                severity=Severity.NOTE,
                needs_signature=unit.needs_signature,
                help=f"{finding.help}. This rests on a guess: settle it with {unit.settle_with}",
            )
            for finding in findings
        ]
    return findings
