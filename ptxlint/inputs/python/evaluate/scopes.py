"""Gives the value of a name by running only the statements that it needs.

Nothing is run in order. A statement is executed in an empty namespace, and each name that it then misses is looked up
here, which runs the last statement before it that binds that name, and those that change the value in place. So what
runs is exactly what is read, and a rebound name has the value that it had at the reader's position. A function is
treated as a module is, with its parameters taken from a call: a kernel factory is never called, only drawn on.

Known imprecision: a change made by a call, as in `fill(table)`, is missed unless the callee declares the name `global`.
"""

from __future__ import annotations
import __future__

import ast
import builtins
import contextlib
import copy
import importlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple, Protocol

from .failures import StatementFailed, Unavailable
from .growth import with_growth_check
from .source import END, Definition, Position, Source, end, keyword, last_name, parameters, start
from .steps import Guard, Loop, Step, called_function, flatten, names_in, sliced_loop, spans

MISSING: Any = object()
MAX_RUNS = 1024
"""The passes of one loop, and the scopes of one site. `runs.py` names what is past it."""
_RECORD = "<record>"


class Origin(NamedTuple):
    """An expression or definition, and the scope that gives its names their meaning."""

    node: ast.AST
    scope: Scope


class _Pass(NamedTuple):
    outer: Scope
    loop: Loop
    number: int


class _Element(NamedTuple):
    """One pass of a comprehension."""

    outer: Scope
    comprehension: ast.expr
    variables: dict[str, Any]


class _EnoughPasses(BaseException):
    """Ends a loop of the user's, whose `except Exception` must not catch it."""


class Namespace(dict[str, Any]):
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._found: set[str] = set()

    def __missing__(self, name: str) -> Any:
        if (value := self.scope.lookup(name)) is MISSING:
            raise KeyError(name)
        self._found.add(name)
        return value

    def keys(self) -> Any:
        """Numba calls a global that it cannot type undefined, unless it is among these."""
        return super().keys() | self._found


