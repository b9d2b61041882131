"""Finds the launches in a file, and what is certain of each."""

from __future__ import annotations

import ast
import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..evaluate.calls import has_more_calls, scopes_around, uncalled_scope
from ..evaluate.modules import Project
from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin, Scope, lineage
from ..evaluate.source import END, keyword, last_name, start
from ..worker.messages import SeenCall, SeenLaunch, Sizes
from .certain import CertainTracer
from .control import is_meant_to_fail
from .facts import MOST_CASES, USUAL_CASES, Facts, every_case
from .host_code import runs_on_the_host
from .launch_syntax import configured_kernel
from .libraries import CONVERTING
from .padding import Padding, is_rounded_up, multiples
from .samples import Sampler
from .sizes import MOST_THREADS, Configuration, with_sizes
from .values import Array, Value, arithmetic, axes_of, integer, rounded_up

_Reader = Callable[[Facts], SeenLaunch | None]
_DEEPEST_SPREAD = 8
_TYPICAL_BLOCK = 256
"""It stands in the formulas for the block that the driver picks for a `forall`."""
_UNREAD = Configuration(None, None, None)


class LaunchSite(NamedTuple):
    kernels: list[Origin]
    """Each that it may launch."""
    configuration: Origin
    """`kernel[grid, block]` or `kernel.forall(n)`."""
    call: Origin | None
    """None where a configured kernel is handed out, to be launched elsewhere."""
    is_sole: bool
    """The call has no other kernel or configuration, with which its arguments might vary."""


class Constant(NamedTuple):
    """An integer that a kernel was compiled with."""

    use: Origin | None
    """Where the kernel reads it, if that can be followed."""
    value: int


def find_launches(module: Scope, tracer: Tracer) -> list[LaunchSite]:
    source = module.source
    configured = {
        last_name(node.targets[0])
        for node in source.nodes
        if isinstance(node, ast.Assign) and configured_kernel(node.value)
    }
    launches: list[LaunchSite] = []
    for call in source.calls:
        if configured_kernel(call.func) or last_name(call.func) in configured:
            for caller in scopes_around(module, call):
                options = tracer.origins(Origin(call.func, caller))
                launches += _sites(options, Origin(call, caller), tracer)
    called = {launch.configuration.node for launch in launches}
    for node in source.nodes:
        if isinstance(node, ast.Return) and node.value and node.value not in called and configured_kernel(node.value):
            launches += _sites([Origin(node.value, scope) for scope in scopes_around(module, node)], None, tracer)
    return launches


def unlaunched_calls(definition: ast.AST, name: str, module: Scope, project: Project) -> list[SeenCall]:
    """The calls by which the host certainly calls a kernel like a function, in its file and in the files around it."""
    tracer, calls = CertainTracer(project), []
    for caller in dict.fromkeys([module, *project.neighbours(rf"(?<!def )\b{re.escape(name)}\(")]):
        names = {name, *_aliases(name, caller)}
        for call in caller.source.calls:
            if last_name(call.func) not in names or not runs_on_the_host(caller.source, call):
                continue
            # Any caller may be added later, so it is the function's own text that is judged.
            scope = uncalled_scope(caller, call)
            callees = [node for node, _ in tracer.origins(Origin(call.func, scope))]
            is_kernel = definition in callees and all(_is_like(callee, definition) for callee in callees)
            must_fail = all(is_meant_to_fail(call, run) for run in scopes_around(caller, call))
            if is_kernel and not must_fail and Facts(project, {}, may_split=False).reaches(call, scope):
                calls.append(SeenCall(*caller.source.location(call), "no-launch"))
    return calls


def _aliases(name: str, module: Scope) -> Iterator[str]:
    for node in module.source.nodes:
        match node:
            case ast.Assign([target], ast.IfExp(_, one, other)) if name in map(last_name, (one, other)):
                yield last_name(target)
            case ast.Assign([target], ast.Name() | ast.Attribute() as value) if last_name(value) == name:
                yield last_name(target)


def _is_like(callee: ast.AST, kernel: ast.AST) -> bool:
    """True for the kernel, and for a function with its decorators. A plain one may be a fallback for the CPU."""
    own, kernels = (list(map(ast.dump, getattr(node, "decorator_list", ()))) for node in (callee, kernel))
    return callee is kernel or (bool(own) and own == kernels)


def _sites(configurations: list[Origin], call: Origin | None, tracer: Tracer) -> Iterator[LaunchSite]:
    for configuration in configurations:
        if kernel := configured_kernel(configuration.node):
            kernels = tracer.origins(Origin(kernel, configuration.scope))
            yield LaunchSite(kernels, configuration, call, len(kernels) == 1 and (len(configurations) == 1 or not call))


def passed_arguments(site: LaunchSite, tracer: Tracer) -> list[Origin] | None:
    """None if their number is not known."""
    if not site.call or not isinstance(site.call.node, ast.Call):
        return None
    return spread(site.call.node.args, site.call.scope, tracer)


