"""Compiles the kernels of one file."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any

from ..evaluate.calls import MAX_CALLS, calls_of, scopes_around
from ..evaluate.failures import Unavailable
from ..evaluate.modules import Project
from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin, Scope, UnknownArgument, lineage
from ..evaluate.source import END, Definition, Position, Source, end, last_name, parameters, start
from ..signature.arguments import Argument, annotated, dtype_named
from ..signature.functions import definition_of, fingerprint, first_lines, outer_value, resolve_names
from ..signature.launches import LaunchSite, find_launches, passed_arguments, read_launch
from ..signature.reader import ArgumentReader
from ..signature.usage import find_uses
from ..worker.messages import Failed, Message, Noted, SeenLaunch
from .backend import Backend, Kernel
from .failures import failed
from .messages import Compiled
from .sites import Site, reads_thread_position, returns_value
from .variants import Call, Variants

_Instance = tuple[Kernel, list[Scope], list[str]]
"""A kernel, the scopes that make it, and what that assumes."""
_Launches = dict[tuple[Argument, ...], list[SeenLaunch]]
"""By what is known of the types that they pass."""
_OPT_IN = r"(?i)max_?dynamic_?shared"
_LARGE_SIZE, _SMALL_SIZE = 32, 3


class FileCheck:
    def __init__(
        self, project: Project, path: str, backends: list[Backend], signatures: Sequence[Sequence[str]]
    ) -> None:
        self._project = project
        self._module = project.open(path)
        self._source = self._module.source
        self._backends = backends
        self._signatures = signatures
        self._tracer = Tracer(project)
        self._reader = ArgumentReader(self._tracer)
        self._launch_sites: dict[Scope, list[LaunchSite]] = {}

    def site(self, site: Site) -> list[Message]:
        self._project.run_registrations(self._module)
        results: list[Message] = []
        failures: list[Unavailable] = []
        instances = self._instances(site, scopes_around(self._module, site.node), failures)
        if failures and not instances:
            instances = self._instances(site, self._scopes_from_neighbours(site), [])
        if not instances and failures and isinstance(failures[0], UnknownArgument):
            return [*self._with_stand_ins(site)] or [self._failed(site, failures[0])]
        for result in self._compile(site, instances):
            results.append(self._failed(site, result) if isinstance(result, Unavailable) else result)
        if failures and instances:
            results.append(
                Noted(
                    f"`{site.name}` was checked for only some of the calls that make it: {failures[0].cause}",
                    transient=True,
                )
            )
        elif failures:
            results.append(self._failed(site, failures[0]))
        return results

    def _compile(self, site: Site, instances: list[_Instance]) -> Iterator[Compiled | Unavailable]:
        for kernel, scopes, assumes in instances:
            scopes[0].resting = _compile_position(site, scopes[0], bool(kernel.signatures))
            for result in self._variants(site, kernel, scopes):
                yield (
                    result if isinstance(result, Unavailable) else result._replace(assumes=[*result.assumes, *assumes])
                )
            scopes[0].resting = END

    def _with_stand_ins(self, site: Site) -> Iterator[Compiled]:
        """A kernel that closes over sizes from data is compiled with large ones and with small ones."""
        scope = scopes_around(self._module, site.node)[0]
        builds = []
        for size in (_LARGE_SIZE, _SMALL_SIZE, None):
            for outer in lineage(scope):
                outer.stand_in = size
            results = self._compile(site, self._instances(site, [scope], [])) if size else ()
            builds.append([result for result in results if isinstance(result, Compiled)])
        names = sorted({name for outer in lineage(scope) for name in outer.stood_in_for})
        for outer in lineage(scope):
            outer.stood_in_for.clear()
        for large, small in zip(*builds[:2], strict=False):
            guess = f"the guessed value {_LARGE_SIZE} for {', '.join(f'`{name}`' for name in names)}"
            alternatives = [*large.alternatives, small.ptx]
            yield large._replace(assumes=[*large.assumes, guess], alternatives=alternatives, has_guessed_values=True)

    def _instances(self, site: Site, scopes: list[Scope], failures: list[Unavailable]) -> list[_Instance]:
        """The distinct kernels that `site` makes in `scopes`, each with the scopes that make it."""
        instances: dict[object, _Instance] = {}
        for scope in scopes:
            try:
                kernel, assumes = self._make(site, scope)
                if kernel:
                    scope.resting = _compile_position(site, scope, bool(kernel.signatures))
                    resolve_names(kernel.function, set())
                    key = fingerprint(kernel.function), repr(kernel.options), repr(kernel.signatures)
                    instances.setdefault(key, (kernel, [], assumes))[1].append(scope)
            except Unavailable as failure:
                failures.append(failure)
            finally:
                scope.resting = END
        return list(instances.values())

    def _scopes_from_neighbours(self, site: Site) -> list[Scope]:
        """A library's factory is called from its other modules."""
        factory = next(self._source.enclosing(site.node), None)
        if not isinstance(factory, ast.FunctionDef) or self._source.parents[factory] is not self._source.tree:
            return []
        scopes = [
            self._module.child(factory, Origin(call, caller))
            for module in self._project.neighbours(rf"\b{factory.name}\(")
            for call in calls_of(factory, self._module, module)
            for caller in scopes_around(module, call)
            if Origin(factory, self._module) in self._tracer.origins(Origin(call.func, caller))
        ]
        return scopes[:MAX_CALLS]

    def _make(self, site: Site, scope: Scope) -> tuple[Kernel | None, list[str]]:
        node = site.node
        made = scope.evaluate(node) if isinstance(node, ast.Call) else scope.run(node)[node.name]
        function = getattr(getattr(made, "__func__", made), "py_func", None)

        def is_ours(candidate: FunctionType) -> bool:
            return candidate is function or (
                candidate.__globals__ is scope.namespace and _is_defined_by(candidate, node)
            )

        for backend in self._backends:
            if kernel := next((kernel for kernel in reversed(backend.kernels) if is_ours(kernel.function)), None):
                definition = definition_of(kernel.function)
                return None if definition and returns_value(definition) else kernel, []
            if any(map(is_ours, backend.device_functions)):
                return None, []
        if isinstance(node, ast.FunctionDef) and (site.kind == "kernel" or reads_thread_position(self._source, node)):
            # The decorator puts off `cuda.jit` until the first launch.
            bare = copy.copy(node)
            bare.decorator_list = []
            function = scope.run(bare)[node.name]
            resolve_names(function, set())
            if self._backends:
                assumes = f"@{ast.unparse(node.decorator_list[0])} passes no options to cuda.jit"
                return Kernel(function, {}, [], self._backends[-1]), [assumes]
        if site.kind == "kernel" and isinstance(node, ast.FunctionDef):
            raise Unavailable("its `cuda.jit` is not Numba's", "check what the module imports as `cuda`")
        return None, []

    def _variants(self, site: Site, kernel: Kernel, scopes: list[Scope]) -> Iterator[Compiled | Unavailable]:
        def lookup(name: str) -> Any:
            node, scope = self._reader.records.get(name, (None, scopes[0]))
            return scope.evaluate(node) if isinstance(node, ast.expr) else outer_value(kernel.function, name)

        launches = self._launches(site, scopes)
        owners = [owner.name for owner in self._source.enclosing(site.node)][::-1]
        names = (site.name, kernel.function.__name__, ".".join([*owners, site.name]))
        variants = Variants(kernel, site.name, lookup)
        given = [signature for name, signature in self._signatures if name in names] or kernel.signatures
        for signature in given:
            try:
                yield variants.declared(signature, [each for seen in launches.values() for each in seen])
            except Unavailable as failure:
                yield failure
        if not given:
            try:
                yield from variants.guessed(self._calls(kernel, scopes[0], launches), named_dtypes(self._source))
            except Unavailable as failure:
                yield failure

    def _launches(self, site: Site, scopes: list[Scope]) -> _Launches:
        """Those in the file and in the callers of its factory; failing that, those in the files around it."""
        itself = {origin for scope in scopes for origin in self._tracer.origins(Origin(site.node, scope))}
        callers = (outer.call.scope.module for scope in scopes for outer in lineage(scope) if outer.call)
        launches = self._launches_in([self._module, *callers], itself)
        return launches or self._launches_in(
            self._project.neighbours(rf"\b{re.escape(site.name)}(\[|\.forall)"), itself
        )

    def _launches_in(self, modules: list[Scope], kernels: set[Origin]) -> _Launches:
        launches: _Launches = {}
        for module in dict.fromkeys(modules):
            if module not in self._launch_sites:
                self._launch_sites[module] = find_launches(module, self._tracer)
            for launch in self._launch_sites[module]:
                if not kernels.isdisjoint(launch.kernels):
                    passed = passed_arguments(launch, self._tracer) or ()
                    types = tuple(self._reader.read(*argument) for argument in passed)
                    launches.setdefault(types, []).extend(map(self._with_opt_in, read_launch(launch, self._project)))
        return launches

    def _with_opt_in(self, launch: SeenLaunch) -> SeenLaunch:
        """numba-cuda has no option for more dynamic shared memory, so a program has to ask the driver by name."""
        if launch.shared_bytes and not any(backend.is_mlir for backend in self._backends):
            return launch._replace(may_opt_in=bool(self._project.neighbours(_OPT_IN)))
        return launch

    def _calls(self, kernel: Kernel, scope: Scope, launches: _Launches) -> list[Call]:
        declared = annotated_arguments(kernel.function, lambda node: self._tracer.origins(Origin(node, scope))[0].node)
        calls = []
        for passed, seen in launches.items():
            if len(passed) != len(declared):
                passed = (Argument(),) * len(declared)
            arguments = (
                first if first.is_complete else second.completed_by(first)
                for first, second in zip(declared, passed, strict=True)
            )
            calls.append(Call(tuple(arguments), tuple(seen)))
        return calls or [Call(declared)]

    def _failed(self, site: Site, failure: Unavailable) -> Failed:
        return failed(site.name, self._source.path, site.line, failure)


