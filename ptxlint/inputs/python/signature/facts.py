"""What an expression certainly is where it stands: numbers, tuples and the shapes of arrays. Nothing is run.

Errors rest on these values, so whatever is in doubt is Unknown. The method is abstract interpretation on demand: a name
is followed back to the statement that bound it. Where that depends on a test that cannot be decided, or on the pass of
a loop over constants, the whole question is asked again for each outcome. So values that belong together stay together:

    for threads in (128, 256):
        kernel[1024 // threads, threads](a)     # (8, 128) and (4, 256), never (8, 256)

Two undecided tests of the same unknown may be correlated, so only the first is split on.

Known imprecision: changes that another module makes, or that go through `setattr` or `globals()`, are not seen.
"""

from __future__ import annotations

import ast
import builtins
import importlib.util
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ..evaluate.failures import Unavailable
from ..evaluate.modules import Project
from ..evaluate.reads import Comprehension
from ..evaluate.scopes import MISSING, Origin, Scope, lineage
from ..evaluate.source import END, Position, end, last_name, start
from ..evaluate.stated import Table
from ..evaluate.steps import Step, spans
from . import lengths, libraries
from .arguments import dtype_named
from .control import changes_in, conditions, leaves, may_be_bypassed, requirements
from .values import (
    Array,
    Constructed,
    Defined,
    Unknown,
    Value,
    all_true,
    any_true,
    arithmetic,
    compare,
    computed,
    is_comparison,
    is_constant,
    item_of,
    library,
    member,
    same_as,
    unknown,
    with_rounding,
)

_Answer = TypeVar("_Answer")
USUAL_CASES, MOST_CASES = 24, 512
_MOST_STEPS = 3000
_MAX_DEPTH = 60
_LOST = object()
"""The input of a value that the program fixes, but that was not followed: a test of it may always fail."""
_TYPE_TESTS = {"isinstance", "hasattr", "type", "callable", "isscalar", "iterable", "ndim"}
"""The program fixes their outcome, so the other case would be one that never arises."""
_TYPE_NAMES = {"isinstance", "hasattr", "type", "isscalar", "dtype", "itemsize"}
_READERS = re.compile(
    r"sys\.argv|input|open|(?:argparse|json|pickle|yaml|h5py|PIL)\..*|os\.(?:environ|getenv).*"
    r"|.*\.(?:im)?(?:read|load)\w*|.*\.(?:fromfile|genfromtxt)"
)
"""What these give comes from outside the program."""
_HARMLESS_DECORATORS = {"staticmethod", "njit", "jit", "cache", "lru_cache", "dataclass"}


@dataclass(frozen=True)
class _TypeRead:
    """The input of a value that says what type something has."""

    at: Origin


def tests_a_type(test: Unknown) -> bool:
    """True for `x.dtype == y`, `isinstance(x, y)` and `y == np.float32`."""
    operands = test.formula.operands if test.formula else ()
    names = (getattr(operand, "name", "").rpartition(".")[2] for operand in operands)
    is_nested = any(is_comparison(operand) and tests_a_type(operand) for operand in operands)
    return is_nested or any(map(dtype_named, names)) or any(isinstance(source, _TypeRead) for source in test.inputs)


def is_known_at_run_time(inputs: frozenset[object]) -> bool:
    """True if one of them is read from outside, or is a parameter of a function that nothing here calls.

    Any other unknown may be a constant that was not followed.
    """
    if _LOST in inputs:
        return False
    for source in inputs:
        match source:
            case str(name) if _READERS.fullmatch(name):
                return True
            case (str(name), Scope(call=None) as scope, None) if name in scope.parameters:
                return True
    return False


class _Split(Exception):
    def __init__(self, key: object, outcomes: Sequence[object]) -> None:
        self.key = key
        self.outcomes = outcomes


