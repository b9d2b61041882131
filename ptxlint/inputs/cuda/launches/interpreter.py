"""Runs the host functions that lead to a launch, from `main` and from wherever else they may be called."""

import re
from collections.abc import Sequence
from functools import reduce

from tree_sitter import Node

from ptxlint.inputs.cuda.launches import growth, values
from ptxlint.inputs.cuda.launches.argument_arrays import TAKES_AN_ARRAY
from ptxlint.inputs.cuda.launches.expressions import Expressions, Machine
from ptxlint.inputs.cuda.launches.library import library_call, note_allocation, unfollowed_result
from ptxlint.inputs.cuda.launches.non_locals import NonLocals
from ptxlint.inputs.cuda.launches.program import Declared, Program, has_word
from ptxlint.inputs.cuda.launches.sites import OptIn, Site
from ptxlint.inputs.cuda.launches.statements import FunctionRun
from ptxlint.inputs.cuda.launches.structs import Struct, plain_struct
from ptxlint.inputs.cuda.launches.terms import Fact, Unknown, inputs
from ptxlint.inputs.cuda.launches.types import ARGUMENTS, BOOL, DIM3, ENUM, INT, OTHER, SIZE, Type, narrow_limit
from ptxlint.inputs.cuda.launches.unclamped import unclamped_sizes
from ptxlint.inputs.cuda.launches.uses import Uses
from ptxlint.inputs.cuda.launches.values import RUN_TIME, UNKNOWN, FunctionName, Number, Value
from ptxlint.source.syntax import operands

_MAX_STEPS = 200_000
_STEPS_FOR_TERMS = 20_000
"""So many more steps may go to running a function again, on arguments that differ only in how they were computed."""
_MAX_DEPTH = 12
_LONGEST_HELPER = 800
"""Bytes of a function that launches nothing, and is run for its result alone."""
_OTHER_ATTRIBUTE = re.compile(r"Carveout|cudaFuncAttribute\w*Cluster")
_REFUSES = frozenset({b"throw", b"exit", b"abort", b"__assert_fail", b"torchCheckFail"})
_ONLY_ASKS = re.compile(r"cudaOccupancy\w+|cudaFuncGet\w+|cudaFuncSet(?:Cache|SharedMem)Config")


class OverBudgetError(Exception):
    """The host code takes too many steps to run."""


