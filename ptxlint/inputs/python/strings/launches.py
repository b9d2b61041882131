"""Finds the calls that launch a kernel which was compiled from a string."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..evaluate.calls import scopes_around
from ..evaluate.modules import Project
from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin, Scope
from ..evaluate.source import keyword, last_name
from ..signature.facts import MOST_CASES, Facts
from ..signature.launches import configured, launches_in_cases, with_arguments, without_doubts
from ..signature.values import Value, unknown
from ..worker.messages import SeenLaunch
from .caches import looked_up, through_caches
from .sites import Site

_PREPARED = {"prepared_call": 2, "prepared_timed_call": 2, "prepared_async_call": 3}
"""PyCUDA's, with the number of arguments that come before the kernel's own."""
_OPTS_IN = re.compile(r"max_dynamic_shared|set_attribute|SetAttribute", re.IGNORECASE)


class Use(NamedTuple):
    kernel: str
    call: ast.Call
    scope: Scope
    is_sole: bool
    """The call can reach no other kernel."""


def find_uses(
    calls: Mapping[Scope, Sequence[ast.Call]], tracer: Tracer, sites: Sequence[Site]
) -> Mapping[Origin, list[Use]]:
    """By the compiler's call, in the scope in which it ran. `calls` are those to look at, by module."""
    by_node: dict[ast.AST, Site] = {site.node: site for site in sites if site.is_call}
    uses: dict[Origin, list[Use]] = {}
    for module, own in calls.items():
        for call in (call for call in own if call not in by_node):
            is_prepared = isinstance(call.func, ast.Attribute) and call.func.attr in _PREPARED
            callee = call.func.value if isinstance(call.func, ast.Attribute) and is_prepared else call.func
            for scope in scopes_around(module, call):
                # A call of a helper compiles a text, even if no launch is seen.
                for made in through_caches(Origin(call, scope), tracer):
                    if made.node in by_node:
                        uses.setdefault(made, [])
                origins = through_caches(Origin(callee, scope), tracer) if call.args or call.keywords else []
                kernels = [each for origin in origins for each in _kernels(origin, tracer, by_node)]
                for compiled, name in kernels:
                    uses.setdefault(compiled, []).append(Use(name, call, scope, len(kernels) == len(origins) == 1))
    return uses


def _kernels(origin: Origin, tracer: Tracer, sites: Mapping[ast.AST, Site]) -> Iterator[tuple[Origin, str]]:
    def names(node: ast.AST | None) -> list[str]:
        return [each for each in tracer.constants(Origin(node, origin.scope)) if isinstance(each, str)] if node else []

    def functions_of(module: Origin, name: ast.expr) -> Iterator[tuple[Origin, str]]:
        compiled = [each for each in through_caches(module, tracer) if each.node in sites]
        return ((each, kernel) for each in compiled for kernel in names(name))

    match origin.node:
        case node if node in sites:
            site = sites[node]
            yield from (
                (origin, name) for name in ([""] if site.compiler.is_elementwise else names(site.arguments.get("name")))
            )
        case ast.Call(ast.Attribute(module, "get_function"), [name]):
            yield from functions_of(Origin(module, origin.scope), name)
        case ast.Call(ast.Attribute(function, "prepare")):
            for each in through_caches(Origin(function, origin.scope), tracer):
                yield from _kernels(each, tracer, sites)
        case node if lookup := looked_up(node):
            table, key = lookup
            for module_by_name in filter(None, map(_module_by_name, tracer.origins(Origin(table, origin.scope)))):
                yield from functions_of(module_by_name, key)


def _module_by_name(table: Origin) -> Origin | None:
    """The module of `{name: module.get_function(name) for name in names}`."""
    match table.node:
        case ast.DictComp(ast.Name(key), ast.Call(ast.Attribute(module, "get_function"), [ast.Name(name)])):
            return Origin(module, table.scope) if key == name else None
    return None


def read_launches(use: Use, site: Site, project: Project, *, is_constant: bool) -> list[SeenLaunch]:
    """A text that is not constant may vary with the launch's loops and tests, and is known for one case only."""

    def read(facts: Facts) -> SeenLaunch | None:
        if not facts.reaches(use.call, use.scope):
            return None
        grid, block, shared_bytes, arguments = _parts(use, site, facts)
        source = use.scope.source
        launch = with_arguments(
            configured(grid, block, shared_bytes), arguments if isinstance(arguments, tuple) else ()
        )
        launch = launch._replace(
            path=source.path,
            line=use.call.lineno,
            column=use.call.col_offset + 1,
            may_opt_in=bool(project.package) or any(_OPTS_IN.search(known.text) for known in project.sources),
            shapes=(),
            is_unread=facts.is_over_budget,
        )
        return without_doubts(launch, facts) if facts.is_doubtful or not use.is_sole else launch

    splits = [(read, MOST_CASES)] if is_constant and use.is_sole else []
    return launches_in_cases(Origin(use.call, use.scope), project, read, splits)


def _parts(use: Use, site: Site, facts: Facts) -> tuple[Value, Value, Value, Value]:
    """The grid, the block, the bytes of dynamic shared memory and the arguments."""
    call, scope = use.call, use.scope
    positional = facts.items(call.args, scope)
    has_hidden_keywords = not all(item.arg for item in call.keywords)

    def given(name: str, position: int | None, default: Value = None) -> Value:
        if node := keyword(call, name):
            return facts.value(node, scope)
        if position is not None and position < len(positional or ()):
            return (positional or ())[position]
        is_hidden = has_hidden_keywords or (positional is None and position is not None)
        return unknown(object()) if default is None or is_hidden else default

    if site.compiler.dialect == "cupy":
        return given("grid", 0), given("block", 1), given("shared_mem", 3, 0), given("args", 2)
    if skipped := _PREPARED.get(last_name(call.func)):
        return given("grid", 0), given("block", 1), given("shared_size", None, 0), (positional or ())[skipped:]
    return given("grid", None, (1, 1)), given("block", None), given("shared", None, 0), positional
