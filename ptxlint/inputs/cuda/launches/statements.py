"""One run of one host function, on constants.

A branch whose condition is known takes one arm, so a launch that cannot happen is not met. A loop's body runs once,
with all that the loop writes unknown. The same holds after a label, and in a lambda, for all that the function writes.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce

from tree_sitter import Node

from ptxlint.inputs.cuda.launches import growth, objects, values
from ptxlint.inputs.cuda.launches.expressions import Expressions, Machine
from ptxlint.inputs.cuda.launches.program import Declared, declarator_layers, has_word
from ptxlint.inputs.cuda.launches.state import (
    State,
    Variable,
    assuming,
    identified,
    in_branch,
    joined,
    joined_with,
    on_path,
    with_path,
)
from ptxlint.inputs.cuda.launches.templates import bind_template
from ptxlint.inputs.cuda.launches.terms import Origin, Role, Unknown
from ptxlint.inputs.cuda.launches.types import ARGUMENTS, AUTO, BOOL, DIM3, LAUNCH_CONFIG, OTHER, Type, narrow_limit
from ptxlint.inputs.cuda.launches.uses import Use
from ptxlint.inputs.cuda.launches.values import RUN_TIME, UNKNOWN, Number, Value, known
from ptxlint.source.syntax import LOOPS, declared_name, descendants, operands

_NESTING = ("compound_statement", "if_statement", "switch_statement", "try_statement", "labeled_statement", *LOOPS)


class FunctionRun(Expressions):
    def __init__(self, machine: Machine, function: Declared) -> None:
        super().__init__(machine, function.scope, in_class=function.is_member)
        self._function = function
        self._results: list[tuple[State | None, Value]] = []
        """The path and the value of each return."""
        self._breaks: list[State | None] = []

    def run(self, template_arguments: Sequence[Value | Type], arguments: Sequence[Value] | None) -> Value | None:
        """The result, or None if the function never returns. With no `arguments`, the caller is not known."""
        bind_template(self, self._function, template_arguments, arguments)
        self._bind_parameters(arguments)
        self._execute(self._function.body)
        self._return(UNKNOWN)
        if not self._results:
            return None
        # From the last, so that `if (a) return x; if (b) return y; return z;` nests as it is written.
        self.state, result = reduce(lambda later, earlier: joined_with(earlier, later), reversed(self._results))
        return values.convert(result, self._return_type())

    def _return_type(self) -> Type:
        specifier = self._function.node.child_by_field_name("type")
        layers = [layer.type for layer in declarator_layers(self._function.declarator)]
        if layers == ["pointer_declarator", "function_declarator"]:
            return self.pointer_to(specifier)
        return self.type_of(specifier) if len(layers) == 1 else OTHER

    def _return(self, value: Value) -> None:
        if self.state is not None:
            self._results.append((with_path({}, self.path), value))
        self.state = None

    def construct(self, type: Type, fields: Sequence[Declared], arguments: Sequence[Value]) -> Value:
        """Runs a constructor, in which the fields are variables."""
        node = self._function.node
        if self._function.body is None or {b"this", b"return"} & self.machine.program.words[self._function]:
            return UNKNOWN
        for each in fields:
            self._declare(each.node, each.declarator, self.field_type(each), UNKNOWN)
        members = {name: each for name, each in self.names[-1].items() if isinstance(each, Variable)}
        self.names.append({})
        self._bind_parameters(arguments)
        listed = (item for each in operands(node) if each.type == "field_initializer_list" for item in operands(each))
        for name, initialiser in ((operands(each)[0], operands(each)[-1]) for each in listed):
            member = members.get(self.text(name))
            value = self.initial_value(member.type, initialiser) if member else UNKNOWN
            if member and member.is_tracked and self.state is not None:
                self.state[member] = value
        self._execute(self._function.body)
        state = self.state or {}
        return values.Record(type, tuple((name, state.get(each, UNKNOWN)) for name, each in members.items()))

    def aggregate(self, type: Type, fields: Sequence[Declared], arguments: Sequence[Value]) -> Value:
        given = []
        for field, argument in zip(fields, arguments, strict=False):
            # It may be an aggregate itself, and take several of the values.
            if (kind := self.field_type(field)) in (OTHER, LAUNCH_CONFIG) or kind.struct:
                break
            given.append((field.base_name, values.convert(argument, kind)))
        return values.Record(type, tuple(given))

    def field_type(self, field: Declared) -> Type:
        return self.type_of(field.node.child_by_field_name("type"), field.declarator)

    def _bind_parameters(self, arguments: Sequence[Value] | None) -> None:
        for position, parameter in enumerate(self._function.parameters or ()):
            if arguments is None:
                value: Value = self._from_outside(parameter)
            elif position < len(arguments):
                value = arguments[position]
            else:
                value = self.evaluate(parameter.child_by_field_name("default_value"))
            self._declare_parameter(parameter, value)

    def _from_outside(self, parameter: Node) -> Number:
        """A parameter's value when the caller is not known. Callers in the file may all pass small constants."""
        type = self.type_of(parameter.child_by_field_name("type"), parameter.child_by_field_name("declarator"))
        is_no_size = "cudaDeviceProp" in self.text(parameter) or type.kind == "float" or type == DIM3
        if is_no_size or self.machine.program.has_caller(self._function):
            return RUN_TIME
        is_integer = type.kind in ("signed", "unsigned", "bool")
        term = Unknown(Origin.INPUT, most=1 if type.kind == "bool" else narrow_limit(type))
        return replace(RUN_TIME, type=type if is_integer else None, term=term)

    def run_deferred(self, node: Node) -> None:
        if self.state is None:
            return
        if node.type == "compound_statement":
            self._execute(node)
            return
        state, results, breaks = dict(self.state), list(self._results), list(self._breaks)
        self.state = in_branch(self.state, Origin.LOOP)
        self._forget_writes(self._function.node)
        with self._block():
            head = [each for each in operands(node) if each != node.child_by_field_name("body")]
            # Its parameters, and the captures that make a new variable, hide what is outside.
            for each in (each for part in head for each in descendants(part, {"identifier", "type_identifier"})):
                is_captured = each.parent and each.parent.type == "lambda_capture_specifier"
                is_specifier = each.parent and each == each.parent.child_by_field_name("type")
                if not (is_captured or is_specifier):
                    self.names[-1][self.text(each)] = UNKNOWN
            self._execute(node.child_by_field_name("body"))
        self.state, self._results, self._breaks = state, results, breaks

    def _declare_parameter(self, parameter: Node, value: Value) -> None:
        declarator = parameter.child_by_field_name("declarator")
        type = self.type_of(parameter.child_by_field_name("type"), declarator)
        self._declare(parameter, declarator, type, UNKNOWN if "variadic" in parameter.type else value)

    def _declare(self, declaration: Node, declarator: Node | None, type: Type, value: Value) -> None:
        name = declared_name(declarator)
        if declarator is None or name is None:
            return
        layers = [each.type for each in declarator_layers(declarator)]
        if "structured_binding_declarator" in layers or declarator.type == "structured_binding_declarator":
            self.names[-1] |= {self.text(each): UNKNOWN for each in descendants(declarator, {"identifier"})}
            return
        has_const = has_word(declaration, "const") or has_word(declaration, "constexpr")
        is_constant = has_const and type.item_bytes is None
        changes = () if is_constant else self.machine.uses.changes(self.text(name), self._function.node)
        is_shared = "reference_declarator" in layers or has_word(declaration, "static")
        is_tracked = not any(is_shared or use is Use.ESCAPE for _, use in changes)
        if not is_tracked or has_word(declaration, "volatile"):
            value = values.varying(value)
        value = values.convert(value, type)
        if type is AUTO and not isinstance(value, values.FunctionName):
            type = value.type or OTHER
        # Other code may change what a pointer leads to.
        is_own = type.item_bytes is None and type.kind in ("other", "record") and is_tracked
        is_followed = isinstance(value, Number) and (value.term is not None or value.pointer is not None)
        is_stable = has_const or (
            is_own and is_followed and self.machine.uses.is_stable(self.text(name), self._function.node)
        )
        is_local_alias = "reference_declarator" in layers and "parameter" not in declaration.type
        variable = Variable(self.text(name), type, is_tracked, is_stable, is_local_alias)
        self.names[-1][self.text(name)] = variable
        if self.state is not None:
            self.state[variable] = variable.holding(value)

    def _new_vector(self, specifier: Node, initialiser: Node) -> Value:
        is_list = initialiser.type in ("argument_list", "initializer_list")
        arguments = list(map(self.evaluate, operands(initialiser) if is_list else [initialiser]))
        if self.machine.program.has_braces(initialiser):
            return UNKNOWN
        item = operands(next(descendants(specifier, {"template_argument_list"}), None))[:1]
        item_bytes = self.type_of(item[0]).size if item else None
        memory = objects.vector(item_bytes or 0, arguments, initialiser.start_point.row)
        growth.note_role(memory and memory.elements, Role.SIZES_ALLOCATION)
        return replace(values.unknown(*arguments), pointer=memory)

    def _execute(self, node: Node | None) -> None:
        if node is None:
            return
        field = node.child_by_field_name
        if node.has_error and node.type not in _NESTING and node.type not in ("case_statement", "else_clause"):
            self._give_up_on(node)
        match node.type:
            case "declaration":
                for declarator in node.children_by_field_name("declarator"):
                    type = self.type_of(field("type"), declarator)
                    if self.machine.uses.argument_arrays.is_one(declared_name(declarator)):
                        type = ARGUMENTS
                    initialiser = field("value") or (declarator and declarator.child_by_field_name("value"))
                    specifier = field("type")
                    if type == OTHER and specifier and initialiser and objects.VECTOR.match(self.text(specifier)):
                        self._declare(node, declarator, type, self._new_vector(specifier, initialiser))
                    else:
                        self._declare(node, declarator, type, self.initial_value(type, initialiser))
                self._hide_declared_in(field("type"))
            case "type_definition":
                for declarator in node.children_by_field_name("declarator"):
                    self.names[-1][self.text(declared_name(declarator))] = self.type_of(field("type"), declarator)
            case "alias_declaration":
                self.names[-1][self.text(field("name"))] = self.type_of(field("type"))
            case "enum_specifier" | "struct_specifier" | "class_specifier":
                self._hide_declared_in(node)
            case "labeled_statement":
                # A jump may have passed the tests that told more of a value.
                self.state = {variable: values.untested(value) for variable, value in (self.state or {}).items()}
                self.path = ()
                self.state = in_branch(self.state, Origin.LOOP)
                self._forget_writes(self._function.node)
                self._execute(operands(node)[-1])
            case "compound_statement" | "else_clause" | "init_statement" | "attributed_statement":
                with self._block(is_new=node.type == "compound_statement"):
                    for statement in operands(node):
                        self._execute(statement)
            case _ if self.state is None:
                pass
            case "if_statement":
                with self._block():
                    self.choose(
                        self._condition(field("condition")),
                        lambda: self._arm(field("consequence")),
                        lambda: self._arm(field("alternative")),
                    )
            case "switch_statement":
                with self._block():
                    self._switch(field("condition"), operands(field("body")))
            case kind if kind in LOOPS:
                with self._block():
                    self._loop(node)
            case "try_statement":
                self._forget_writes(node)
                arms = [
                    each.child_by_field_name("body") if each.type == "catch_clause" else each for each in operands(node)
                ]
                self._each_from_here(arms)
            case "return_statement":
                returned = next(iter(operands(node)), None)
                is_list = returned is not None and returned.type == "initializer_list"
                self._return(self.initial_value(self._return_type(), returned) if is_list else self.evaluate(returned))
            case "break_statement" | "continue_statement" | "goto_statement" | "throw_statement":
                self._breaks += [self.state] * (node.type == "break_statement")
                self.state = None
            case _:
                self.evaluate(node)

    def _arm(self, node: Node | None) -> Value:
        with self._block():
            self._execute(node)
        return UNKNOWN

    def _condition(self, clause: Node | None) -> Value:
        if clause is None or clause.type != "condition_clause":
            return self.evaluate(clause)
        self._execute(clause.child_by_field_name("initializer"))
        test = clause.child_by_field_name("value")
        if test is not None and test.type == "declaration":
            self._execute(test)
            return UNKNOWN
        return self.evaluate(test)

    def _loop(self, node: Node) -> None:
        field = node.child_by_field_name
        self._execute(field("initializer"))
        if node.type == "for_range_loop":
            self.evaluate(field("right"))
            self._declare(node, field("declarator"), OTHER, RUN_TIME)
        is_once = node.type == "do_statement" and self.text(field("condition")).strip("() ") in ("0", "false")
        if is_once and "continue" not in self.text(node):
            with self._breakable():
                self._execute(field("body"))
            return
        if node.type != "do_statement" and known(self._loop_test(field("condition"))) == 0:
            return
        self._forget_writes(node)
        if self.state is not None:
            after = dict(self.state)
            self.state = in_branch(self.state, Origin.LOOP)
            if node.type != "do_statement" and _is_pure(field("condition")):
                self.state = on_path(self.state, self._loop_test(field("condition")), True)
            with self._breakable():
                self._arm(field("body"))
            self.state = dict(after)
            self._loop_test(field("update") or field("condition"))
            self.state = after
            self._leave(node)

    def _leave(self, loop: Node) -> None:
        """After `while (n % 256) n++`, the condition is false. One with effects is not evaluated again."""
        condition = loop.child_by_field_name("condition")
        if not _is_pure(condition) or any(descendants(loop, {"break_statement"})):
            return
        test = self._loop_test(condition)
        growth.note_loop_exit(values.term_of(test))
        self.state = assuming(self.state, test, False)

    def _loop_test(self, condition: Node | None) -> Value:
        """`i < n` puts no limit on `n`."""
        outer, self._is_in_loop_test = self._is_in_loop_test, True
        test = self._condition(condition)
        self._is_in_loop_test = outer
        return test

    def _switch(self, clause: Node | None, cases: list[Node]) -> None:
        selector = self._condition(clause)
        entry, self.state = self.state, None
        matches: list[Value] = []
        for case in cases:
            self.state = entry
            label = case.child_by_field_name("value")
            matches.append(values.binary("==", selector, self.evaluate(label)) if label else Number(0, BOOL))
            growth.note_comparison(values.term_of(matches[-1]))
        tests = list(map(known, matches))
        self.state = None
        with self._breakable():
            for case, matching, test in zip(cases, matches, tests, strict=True):
                label = case.child_by_field_name("value")
                if entry is not None and (test != 0 if label else 1 not in tests):
                    is_certain = known(selector) is not None and None not in tests
                    entered = assuming(dict(entry), identified(matching), True)
                    self.state = joined(entered if label or is_certain else in_branch(entered), self.state)
                for statement in operands(case) if case.type == "case_statement" else [case]:
                    if statement != label:
                        self._execute(statement)
            has_default = any(each.child_by_field_name("value") is None for each in cases)
            if 1 not in tests and not has_default:
                self.state = joined(entry, self.state)

    def _each_from_here(self, arms: list[Node | None]) -> None:
        before, after = self.state, None
        for arm in arms:
            self.state = in_branch(before or {})
            self._arm(arm)
            after = joined(after, self.state)
        self.state = after

    def _forget_writes(self, within: Node) -> None:
        start, end = within.byte_range
        for variable, value in (self.state or {}).items():
            changes = self.machine.uses.changes(variable.name, self._function.node) if variable.name else ()
            if self.state and any(start <= offset < end and use is Use.WRITE for offset, use in changes):
                self.state[variable] = variable.holding(values.varying(value), Origin.LOOP)

    def _give_up_on(self, node: Node) -> None:
        """Code that the grammar cannot parse may declare or change any name in it."""
        for name in re.findall(r"[A-Za-z_]\w*", self.text(node)):
            variable = self.local(name)
            if isinstance(variable, Variable) and self.state and self.machine.uses.changes(name, self._function.node):
                self.state[variable] = UNKNOWN

    def _hide_declared_in(self, specifier: Node | None) -> None:
        """A local enumeration or class is not followed, but its names hide those outside."""
        if specifier is not None and specifier.child_by_field_name("body"):
            for each in descendants(specifier, {"enumerator", specifier.type}):
                self.names[-1][self.text(each.child_by_field_name("name"))] = UNKNOWN

    @contextmanager
    def _block(self, *, is_new: bool = True) -> Iterator[None]:
        self.names += [{}] * is_new
        yield
        if is_new:
            for each in self.names.pop().values():
                if isinstance(each, Variable) and self.state:
                    self.state.pop(each, None)

    @contextmanager
    def _breakable(self) -> Iterator[None]:
        outer, self._breaks = self._breaks, []
        yield
        self.state, self._breaks = reduce(joined, self._breaks, self.state), outer


def _is_pure(condition: Node | None) -> bool:
    effects = {"call_expression", "assignment_expression", "update_expression", "declaration"}
    return condition is not None and not any(descendants(condition, effects))
