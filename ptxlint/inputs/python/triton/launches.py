"""What a Triton kernel's launches and its autotuner show of its arguments."""

from __future__ import annotations

import ast
import contextlib
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..evaluate.calls import scopes_around
from ..evaluate.failures import Unavailable
from ..evaluate.modules import Project
from ..evaluate.runs import may_be_same_run
from ..evaluate.scopes import Origin, Scope
from ..evaluate.source import Location, keyword, last_name
from ..signature.facts import MOST_CASES, Facts, every_case
from ..signature.reader import ArgumentReader
from ..signature.values import Unknown, Value, is_constant, is_number
from ..worker.messages import SeenLaunch
from .sites import Site, launched_kernel
from .sizes import Sizes

OPTIONS = ("num_warps", "num_stages", "maxnreg")
_SIZE = re.compile(r"[\w.]+(?:\.(?:stride|size|numel)\(-?\w*\)|\.shape(?:\[-?\d\])?)")
_WARP_SIZE = 32


class Given(NamedTuple):
    """What a launch or a configuration shows of one argument."""

    value: Any = NotImplemented
    is_number: bool = False
    """Also true of a tuple of numbers, as `is_stride` is of one of strides."""
    is_stride: bool = False
    dtype: str | None = None
    """Of a tensor."""
    items: tuple[Given, ...] | None = None
    """Of a tuple whose length is known."""
    size: int | None = None
    """A tensor's elements, or a stride or an extent that is read from one. It is not compiled in."""


Arguments = dict[str, Given]


class Reading(NamedTuple):
    """One launch, in one of the cases in which it is reached."""

    arguments: Arguments
    grid: tuple[int | None, ...] = ()
    place: Location | None = None
    formulas: Callable[[Mapping[str, Any], Sequence[str]], SeenLaunch] = lambda *_: SeenLaunch()
    """Gives the host's formulas for the constants that were compiled in, and the names of the other parameters."""


def find_launches(site: Site, runs: list[Scope], project: Project) -> list[Origin]:
    """Those in the kernel's own file, and in the files beside it."""

    def is_itself(traced: Origin) -> bool:
        return traced.node is site.node and any(may_be_same_run(run, traced.scope, project.tracer) for run in runs)

    def in_module(module: Scope) -> Iterator[Origin]:
        for call in module.source.calls:
            if kernel := launched_kernel(call):
                for scope in scopes_around(module, call):
                    if any(map(is_itself, project.tracer.origins(Origin(kernel, scope)))):
                        yield Origin(call, scope)

    modules = dict.fromkeys([runs[0].module, *project.neighbours(rf"\b{site.name}\b")])
    return [launch for module in modules for launch in in_module(module)]


def read_launch(launch: Origin, names: list[str], project: Project, language: Any) -> list[Reading | None]:
    """One for each case in which it is reached, and None if there are too many. `language` is `triton.language`."""
    call, scope = launch
    assert isinstance(call, ast.Call)
    nodes = {item.arg: item.value for item in call.keywords if item.arg}
    for name, node in zip(names, call.args, strict=False):
        if isinstance(node, ast.Starred):
            break
        nodes[name] = node
    reader = ArgumentReader(project.tracer)

    def given(origin: Origin, value: Value) -> Given:
        sources = [each for each in project.tracer.origins(origin) if isinstance(each.node, ast.expr)]
        written = " ".join(ast.unparse(each.node) for each in sources)
        argument = reader.read(*origin)
        is_numeric = is_number(value) or bool(_SIZE.fullmatch(written))
        known = Given(NotImplemented, is_numeric, ".stride(" in written, argument.dtype if argument.is_array else None)
        if isinstance(value, tuple):
            parts = getattr(sources[0].node, "elts", ()) if len(sources) == 1 else ()
            origins = [Origin(part, sources[0].scope) for part in parts] if len(parts) == len(value) else None
            known = known._replace(items=tuple(map(given, origins or [origin] * len(value), value)))
        if isinstance(value, Unknown) and value.name.startswith("triton.language."):
            return known._replace(value=getattr(language, value.name.rpartition(".")[2], NotImplemented))
        return known._replace(value=value) if is_constant(value) else known

    def read(facts: Facts) -> tuple[Facts, dict[str, Value]]:
        facts.trust_defaults()
        is_reached = facts.reaches(call, scope)
        return facts, {name: facts.value(node, scope) for name, node in nodes.items() if is_reached}

    def reading(facts: Facts, case: dict[str, Value]) -> Reading:
        # The sizes are read in the case that the arguments have settled, and add no cases of their own.
        facts.may_split = False
        sizes, arguments = Sizes(facts, project.tracer), {}
        for name, value in case.items():
            origin = Origin(nodes[name], scope)
            arguments[name] = given(origin, value)._replace(size=sizes.elements(origin) or sizes.number(origin))
        grid = sizes.grid(launch, {name: value for name, value in case.items() if isinstance(value, int)})

        def formulas(constants: Mapping[str, Any], passed: Sequence[str]) -> SeenLaunch:
            return sizes.formulas(launch, constants, list(map(case.get, passed)))

        return Reading(arguments, grid, scope.source.location(call), formulas)

    cases = every_case(project, read, MOST_CASES)
    if cases is None:
        return [reading(*read(Facts(project, {}, may_split=False))), None]
    return [reading(*case) for case in cases]


def flags_of_absent(site: Site, arguments: Arguments) -> Arguments:
    """Returns the flags that `@triton.heuristics` sets by testing an argument for which the launch passes None."""
    flags = {}
    for name, heuristic in _heuristics(site):
        match heuristic:
            case ast.Compare(
                ast.Subscript(_, ast.Constant(str(tested))), [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]
            ) if arguments.get(tested, Given()).value is None:
                flags[name] = Given(isinstance(op, ast.Is))
    return flags


def _heuristics(site: Site) -> Iterator[tuple[str, ast.expr]]:
    for decorator in site.node.decorator_list:
        if isinstance(decorator, ast.Call) and last_name(decorator.func) == "heuristics":
            table = keyword(decorator, "values") or next(iter(decorator.args), None)
            for key, function in zip(table.keys, table.values, strict=True) if isinstance(table, ast.Dict) else ():
                if isinstance(key, ast.Constant) and isinstance(function, ast.Lambda):
                    yield str(key.value), function.body


def read_configurations(site: Site, scope: Scope) -> list[Arguments]:
    """The autotuner's smallest, which compiles fastest; then, if that is narrower than a warp, its widest.

    The autotuner picks the fastest, so a fault that only some configurations have is never run.
    """
    configurations = []
    for decorator in site.node.decorator_list:
        if isinstance(decorator, ast.Call) and last_name(decorator.func) == "autotune":
            with contextlib.suppress(Unavailable, AttributeError, TypeError):
                listed = scope.evaluate(keyword(decorator, "configs") or decorator.args[0])
                configurations += [
                    {**each.kwargs, **{name: getattr(each, name, None) for name in OPTIONS}} for each in listed
                ]

    def sizes(values: Mapping[str, Any]) -> list[int]:
        return [each for name, each in values.items() if isinstance(each, int) and each > 0 and name not in OPTIONS]

    def width(values: Mapping[str, Any]) -> int:
        return sum(min(size, _WARP_SIZE).bit_length() for size in sizes(values))

    configurations.sort(key=lambda values: math.prod(sizes(values)) / (values["num_warps"] or 1))
    if not configurations:
        return [{}]
    smallest, widest = configurations[0], max(configurations, key=width)
    chosen = [smallest] if widest is smallest else [smallest, widest]
    return [{name: Given(value) for name, value in each.items()} for each in chosen]