def every_case(project: Project, question: Callable[[Facts], _Answer], most: int) -> list[_Answer] | None:
    """The answers to `question` under each outcome of the tests and loops that it depends on. None past `most`."""
    answers, pending = [], [dict[object, object]()]
    while pending:
        choices = pending.pop()
        try:
            answers.append(question(Facts(project, choices, may_split=True)))
        except _Split as split:
            pending += ({**choices, split.key: outcome} for outcome in reversed(split.outcomes))
        if len(answers) + len(pending) > most:
            return None
    return answers


class Facts:
    def __init__(self, project: Project, choices: dict[object, object], may_split: bool) -> None:
        self._project = project
        self._choices = dict(choices)
        self._splits = set(choices)
        self.may_split = may_split
        self._follows_choices = True
        self.has_split = False
        """The values so far are those of one case among several."""
        self._steps = self._depth = self._constants_read = 0
        self._assumed: dict[object, Value] = {}
        """The variables of running comprehensions, and the values on entry of the loops being checked."""
        self._known: dict[tuple[ast.AST, Scope], tuple[Value, bool]] = {}
        self._trusts_defaults = False
        self.is_over_budget = False
        """Every further value is unknown."""
        self.is_doubtful = False
        """This case may never arise: its tests may contradict each other, or one that cannot be decided reads a known
        number, as `threads <= device_limit` does."""

    @property
    def is_one_pass(self) -> bool:
        """The values are those of one pass of a loop."""
        return any(not isinstance(key, Unknown) for key in self._choices)

    def may_test_types(self) -> bool:
        """True if a test on the way may let only some types through."""
        assumed = (test for test in self._choices if isinstance(test, Unknown))
        return any(tests_a_type(test) or _LOST in test.inputs for test in assumed)

    def has_certain_callers(self, scope: Scope) -> bool:
        """Calls are matched to functions by name alone, and a decorator may change their arguments."""
        if not scope.call or not isinstance(scope.call.node, ast.Call):
            return True
        callee = self.value(scope.call.node.func, scope.call.scope)
        function_or_class = scope.node, scope.parent and scope.parent.node
        is_itself = isinstance(callee, Defined) and callee.origin.node in function_or_class
        is_spelled_out = all(item.arg for item in scope.call.node.keywords)
        return is_itself and is_spelled_out and self.has_certain_callers(scope.call.scope)

    def reaches(self, node: ast.AST, scope: Scope) -> bool:
        """False if `node` cannot run in this case. Otherwise the tests on the way to it are assumed from now on."""
        self.is_doubtful |= may_be_bypassed(scope.source, node)
        for test, wanted in conditions(scope.source, node):
            if self._decide(test, scope, assuming=wanted) is (not wanted):
                return False
        return not scope.call or self.reaches(*scope.call)

    def known_tests(self) -> dict[Unknown, bool]:
        """The outcomes of this case's tests, and of those that the functions read so far insist on."""
        apart = Facts(self._project, self._choices, may_split=False)
        scopes = list(dict.fromkeys(outer for _, scope in self._known for outer in lineage(scope)))
        scopes += [checker for scope in scopes for checker in apart._called_for_effect(scope)]
        for scope in scopes:
            for test, wanted in requirements(scope.node.body):
                apart._decide(test, scope, assuming=wanted)
        return {test: bool(outcome) for test, outcome in apart._choices.items() if isinstance(test, Unknown)}

    def _called_for_effect(self, scope: Scope) -> Iterator[Scope]:
        """The user's functions that are called as statements, as one that validates its arguments is."""
        for statement in scope.node.body:
            if isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call):
                callee = self.value(call.func, scope)
                if isinstance(callee, Defined) and isinstance(callee.origin.node, ast.FunctionDef):
                    yield callee.origin.scope.child(callee.origin.node, Origin(call, scope))

    def trust_defaults(self) -> None:
        """From now on, takes the defaults of a function that nothing here calls."""
        self._trusts_defaults = True
        self._known.clear()

    def value(self, node: ast.AST, scope: Scope) -> Value:
        if self._assumed:
            return self._computed(node, scope)
        if (node, scope) in self._known:
            value, constants_read = self._known[node, scope]
            self._constants_read += constants_read
            return value
        read_before = self._constants_read
        value = self._computed(node, scope)
        self._known[node, scope] = value, self._constants_read > read_before
        return value

    def _computed(self, node: ast.AST, scope: Scope) -> Value:
        self._steps += 1
        self.is_over_budget |= self._steps > _MOST_STEPS
        if self.is_over_budget or self._depth > _MAX_DEPTH or not isinstance(node, ast.expr):
            return unknown(object())
        self._depth += 1
        try:
            result = self._evaluate(node, scope)
            if result is NotImplemented:
                return _as_written(unknown((node, scope)), node, scope)
            if isinstance(node, ast.Name | ast.Attribute):
                result = self._unless_changed(result, last_name(node), scope)
                self._constants_read += isinstance(result, int | tuple) and not isinstance(result, bool)
            if isinstance(result, Unknown):
                result = _as_written(result, node, scope)
            return with_rounding(node, result, lambda part: self.value(part, scope))
        finally:
            self._depth -= 1

    def items(self, nodes: Sequence[ast.expr], scope: Scope) -> tuple[Value, ...] | None:
        """With each `*sequence` spread, or None if the length of one is not known."""
        items: list[Value] = []
        for node in nodes:
            spread = self.value(node.value, scope) if isinstance(node, ast.Starred) else (self.value(node, scope),)
            if not isinstance(spread, tuple):
                return None
            items += spread
        return tuple(items)

    def _unless_changed(self, value: Value, name: str, scope: Scope) -> Value:
        changes = changes_in(scope.source)
        changed = changes.reshaped if isinstance(value, Array) else changes.edited
        return unknown((name, scope)) if isinstance(value, Array | tuple | dict) and name in changed else value

    # Expressions

    def _evaluate(self, node: ast.expr, scope: Scope) -> Value:
        match node:
            case ast.Constant(constant):
                return constant if is_constant(constant) else NotImplemented
            case ast.Name(name):
                return self._name(node, name, scope)
            case ast.Tuple(parts) | ast.List(parts):
                return NotImplemented if (items := self.items(parts, scope)) is None else items
            case ast.Dict(keys, values) if all(isinstance(key, ast.Constant) for key in keys):
                return {
                    self.value(key, scope): self.value(item, scope)
                    for key, item in zip(keys, values, strict=True)
                    if key
                }
            case ast.BinOp(left, op, right):
                return self._binary(type(op), self.value(left, scope), self.value(right, scope))
            case ast.UnaryOp(ast.USub(), operand):
                return self._binary(ast.Sub, 0, self.value(operand, scope))
            case ast.UnaryOp(ast.Invert(), operand) if isinstance(inner := self.value(operand, scope), int | Unknown):
                return arithmetic(ast.Sub, -1, inner)
            case ast.UnaryOp(ast.Not(), operand):
                inner = self.value(operand, scope)
                if is_constant(inner):
                    return not inner
                return computed(unknown((node, scope), [inner]), operator.not_, inner)
            case ast.BoolOp(op, operands):
                values = [self.value(operand, scope) for operand in operands]
                for value in values[:-1]:
                    if not is_constant(value):
                        return _joined(unknown((node, scope), values), op, values)
                    if bool(value) == isinstance(op, ast.Or):
                        return value
                return values[-1]
            case ast.Compare(left, ops, others):
                values = [self.value(part, scope) for part in (left, *others)]
                results = list(map(compare, map(type, ops), values, values[1:]))
                if len(results) == 1 or all(map(is_constant, results)):
                    return results[0] if len(results) == 1 else all(results)
                return computed(unknown((node, scope), values), all_true, *results)
            case ast.IfExp(test, chosen, other):
                outcome = self._decide(test, scope)
                return NotImplemented if outcome is None else self.value(chosen if outcome else other, scope)
            case ast.Attribute(owner, name):
                return self._attribute(self.value(owner, scope), name, scope)
            case ast.Subscript(owner, index):
                return self._subscript(self.value(owner, scope), index, scope)
            case ast.ListComp(element, [loop]) | ast.GeneratorExp(element, [loop]) if not loop.ifs:
                return self._comprehension(element, loop, scope)
            case ast.Call():
                return self._call(node, scope)
        return NotImplemented

    def _binary(self, op: type, left: Value, right: Value) -> Value:
        if isinstance(left, Array) or isinstance(right, Array):
            return NotImplemented if op is ast.MatMult else libraries.broadcast(left, right)
        return arithmetic(op, left, right)

    def _comprehension(self, element: ast.expr, loop: ast.comprehension, scope: Scope) -> Value:
        items = self.value(loop.iter, scope)
        if not isinstance(items, tuple):
            return NotImplemented
        results = []
        for item in items:
            self._assumed[loop, scope] = item
            results.append(self.value(element, scope))
            del self._assumed[loop, scope]
        # Unknowns that are keyed by their node would be equal from one item to the next.
        return tuple(
            replace(unknown(object(), [each]), formula=each.formula)
            if isinstance(each, Unknown) and each.divisor is None
            else each
            for each in results
        )

    def _subscript(self, owner: Value, index: ast.expr, scope: Scope) -> Value:
        def part(node: ast.expr) -> Value:
            if isinstance(node, ast.Slice):
                return slice(*(bound and self.value(bound, scope) for bound in (node.lower, node.upper, node.step)))
            return self.value(node, scope)

        if isinstance(owner, Array):
            return libraries.index(owner, list(map(part, index.elts if isinstance(index, ast.Tuple) else [index])))
        key = part(index)
        if isinstance(key, slice) and isinstance(owner, Unknown):
            return replace(unknown((index, scope)), extents=lengths.of_slice(key))
        if isinstance(key, slice):
            return owner[key] if isinstance(owner, tuple) and libraries.is_constant_slice(key) else NotImplemented
        return item_of(owner, key)

    def _attribute(self, owner: Value, name: str, user: Scope) -> Value:
        if isinstance(owner, Array):
            return libraries.attribute(owner, name)
        if isinstance(owner, Unknown):
            return library(f"{owner.name}.{name}") if owner.name else member(owner, name)
        if isinstance(owner, Table):
            return owner.get(name, NotImplemented)
        if isinstance(owner, Constructed):
            return self._field(owner, name, user)
        if not isinstance(owner, Defined) or changes_in(user.source).stores[name]:
            return NotImplemented
        node, home = owner.origin
        if isinstance(node, ast.ClassDef) and not changes_in(home.source).stores[name]:
            return self._bound(home.child(node), name, END)
        return self._exported(home, name) if isinstance(node, ast.Module) else NotImplemented

    def _field(self, instance: Constructed, name: str, user: Scope) -> Value:
        """Known only if the file sets it in one place: the class's body, or a statement of `__init__`."""
        node, home = instance.of
        assert isinstance(node, ast.ClassDef)
        body, source = home.child(node), home.source
        stores = {*changes_in(source).stores[name], *changes_in(user.source).stores[name]}
        owners = [each for each in source.nodes if isinstance(each, ast.ClassDef) and home.child(each).binds(name)]
        if not stores and body.binds(name) and (instance.call or len(owners) == 1):
            member = self._bound(body, name, END)
            if isinstance(member, Defined):
                return Defined(member.origin, instance)
            # The fields of a dataclass or a NamedTuple only have their defaults here.
            return NotImplemented if node.decorator_list or node.bases else member
        constructor = next((each for each in node.body if getattr(each, "name", "") == "__init__"), None)
        if len(stores) == 1 and isinstance(constructor, ast.FunctionDef):
            scope = body.child(constructor, instance.call)
            # With nothing to fall back on, a field that is set under a test has that value wherever it can be read.
            has_fallback = owners or any(last_name(base) != "object" for base in node.bases)
            for statement in (
                step.node for step in scope.steps if not step.loops and not (step.guards and has_fallback)
            ):
                if isinstance(statement, ast.Assign) and stores <= set(ast.walk(statement)):
                    target = f"{scope.instance_name}.{name}"
                    return self._unpacked(statement.targets, self.value(statement.value, scope), target)
        return NotImplemented

    def _call(self, node: ast.Call, scope: Scope) -> Value:
        callee = self.value(node.func, scope)
        if isinstance(callee, Defined):
            definition, home = callee.origin
            if isinstance(definition, ast.FunctionDef):
                return self._returned(home.child(definition, Origin(node, scope)))
            return (
                Constructed(callee.origin, Origin(node, scope))
                if isinstance(definition, ast.ClassDef)
                else NotImplemented
            )
        arguments = self.items(node.args, scope)
        if arguments is None or not all(item.arg for item in node.keywords):
            return NotImplemented
        keywords = {str(item.arg): self.value(item.value, scope) for item in node.keywords}
        name = libraries.by_its_usual_name(getattr(callee, "name", ""))
        result: Value = NotImplemented
        match arguments:
            case (Unknown(name=function), tuple(items)) if name == "map" and function:
                results = (libraries.call_function(function, [item], {}) for item in items)
                return tuple(unknown(object()) if each is NotImplemented else each for each in results)
        extents: tuple[Value, ...] = ()
        are_exact = False
        if name:
            result = libraries.call_function(name, arguments, keywords)
            extents = lengths.of_call(name, arguments, keywords)
            are_exact = lengths.are_exact(name, arguments[0] if arguments else None, keywords)
        elif isinstance(node.func, ast.Attribute):
            owner, method = self.value(node.func.value, scope), node.func.attr
            if isinstance(owner, Array):
                result = libraries.call_method(owner, method, arguments)
            elif isinstance(owner, Unknown) and method == "numel":
                result = same_as(unknown((node, scope), [callee]), member(owner, "size"))
            extents = lengths.of_method(owner, method)
            are_exact = lengths.are_exact(method, owner, keywords)
        if result is NotImplemented:
            result = unknown((node, scope), [callee, *arguments, *keywords.values()])
            result = replace(result, extents=extents, has_exact_extents=are_exact)
        return libraries.with_formula(result, name, arguments) if isinstance(result, Unknown) else result

    def _returned(self, scope: Scope) -> Value:
        if any(isinstance(node, ast.Yield | ast.YieldFrom | ast.Match) for node in ast.walk(scope.node)):
            return NotImplemented
        for step in scope.steps:
            if isinstance(step.node, ast.Return):
                outcome = None if step.loops else self._is_taken(step, scope, END)
                if outcome is None:
                    break
                if outcome:
                    return self.value(step.node.value, scope) if step.node.value else None
        return NotImplemented

    # Control flow

    def _decide(self, test: ast.expr, scope: Scope, assuming: bool | None = None) -> bool | None:
        """The outcome of `test` in this case, if it has one. If it is free to, it turns out as `assuming` says."""
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            outcome = self._decide(test.operand, scope, None if assuming is None else not assuming)
            return None if outcome is None else not outcome
        if isinstance(test, ast.BoolOp) and assuming is isinstance(test.op, ast.And):
            outcomes = [self._decide(operand, scope, assuming) for operand in test.values]
            return (not assuming) if (not assuming) in outcomes else None
        read_before = self._constants_read
        value = self.value(test, scope)
        if not isinstance(value, Unknown):
            return bool(value) if is_constant(value) or isinstance(value, tuple) else None
        self.is_doubtful |= self._constants_read > read_before or _LOST in value.inputs
        if not self._follows_choices:
            return None
        if value in self._choices:
            self.has_split |= value in self._splits
            return bool(self._choices[value])
        is_free = all(value.inputs.isdisjoint(key.inputs) for key in self._choices if isinstance(key, Unknown))
        if assuming is not None:
            self.is_doubtful |= not is_free
            self._choices[value] = assuming
            return assuming
        if is_free and self.may_split and _TYPE_TESTS.isdisjoint(map(last_name, ast.walk(test))):
            raise _Split(value, (True, False))
        return None

    def _is_taken(self, step: Step, scope: Scope, position: Position) -> bool | None:
        """Whether control that is at `position` came through `step`."""
        for guard in step.guards:
            if guard.holds(position):
                continue
            if isinstance(guard.node, ast.Try):
                # An import that is tried is taken to succeed.
                imports = all(isinstance(node, ast.Import | ast.ImportFrom) for node in guard.node.body)
                outcome = guard.branch in (guard.node.body, guard.node.orelse) if imports else None
            elif (outcome := self._decide(guard.node.test, scope)) is not None:
                outcome = outcome == (guard.branch is guard.node.body)
            if not outcome:
                return outcome
        return True

    # Names

    def _name(self, node: ast.Name, name: str, scope: Scope) -> Value:
        child: ast.AST = node
        while isinstance(parent := scope.source.parents.get(child), ast.expr | ast.comprehension | ast.keyword):
            if isinstance(parent, ast.Lambda):
                return NotImplemented
            for loop in parent.generators if isinstance(parent, Comprehension) else ():
                if name in map(last_name, ast.walk(loop.target)) and node not in ast.walk(loop.iter):
                    return self._unpacked([loop.target], self._assumed.get((loop, scope), unknown(object())), name)
            child = parent
        if name == "__name__":
            return "__main__" if scope.source.path == self._project.path else NotImplemented
        if name in changes_in(scope.source).rebound:
            return unknown(object())
        for outer in lineage(scope):
            if outer is scope or not isinstance(outer.node, ast.ClassDef):
                position = start(node) if outer is scope else _position_in(outer, scope, name)
                if position is None:
                    return unknown((name, outer))
                if outer.binds(name) or not outer.parent:
                    return self._bound(outer, name, position)
        return NotImplemented

    def _exported(self, module: Scope, name: str) -> Value:
        if name in changes_in(module.source).rebound or self._depth > _MAX_DEPTH:
            return NotImplemented
        self._depth += 1
        try:
            return self._unless_changed(self._bound(module, name, END), name, module)
        finally:
            self._depth -= 1

    def _bound(self, scope: Scope, name: str, position: Position) -> Value:
        """What `scope` itself has bound to `name` at `position`."""
        lost = Unknown((name, scope, position), frozenset([_LOST]))
        binder, value = None, NotImplemented
        for step in reversed(scope.writers(name, position)):
            is_passed_over = any(leaves(each.branch) for each in step.guards if not each.holds(position))
            if "*" in step.binds and not self._provides(step, scope, name):
                continue
            if "*" not in step.binds and (name not in step.binds or (is_passed_over and not step.loops)):
                continue
            if step.finished_loop(position) or is_passed_over:
                return lost
            outcome = _is_sole_import(step, scope, name) or self._is_taken(step, scope, position)
            if outcome is None:
                return lost
            if outcome:
                binder, value = step, self._assigned(step, scope, name)
                break
        if not binder and name in scope.parameters:
            value = self._argument(scope, name)
        elif not binder and not scope.binds(name) and hasattr(builtins, name):
            return library(name)
        if value is NotImplemented:
            return unknown((name, scope, binder))
        return value if self._survives_loops(scope, name, position, binder, value) else lost

    def _survives_loops(self, scope: Scope, name: str, position: Position, binder: Step | None, value: Value) -> bool:
        """True if `name`, which has `value` in the first pass of the loops around `position`, has it in every pass."""
        carried = [
            step
            for step in scope.binders(name)
            if (
                any(spans([loop], position) and not (binder and loop in binder.loops) for loop in step.loops)
                or (start(step.node) < position < end(step.node) and isinstance(step.node, ast.Match))
            )
        ]
        if not carried or (scope, name) in self._assumed:
            return not carried or self._assumed[scope, name] == value
        self._assumed[scope, name] = value
        followed, self._follows_choices = self._follows_choices, False
        try:
            return all(self._assigned(step, scope, name) == value for step in carried)
        finally:
            self._follows_choices = followed
            del self._assumed[scope, name]

    def _assigned(self, step: Step, scope: Scope, name: str) -> Value:
        match step.node:
            case ast.FunctionDef() | ast.ClassDef() as node:
                decorators = {last_name(getattr(each, "func", each)) for each in node.decorator_list}
                return Defined(Origin(node, scope)) if decorators <= _HARMLESS_DECORATORS else NotImplemented
            case ast.Assign([target]) if step.loops and target is getattr(loop := step.loops[-1], "target", None):
                assert isinstance(loop, ast.For)
                return self._unpacked([target], self._loop_item(loop, scope), name)
            case ast.Assign(targets, value):
                return self._unpacked(targets, self.value(value, scope), name)
            case ast.AnnAssign(_, _, ast.expr() as value):
                return self.value(value, scope)
            case ast.AugAssign(target, op, value):
                before = self.value(target, scope)
                return before if isinstance(before, Array) else self._binary(type(op), before, self.value(value, scope))
            case ast.Import([alias]):
                return self._module(alias.name if alias.asname else name)
            case ast.ImportFrom(_, [alias]) if module := _absolute(step.node, scope):
                wanted = name if alias.name == "*" else alias.name
                owner = self._project.scope_of(module)
                if (
                    owner
                    and owner is not scope
                    and (owner.binds(wanted) or not self._project.scope_of(f"{module}.{wanted}"))
                ):
                    return self._exported(owner, wanted)
                return self._module(f"{module}.{wanted}")
        return NotImplemented

    def _provides(self, step: Step, scope: Scope, name: str) -> bool:
        """Whether a star import binds `name`. A library's is taken to bind only what the file leaves unbound."""
        assert isinstance(step.node, ast.ImportFrom)
        owner = self._project.scope_of(_absolute(step.node, scope))
        return bool(owner.writers(name, END)) if owner else not scope.binds(name) and not hasattr(builtins, name)

    def _module(self, name: str) -> Value:
        scope = self._project.scope_of(name)
        return Defined(Origin(scope.node, scope)) if scope else library(name)

    def _loop_item(self, loop: ast.For, scope: Scope) -> Value:
        items = self.value(loop.iter, scope)
        if isinstance(items, tuple) and items and self._follows_choices:
            if (loop, scope) in self._choices:
                self.has_split = True
                return item_of(items, self._choices[loop, scope])
            if self.may_split:
                raise _Split((loop, scope), range(len(items)))
        return unknown((loop, scope), is_number=last_name(getattr(loop.iter, "func", loop)) == "range")

    def _unpacked(self, targets: Sequence[ast.expr], value: Value, wanted: str) -> Value:
        """What an assignment of `value` gives to the target that is spelled `wanted`."""
        found = [item for target in targets for text, item in _leaves(target, value) if text == wanted]
        return found[-1] if found else NotImplemented

    def _argument(self, scope: Scope, name: str) -> Value:
        function, call = scope.node, scope.call
        assert isinstance(function, ast.FunctionDef) and scope.parent
        if (stated := _stated(scope, name)) is not MISSING:
            return stated
        receiver = None
        if call and isinstance(call.node, ast.Call):
            # Calls are matched to functions by name alone.
            callee = self.value(call.node.func, call.scope)
            if not isinstance(callee, Defined) or not all(item.arg for item in call.node.keywords):
                return NotImplemented
            if function.name == "__init__" and callee.origin.node is scope.parent.node:
                receiver = Constructed(callee.origin, call)
            elif callee.origin.node is not function or (scope.instance_name and not callee.receiver):
                return NotImplemented
            receiver = receiver or callee.receiver
        if name == scope.instance_name and scope.parent.parent:
            return receiver or Constructed(Origin(scope.parent.node, scope.parent.parent), None)
        if call and isinstance(call.node, ast.Call) and any(isinstance(it, ast.Starred) for it in call.node.args):
            positional = [it.arg for it in (*function.args.posonlyargs, *function.args.args)][bool(receiver) :]
            passed = dict(zip(positional, self.items(call.node.args, call.scope) or (), strict=False))
            if name in passed:
                return passed[name]
        if name not in scope.arguments or not (call or self._trusts_defaults):
            return NotImplemented
        return self.value(*scope.arguments[name])