def annotated_arguments(function: FunctionType, expand: Any = lambda node: node) -> tuple[Argument, ...]:
    """`expand` sees through an alias of a type."""
    definition = definition_of(function)
    if not definition:
        return (Argument(),) * function.__code__.co_argcount
    written = [annotated(expand(item.annotation)) if item.annotation else Argument() for item in parameters(definition)]
    if all(item == Argument() for item in written):
        return tuple(written)
    # Numba ignores annotations, so `x: float` is often written of an array of floats.
    return tuple(
        Argument() if item.ndim == 0 and (use.ndim or use.fields) else item
        for item, use in zip(written, find_uses(function), strict=True)
    )


def named_dtypes(source: Source) -> set[str]:
    """The dtypes that the code of a module names; comments and docstrings do not count."""
    words = set()
    for node in source.nodes:
        if isinstance(node, ast.alias):
            words.add(node.name)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            if not isinstance(source.parents[node], ast.Expr):
                words.update("".join(letter if letter.isalnum() else " " for letter in node.value).split())
        else:
            words.add(last_name(node))
    names = {dtype_named(word) for word in words if word[-1:].isdigit()}
    return {{"complex64": "float32", "complex128": "float64"}.get(name, name) for name in names if name}


def _is_defined_by(function: FunctionType, node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and function.__code__.co_firstlineno in first_lines(node)


def _compile_position(site: Site, scope: Scope, has_signature: bool) -> Position:
    """Numba reads a kernel's globals when it compiles it: at once if there is a signature, else at the first launch."""
    if has_signature:
        return end(site.node)
    for step in scope.steps:
        if start(step.node) > end(site.node):
            uses = not isinstance(step.node, Definition) and site.name in map(last_name, ast.walk(step.node))
            if uses or site.name in step.binds:
                return start(step.node)
    return END