def spread(
    nodes: Sequence[ast.expr], scope: Scope, tracer: Tracer, depth: int = _DEEPEST_SPREAD
) -> list[Origin] | None:
    """With the items of each `*sequence`. None if their number is not known."""
    arguments = []
    for node in nodes:
        if not isinstance(node, ast.Starred):
            arguments.append(Origin(node, scope))
            continue
        (items, home), *others = tracer.origins(Origin(node.value, scope))
        match items:
            case ast.Call(ast.Name("map"), [function, inner]) if last_name(function) in CONVERTING:
                items = inner
            case ast.BinOp(left, ast.Add(), right):
                items = ast.Tuple([ast.Starred(left), ast.Starred(right)])
        inner_items = None
        if isinstance(items, ast.Tuple | ast.List) and depth and not others:
            inner_items = spread(items.elts, home, tracer, depth - 1)
        if inner_items is None:
            return None
        arguments += inner_items
    return arguments


def read_launch(site: LaunchSite, project: Project, constants: Sequence[Constant] = ()) -> list[SeenLaunch]:
    """One for each case in which the launch is reached, and is of the kernel that has these `constants`."""

    def read(facts: Facts, *, varies_arguments: bool = True) -> SeenLaunch | None:
        launch = _read(site, facts, varies_arguments)
        has_split = facts.has_split
        for use, compiled_with in constants if launch else ():
            value = integer(facts.value(*use)) if use else None
            if value is None and has_split and launch:
                launch = SeenLaunch(launch.path, launch.line, launch.column)
            elif value not in (None, compiled_with):
                return None
        return launch

    # Nested loops over a scalar would make hundreds of launches, so there only the configuration is followed.
    by_configuration = functools.partial(read, varies_arguments=False)
    splits = (read, USUAL_CASES), (by_configuration, MOST_CASES)
    return launches_in_cases(site.call or site.configuration, project, read, splits if site.is_sole else ())


def launches_in_cases(
    at: Origin, project: Project, read: _Reader, splits: Sequence[tuple[_Reader, int]]
) -> list[SeenLaunch]:
    """The distinct launches by the first of `splits` that stays within its number of cases.

    Failing that, `read` gives one in which all that varies is unknown. Where a limit cut the search, each is marked.
    """
    cases = next(filter(None, (every_case(project, reader, most) for reader, most in splits)), None)
    is_cut = (bool(splits) and cases is None) or has_more_calls(at.scope.module, at.node)
    launches = dict.fromkeys(filter(None, cases or [read(Facts(project, {}, may_split=False))]))
    return [launch._replace(is_unread=True) if is_cut else launch for launch in launches]


def _read(site: LaunchSite, facts: Facts, varies_arguments: bool) -> SeenLaunch | None:
    node, scope = site.call or site.configuration
    if not facts.reaches(node, scope) or not facts.reaches(*site.configuration):
        return None
    assert isinstance(node, ast.expr)
    parts = _parts(*site.configuration, facts)
    path, line, column = scope.source.location(node)
    launch = _configuration(*site.configuration, facts)._replace(path=path, line=line, column=column)
    is_unread = facts.is_over_budget
    facts.may_split &= varies_arguments
    arguments: tuple[Value, ...] = ()
    if site.call and isinstance(node, ast.Call) and site.is_sole:
        arguments = facts.items(node.args, scope) or ()
        launch = with_arguments(launch, arguments)
    if parts and not isinstance(site.configuration.node, ast.Subscript):
        parts = _as_blocks(parts)
    launch = with_host_arithmetic(launch, parts or _UNREAD, arguments, facts)
    if None in launch.block and not launch.elements:
        # A library's default block is the one that most callers get. Its other defaults say less without theirs.
        facts.trust_defaults()
        block = _configuration(*site.configuration, facts).block
        unclamped = (
            size if threads is None else None for threads, size in zip(block, launch.unclamped_block, strict=True)
        )
        launch = launch._replace(block=block, unclamped_block=tuple(unclamped))
    if facts.is_doubtful or not site.is_sole:
        launch = without_doubts(launch, facts)
    launch = launch._replace(is_unread=is_unread)
    is_in_one_file = site.configuration.scope.source is scope.source
    return launch._replace(block_line=_block_line(*site.configuration)) if is_in_one_file else launch


def with_host_arithmetic(
    launch: SeenLaunch,
    configuration: Configuration,
    arguments: tuple[Value, ...],
    facts: Facts,
    item_bytes: Sequence[int | None] | None = None,
) -> SeenLaunch:
    """Adds what the host's arithmetic says of the sizes that are not known. `item_bytes` is for `with_sizes`."""
    tests = facts.known_tests()
    sampler = Sampler(tests)
    launch = launch._replace(multiples=tuple(multiples(arguments, sampler)))
    driver_picks_block = configuration.block == 0
    if launch.is_rounded_up and None in launch.grid and not driver_picks_block:
        padding = _padding(configuration, sampler)
        padded_axes = tuple(map(padding.padded_axes, arguments))
        launch = launch._replace(exact_axes=padding.exact_axes(), padded_axes=padded_axes)
    if driver_picks_block:
        configuration = configuration._replace(block=_TYPICAL_BLOCK)
    return with_sizes(launch, configuration, arguments, tests, item_bytes)