def _as_written(value: Unknown, node: ast.expr, scope: Scope) -> Unknown:
    """The first expression that gives a value names it, but a variable's name is better than a call's text."""
    if last_name(node) in _TYPE_NAMES:
        value = replace(value, inputs=value.inputs | {_TypeRead(Origin(node, scope))})
    is_call = isinstance(value.written, ast.Call) and last_name(value.written.func) != "len"
    is_better = not value.written or (is_call and isinstance(node, ast.Name | ast.Attribute))
    is_name = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
    return replace(value, written=node) if is_name and is_better else value


def _joined(result: Unknown, op: ast.boolop, operands: Sequence[Value]) -> Unknown:
    """`n or 1` is a number, so only comparisons are joined by a formula."""
    are_tests = all(isinstance(operand, bool) or is_comparison(operand) for operand in operands)
    return computed(result, all_true if isinstance(op, ast.And) else any_true, *operands) if are_tests else result


def _is_sole_import(step: Step, scope: Scope, name: str) -> bool:
    """Code that reads the name would fail without this import, so the tests around it need not be decided."""
    has_fallback = name in scope.parameters or hasattr(builtins, name) or isinstance(scope.node, ast.ClassDef)
    is_import = isinstance(step.node, ast.Import | ast.ImportFrom) and name in step.binds
    return is_import and not has_fallback and scope.writers(name, END) == [step]