class Host(Protocol):
    """What the scopes of one project share."""

    running: int
    """How many statements are being executed."""
    placeholder: Callable[[Scope, str, Unavailable], Any] | None
    """Gives a compiler something to read in place of a function's variable that cannot be evaluated."""

    def instance(self, method: Scope) -> Any:
        """What stands for `self`."""

    def stated(self, scope: Scope, name: str) -> Any:
        """The argument that the configuration gives, or MISSING."""

    def import_module(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        """`__import__`."""


class Scope:
    """A module, a class body, or one call of a function."""

    def __init__(
        self,
        source: Source,
        node: ast.Module | Definition,
        host: Host,
        parent: Scope | None = None,
        call: Origin | None = None,
    ) -> None:
        self.source = source
        self.node = node
        self._host = host
        self.original: Scope = self
        """The scope that this is a copy of, such as for one pass of a loop."""
        self.parent = parent
        self.module: Scope = parent.module if parent else self
        self.call = call
        self.arguments = bind(node, parent, call) if parent and isinstance(node, ast.FunctionDef) else {}
        self.instance_name = next(
            (name for name, item in self.arguments.items() if parent and item.node is parent.node), None
        )
        """`self`, in a method. Its attributes are looked up one by one, as `Instance` does."""
        self.constructor: Origin | None = None
        """The call that made `self`, where the method's own call leaves that open."""
        self.steps: list[Step] = list(flatten(source, node.body))
        self.resting = END
        """The position that lookups are made from when no statement of this scope is running."""
        self.parameters = (
            {item.arg for item in ast.walk(node.args) if isinstance(item, ast.arg)}
            if isinstance(node, ast.FunctionDef)
            else set()
        )

        self._writers: dict[str, list[Step]] = defaultdict(list)
        for step in self.steps:
            for name in step.binds | (step.mutates - {self.instance_name}):
                self._writers[name].append(step)
        self._pass: _Pass | None = None
        self._element: _Element | None = None
        self._items: dict[ast.stmt, Any] = {}
        """What the head of a `for` assigns in this pass."""
        self._reset({key: parent.namespace[key] for key in ("__name__", "__package__", "__file__")} if parent else {})

    def _reset(self, preset: dict[str, Any]) -> None:
        # A class body reads its globals as a plain dict, but it does honour `__missing__` on the builtins.
        fallback = Namespace(self)
        fallback.update({name: value for name, value in vars(builtins).items() if name not in self._writers})
        fallback["__import__"] = self._host.import_module
        self.namespace = Namespace(self)
        self.namespace.update(preset, __builtins__=fallback)
        self._running: list[tuple[ast.stmt | ast.expr, dict[str, Any]]] = []
        self._results: dict[object, Any] = {}
        self._children: dict[tuple[ast.AST, Origin | None], Scope] = {}

    def _copy(self) -> Scope:
        """The same scope with nothing run yet."""
        scope = copy.copy(self)
        scope.module = self.module if self.parent else scope
        scope._reset(self.namespace)
        return scope

    def in_pass(self, loop: Loop, number: int, item: Any = MISSING) -> Scope:
        """This scope in one pass of `loop`, counted from 0. `item` is what a `for` assigns."""
        scope = self._copy()
        scope._pass = _Pass(self, loop, number)
        if isinstance(loop, ast.For):
            scope._items = {next(step.node for step in self.steps if loop in step.loops): item}
        return scope

    def in_comprehension(self, comprehension: ast.expr, target: ast.expr, item: Any) -> Scope:
        """This scope once a `for` of `comprehension` has assigned `item`, which may be an Unavailable, to `target`."""
        variables = dict.fromkeys(names_in(target), item)
        if not isinstance(item, Unavailable):
            try:
                variables = self._assign([target], item, comprehension)
            except Unavailable as failure:
                variables = dict.fromkeys(variables, failure)
        scope = self._copy()
        scope._element = _Element(self, comprehension, (self._element.variables if self._element else {}) | variables)
        return scope

    def seen_from(self, position: Position) -> Scope:
        """This scope as it is to a function that is called at `position`."""
        scope = self._copy()
        scope.resting = position
        return scope

    def constructed_by(self, constructor: Origin) -> Scope:
        scope = self._copy()
        scope.constructor = constructor
        return scope

    def items(self, iterable: ast.expr) -> list[Any]:
        """What a loop over `iterable` meets, up to one more than MAX_RUNS. An iterator is read only once."""

        def compute() -> list[Any]:
            values = self.evaluate(iterable)
            with self._at(iterable, {}):
                return list(islice(values, MAX_RUNS + 1))

        items: list[Any] = self._once(("items", iterable), compute)
        return items

    def child(self, node: Definition, call: Origin | None = None) -> Scope:
        """The scope of a definition in this one, with its parameters bound by `call` and by their defaults."""
        if (node, call) not in self._children:
            self._children[node, call] = Scope(self.source, node, self._host, self, call)
        return self._children[node, call]

    def encloses(self, node: ast.AST) -> bool:
        return any(owner is self.node for owner in self.source.enclosing(node))

    def writers(self, name: str, position: Position) -> list[Step]:
        """The steps before `position` that may bind or change `name`, in order."""
        steps = self._writers.get(name, [])
        if "*" in self._writers and not name.startswith("_"):
            steps = sorted([*steps, *self._writers["*"]], key=lambda step: start(step.node))
        return [
            step
            for step in steps
            if end(step.node) <= position and not any(guard.excludes(position) for guard in step.guards)
        ]

    def bypasses(self, node: ast.stmt | ast.expr) -> bool:
        """True if the arguments of this call of a function keep it from reaching `node`."""
        guards = next((step.guards for step in self.steps if spans([step.node], start(node))), ())
        for guard in guards if isinstance(self.node, ast.FunctionDef) else ():
            with contextlib.suppress(Unavailable):
                if isinstance(guard.node, ast.If) and bool(self.evaluate(guard.node.test)) != (
                    guard.branch is guard.node.body
                ):
                    return True
        return False

    def stated(self, name: str) -> Any:
        return self._once(("stated", name), lambda: self._host.stated(self, name))

    @property
    def has_stated_arguments(self) -> bool:
        try:
            return any(self.stated(name) is not MISSING for name in self.parameters)
        except Unavailable:
            return True

    def is_running(self, step: Step) -> bool:
        return any(node is step.node for node, _ in self._running)

    def has_run(self, step: Step) -> bool:
        return step.node in self._results

    def binders(self, name: str) -> list[Step]:
        return [step for step in self._writers.get(name, ()) if name in step.binds]

    def binds(self, name: str) -> bool:
        return name in self.parameters or bool(self.binders(name))

    def lookup(self, name: str) -> Any:
        """The value of `name` for code that is running now, or MISSING."""
        position = self.resting
        if self._running:
            node, bound = self._running[-1]
            if isinstance(bound.get(name), Unavailable):
                raise bound[name]
            if name in bound:
                return bound[name]
            position = start(node)
        hidden = isinstance(self.node, ast.ClassDef) and not self._running
        if not self.parent:
            return self.value(name, position)
        try:
            if not hidden and self.binds(name) and (value := self.value(name, position)) is not MISSING:
                return value
        except Unavailable as failure:
            # A statement's result is kept, so none may be computed from a placeholder.
            if not self._host.placeholder or self._host.running:
                raise
            return self._host.placeholder(self, name, failure)
        with contextlib.suppress(KeyError):
            return self.parent.namespace[name]
        return MISSING

    def value(self, name: str, position: Position = END) -> Any:
        """What this scope itself has bound to `name` at `position`, or MISSING."""
        if self._element:
            return self._element.outer.value(name, position)
        running = {node for node, _ in self._running}
        writers = [step for step in self.writers(name, position) if running.isdisjoint([step.node, *step.loops])]
        if current := self._pass_that_inherits(name, position):
            writers = [step for step in writers if current.loop in step.loops]
        binders = self.binders(name)
        # With one binder there is no choice to make, so its conditions need not be run.
        certain = len(binders) == 1 and name not in self.parameters and not hasattr(builtins, name)
        value, changes, failure = MISSING, [], None
        for step in reversed(writers):
            loop = step.finished_loop(position)
            try:
                if "*" in step.binds:
                    value = self._starred(step, name) if self.reaches(step, name, position) else MISSING
                elif (certain and name in step.binds) or self.reaches(step, name, position):
                    if loop:
                        value = self._run_loop(loop, name)
                    elif name in step.binds:
                        value = self._bound_by(step, name)
                    else:
                        changes.append(step)
            except Unavailable as error:
                if "*" not in step.binds and not any(isinstance(guard.node, ast.Try) for guard in step.guards):
                    raise
                failure = failure or error
            if value is not MISSING:
                break
        if value is MISSING and current:
            value = self._once(("inherited", name), lambda: self._inherited(current, name))
        if value is MISSING and name in self.parameters:
            value = self._once(name, lambda: self._argument(name))
        if value is MISSING and not hasattr(builtins, name):
            if failure:
                raise failure
            # The kernel may be meant for a machine, or a `__main__`, on which a condition turns out otherwise.
            forced = next((step for step in binders if step.node not in running), None)
            value = self._bound_by(forced, name) if forced else MISSING
        for step in reversed(changes):
            self.run(step.node)
        return value

    def _pass_that_inherits(self, name: str, position: Position) -> _Pass | None:
        """A function and `self` look their names up in the scope that made them, so each pass makes its own."""
        if not self._pass or not spans([self._pass.loop], position) or name == self.instance_name:
            return None
        is_function = any(isinstance(step.node, ast.FunctionDef) for step in self.binders(name))
        return None if is_function else self._pass

    def _inherited(self, current: _Pass, name: str) -> Any:
        """The value with which a pass starts."""
        outer, loop, number = current
        changes = [step for step in self._writers.get(name, ()) if loop in step.loops]
        if not changes:
            return outer.value(name, start(loop))
        if not number:
            return _own_copy(outer.value(name, start(loop)))
        values = outer._once(("passes", loop, name), lambda: outer._at_each_pass(loop, name))
        if number >= len(values):
            raise StatementFailed(StopIteration("the loop ends earlier"), self.source.path, loop.lineno)
        return _own_copy(values[number])

    def _at_each_pass(self, loop: Loop, name: str) -> list[Any]:
        values: list[Any] = []

        def record(bound: dict[str, Any]) -> None:
            values.append(_own_copy(bound[name] if name in bound else self.lookup(name)))
            if len(values) > MAX_RUNS:
                raise _EnoughPasses

        with contextlib.suppress(_EnoughPasses):
            # The test of a `while` is made once more than its body is run.
            record(self._run_slice(loop, name, record))
        return values

    def run(self, node: ast.stmt) -> dict[str, Any]:
        """Executes a statement of this scope once, and gives the names that it bound."""

        def compute() -> dict[str, Any]:
            if isinstance(node, ast.Assign) and node in self._items:
                return self._assign(node.targets, self._items[node], node)
            return self._execute(node, {})

        bound: dict[str, Any] = self._once(node, compute)
        return bound

    def evaluate(self, node: ast.expr) -> Any:
        def compute() -> Any:
            element = self._element
            is_inside = element and start(element.comprehension) <= start(node) < end(element.comprehension)
            with self._at(node, element.variables if element and is_inside else {}):
                return eval(compile(ast.Expression(node), self.source.path, "eval"), self.namespace)

        return self._once(node, compute)

    def _assign(self, targets: list[ast.expr], item: Any, at: ast.stmt | ast.expr) -> dict[str, Any]:
        assignment = ast.copy_location(ast.Assign(targets, ast.Name("<item>", ast.Load())), at)
        return self._execute(ast.fix_missing_locations(assignment), {"<item>": item})

    def _execute(self, node: ast.stmt, bound: dict[str, Any]) -> dict[str, Any]:
        if isinstance(node, ast.Import | ast.ImportFrom):
            self.module._prepare_import(start(node) if self.module is self else END)
        with self._at(node, bound):
            # Annotations are left unevaluated: `x: torch.Tensor` is no reason to import torch.
            flags = __future__.annotations.compiler_flag
            exec(compile(ast.Module([node], []), self.source.path, "exec", flags), self.namespace, bound)
        return bound

    @contextlib.contextmanager
    def _at(self, node: ast.stmt | ast.expr, bound: dict[str, Any]) -> Iterator[None]:
        self._running.append((node, bound))
        self._host.running += 1
        try:
            yield
        except Unavailable:
            raise
        except (Exception, SystemExit) as error:
            raise StatementFailed(error, self.source.path, node.lineno) from None
        finally:
            self._running.pop()
            self._host.running -= 1

    def _once(self, key: object, compute: Callable[[], Any]) -> Any:
        if key not in self._results:
            try:
                self._results[key] = compute()
            except Unavailable as error:
                self._results[key] = error
        if isinstance(result := self._results[key], Unavailable):
            raise result
        return result

    def _prepare_import(self, position: Position) -> None:
        """Runs the earlier changes to `sys.path`, which an import depends on without naming them."""
        if self._results.get("preparing"):
            return
        self._results["preparing"] = True
        try:
            for step in self.steps:
                names = (self.source.imports.get(name) for name in step.mutates)
                if end(step.node) <= position and any(name in ("sys", "sys.path") for name in names):
                    with contextlib.suppress(Unavailable):
                        if all(step.node is not node for node, _ in self._running):
                            self.run(step.node)
        finally:
            self._results["preparing"] = False

    def _bound_by(self, step: Step, name: str) -> Any:
        node = step.node
        if isinstance(node, ast.Expr) and (function := called_function(self.source, node)):
            with self._at(node, {}):
                return self.module.child(function, Origin(node.value, self)).value(name)
        if isinstance(node, ast.Import):
            # `import a.b` and `import a.c` both bind `a`, and each adds to it.
            for other in self._writers[name]:
                if isinstance(other.node, ast.Import) and other is not step and not other.node.names[0].asname:
                    with contextlib.suppress(Unavailable):
                        self.run(other.node)
        return self.run(node).get(name, MISSING)

    def _starred(self, step: Step, name: str) -> Any:
        node = step.node
        assert isinstance(node, ast.ImportFrom)

        def load() -> Any:
            self._prepare_import(start(node))
            with self._at(node, {}):
                return importlib.import_module("." * node.level + (node.module or ""), self.namespace["__package__"])

        module = self._once(node, load)
        with self._at(node, {}):
            return getattr(module, name, MISSING) if name in getattr(module, "__all__", [name]) else MISSING

    def _run_loop(self, loop: Loop, name: str) -> Any:
        return self._once((loop, name), lambda: self._run_slice(loop, name).get(name, MISSING))

    def _run_slice(
        self, loop: Loop, name: str, before_pass: Callable[[dict[str, Any]], None] | None = None
    ) -> dict[str, Any]:
        node, changed = sliced_loop(self.source, loop, name)
        with self._at(loop, {}):
            # Each name gets its own run of the loop, so each run changes its own copies.
            values = {other: self.lookup(other) for other in changed}
            bound = {key: copy.copy(value) for key, value in values.items() if hasattr(type(value), "copy")}
            if before_pass and isinstance(node, Loop):
                bound[_RECORD] = lambda: before_pass(bound)
                node.body = [ast.Expr(ast.Call(ast.Name(_RECORD, ast.Load()), [], [])), *node.body]
                ast.fix_missing_locations(node)
            return self._execute(with_growth_check(node, name, bound), bound)

    def reaches(self, step: Step, name: str, position: Position) -> bool:
        loop = step.finished_loop(position)
        outer = [guard for guard in step.guards if not loop or start(guard.node) < start(loop)]
        return all(guard.holds(position) or self._taken(guard, step, name) for guard in outer)

    def _taken(self, guard: Guard, step: Step, name: str) -> bool:
        node = guard.node
        if isinstance(node, ast.If):
            return bool(self.evaluate(node.test)) == (guard.branch is node.body)
        tried = [other for other in self.steps if any(item.branch is node.body for item in other.guards)]
        imports = [other for other in tried if isinstance(other.node, ast.Import | ast.ImportFrom)]
        own = [other for other in tried if name in other.binds]
        # An import stands or falls alone. Anything else, such as `HAVE_CUPY = True`, reports on the imports.
        deciding = own if own and own[-1] in imports else imports + own
        try:
            for other in deciding:
                if "*" not in other.binds and all(other.node is not active for active, _ in self._running):
                    self.run(other.node)
        except Unavailable:
            return guard.branch is not node.orelse and (guard.branch is not node.body or step in imports)
        return guard.branch is node.body or guard.branch is node.orelse

    def _argument(self, name: str) -> Any:
        assert isinstance(self.node, ast.FunctionDef)
        if (value := self.stated(name)) is not MISSING:
            return value
        if name == getattr(self.node.args.kwarg, "arg", None):
            return self._other_keywords(name)
        if (value := self._unpacked(name)) is not MISSING:
            return value
        if name not in self.arguments:
            raise UnknownArgument(self, name, f"the argument `{name}`")
        node, scope = self.arguments[name]
        return scope.evaluate(node) if isinstance(node, ast.expr) else self._host.instance(self)

    def _unpacked(self, name: str) -> Any:
        """The argument that the call gives in `*values` or `**options`, or MISSING."""
        assert isinstance(self.node, ast.FunctionDef)
        if not self.call or not isinstance(call := self.call.node, ast.Call) or name == self.instance_name:
            return MISSING
        caller = self.call.scope
        with contextlib.suppress(Unavailable):
            if any(isinstance(item, ast.Starred) for item in call.args):
                if given := keyword(call, name):
                    return caller.evaluate(given)
                names = [item.arg for item in parameters(self.node) if item.arg != self.instance_name]
                values = caller.evaluate(ast.copy_location(ast.Tuple(call.args, ast.Load()), call))
                if name in (by_name := dict(zip(names, values[_passes_self(call) :], strict=False))):
                    return by_name[name]
            for options in (caller.evaluate(item.value) for item in call.keywords if not item.arg):
                if isinstance(options, Mapping) and name in options:
                    return options[name]
            if name not in self.arguments and (default := defaults(self.node).get(name)) and self.parent:
                return self.parent.evaluate(default)
        return MISSING

    def _other_keywords(self, name: str) -> dict[str, Any]:
        """`**kwargs`. With no call it is empty, just as the named parameters then have their defaults."""
        given = _Keywords(UnknownArgument(self, name, f"the argument `{name}`"))
        if self.call and isinstance(self.call.node, ast.Call):
            for item in self.call.node.keywords:
                if item.arg not in self.parameters:
                    value = self.call.scope.evaluate(item.value)
                    given.update({item.arg: value} if item.arg else value)
        for named in self.parameters:
            given.pop(named, None)
        return given


class _Keywords(dict[str, Any]):
    def __init__(self, unknown: Unavailable) -> None:
        self._unknown = unknown

    def __missing__(self, name: str) -> Any:
        raise self._unknown


def lineage(scope: Scope | None) -> Iterator[Scope]:
    while scope:
        yield scope
        scope = scope.parent


def _own_copy(value: Any) -> Any:
    return copy.copy(value) if hasattr(type(value), "copy") else value


def defaults(function: ast.FunctionDef) -> dict[str, ast.expr]:
    pairs = [
        *zip(reversed(parameters(function)), reversed(function.args.defaults), strict=False),
        *zip(function.args.kwonlyargs, function.args.kw_defaults, strict=True),
    ]
    return {parameter.arg: default for parameter, default in pairs if default}


def _passes_self(call: ast.Call) -> bool:
    """`Base.__init__(self, n)` passes the instance itself."""
    callee = call.func
    return isinstance(callee, ast.Attribute) and callee.attr == "__init__" and not isinstance(callee.value, ast.Call)


def bind(function: ast.FunctionDef, home: Scope, call: Origin | None) -> dict[str, Origin]:
    """Where each parameter comes from, as far as `call` and the defaults tell. `self` comes from its class."""
    names = [item.arg for item in parameters(function)]
    arguments = {}
    if isinstance(home.node, ast.ClassDef) and names and "staticmethod" not in map(last_name, function.decorator_list):
        arguments[names.pop(0)] = Origin(home.node, home)
    if call and isinstance(call.node, ast.Call):
        if any(isinstance(item, ast.Starred) for item in call.node.args):
            return arguments
        positional = call.node.args[_passes_self(call.node) :]
        arguments |= {name: Origin(item, call.scope) for name, item in zip(names, positional, strict=False)}
        arguments |= {item.arg: Origin(item.value, call.scope) for item in call.node.keywords if item.arg}
    return {name: Origin(default, home) for name, default in defaults(function).items()} | arguments


class UnknownArgument(Unavailable):
    def __init__(self, scope: Scope, name: str, what: str) -> None:
        """`scope` is the function or class that the configuration can give `name` to."""
        assert not isinstance(scope.node, ast.Module)
        factory = scope.node.name
        if factory == "__init__" and scope.parent:
            factory = getattr(scope.parent.node, "name", factory)
        advice = f"give `arguments = {{{name} = ...}}` under [factories.{factory}] in the configuration"
        super().__init__(
            f"it depends on {what} of `{factory}`, whose value is not known",
            f"{advice}, or use `ptxlint run`",
            scope.source.path,
            scope.node.lineno,
        )
        self.advice_without_run = advice