def _as_blocks(for_all: Configuration) -> Configuration:
    """Gives the grid of a `forall`, in place of its number of elements."""
    elements, threads = for_all.grid, for_all.block or _TYPICAL_BLOCK
    negated = arithmetic(ast.FloorDiv, arithmetic(ast.Sub, 0, elements), threads)
    return for_all._replace(grid=rounded_up(arithmetic(ast.Sub, 0, negated), elements, threads))


def _padding(configuration: Configuration, sampler: Sampler) -> Padding:
    """Of a grid that is rounded up."""
    grid, block, _ = configuration
    blocks, threads = axes_of(grid), axes_of(block)
    if any(getattr(count, "divisor", None) == block for count in blocks):
        # What a size is divided by is no tuple.
        threads = (block, 1, 1)
    rounded = [axis for axis in range(3) if is_rounded_up(blocks[axis], threads[axis], block)]
    return Padding(blocks, threads, rounded, sampler)


def _block_line(node: ast.AST, scope: Scope) -> int | None:
    match node:
        case ast.Subscript(_, ast.Tuple([_, ast.Name(name), *_])):
            home = next((outer for outer in lineage(scope) if outer.binds(name)), scope)
            writers = home.writers(name, start(node) if home is scope else END)
            if len(writers) == 1 and isinstance(writers[0].node, ast.Assign) and not writers[0].loops:
                return writers[0].node.lineno
    return None


def with_arguments(launch: SeenLaunch, arguments: tuple[Value, ...]) -> SeenLaunch:
    return launch._replace(
        arguments=tuple(_number(each) for each in arguments),
        shapes=tuple(tuple(map(integer, each.shape)) if isinstance(each, Array) else None for each in arguments),
    )


def without_doubts(launch: SeenLaunch, facts: Facts) -> SeenLaunch:
    """A test that we cannot decide is most likely there to keep a bad launch from happening."""
    threads = math.prod(size for size in launch.block if size is not None)
    block = launch.block if 0 < threads <= MOST_THREADS and not facts.is_one_pass else (None, None, None)
    return SeenLaunch(launch.path, launch.line, launch.column, block)._replace(
        is_rounded_up=launch.is_rounded_up,
        exact_axes=launch.exact_axes,
        padded_axes=launch.padded_axes,
        multiples=launch.multiples,
    )


def _number(value: Value) -> int | float | None:
    return int(value) if isinstance(value, int) else value if isinstance(value, float) else None


def _configuration(node: ast.AST, scope: Scope, facts: Facts) -> SeenLaunch:
    parts = _parts(node, scope, facts)
    if not parts:
        return SeenLaunch()
    return configured(*parts) if isinstance(node, ast.Subscript) else for_all(*map(integer, parts))


def _parts(node: ast.AST, scope: Scope, facts: Facts) -> Configuration | None:
    """The grid, or the elements of a `forall`; the block; and the bytes of shared memory."""
    if isinstance(node, ast.Subscript):
        parts = facts.value(node.slice, scope)
        if not isinstance(parts, tuple) or not 2 <= len(parts) <= 4:
            return None
        return Configuration(parts[0], parts[1], parts[3] if len(parts) == 4 else 0)
    assert isinstance(node, ast.Call)
    if any(isinstance(item, ast.Starred) for item in node.args) or not all(item.arg for item in node.keywords):
        return None
    given = [
        node.args[index] if index < len(node.args) else keyword(node, name)
        for index, name in enumerate(("ntasks", "tpb", "stream", "sharedmem"))
    ]
    elements, threads, _, shared_bytes = (facts.value(item, scope) if item else 0 for item in given)
    return Configuration(elements, threads, shared_bytes)


def configured(grid: Value, block: Value, shared_bytes: Value) -> SeenLaunch:
    blocks, threads = axes_of(grid), axes_of(block)
    return SeenLaunch(
        block=_sizes(threads),
        grid=_sizes(blocks),
        shared_bytes=integer(shared_bytes),
        is_rounded_up=any(is_rounded_up(count, size, block) for count, size in zip(blocks, threads, strict=True)),
    )


def for_all(elements: int | None, threads: int | None, shared_bytes: int | None) -> SeenLaunch:
    """With `threads` 0, the driver picks a multiple of the warp's size."""
    blocks = -(-elements // threads) if elements and threads else None
    fits = bool(elements and blocks and threads and blocks * threads == elements)
    return SeenLaunch(
        block=(threads or None, 1, 1),
        grid=(blocks, 1, 1),
        shared_bytes=shared_bytes,
        elements=elements,
        is_rounded_up=not fits and threads != 1,
    )


def _sizes(axes: tuple[Value, ...]) -> Sizes:
    x, y, z = map(integer, axes)
    return x, y, z
