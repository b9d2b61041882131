"""Runs the rules on each kernel of one module. A fault in one rule or kernel costs no other result."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from ptxlint.analysis.ir.inline import Unfollowed
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.library.calls import unfollowed_calls
from ptxlint.core.errors import InputError, LimitError, describe_failure
from ptxlint.core.finding import Confidence, Finding, Frame, Severity
from ptxlint.core.language import Language
from ptxlint.core.limits import MAX_CALL_DEPTH, MAX_INLINED_STATEMENTS
from ptxlint.core.paths import shown_path
from ptxlint.core.report import CheckedKernel, Report, Shortfall, Skipped, Unchecked
from ptxlint.core.settings import Settings
from ptxlint.engine.check.context import Context
from ptxlint.engine.check.diagnose import at_most_likely, diagnose
from ptxlint.engine.check.findings import Findings
from ptxlint.engine.check.observations import Observations, bad_arguments
from ptxlint.engine.check.profile import profile
from ptxlint.inputs.unit import Unit
from ptxlint.ptx.model import Function, Instruction
from ptxlint.ptx.names import instance_name, readable_name, template_name
from ptxlint.rules.languages import rules_for
from ptxlint.rules.registry import selected_rules
from ptxlint.rules.rule import Diagnosis, Family, Rule, Unmodelled
from ptxlint.rules.severity import ceiling_from, with_confidence_at_most

_DEBUG_BUILD = "a debug build (-G) is not optimised, so the rules about speed are skipped; check a -lineinfo build"
_REST_ON_SIZES = frozenset(("out-of-bounds", "uninitialized-shared", "shared-race", "launch-limit"))
_UNFOLLOWED = {
    Unfollowed.INDIRECT: "goes through a pointer, so the function that it reaches is not checked",
    Unfollowed.EXTERNAL: "goes to `{}` in another module, which is not checked with it",
    Unfollowed.RECURSIVE: "to `{}` is recursive, and only the outermost call is checked",
}
_ONLY_EXECUTED = "is checked only as far as the run took it: its code is not analysed for other sizes or data"
_NOT_GIVEN = "goes to `{}`, whose code is not known; if a factory is given it, state it under `[factories.NAME]`"
_PAST_LIMIT = (
    f"its call to `{{}}` is past ptxlint's limit of {MAX_CALL_DEPTH} nested calls and {MAX_INLINED_STATEMENTS:,} "
    "inlined statements"
)


def check_unit(unit: Unit, settings: Settings, shard: tuple[int, int] = (0, 1)) -> Report:
    """Raises InputError if the module cannot be read at all."""
    context = Context(unit, settings, shard)
    rules = rules_for(unit.language, selected_rules(settings.select, settings.ignore))
    if context.module.is_debug and context.functions and not all(rule.finds_wrong_results for rule in rules):
        rules = [rule for rule in rules if rule.finds_wrong_results]
        context.notice(_DEBUG_BUILD, shortfall=Shortfall.DEBUG_BUILD)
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
    start = places.of_kernel(kernel.body, function.line).frames[0]
    findings: list[Finding] = []
    reached = None
    if not is_library or context.settings.include_libraries:
        # This builds the graph, so a kernel that has none fails once, and not once for each rule.
        calls = list(unfollowed_calls(kernel))
        launches = context.judged_launches(kernel)
        failures: dict[str, list[str]] = {}
        placed, unmodelled = Findings(context, kernel), dict[str, Instruction | None]()
        observations = Observations(context, kernel, launches, placed) if context.hints(function).observed else None
        reached = observations.reached_share() if observations else None
        _account_for_calls(context, kernel, calls, observations, report)
        for rule in rules:
            said: list[Diagnosis | Unmodelled] = []
            try:
                said.extend(observations.diagnose(rule) if observations else diagnose(rule, kernel, launches))
            except LimitError as error:
                failures.setdefault(str(error), []).append(rule.name)
            except (InputError, MemoryError):
                raise
            except Exception as error:
                failures.setdefault(describe_failure(error), []).append(rule.name)
            # Which threads reach a barrier does not depend on the arrays' types.
            if context.hints(function).has_recorded_types and rule.family is not Family.SYNC:
                said = list(map(at_most_likely, said))
            findings += placed.of(rule, [remark for remark in said if isinstance(remark, Diagnosis)])
            unmodelled |= {remark.reason: remark.at for remark in reversed(said) if isinstance(remark, Unmodelled)}
        for reason, at in unmodelled.items():
            whole = f"in kernel `{instance_name(name)}`, {reason}"
            report.skipped.append(_skipped_part(context, function, placed.place(at).frames[0], whole, reason))
        for cause, names in failures.items():
            report.errors.append(
                Unchecked(context.unit.input, f"{', '.join(names)} did not check kernel `{name}`: {cause}")
            )
        if context.settings.profile and not failures:
            with suppress(LimitError):
                report.profiles.append(profile(context, launches.judged[0].first, start))
        if rules and sum(map(len, failures.values())) == len(rules) and not findings:
            return
    else:
        findings = bad_arguments(context, kernel, rules, start)
    is_launched = bool(context.hints(function).launches)
    checked = CheckedKernel(context.unit.input, function.name, name, is_library, start, reached, is_launched)
    report.kernels.append(checked)
    report.findings += findings


def _account_for_calls(
    context: Context,
    kernel: Kernel,
    calls: Sequence[tuple[Instruction, Unfollowed]],
    observations: Observations | None,
    report: Report,
) -> None:
    name, input = context.display_name(kernel.function), context.unit.input
    for call, why in calls:
        place = context.places.of(call, kernel.body)
        frame, callee = place.frames[0], readable_name(str(call.operands[1]))
        if why is Unfollowed.PAST_LIMIT:
            where = f"{shown_path(frame.path)}:{frame.line}"
            report.errors.append(
                Unchecked(input, f"{where}: kernel `{name}` was checked only in part: {_PAST_LIMIT.format(callee)}")
            )
        elif not place.inlined_from:
            is_stand_in = why is Unfollowed.EXTERNAL and kernel.language is Language.NUMBA
            goes = _NOT_GIVEN.format(callee.partition("(")[0]) if is_stand_in else _UNFOLLOWED[why].format(callee)
            if observations and observations.was_reached(call):
                goes = _ONLY_EXECUTED
            reason = f"a call in kernel `{instance_name(name)}` {goes}"
            report.skipped.append(_skipped_part(context, kernel.function, frame, reason, f"a call {goes}"))


def _skipped_part(context: Context, function: Function, frame: Frame, reason: str, brief: str) -> Skipped:
    template = template_name(context.display_name(function))
    return Skipped(context.unit.input, frame.path, frame.line, reason, kernel=template, brief=brief)


def _settled(findings: list[Finding], unit: Unit, settings: Settings) -> list[Finding]:
    """A finding is only `possible` if another plausible dtype or size would remove it."""
    if not unit.needs_signature:
        # Sizes were invented, and an array may be too small for every one of them.
        findings = [_guessed(finding, unit) if finding.rule in _REST_ON_SIZES else finding for finding in findings]
    for alternative in unit.alternatives:
        shown = {finding.rule for finding in findings if finding.severity is not Severity.NOTE}
        if not shown:
            break
        narrowed = replace(settings, select=tuple(shown), ignore=(), kernel=None, profile=False)
        others = sorted(check_unit(alternative, narrowed).findings, key=lambda other: other.severity.rank)
        gravest = {(other.rule, other.path, other.line): other.severity for other in others}
        findings = [
            _at_most(finding, gravest.get((finding.rule, finding.path, finding.line)), unit) for finding in findings
        ]
    return findings


def _at_most(finding: Finding, elsewhere: Severity | None, unit: Unit) -> Finding:
    """`elsewhere` is its severity under another guess, or None if that has no such finding."""
    if elsewhere is None or elsewhere is Severity.NOTE:
        return _guessed(finding, unit)
    if elsewhere.rank < finding.severity.rank:
        return with_confidence_at_most(finding, ceiling_from(elsewhere))
    return finding


def _guessed(finding: Finding, unit: Unit) -> Finding:
    if finding.severity is Severity.NOTE:
        return finding
    remark, origin = f". This rests on a guess: settle it with {unit.settle_with}", finding.origin
    return replace(
        with_confidence_at_most(finding, Confidence.POSSIBLE),
        needs_signature=unit.needs_signature,
        help=finding.help + remark,
        origin=origin and origin._replace(help=origin.help + remark),
    )