def _stated(scope: Scope, name: str) -> Value:
    try:
        value = scope.stated(name)
    except Unavailable:
        return NotImplemented
    return value if value is MISSING or is_constant(value) or isinstance(value, Table) else NotImplemented


def _leaves(target: ast.expr, value: Value) -> Iterator[tuple[str, Value]]:
    if not isinstance(target, ast.Tuple | ast.List):
        yield ast.unparse(target), value
    elif not any(isinstance(part, ast.Starred) for part in target.elts) and not isinstance(value, dict):
        for index, part in enumerate(target.elts):
            yield from _leaves(part, item_of(value, index))


def _absolute(node: ast.ImportFrom, scope: Scope) -> str:
    try:
        return importlib.util.resolve_name("." * node.level + (node.module or ""), scope.namespace["__package__"])
    except ImportError:
        return ""


def _position_in(outer: Scope, inner: Scope, name: str) -> Position | None:
    """Where `outer` stands while `inner` reads its `name`. None if that is not known and would matter."""
    caller = inner
    while caller.call:
        node, caller = caller.call
        if caller is outer and isinstance(node, ast.expr):
            return start(node)
    binders = outer.binders(name)
    definition = next(scope.node for scope in lineage(inner) if scope.parent is outer)
    assert not isinstance(definition, ast.Module)
    is_settled = all(end(step.node) <= start(definition) for step in binders)
    return END if is_settled or len(binders) + (name in outer.parameters) <= 1 else None
