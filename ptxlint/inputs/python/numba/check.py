"""Compiles the kernels of one file."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any, NamedTuple

from ..evaluate.calls import calls_of, scopes_around, uncalled_scope
from ..evaluate.failures import StatementFailed, Unavailable
from ..evaluate.modules import Project
from ..evaluate.runs import Runs, failed_runs, runs_of
from ..evaluate.scopes import Origin, Scope, UnknownArgument, lineage
from ..evaluate.source import END, Definition, Position, end, last_name, read_text, start
from ..signature.functions import definition_of, fingerprint, outer_value, place_of, resolve_names
from ..signature.plausible import mentions_in
from ..worker.messages import Message, Noted, SeenCall, Skipped, part_skipped
from .backend import Backend
from .failures import failed, is_numbas
from .launching import Launches
from .making import Made, Maker
from .messages import UNCALLED, Build, Compiled
from .placeholders import PLANS, Placeholders, Plan
from .rejections import for_definition
from .sites import Census, Kind, Site, cannot_be_launched
from .variants import MAX_ATTEMPTS, Recorded, Variants

_Make = Callable[[Site, Scope], list[Made]]


class _Effort(NamedTuple):
    """How hard to look for a signature where the kernel declares none."""

    signature: str | None = None
    """One that is known to fit."""
    attempts: Callable[[], int] = lambda: MAX_ATTEMPTS


_FULL_EFFORT = _Effort()


@dataclass
class _Instance:
    """One distinct kernel of a site."""

    made: Made
    functions: list[FunctionType]
    """The kernel, and all that it calls."""
    scopes: list[Scope] = field(default_factory=list)


@dataclass
class _Result:
    compiled: list[Compiled] = field(default_factory=list)
    rejected: list[tuple[str, Unavailable]] = field(default_factory=list)
    """The kernels that were made and did not compile, by name."""
    unmade: list[Unavailable] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """Each completes the sentence "it is not checked ..."."""
    device_functions: list[FunctionType] = field(default_factory=list)
    has_kernels: bool = False


class FileCheck:
    def __init__(
        self,
        project: Project,
        backends: list[Backend],
        signatures: Sequence[Sequence[str]],
        recorded: Sequence[Recorded],
    ) -> None:
        self._recorded = recorded
        self._project = project
        self._module = project.open(project.path)
        self._source = self._module.source
        self._backends = backends
        self._signatures = signatures
        self._census = Census(self._source)
        self._mentions = mentions_in(self._source)
        self._maker = Maker(self._census, backends)
        self._launches = Launches(project, self._module)
        self._met: set[tuple[str, int]] = set()
        """Where the kernels so far, and the functions that they call, are defined."""
        self._done: set[object] = set()

    def site(self, site: Site) -> Iterator[Message]:
        path = self._source.path
        if (path, site.line) in self._met and isinstance(site.node, ast.FunctionDef) and not self._is_launched(site):
            return
        self._project.run_registrations(self._module)
        scopes = scopes_around(self._module, site.node)
        reaching = [scope for scope in scopes if not scope.bypasses(site.node)]
        is_stated = any(outer.has_stated_arguments for outer in lineage(scopes[0]))
        runs, left_out = runs_of(self._module, site.node, self._project.tracer) if reaching else (scopes, [])
        result = self._best(site, runs) if reaching or not is_stated else _Result()
        calls = self._launches.unlaunched(site) if result.compiled else []
        yield from (kernel._replace(calls=[*kernel.calls, *calls]) for kernel in result.compiled)
        for function in result.device_functions:
            yield Skipped(*place_of(function), UNCALLED.format(function.__name__))
        failures = result.rejected + [(site.name, failure) for failure in result.unmade[:1] if not result.has_kernels]
        if (failures or is_stated) and not reaching:
            yield Skipped(path, site.line, f"`{site.name}` is in a branch that its factory's arguments do not take")
            return
        if result.rejected or site.kind is not Kind.APPLIED:
            yield from (failed(name, path, site.line, failure) for name, failure in failures)
        if result.has_kernels:
            yield from self._parts_left_out(site, [*left_out, *result.left_out], result.unmade)
        if site.kind in (Kind.KERNEL, Kind.UFUNC) and result == _Result() and not self._is_decorator(site, scopes):
            why = "its target is not CUDA here" if site.kind is Kind.UFUNC else "its `cuda.jit` made no Numba kernel"
            yield Skipped(path, site.line, f"`{site.name}` is not checked: {why}")

    def _is_launched(self, site: Site) -> bool:
        return site.kind is not Kind.BARE and site.name in self._census.launched

    def _parts_left_out(self, site: Site, left_out: list[str], unmade: list[Unavailable]) -> Iterator[Message]:
        for part in [*left_out, *failed_runs(unmade)]:
            yield part_skipped(self._source.path, site.line, site.name, part)
        if any(isinstance(failure, StatementFailed) for failure in unmade):
            yield Noted(f"not cached, since a call that makes `{site.name}` failed", transient=True)

    def _is_decorator(self, site: Site, scopes: list[Scope]) -> bool:
        """`cuda.jit(x)` gives a decorator where `x` is a signature."""
        with contextlib.suppress(Unavailable):
            made = scopes[0].evaluate(site.node) if isinstance(site.node, ast.Call) else None
            return getattr(made, "__module__", None) == Backend.__module__
        return False

    def _best(self, site: Site, scopes: list[Scope]) -> _Result:
        """With the arguments of its calls, in the file and in its neighbours, else with invented values."""
        is_called = any(scope.call for scope in scopes)
        others = self._runs_in_neighbours(site) if is_called else Runs([], [])
        result = self._attempt(site, scopes + others.scopes, self._maker.make)
        if result.has_kernels or not result.unmade or scopes[0].original is self._module:
            return replace(result, left_out=others.left_out)
        if not is_called:
            others = self._runs_in_neighbours(site)
            if (other := self._attempt(site, others.scopes, self._maker.make)).compiled:
                return replace(other, left_out=others.left_out)
        if site.kind in (Kind.APPLIED, Kind.UFUNC):
            return result
        for scope in dict.fromkeys([scopes[0], uncalled_scope(self._module, site.node)]):
            guessed = self._with_placeholders(site, scope)
            if guessed.compiled or guessed.device_functions:
                return guessed
            if guessed.rejected and isinstance(unknown := result.unmade[0], UnknownArgument):
                cause = f"{unknown.cause}. With invented values, {guessed.rejected[0][1].cause}"
                return _Result(unmade=[Unavailable(cause, unknown.advice, unknown.path, unknown.line)])
            if guessed.has_kernels or not isinstance(result.unmade[0], StatementFailed):
                break
        return result

    def _with_placeholders(self, site: Site, scope: Scope) -> _Result:
        """Compiles with large values and again with small ones. A finding that only the first has is a note."""
        plans = list(PLANS)
        while True:
            plan = plans.pop(0)
            large, placeholders = self._attempt_plan(site, scope, plan)
            plans = [
                other
                for other in plans
                if (placeholders.has_followed or other.follows_functions == plan.follows_functions)
                and (placeholders.has_typed or other.follows_functions != plan.follows_functions)
            ]
            if large.compiled or large.device_functions or not plans:
                break
        small, signature = _Result(), large.compiled[0].signature if large.compiled else None
        for flags in (False, True) if large.compiled and placeholders.values else ():
            small = self._attempt_plan(site, scope, plan._replace(is_large=False, flags=flags), signature)[0]
            if small.compiled:
                break
        else:
            if small.has_kernels:
                # With one build alone, no finding could be told from an effect of the values.
                return small
        if placeholders.values:
            # The host's formulas may hold the very values that were guessed, and would give them other numbers.
            large.compiled = [
                kernel._replace(launches=[launch._replace(host_sizes=()) for launch in kernel.launches])
                for kernel in large.compiled
            ]
        large.compiled = [
            kernel._replace(
                assumes=[*kernel.assumes, *placeholders.assumes],
                alternatives=[
                    *kernel.alternatives,
                    *(Build(other.ptx, other.slots, kernel.launches) for other in small.compiled[:1]),
                ],
                has_guessed_values=bool(placeholders.values),
            )
            for kernel in large.compiled
        ]
        return large

    def _attempt_plan(
        self, site: Site, scope: Scope, plan: Plan, signature: str | None = None
    ) -> tuple[_Result, Placeholders]:
        def make(site: Site, scope: Scope) -> list[Made]:
            try:
                return self._maker.make(site, scope)
            except UnknownArgument:
                return self._maker.make_without_unknowns(site, scope)
            except StatementFailed as failure:
                if isinstance(failure.error, ImportError):
                    raise
                return self._maker.make_without_unknowns(site, scope)

        placeholders = self._project.placeholder = Placeholders(plan, self._backends[-1], self._project.tracer)
        done, self._done = self._done, set()
        try:
            return self._attempt(site, [scope], make, _Effort(signature, placeholders.attempts)), placeholders
        finally:
            self._project.placeholder, self._done = None, done
            self._backends[-1].lines.forget_device_functions()

    def _attempt(self, site: Site, scopes: list[Scope], make: _Make, effort: _Effort = _FULL_EFFORT) -> _Result:
        result = _Result()
        for instance in self._instances(site, scopes, make, result):
            made, scope = instance.made, instance.scopes[0]
            places = [place_of(function) for function in instance.functions]
            self._met.update(places)
            with _resting(site, scope, bool(made.kernel.signatures)):
                for variant in self._variants(site, instance, effort):
                    if isinstance(variant, Unavailable):
                        if made.assumes or self._may_be_mended(variant):
                            variant.rejection = None
                        result.rejected.append((made.name, variant))
                    else:
                        assumes, calls = [*variant.assumes, *made.assumes], self._passing(site, instance)
                        result.compiled.append(variant._replace(assumes=assumes, functions=places, calls=calls))
        return result

    def _may_be_mended(self, failure: Unavailable) -> bool:
        """True if the program may give Numba what it lacks, in code that a check does not run."""
        pattern = failure.rejection.unless if failure.rejection else ""
        if not pattern:
            return False
        with_magics = read_text(self._source.path)  # A notebook's source has lost them.
        return bool(re.search(pattern, self._source.text + with_magics) or self._project.neighbours(pattern))

    def _passing(self, site: Site, instance: _Instance) -> list[SeenCall]:
        """A signature that the user states, or one of a factory's kernels, may not be the one that a launch meets."""
        kernel = instance.made.kernel
        is_only_one = len(kernel.signatures) == 1 and not self._signatures and instance.scopes == [self._module]
        return self._launches.passing(site, kernel, instance.scopes, has_one_signature=is_only_one)

    def _instances(self, site: Site, scopes: list[Scope], make: _Make, result: _Result) -> list[_Instance]:
        """The distinct kernels that `site` makes in `scopes`, and that no earlier site has made."""
        instances: dict[object, _Instance] = {}
        for scope in scopes:
            try:
                for made in make(site, scope):
                    kernel = made.kernel
                    may_be_helper = site.kind is not Kind.UFUNC and not self._is_launched(site)
                    is_helper = may_be_helper and cannot_be_launched(definition_of(kernel.function) or site.node)
                    if kernel.is_device or is_helper:
                        result.device_functions.append(kernel.function)
                        continue
                    functions: set[FunctionType] = set()
                    with _resting(site, scope, bool(kernel.signatures)):
                        resolve_names(kernel.function, functions)
                        key = fingerprint(kernel.function), repr(kernel.options), repr(kernel.signatures)
                    result.has_kernels = True
                    if key not in self._done or site.kind is not Kind.APPLIED:
                        instances.setdefault(key, _Instance(made, sorted(functions, key=place_of))).scopes.append(scope)
            except Unavailable as failure:
                if isinstance(failure, StatementFailed) and is_numbas(failure.error) and not self._project.placeholder:
                    failure.rejection = for_definition(failure.error)
                result.unmade.append(failure)
        self._done.update(instances)
        return list(instances.values())

    def _runs_in_neighbours(self, site: Site) -> Runs:
        """A library's factory is called from its other modules."""
        factory, tracer, runs = next(self._source.enclosing(site.node), None), self._project.tracer, Runs([], [])
        if not isinstance(factory, ast.FunctionDef) or self._source.parents[factory] is not self._source.tree:
            return runs
        modules = [module for module in self._project.neighbours(rf"\b{factory.name}\(") if module is not self._module]
        for module in modules:
            for call in calls_of(factory, self._module, module):
                callees = tracer.origins(Origin(call.func, uncalled_scope(module, call)))
                if Origin(factory, self._module) in callees:
                    callers, left_out = runs_of(module, call, tracer)
                    runs.scopes.extend(self._module.child(factory, Origin(call, caller)) for caller in callers)
                    runs.left_out.extend(left_out)
        return runs

    def _variants(self, site: Site, instance: _Instance, effort: _Effort) -> Iterator[Compiled | Unavailable]:
        kernel, name, _ = instance.made

        def lookup(name: str) -> Any:
            node, scope = self._launches.reader.records.get(name, (None, instance.scopes[0]))
            return scope.evaluate(node) if isinstance(node, ast.expr) else outer_value(kernel.function, name)

        variants = Variants(kernel, name, lookup, effort.attempts())
        owners = [owner.name for owner in self._source.enclosing(site.node)][::-1]
        names = (name, kernel.function.__name__, ".".join([*owners, name])) if site.kind is not Kind.UFUNC else ()
        given = [signature for each, signature in self._signatures if each in names] or kernel.signatures
        given = given or list(filter(None, [effort.signature]))
        calls = self._launches.calls(site, kernel, instance.scopes, instance.functions) if names else []
        launches = [launch for call in calls for launch in call.launches]
        passed = enumerate(zip(*(call.arguments for call in calls), strict=True))
        column_major = [position for position, arrays in passed if all(array.layout == "F" for array in arrays)]
        for signature in given:
            try:
                yield variants.declared(signature, launches, column_major)
            except Unavailable as failure:
                yield failure
        if not given:
            yield from variants.guessed(calls, self._mentions, self._recorded)


@contextlib.contextmanager
def _resting(site: Site, scope: Scope, has_signature: bool) -> Iterator[None]:
    scope.resting = _compile_position(site, scope, has_signature)
    try:
        yield
    finally:
        scope.resting = END


def _compile_position(site: Site, scope: Scope, has_signature: bool) -> Position:
    """Numba reads a kernel's globals when it compiles it: at once if there is a signature, else at the first launch."""
    if has_signature or scope.original is not scope:
        return end(site.node)
    for step in scope.steps:
        if start(step.node) > end(site.node):
            uses = not isinstance(step.node, Definition) and site.name in map(last_name, ast.walk(step.node))
            if uses or site.name in step.binds:
                return start(step.node)
    return END
