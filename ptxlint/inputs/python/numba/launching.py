"""Finds the launches of one kernel, and what they and its annotations tell of its arguments."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType, ModuleType

from ..evaluate.modules import Project
from ..evaluate.runs import may_be_same_run
from ..evaluate.scopes import Namespace, Origin, Scope, lineage
from ..signature.arguments import Argument, annotated
from ..signature.certain import CertainTracer
from ..signature.control import is_meant_to_fail
from ..signature.facts import Facts
from ..signature.formulas import unknowns
from ..signature.functions import definition_of, outer_names, outer_value, parameter_names
from ..signature.launches import (
    Constant,
    LaunchSite,
    find_launches,
    passed_arguments,
    read_launch,
    unlaunched_calls,
)
from ..signature.passed import certain_arguments
from ..signature.reader import ArgumentReader
from ..signature.usage import find_uses
from ..worker.messages import SeenCall, SeenLaunch
from .backend import Kernel
from .sites import Kind, Site
from .variants import Call

_OPT_IN = r"(?i)max_?dynamic_?shared"


class Launches:
    def __init__(self, project: Project, module: Scope) -> None:
        self._project = project
        self._module = module
        self._tracer = project.tracer
        self._sites: dict[Scope, list[LaunchSite]] = {}
        self.reader = ArgumentReader(self._tracer)
        self._certain_tracer = CertainTracer(project)
        self._certain_reader = ArgumentReader(self._certain_tracer)

    def calls(self, site: Site, kernel: Kernel, scopes: list[Scope], functions: Sequence[FunctionType]) -> list[Call]:
        """`scopes` make the kernel, and `functions` are it and all that it calls."""
        declared = annotated_arguments(
            kernel.function, lambda node: self._tracer.origins(Origin(node, scopes[0]))[0].node
        )
        calls = []
        for launch in self._find(site, scopes):
            passed = self._types(launch, kernel.function)
            arguments = (
                first if first.is_complete else second.completed_by(first)
                for first, second in zip(declared, passed, strict=True)
            )
            homes = [outer for traced in launch.kernels for outer in lineage(traced.scope)]
            constants = [constant for function in functions for constant in _constants(function, homes)]
            seen = read_launch(launch, self._project, constants)
            seen = [_with_measured_sizes(case, kernel.function) for case in seen]
            calls.append(Call(tuple(arguments), tuple(self._with_opt_in(each, kernel) for each in seen)))
        return calls or [Call(declared)]

    def unlaunched(self, site: Site) -> list[SeenCall]:
        return unlaunched_calls(site.node, site.name, self._module, self._project) if _is_bare_kernel(site) else []

    def passing(self, site: Site, kernel: Kernel, scopes: list[Scope], *, has_one_signature: bool) -> list[SeenCall]:
        """What the launches certainly pass. Without one signature, any types will do, so only the count is kept."""
        function = kernel.function
        is_count_fixed = not function.__defaults__ and len(parameter_names(function)) == function.__code__.co_argcount
        launches = self._find(site, scopes) if is_count_fixed and _is_bare_kernel(site) else []
        calls = []
        for launch in launches:
            node, scope = launch.call or launch.configuration
            if not (launch.call and launch.is_sole and isinstance(node, ast.Call)):
                continue
            facts = Facts(self._project, {}, may_split=False)
            if node.keywords or not facts.reaches(node, scope) or is_meant_to_fail(node, scope):
                continue
            origins = passed_arguments(launch, self._certain_tracer)
            arguments = certain_arguments(facts.items(node.args, scope), origins, scope, facts, self._certain_reader)
            if arguments is not None and (has_one_signature or len(arguments) != function.__code__.co_argcount):
                calls.append(SeenCall(*scope.source.location(node), "numba", arguments))
        return list(dict.fromkeys(calls))

    def _find(self, site: Site, scopes: list[Scope]) -> list[LaunchSite]:
        """The launches in the file, in the factory's callers, and in the files around it."""
        itself = {origin for scope in scopes for origin in self._tracer.origins(Origin(site.node, scope.original))}
        callers = (outer.call.scope.module for scope in scopes for outer in lineage(scope) if outer.call)
        neighbours = self._project.neighbours(rf"\b{re.escape(site.name)}[\s\\]*(\[|\.forall)")
        modules = dict.fromkeys([self._module, *callers, *neighbours])
        for module in modules:
            if module not in self._sites:
                self._sites[module] = find_launches(module, self._tracer)

        def is_itself(traced: Origin) -> bool:
            return any(node is traced.node and may_be_same_run(run, traced.scope, self._tracer) for node, run in itself)

        return [launch for module in modules for launch in self._sites[module] if any(map(is_itself, launch.kernels))]

    def _types(self, launch: LaunchSite, function: FunctionType) -> list[Argument]:
        origins = passed_arguments(launch, self._tracer)
        passed = [self.reader.read(*origin).as_type() for origin in origins or ()]
        named, count = function.__code__.co_argcount, len(parameter_names(function))
        if count > named and origins is not None:
            passed[named:] = [Argument(items=tuple(passed[named:]))]
        return passed if len(passed) == count else [Argument()] * count

    def _with_opt_in(self, launch: SeenLaunch, kernel: Kernel) -> SeenLaunch:
        """numba-cuda has no option for more dynamic shared memory, so a program has to ask the driver by name."""
        if launch.shared_bytes and not kernel.backend.is_mlir:
            return launch._replace(may_opt_in=bool(self._project.neighbours(_OPT_IN)))
        return launch


