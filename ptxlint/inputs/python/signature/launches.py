"""Finds the launches in a file, and what is certain of each."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..evaluate.calls import scopes_around
from ..evaluate.modules import Project
from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin, Scope, lineage
from ..evaluate.source import END, keyword, last_name, start
from ..worker.messages import SeenLaunch, Sizes
from .facts import Facts, in_each_case
from .launch_syntax import configured_kernel
from .libraries import CONVERTING
from .values import Array, Unknown, Value, integer, unknown

_MOST_THREADS = 1024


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


def _sites(configurations: list[Origin], call: Origin | None, tracer: Tracer) -> Iterator[LaunchSite]:
    for configuration in configurations:
        if kernel := configured_kernel(configuration.node):
            kernels = tracer.origins(Origin(kernel, configuration.scope))
            yield LaunchSite(kernels, configuration, call, len(kernels) == 1 and (len(configurations) == 1 or not call))


def passed_arguments(site: LaunchSite, tracer: Tracer) -> list[Origin] | None:
    """None if their number is not known."""
    if not site.call or not isinstance(site.call.node, ast.Call):
        return None
    arguments, scope = [], site.call.scope
    for node in site.call.node.args:
        if not isinstance(node, ast.Starred):
            arguments.append(Origin(node, scope))
            continue
        (items, home), *others = tracer.origins(Origin(node.value, scope))
        match items:
            case ast.Call(ast.Name("map"), [function, inner]) if last_name(function) in CONVERTING:
                items = inner
        if others or not isinstance(items, ast.Tuple | ast.List):
            return None
        arguments += (Origin(item, home) for item in items.elts)
    return arguments


def read_launch(site: LaunchSite, project: Project, constants: Sequence[Constant] = ()) -> list[SeenLaunch]:
    """One for each case in which the launch is reached, and is of the kernel that has these `constants`."""

    def read(facts: Facts) -> SeenLaunch | None:
        launch = _read(site, facts)
        has_split = facts.has_split
        for use, compiled_with in constants if launch else ():
            value = integer(facts.value(*use)) if use else None
            if value is None and has_split and launch:
                launch = SeenLaunch(launch.path, launch.line, launch.column)
            elif value not in (None, compiled_with):
                return None
        return launch

    cases = in_each_case(project, read, may_split=site.is_sole)
    return list(dict.fromkeys(filter(None, cases)))


def _read(site: LaunchSite, facts: Facts) -> SeenLaunch | None:
    node, scope = site.call or site.configuration
    if not facts.reaches(node, scope) or not facts.reaches(*site.configuration):
        return None
    assert isinstance(node, ast.expr)
    launch = _configuration(*site.configuration, facts)._replace(
        path=scope.source.path, line=node.lineno, column=node.col_offset + 1
    )
    if site.call and isinstance(node, ast.Call) and site.is_sole:
        launch = with_arguments(launch, facts.items(node.args, scope) or ())
    if None in launch.block and not launch.elements:
        # A library's default block is the one that most callers get. Its other defaults say less without theirs.
        facts.trust_defaults()
        launch = launch._replace(block=_configuration(*site.configuration, facts).block)
    if facts.is_doubtful or not site.is_sole:
        launch = without_doubts(launch, facts)
    is_in_one_file = site.configuration.scope.source is scope.source
    return launch._replace(block_line=_block_line(*site.configuration)) if is_in_one_file else launch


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
    block = launch.block if 0 < threads <= _MOST_THREADS and not facts.is_one_pass else (None, None, None)
    return SeenLaunch(launch.path, launch.line, launch.column, block, is_rounded_up=launch.is_rounded_up)


def _number(value: Value) -> int | float | None:
    return int(value) if isinstance(value, int) else value if isinstance(value, float) else None


def _configuration(node: ast.AST, scope: Scope, facts: Facts) -> SeenLaunch:
    if isinstance(node, ast.Subscript):
        parts = facts.value(node.slice, scope)
        if not isinstance(parts, tuple) or not 2 <= len(parts) <= 4:
            return SeenLaunch()
        return configured(parts[0], parts[1], parts[3] if len(parts) == 4 else 0)
    assert isinstance(node, ast.Call)
    if any(isinstance(item, ast.Starred) for item in node.args) or not all(item.arg for item in node.keywords):
        return SeenLaunch()
    given = [
        node.args[index] if index < len(node.args) else keyword(node, name)
        for index, name in enumerate(("ntasks", "tpb", "stream", "sharedmem"))
    ]
    elements, threads, _, shared_bytes = (facts.value(item, scope) if item else 0 for item in given)
    return for_all(integer(elements), integer(threads), integer(shared_bytes))


def configured(grid: Value, block: Value, shared_bytes: Value) -> SeenLaunch:
    blocks, threads = _axes(grid), _axes(block)
    return SeenLaunch(
        block=_sizes(threads),
        grid=_sizes(blocks),
        shared_bytes=integer(shared_bytes),
        is_rounded_up=any(
            getattr(count, "divisor", None) == size != 1 or (getattr(count, "divisor", None) == block != 1)
            for count, size in zip(blocks, threads, strict=True)
        ),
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


def _axes(value: Value) -> tuple[Value, ...]:
    if isinstance(value, int) or (isinstance(value, Unknown) and not value.is_sequence):
        value = (value,)
    if isinstance(value, tuple) and 1 <= len(value) <= 3:
        return (*value, 1, 1)[:3]
    # The items of an unknown tuple, keyed as a subscript of it is.
    return tuple(unknown((value if isinstance(value, Unknown) else object(), axis)) for axis in range(3))


def _sizes(axes: tuple[Value, ...]) -> Sizes:
    x, y, z = map(integer, axes)
    return x, y, z