class Interpreter(Machine):
    def __init__(self, program: Program, declarations: str) -> None:
        self.program = program
        self.uses = Uses(program.tree, declarations)
        self._non_locals = NonLocals(program, self.uses)
        self.sites: list[Site] = []
        self.opt_ins: list[OptIn] = []
        self._mentions: dict[int, str] = {}
        self._followed: set[int] = set()
        self._handed_over: set[str] = set()
        self._results: dict[object, Value | None] = {}
        self._opt_ins_by_run: dict[object, list[OptIn]] = {}
        self._repeats: set[object] = set()
        self._meanings: dict[Declared, Value | Type] = {}
        self._structs: dict[Type, Struct] = {}
        self._entered: set[Declared] = set()
        self._stack: list[Declared] = []
        self._steps = 0
        self._repeated_steps = 0
        self._is_repeating = False

    @property
    def escaped(self) -> set[str]:
        """The functions and kernels that may be called or launched in ways that were not followed."""
        return {name for offset, name in self._mentions.items() if offset not in self._followed} | self._handed_over

    def run(self) -> None:
        program = self.program
        launchers = [each for each in reversed(program.functions) if each in program.launchers]
        names = {each.base_name for each in launchers} | {name.rpartition("::")[2] for name in program.kernel_names}
        for each in program.all:
            if each.parameters is None and names.intersection(re.findall(r"\w+", program.tree.text(each.declarator))):
                self._initial_value(each)
        has_main = "main" in program.declared
        pending = dict.fromkeys(launchers)
        for function in launchers:
            is_public = not (has_main or function.is_internal or function.templates)
            if function.name == "main" or function.is_member or is_public:
                del pending[function]
                self._run(function, (), None)
        while root := next(filter(self._may_have_unseen_callers, pending), None):
            del pending[root]
            self._run(root, (), None)

    def step(self) -> None:
        if self._is_repeating:
            self._repeated_steps += 1
            return
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise OverBudgetError

    def mention(self, function: FunctionName) -> None:
        self._mentions[function.mention] = function.name

    def meaning(self, declarations: list[Declared]) -> Value | Type:
        declared = declarations[-1]
        if declared not in self._meanings:
            self._meanings[declared] = UNKNOWN  # It may be defined in terms of itself.
            self._meanings[declared] = UNKNOWN if declared.templates else self._meaning(declared)
        meaning = self._meanings[declared]
        is_open = isinstance(meaning, Number) and values.term_of(meaning) is None
        return (self._as_input(declared) or meaning) if is_open else meaning

    def _as_input(self, variable: Declared) -> Number | None:
        if variable.node.type not in ("declaration", "field_declaration") or variable.templates or not self._stack:
            return None
        type = FunctionRun(self, variable).field_type(variable)
        if not type.is_integer or narrow_limit(type):
            return None
        term = self._non_locals.read(variable, self._stack[-1])
        return None if term is None else Number(None, type, is_run_time=True, term=term)

    def construct(self, type: Type, arguments: Sequence[Value]) -> Value:
        struct = self._structs.get(type)
        if struct is None or (len(arguments) == 1 and getattr(arguments[0], "type", None) == type):
            return values.construct(type, arguments)
        if len(arguments) == 1 and isinstance(arguments[0], Number) and not (arguments[0].type or arguments[0].pointer):
            # A value of no known type may be such a struct, which is then copied.
            return UNKNOWN
        if not struct.constructors:
            return FunctionRun(self, struct.fields[0]).aggregate(type, struct.fields, arguments)
        # Overloads are not resolved, so only what all that fit agree on is known.
        fitting = [each for each in struct.constructors if len(each.parameters or ()) >= len(arguments)]
        if not fitting or len(self._stack) >= _MAX_DEPTH or any(each in self._stack for each in fitting):
            return UNKNOWN
        made = []
        for constructor in fitting:
            self._stack.append(constructor)
            made.append(FunctionRun(self, constructor).construct(type, struct.fields, arguments))
            self._stack.pop()
        return reduce(values.join, made)

    def launch(
        self, at: Node, kernel: Value, configuration: Sequence[Value], arguments: Sequence[Value], caller: Expressions
    ) -> None:
        if isinstance(kernel, FunctionName):
            self._followed.add(kernel.mention)
            grid, block, shared_bytes = [*configuration, Number(0, INT), UNKNOWN, UNKNOWN][:3]
            if len(configuration) == 1:
                # The kernel declares its block, with `__block_size__`.
                block, shared_bytes = Number(1, INT), Number(0, INT)
            if at.has_error or not configuration:
                grid = block = shared_bytes = UNKNOWN
                arguments = ()
            shape = values.convert(grid, DIM3), values.convert(block, DIM3), values.convert(shared_bytes, SIZE)
            is_by_address = TAKES_AN_ARRAY.match(self.program.tree.text(at)) is not None
            rows = at.start_point.row, at.end_point.row
            variables = caller.variables()
            site = Site(kernel, *shape, tuple(arguments), rows, is_by_address, caller.path, variables, self._next_order)
            self.sites.append(site._replace(unclamped=unclamped_sizes(site)))

    def requires(self, callee: Value, arguments: Sequence[Value], position: int) -> bool:
        if not isinstance(callee, FunctionName) or any(isinstance(each, FunctionName) for each in arguments):
            return False
        function = self._only_overload(callee, len(arguments))
        if function is None or function in self.program.launchers or not _is_short(function):
            return False
        refused = [*arguments[:position], Number(0, BOOL), *arguments[position + 1 :]]
        return self._run(function, callee.template_arguments, refused) is None

    def call(self, at: Node, callee: Value | str, arguments: Sequence[Value], caller: Expressions) -> Value | None:
        functions = [each for each in arguments if isinstance(each, FunctionName)]
        if isinstance(callee, str):
            return self._call_library(at, re.sub(r"^::|\s*<.*", "", callee, flags=re.DOTALL), arguments, caller)
        if isinstance(callee, FunctionName):
            declarations = self.program.declared[callee.name]
            if all(overload.never_returns for overload in declarations):
                return None
            if function := self._only_overload(callee, len(arguments)):
                self._followed.add(callee.mention)
                if functions or function in self.program.launchers or _is_short(function):
                    return self._run(function, callee.template_arguments, arguments, caller)
                if _REFUSES & self.program.words[function]:
                    self._run_for_its_tests(function, callee.template_arguments, arguments, caller)
            else:
                functions.append(callee)
                for overload in declarations:
                    if _REFUSES & self.program.words.get(overload, frozenset()):
                        self._note_skipped(overload, arguments)
        self._handed_over.update(each.name for each in functions)
        return unfollowed_result(arguments)

    def _run_for_its_tests(
        self,
        function: Declared,
        template_arguments: Sequence[Value | Type],
        arguments: Sequence[Value],
        caller: Expressions,
    ) -> None:
        """A long function that launches nothing may still refuse a size."""
        if self._repeated_steps > _STEPS_FOR_TERMS:
            self._note_skipped(function, arguments)
        elif inputs(*map(values.term_of, arguments)):
            was_repeating, self._is_repeating = self._is_repeating, True
            self._run(function, template_arguments, arguments, caller)
            self._is_repeating = was_repeating

    def _note_skipped(self, function: Declared, arguments: Sequence[Value]) -> None:
        """A function that is not run on these arguments may test them."""
        terms = [term for term in map(values.term_of, arguments) if inputs(term)]
        if terms and function not in self.program.launchers and self.program.ordered_operands(function):
            for term in terms:
                growth.note_unseen_test(term)

    def _only_overload(self, callee: FunctionName, count: int) -> Declared | None:
        """The function that a call with so many arguments runs, if it can be followed from here."""
        overloads = [each for each in self.program.declared[callee.name] if _can_be_called(each, count)]
        if len(overloads) != 1 or overloads[0] in self._stack or len(self._stack) >= _MAX_DEPTH:
            return None
        is_method = overloads[0].is_member and not has_word(overloads[0].node, "static")
        return None if is_method else overloads[0]

    def _call_library(self, at: Node, name: str, arguments: Sequence[Value], caller: Expressions) -> Value:
        functions = [each for each in arguments if isinstance(each, FunctionName)]
        if name in ("cudaLaunchKernel", "cudaLaunchCooperativeKernel") and len(arguments) >= 3:
            self.launch(at, arguments[0], [*arguments[1:3], *arguments[4:5]], _items(arguments[3:4]), caller)
        elif name in ("cudaLaunchKernelEx", "cudaLaunchKernelExC") and len(arguments) >= 2:
            configuration = [values.member(arguments[0], each) for each in ("gridDim", "blockDim", "dynamicSmemBytes")]
            passed = _items(arguments[2:]) if name.endswith("C") else arguments[2:]
            self.launch(at, arguments[1], configuration, passed, caller)
        elif name.endswith("SetAttribute") and re.match("cu(?:da)?(?:Func|Kernel)", name):
            self._followed.update(each.mention for each in functions)
            self._set_attribute(at, arguments, caller)
        elif _ONLY_ASKS.fullmatch(name):
            self._followed.update(each.mention for each in functions)
        else:
            self._handed_over.update(each.name for each in functions)
        note_allocation(name, arguments)
        return library_call(name, arguments)

    def _set_attribute(self, at: Node, arguments: Sequence[Value], caller: Expressions) -> None:
        text = self.program.tree.text(at)
        if _OTHER_ATTRIBUTE.search(text):
            return
        kernel = next((value for value in arguments if isinstance(value, FunctionName)), None)
        is_amount = len(arguments) == 3 and "cudaFuncAttributeMaxDynamicSharedMemorySize" in text
        amount = values.convert(arguments[2], INT) if is_amount else UNKNOWN
        is_in_method = bool(self._stack) and self._stack[0].is_member
        self.opt_ins.append(OptIn(kernel, amount, at.start_point.row, caller.path, self._next_order, is_in_method))

    @property
    def _next_order(self) -> int:
        return len(self.sites) + len(self.opt_ins)

    def _run(
        self,
        function: Declared,
        template_arguments: Sequence[Value | Type],
        arguments: Sequence[Value] | None,
        caller: Expressions | None = None,
    ) -> Value | None:
        """The caller goes on with the tests that the function has passed."""
        key = (function, tuple(template_arguments), None if arguments is None else tuple(arguments))
        is_repeat = key in self._results
        if is_repeat and not (caller and self._is_worth_repeating(key, function, arguments or ())):
            if caller:
                self._note_skipped(function, arguments or ())
            for opt_in in self._opt_ins_by_run[key]:
                self.opt_ins.append(opt_in._replace(path=(), order=self._next_order))
            return self._results[key]
        earlier_opt_ins = len(self.opt_ins)
        self._entered.add(function)
        self._stack.append(function)
        was_repeating = self._is_repeating
        self._is_repeating |= is_repeat
        run = FunctionRun(self, function)
        # Each run from outside starts a path of its own.
        run.path = caller.path if caller else (Fact(Unknown(), True),)
        result = run.run(template_arguments, arguments and list(map(values.detached, arguments)))
        self._is_repeating = was_repeating
        self._stack.pop()
        if caller and result:
            caller.path = run.path
        result = result and values.detached(result)
        # This serves every call with equal arguments.
        self._results[key] = result and values.without_terms(result)
        opt_ins = {(made.kernel, made.amount, made.row): made for made in self.opt_ins[earlier_opt_ins:]}
        self._opt_ins_by_run[key] = list(opt_ins.values())
        return result

    def _is_worth_repeating(self, key: object, function: Declared, arguments: Sequence[Value]) -> bool:
        """A helper's result has a new term each time. A launch shows more only with new inputs or allocations."""
        if self._repeated_steps > _STEPS_FOR_TERMS:
            return False
        if function not in self.program.launchers:
            return True
        pointers = [value.pointer for value in arguments if isinstance(value, Number) and value.pointer]
        sizes = [pointer.size for pointer in pointers if pointer.size is not None]
        terms = (*inputs(*map(values.term_of, arguments)), *sizes)
        is_new = bool(terms) and (key, terms) not in self._repeats
        self._repeats.add((key, terms))
        return is_new

    def _may_have_unseen_callers(self, function: Declared) -> bool:
        if function.name in self.escaped:
            return True
        # One that a function names and has not called, with all the values that it was run on, is dead code.
        name = function.base_name.encode()
        return function not in self._entered and not any(name in self.program.words[each] for each in self._entered)

    def _meaning(self, declared: Declared) -> Value | Type:
        node, evaluator = declared.node, FunctionRun(self, declared)
        match node.type:
            case "type_definition" | "alias_declaration":
                return evaluator.type_of(node.child_by_field_name("type"), declared.declarator)
            case "enum_specifier":
                return ENUM if node.child_by_field_name("base") is None else OTHER
            case "struct_specifier" | "class_specifier" if struct := plain_struct(self.program, declared):
                fields = tuple((field.base_name, FunctionRun(self, field).field_type(field)) for field in struct.fields)
                type = Type("", None, "record", declared.name, fields=fields)
                self._structs[type] = struct
                return type
            case "enumerator":
                earlier = operands(node.parent)[: operands(node.parent).index(node) + 1]
                count = next((n for n, each in enumerate(reversed(earlier)) if each.child_by_field_name("value")), None)
                if count is None:
                    return Number(len(earlier) - 1, ENUM)
                start = evaluator.evaluate(earlier[-1 - count].child_by_field_name("value"))
                return values.binary("+", start, Number(count, INT))
            case "declaration" | "field_declaration":
                is_constant = has_word(node, "const") or has_word(node, "constexpr")
                if declared.is_member:
                    return self._initial_value(declared) if is_constant and has_word(node, "static") else UNKNOWN
                is_private = has_word(node, "static") or self.program.is_whole
                if is_constant or (is_private and not self.uses.changes(declared.base_name, self.program.tree.root)):
                    return RUN_TIME if has_word(node, "volatile") else self._initial_value(declared)
                return RUN_TIME
        return OTHER

    def _initial_value(self, variable: Declared) -> Value:
        node, declarator, evaluator = variable.node, variable.declarator, FunctionRun(self, variable)
        initialiser = node.child_by_field_name("default_value") or (
            declarator and declarator.child_by_field_name("value")
        )
        if initialiser is None or node.has_error or len(node.children_by_field_name("default_value")) > 1:
            return UNKNOWN
        return evaluator.initial_value(evaluator.type_of(node.child_by_field_name("type"), declarator), initialiser)


def _items(arrays: Sequence[Value]) -> list[Value]:
    """Of the array of arguments, if one is given and was followed."""
    for array in arrays:
        if isinstance(array, values.Record) and array.type == ARGUMENTS:
            return [values.member(array, str(index)) for index in range(len(array.fields))]
    return []


def _is_short(function: Declared) -> bool:
    return len(function.node.text or b"") < _LONGEST_HELPER


def _can_be_called(function: Declared, count: int) -> bool:
    """Defaults may stand in another declaration, so fewer arguments than parameters always fit."""
    parameters = function.parameters or []
    fits = count <= len(parameters) or any("variadic" in each.type for each in parameters)
    return fits and function.body is not None and not function.is_kernel
