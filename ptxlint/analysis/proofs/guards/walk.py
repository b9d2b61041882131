"""Walks a kernel's source once, into the functions that it calls, and keeps the conditions that hold on the way.

Both arms of a branch are walked, and a variable that they leave different becomes a new symbol. A loop's body is
walked once, for any iteration: a variable that it only adds to, or only subtracts from, gets a counter.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.memory.affine import Sum
from ptxlint.analysis.proofs.guards.conditions import Comparison, Path, compared, conjuncts, either, negated
from ptxlint.analysis.proofs.guards.evaluation import Evaluated, Evaluator
from ptxlint.analysis.proofs.guards.symbols import Origin, Symbol
from ptxlint.analysis.proofs.guards.trace import SourcePlace, Trace, WrittenTest
from ptxlint.core.formulas import item_at
from ptxlint.core.language import Language
from ptxlint.source.queries.routine import Branch, Expression, Jump, Repeat, Routine, Statement, Type, Variable

_DEEPEST_CALL = 4
_AXIS_QUERIES = {
    "get_local_id": Origin.THREAD,
    "get_group_id": Origin.BLOCK,
    "program_id": Origin.BLOCK,
    "get_local_size": Origin.BLOCK_SIZE,
    "get_num_groups": Origin.GRID_SIZE,
    "num_programs": Origin.GRID_SIZE,
}
_INTEGER_CASTS = frozenset(("int", "int32", "int64", "intp", "uint32", "uint64", "multiple_of", "max_contiguous"))
_CACHED_LOADS = frozenset(("__ldg", "__ldca", "__ldcg", "__ldcs", "__ldcv", "__ldlu"))
_PRODUCTS = frozenset(("__mul24", "__umul24", "mul24"))
_CLAMPS = {"min": "<=", "minimum": "<=", "max": ">=", "maximum": ">="}
_GRID_GROUP = Symbol(Origin.CONSTANT, "this_grid")
_ARRAY_DECLARATIONS = ("shared.array", "local.array")


class Function(NamedTuple):
    routine: Routine
    file: int
    is_kernel: bool = False
    """Only a kernel's parameters are the launch's arguments."""


FindCompiled = Callable[[SourcePlace, str], Function | None]
"""Returns the function of this name that the compiler chose for a call."""


def trace_of(kernel: Function, find_compiled: FindCompiled, budget: Budget, language: Language) -> Trace:
    walk = _Walk(kernel, find_compiled, budget, language)
    for position, parameter in enumerate(kernel.routine.parameters):
        name, is_pointer = parameter.name.partition("#")[0], parameter.type is Type.POINTER
        argument = position if kernel.is_kernel else None
        number = walk.symbols.named(None, Symbol(Origin.PARAMETER, name, position=argument, is_pointer=is_pointer))
        walk.declared[parameter.name] = parameter
        walk.values[parameter.name] = Evaluated(number, type=parameter.type)
    walk.run(kernel.routine.body)
    walk.trace.accesses = [access for access in walk.trace.accesses if access not in walk.views]
    return walk.trace


class _Walk(Evaluator):
    def __init__(self, kernel: Function, find_compiled: FindCompiled, budget: Budget, language: Language) -> None:
        super().__init__(kernel.file, language)
        self._routines = [kernel.routine]
        self._find_compiled = find_compiled
        self._budget = budget
        self._carried: set[str] = set()
        """The variables that outlive an iteration of the innermost loop, and that it changes."""
        self._results: list[tuple[Path, Evaluated]] = []
        """What the function that is being walked returns, and where."""

    def run(self, statements: Iterable[Statement]) -> bool:
        """Returns False if every path through the statements jumps away."""
        for statement in statements:
            self._budget.spend(10)
            match statement:
                case Expression():
                    self._perform(statement)
                case Variable():
                    self._declare(statement)
                case Branch() if not self._branch(statement):
                    return False
                case Repeat():
                    self._loop(statement)
                case Jump():
                    self._jump(statement)
                    return False
        return True

    def _perform(self, statement: Expression) -> None:
        value = self.evaluate(statement)
        if statement.op not in ("=", "postfix"):
            self.use(value)
        if statement.op == "call" and statement.name.isupper():
            # A macro from a header may hide a guard.
            self.path += (Comparison(value.number, "!="),)

    def _declare(self, variable: Variable) -> None:
        self.declared[variable.name] = variable
        if variable.type is Type.POINTER:
            extents = [self.evaluate(extent) for extent in variable.extents]
            self.values[variable.name] = self._array(variable.name.partition("#")[0], extents)
        else:
            self.values[variable.name] = self.opaque(None, [])._replace(type=variable.type, is_unset=True)

    def _array(self, name: str, extents: Sequence[Evaluated]) -> Evaluated:
        array = self.symbols.named(None, Symbol(Origin.ARRAY, name, is_pointer=True))
        self.extents[array] = tuple(extent.number for extent in extents)
        return Evaluated(array, type=Type.POINTER)

    def _jump(self, jump: Jump) -> None:
        if jump.kind != "return":
            # The code after the loop may read a variable as it is here.
            self.use(*(value for name, value in self.values.items() if name in self._carried))
        elif jump.value is not None:
            self._results.append((self.path, self.evaluate(jump.value)))
        else:
            self._results.append((self.path, Evaluated(Sum())))
            self.trace.returns.append(self.path)

    def _branch(self, branch: Branch) -> bool:
        test = self.evaluate(branch.test)
        self.use(test)
        before, values = self.path, self.values
        self._budget.spend(len(values) // 4)
        ends = []
        for condition, arm in ((test.truth, branch.then), (negated(test.truth), branch.otherwise)):
            self.path, self.values = (*before, *conjuncts(condition)), dict(values)
            start = len(self.path)
            if self.run(arm):
                ends.append((self.path, self.values, len(self.path) > start))
        if len(ends) < 2:
            self.path, self.values = ends[0][:2] if ends else (before, values)
            return bool(ends)
        (then_path, then, then_jumps), (other_path, otherwise, other_jumps) = ends
        self.path = before
        if then_jumps or other_jumps:
            self.path += (either(then_path[len(before) :], other_path[len(before) :]),)
        self.values = then | otherwise
        for name in (name for name in then if name in otherwise):
            self.values[name] = self.choice(test.truth, then[name], otherwise[name])
        return True

    def _loop(self, loop: Repeat) -> None:
        before, changed = self.path, _directions((loop.test, *loop.body, *loop.step))
        carried = [name for name in changed if name in self.values]
        outer, self._carried = self._carried, set(carried)
        for name in carried:
            self.values[name] = self._in_any_iteration(self.values[name], changed[name])
        if loop.tests_first:
            self._enter(loop.test)
        else:
            self._assume_passed(loop.test)
        start = len(self.path)
        reaches_the_end = self.run(loop.body)
        survived = self.path[start:]
        self.run(loop.step)
        if not loop.tests_first:
            self._enter(loop.test)
        elif reaches_the_end:
            self.trace.tests += [test._replace(is_next_iteration=True) for test in self._tried(loop.test)]
        self._carried = outer
        self.use(*(self.values[name] for name in carried))
        self.path = (*before, either(survived)) if survived else before
        for name in (name for name in changed if name in self.values):
            self.values[name] = self._in_any_iteration(self.values[name], 0)

    def _assume_passed(self, test: Expression) -> None:
        """All iterations of a `do` loop but the first have passed its test."""
        if stepped := [self.values[name] for name in _directions([test]) if name in self.values]:
            self.path += (Comparison(self.opaque(None, stepped).number, "!="),)
        else:
            self._tried(test)

    def _tried(self, test: Expression) -> list[WrittenTest]:
        """Adds a test to the path, and returns its comparisons. The trace and the variables stay as they were."""
        trace, values = self.trace, dict(self.values)
        accesses, tests = len(trace.accesses), len(trace.tests)
        self._enter(test)
        comparisons = trace.tests[tests:]
        del trace.accesses[accesses:], trace.tests[tests:]
        self.values = values
        return comparisons

    def _enter(self, test: Expression) -> None:
        value = self.evaluate(test)
        self.use(value)
        self.path += conjuncts(value.truth)

    def _in_any_iteration(self, first: Evaluated, direction: int) -> Evaluated:
        if direction:
            counter = self.symbols.named(None, Symbol(Origin.COUNTER, varies=True))
            return Evaluated(first.number.plus(counter, direction), first.loads, first.type)
        return Evaluated(self.symbols.computed(None, [first.number], varies=True), first.loads, first.type)

    def call(self, call: Expression) -> Evaluated:
        module, _, name = call.name.rpartition(".")
        if name in ("load", "store") or "atomic" in call.name or name.startswith("atom_") or name in _CACHED_LOADS:
            return self._memory_call(call, module, name)
        arguments = [self.evaluate(operand) for operand in call.operands]
        if known := self._index_query(name, arguments) or self._known_function(call, name, arguments):
            return known
        callee = self._callee(call, name) if not module and len(self._routines) <= _DEEPEST_CALL else None
        if callee is not None and len(callee.routine.parameters) == len(arguments):
            return self._inlined(callee, call, arguments)
        for operand, argument in zip(call.operands, arguments, strict=True):
            if argument.is_unset and operand.op == "name":
                # It must be a reference, through which the function gives a result.
                self.assign(operand, self.opaque(None, arguments))
        return self.opaque(call.name, arguments)

    def _callee(self, call: Expression, name: str) -> Function | None:
        routine = None if call.name.startswith(".") else self._routines[-1].find_callee(name)
        return Function(routine, self.file) if routine else self._find_compiled(self.place(call.written), name)

    def _index_query(self, name: str, arguments: Sequence[Evaluated]) -> Evaluated | None:
        symbols = self.symbols
        if name == "tid" and not arguments:
            # Warp gives as many indices as the statement unpacks.
            return Evaluated(
                symbols.grid_index(0), items=tuple(Evaluated(symbols.grid_index(axis)) for axis in range(4))
            )
        if name == "this_grid" and not arguments:
            return Evaluated(symbols.named(name, _GRID_GROUP))
        if name == "thread_rank" and [symbols.alone(group.number) for group in arguments] == [_GRID_GROUP]:
            return Evaluated(symbols.grid_index(0), type=Type.UNSIGNED)
        if name == "arange" and len(arguments) == 2:
            return Evaluated(arguments[0].number.plus(symbols.named(None, Symbol(Origin.THREAD, varies=True))))
        if len(arguments) != 1 or arguments[0].number.terms or not 0 <= arguments[0].number.constant <= 3:
            return None
        number, type = arguments[0].number.constant, Type.OTHER if self.is_python else Type.UNSIGNED
        along = symbols.grid_index if name in ("grid", "get_global_id") else symbols.grid_threads
        if name in ("grid", "gridsize"):
            return (
                Evaluated(along(0))
                if number == 1
                else self.tuple_of([Evaluated(along(axis)) for axis in range(number)])
            )
        if name in ("get_global_id", "get_global_size"):
            return Evaluated(along(number), type=type)
        return Evaluated(symbols.built_in(_AXIS_QUERIES[name], number), type=type) if name in _AXIS_QUERIES else None

    def _known_function(self, call: Expression, name: str, arguments: Sequence[Evaluated]) -> Evaluated | None:
        if not arguments:
            return None
        first = arguments[0]
        if name in _INTEGER_CASTS:
            return first
        if name == "len":
            return self.extent(first, 0)
        if call.name.endswith(_ARRAY_DECLARATIONS):
            return self._array("", first.items or ([first] if first.number != Sum() else []))
        if name in ("where", "selp") and len(arguments) == 3:
            return self.selected(*arguments)
        if name in _PRODUCTS and len(arguments) == 2:
            return Evaluated(first.number.times(arguments[1].number), self.loads_of(arguments))
        if name in _CLAMPS and len(arguments) == 2:
            self.test(compared(first.number, _CLAMPS[name], arguments[1].number), call.written, is_clamp=True)
            return self.opaque(name, arguments)
        return None

    def _memory_call(self, call: Expression, module: str, name: str) -> Evaluated:
        keywords = {operand.name: self.evaluate(operand) for operand in call.operands if operand.op == "keyword"}
        arguments = [self.evaluate(operand) for operand in call.operands if operand.op != "keyword"]
        is_tile = module.endswith(("tl", "language"))
        is_load = name == "load" or name in _CACHED_LOADS
        is_indexed = self.is_python and not is_tile
        least_arguments = 2 if is_indexed else 1
        if len(arguments) < least_arguments or (name in ("load", "store") and not is_tile):
            return self.opaque(None, arguments)
        subscripts, values = (arguments[1:2], arguments[2:]) if is_indexed else ([Evaluated(Sum())], arguments[1:])
        before = self.path
        mask_position = 0 if is_load else 1
        if mask := keywords.get("mask") or (item_at(values, mask_position) if is_tile else None):
            self.use(mask)
            self.path += conjuncts(mask.truth)
        if is_load:
            result = self.read(call.written, arguments[0], subscripts)
        else:
            values += [keywords[word] for word in ("value", "val") if word in keywords]
            self.write("store" if name == "store" else "atomic", call.written, arguments[0], subscripts, values)
            result = Evaluated(self.symbols.named(None, Symbol(Origin.LOADED, varies=True)))
        self.path = before
        return result

    def _inlined(self, callee: Function, call: Expression, arguments: Sequence[Evaluated]) -> Evaluated:
        saved = self.values, self.declared, self.path, self.file, self.caller, self._results
        start, parameters = len(self.path), callee.routine.parameters
        self.caller, self.file = self.place(call.written), callee.file
        self.values, self.declared, self._results = {}, {}, []
        for parameter, argument in zip(parameters, arguments, strict=True):
            self.declared[parameter.name] = parameter
            self.assign(Expression("name", call.written, name=parameter.name), argument)
        self._routines.append(callee.routine)
        exits = self.run(callee.routine.body) + len(self._results)
        self._routines.pop()
        results, last_values = self._results, self.values
        self.values, self.declared, self.path, self.file, self.caller, self._results = saved
        for parameter, operand, argument in zip(parameters, call.operands, arguments, strict=True):
            last = last_values[parameter.name]
            if parameter.is_reference and operand.op == "name" and last.number != argument.number:
                self.assign(operand, last if exits == 1 else self.opaque(None, [last, argument]))
        if len(results) == 1:
            return results[0][1]._replace(type=Type.OTHER)
        returned = [value._replace(loads=value.only_if(path[start:])) for path, value in results]
        paths = [(*path[start:], value.truth) for path, value in results]
        return self.opaque(None, returned)._replace(condition=either(*paths) if paths else None)


def _expressions(statements: Iterable[Statement]) -> Iterator[Expression]:
    """Yields all that are in the statements, at any depth."""
    pending = list(statements)
    while pending:
        match pending.pop():
            case Expression() as expression:
                yield expression
                pending += expression.operands
            case Branch(test, first, second) | Repeat(test, first, second):
                pending += (test, *first, *second)
            case Jump(_, Expression() as value):
                pending.append(value)


def _directions(loop: Iterable[Statement]) -> dict[str, int]:
    """Returns each variable that the loop assigns, with 1 if it only adds to it, -1 if it only subtracts, or else 0."""
    signs: dict[str, set[int]] = defaultdict(set)
    for assignment in (expression for expression in _expressions(loop) if expression.op == "="):
        target, value = assignment.operands
        while target.op == "member":
            target = target.operands[0]
        if target.op == "tuple":
            for item in (item for item in target.operands if item.op == "name"):
                signs[item.name].add(0)
        elif target.op == "name":
            is_step = value.op in ("+", "-") and (value.operands[0].op, value.operands[0].name) == ("name", target.name)
            signs[target.name].add(0 if not is_step else 1 if value.op == "+" else -1)
    return {name: min(found) if len(found) == 1 else 0 for name, found in signs.items()}
