"""Finds the calls that launch a kernel which was compiled from a string."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..evaluate.calls import scopes_around
from ..evaluate.modules import Project
from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin, Scope
from ..evaluate.source import keyword, last_name
from ..signature.arguments import Holder
from ..signature.certain import CertainTracer
from ..signature.control import is_meant_to_fail
from ..signature.facts import MOST_CASES, Facts
from ..signature.launches import (
    configured,
    launches_in_cases,
    spread,
    with_arguments,
    with_host_arithmetic,
    without_doubts,
)
from ..signature.passed import certain_arguments
from ..signature.reader import ArgumentReader
from ..signature.samples import Sampler
from ..signature.sizes import Configuration
from ..signature.values import Value, unknown
from ..worker.messages import SeenCall, SeenLaunch
from .arguments import item_bytes, prepared, raw_allocation
from .caches import looked_up, through_caches
from .opt_ins import OptIn, find_opt_ins
from .sites import Site

_PREPARED = {"prepared_call": 2, "prepared_timed_call": 2, "prepared_async_call": 3}
"""PyCUDA's, with the number of arguments that come before the kernel's own."""
_PREPARE = "prepare"
_CUPY_PARAMETERS = ("grid", "block", "args")
_NO_TUPLES = (Holder.PYTHON_NUMBER, Holder.NUMPY_NUMBER, Holder.DEVICE_ARRAY)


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
            is_prepared = isinstance(call.func, ast.Attribute) and call.func.attr in (*_PREPARED, _PREPARE)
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
            for source in through_caches(Origin(function, origin.scope), tracer):
                # `table[name] = table[name].prepare(types)` leads back to itself.
                if last_name(getattr(source.node, "func", source.node)) != _PREPARE:
                    yield from _kernels(source, tracer, sites)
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


class Launches:
    def __init__(self, project: Project, sites: Sequence[Site]) -> None:
        self._project = project
        self._sites: dict[ast.AST, Site] = {site.node: site for site in sites if site.is_call}
        self._tracer = CertainTracer(project)
        self._reader = ArgumentReader(self._tracer)
        self._known: dict[tuple[Use, ast.AST, bool], tuple[list[SeenLaunch], SeenCall | None]] = {}

    def read(self, use: Use, site: Site, is_constant: bool) -> tuple[list[SeenLaunch], SeenCall | None]:
        """A text that is not constant may vary with the launch's loops and tests, and is known for one case only."""
        key = use, site.node, is_constant
        if key not in self._known:  # Every pass of a loop has the same uses.
            call = self._call(use, site) if use.is_sole else None
            is_launch = last_name(use.call.func) != _PREPARE and not (call and call.convention == "no-launch")
            launches = self._launches(use, site, call, is_constant) if is_launch else []
            self._known[key] = launches, call
        return self._known[key]

    def _launches(self, use: Use, site: Site, call: SeenCall | None, is_constant: bool) -> list[SeenLaunch]:
        widths = list(map(item_bytes, call.arguments)) if call else []
        origins = self._argument_origins(use, site) or []
        path, line, column = use.scope.source.location(use.call)

        def read(facts: Facts) -> SeenLaunch | None:
            if not facts.reaches(use.call, use.scope):
                return None
            configuration, given = _parts(use, site, facts)
            arguments = given if isinstance(given, tuple) else ()
            launch = with_arguments(configured(*configuration), arguments)
            launch = launch._replace(path=path, line=line, column=column, shapes=(), is_unread=facts.is_over_budget)
            sized, item_widths = list(arguments), list(widths)
            for position, origin in enumerate(origins if len(origins) == len(sized) == len(widths) else ()):
                if allocation := raw_allocation(origin, self._reader, self._tracer, facts):
                    sized[position], item_widths[position] = allocation
            launch = with_host_arithmetic(launch, configuration, tuple(sized), facts, item_widths)
            if facts.is_doubtful or not use.is_sole:
                return without_doubts(launch, facts)
            return self._with_opt_in(launch, use, configuration.shared_bytes, facts)

        splits = [(read, MOST_CASES)] if is_constant and use.is_sole else []
        return launches_in_cases(Origin(use.call, use.scope), self._project, read, splits)

    def _with_opt_in(self, launch: SeenLaunch, use: Use, shared_bytes: Value, facts: Facts) -> SeenLaunch:
        if self._opt_ins is None:
            return launch
        own = [opt_in for opt_in in self._opt_ins if self._may_be_kernel(opt_in.kernel, use.kernel)]
        if not own:
            return launch._replace(may_opt_in=False)
        if all(opt_in.bytes is not None for opt_in in own):
            most = max(own, key=lambda opt_in: opt_in.bytes or 0)
            return launch._replace(opted_in_bytes=most.bytes, opt_in_frame=most.place)
        beside = [opt_in for opt_in in own if opt_in.amount.scope is use.scope]
        if len({opt_in.place for opt_in in own}) > 1 or not beside:
            return launch
        amount, sampler = facts.value(*beside[0].amount), Sampler({})
        if sampler.are_related(shared_bytes, amount) and sampler.always(operator.gt, shared_bytes, amount):
            return launch._replace(opt_in_frame=beside[0].place, exceeds_opt_in=True)
        return launch

    @functools.cached_property
    def _opt_ins(self) -> list[OptIn] | None:
        return find_opt_ins(self._project)

    def _may_be_kernel(self, origin: Origin, name: str) -> bool:
        tracer = self._project.tracer
        sources = through_caches(origin, tracer)
        candidates = [[own for _, own in _kernels(source, tracer, self._sites)] for source in sources]
        return not candidates or any(not names or name in names for names in candidates)

    def _call(self, use: Use, site: Site) -> SeenCall | None:
        """None unless the number of arguments is certain."""
        facts = Facts(self._project, {}, may_split=False)
        if not facts.reaches(use.call, use.scope) or is_meant_to_fail(use.call, use.scope):
            return None
        place = use.scope.source.location(use.call)
        method = last_name(use.call.func) if isinstance(use.call.func, ast.Attribute) else ""
        if method == _PREPARE:
            types = prepared(Origin(use.call.args[0], use.scope), self._tracer) if use.call.args else None
            return None if types is None or facts.may_test_types() else SeenCall(*place, "pycuda-format", tuple(types))
        if method not in _PREPARED and self._lacks_configuration(use, site):
            return SeenCall(*place, "no-launch")
        configuration, values = _parts(use, site, facts)
        if method in _PREPARED and not isinstance(configuration.block, tuple):
            return None  # Where `prepare` was given the block, the first argument stands in its place.
        arguments = certain_arguments(values, self._argument_origins(use, site), use.scope, facts, self._reader)
        convention = "pycuda-prepared" if method in _PREPARED else site.compiler.dialect
        return None if arguments is None else SeenCall(*place, convention, arguments)

    def _lacks_configuration(self, use: Use, site: Site) -> bool:
        call, dialect = use.call, site.compiler.dialect
        keywords = {item.arg for item in call.keywords}
        if site.compiler.is_elementwise or None in keywords:
            return False
        if dialect != "cupy":
            return dialect == "pycuda" and "block" not in keywords
        origins = spread(call.args, use.scope, self._tracer)
        if origins is None:
            return False
        if not keywords.issuperset(_CUPY_PARAMETERS[len(origins) :]):
            return True
        # Each of the three is a tuple, so a number or an array there is meant for the kernel.
        return any(self._reader.read(*origin).holder in _NO_TUPLES for origin in origins[:1] + origins[2:3])

    def _argument_origins(self, use: Use, site: Site) -> list[Origin] | None:
        origins = spread(use.call.args, use.scope, self._tracer)
        if origins is None or site.compiler.dialect != "cupy":
            return origins and origins[_PREPARED.get(last_name(use.call.func), 0) :]
        named = keyword(use.call, "args")
        if not named and len(origins) < len(_CUPY_PARAMETERS):
            return None
        node, scope = Origin(named, use.scope) if named else origins[2]
        return spread([ast.Starred(node)], scope, self._tracer) if isinstance(node, ast.expr) else None


def _parts(use: Use, site: Site, facts: Facts) -> tuple[Configuration, Value]:
    """Returns the launch's configuration and its arguments."""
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
        return Configuration(given("grid", 0), given("block", 1), given("shared_mem", 3, 0)), given("args", 2)
    if skipped := _PREPARED.get(last_name(call.func)):
        configuration = Configuration(given("grid", 0), given("block", 1), given("shared_size", None, 0))
        return configuration, positional and positional[skipped:]
    return Configuration(given("grid", None, (1, 1)), given("block", None), given("shared", None, 0)), positional