def _is_bare_kernel(site: Site) -> bool:
    """Another decorator than `cuda.jit` may make a function that launches the kernel, or adds arguments."""
    return site.kind is Kind.KERNEL and len(getattr(site.node, "decorator_list", ())) <= 1


def _with_measured_sizes(launch: SeenLaunch, function: FunctionType) -> SeenLaunch:
    """A block size that the kernel reads from an array's shape is a problem's size, and not the caller's choice."""
    extents = [
        extent
        for position, axis in _measured_axes(function)
        for sizes in launch.host_sizes
        for shape in sizes.shapes[position : position + 1]
        for own_axis, extent in enumerate(shape or ())
        if axis in (None, own_axis)
    ]
    names = {name.partition("#")[0] for name in unknowns(extents)}
    sizes = (
        size._replace(may_be_chosen=False) if size and size.name in names else size for size in launch.unclamped_block
    )
    return launch._replace(unclamped_block=tuple(sizes))


def _measured_axes(function: FunctionType) -> Iterator[tuple[int, int | None]]:
    """Yields the position of each parameter whose size the kernel reads, with the axis, or None for all."""
    definition, names = definition_of(function), parameter_names(function)
    for node in ast.walk(definition) if definition else ():
        match node:
            case ast.Subscript(ast.Attribute(ast.Name(name), "shape"), ast.Constant(int(axis))) if name in names:
                yield names.index(name), axis
            case ast.Call(ast.Name("len"), [ast.Name(name)]) if name in names:
                yield names.index(name), 0
            case ast.Attribute(ast.Name(name), "size") | ast.Assign(_, ast.Attribute(ast.Name(name), "shape")):
                if name in names:
                    yield names.index(name), None


def _constants(function: FunctionType, homes: list[Scope]) -> Iterator[Constant]:
    """The integers from outside that `function` is compiled with.

    `homes` are the scopes that made the kernel, as its launch sees them. Only there do the two vary together.
    """
    definition, namespace = definition_of(function), function.__globals__
    for name, *attributes in {tuple(chain) for chain in outer_names(function.__code__)}:
        value = outer_value(function, name)
        for attribute in attributes:
            value = getattr(value, attribute, None) if isinstance(value, ModuleType) else None
        if hasattr(type(value), "__index__") and not hasattr(value, "__len__"):
            origin = None
            if definition and isinstance(namespace, Namespace) and name not in function.__code__.co_freevars:
                home = next((each for each in homes if each.node is namespace.scope.node), namespace.scope.original)
                origin = _first_use(home, definition.lineno, ".".join([name, *attributes]))
            yield Constant(origin, int(value))


def _first_use(scope: Scope, line: int, text: str) -> Origin | None:
    for step in scope.steps:
        if isinstance(step.node, ast.FunctionDef) and step.node.lineno == line:
            nodes = (node for statement in step.node.body for node in ast.walk(statement))
            uses = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) == text)
            return next((Origin(use, scope.child(step.node)) for use in uses), None)
    return None


def annotated_arguments(
    function: FunctionType, expand: Callable[[ast.AST], ast.AST] = lambda node: node
) -> tuple[Argument, ...]:
    """`expand` sees through an alias of a type."""
    definition, count = definition_of(function), len(parameter_names(function))
    parameters = [*definition.args.posonlyargs, *definition.args.args] if definition else []
    written = [annotated(expand(item.annotation)) if item.annotation else Argument() for item in parameters]
    written = (written + [Argument()] * count)[:count]
    if all(item == Argument() for item in written):
        return tuple(written)
    # Numba ignores annotations, so `x: float` is often written of an array of floats.
    return tuple(
        Argument() if item.ndim == 0 and (use.ndim or use.fields) else item
        for item, use in zip(written, find_uses(function), strict=True)
    )
