"""Evaluates the expressions of one run of one host function."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from tree_sitter import Node

from ptxlint.inputs.cuda.launches import values
from ptxlint.inputs.cuda.launches.program import Declared, Program, Scope, declarator_layers
from ptxlint.inputs.cuda.launches.uses import Uses
from ptxlint.inputs.cuda.launches.values import BOOL, INT, OTHER, UNKNOWN, FunctionName, Number, Type, Value, known
from ptxlint.source.syntax import operands

_NEVER_RETURNS = re.compile(r"(?:std)?(?:::)?(?:exit|_Exit|quick_exit|abort|terminate|__assert_fail)")
_CAST = re.compile(r"(?:static|reinterpret|const)_cast")
_NAMES = ("identifier", "type_identifier", "qualified_identifier", "template_function", "template_type")


class Machine(ABC):
    """What a function's run needs of the whole program's."""

    program: Program
    uses: Uses

    @abstractmethod
    def step(self) -> None: ...

    @abstractmethod
    def meaning(self, declarations: list[Declared]) -> Value | Type:
        """Of a variable, an enumerator or a type that is declared outside any function."""

    @abstractmethod
    def construct(self, type: Type, arguments: Sequence[Value]) -> Value:
        """`type{arguments}`."""

    @abstractmethod
    def mention(self, function: FunctionName) -> None: ...

    @abstractmethod
    def call(self, at: Node, callee: Value | str, arguments: Sequence[Value]) -> Value | None:
        """None if it does not return. A string names a function that is not the user's."""

    @abstractmethod
    def launch(self, at: Node, kernel: Value, configuration: Sequence[Value], arguments: Sequence[Value]) -> None: ...


@dataclass(eq=False)
class Variable:
    name: str
    type: Type
    is_tracked: bool
    """False if it may change behind the function's back."""


State = dict[Variable, Value]


class Expressions(ABC):
    def __init__(self, machine: Machine, scope: Scope, *, in_class: bool = False) -> None:
        self.machine = machine
        self.text = machine.program.tree.text
        self.names: list[dict[str, Variable | Value | Type]] = [{}]
        """The function's own, outermost block first."""
        self.state: State | None = {}
        """None in code that cannot be reached."""
        self._look_up = partial(machine.program.look_up, scope=scope, in_class=in_class)

    @abstractmethod
    def run_deferred(self, node: Node) -> None:
        """Runs a lambda, or a block that stands in an expression."""

    def evaluate(self, node: Node | None) -> Value:
        if node is None or self.state is None:
            return UNKNOWN
        self.machine.step()
        field = node.child_by_field_name
        symbol = self.text(field("operator"))
        match node.type:
            case "number_literal":
                return values.literal(self.text(node))
            case "true" | "false":
                return Number(int(node.type == "true"), BOOL)
            case kind if kind in _NAMES:
                return UNKNOWN if isinstance(meaning := self._meaning(node), Type) else meaning
            case "parenthesized_expression" | "comma_expression":
                return [UNKNOWN, *map(self.evaluate, operands(node))][-1]
            case "binary_expression" if symbol in ("&&", "and"):
                return self.choose(
                    self.evaluate(field("left")), lambda: self._truth(field("right")), lambda: Number(0, BOOL)
                )
            case "binary_expression" if symbol in ("||", "or"):
                return self.choose(
                    self.evaluate(field("left")), lambda: Number(1, BOOL), lambda: self._truth(field("right"))
                )
            case "binary_expression":
                return values.binary(symbol, self.evaluate(field("left")), self.evaluate(field("right")))
            case "unary_expression":
                return values.unary(symbol, self.evaluate(field("argument")))
            case "conditional_expression":
                if_true, if_false = (partial(self.evaluate, field(name)) for name in ("consequence", "alternative"))
                return self.choose(self.evaluate(field("condition")), if_true, if_false)
            case "cast_expression":
                return values.convert(self.evaluate(field("value")), self.type_of(field("type")))
            case "sizeof_expression":
                size = self.type_of(field("type") or next(iter(operands(field("value"))), None)).size
                return Number(size, values.SIZE)
            case "pointer_expression":
                # A pointer to a function or to a launch's configuration stands for what it points at.
                target = self.evaluate(field("argument"))
                is_number = isinstance(target, Number) or (
                    isinstance(target, values.Record) and target.type == values.DIM3
                )
                return UNKNOWN if is_number else target
            case "field_expression":
                return values.member(self.evaluate(field("argument")), self.text(field("field")))
            case "assignment_expression":
                return self._assign(field("left"), symbol[:-1], field("right"))
            case "update_expression":
                old = self.evaluate(field("argument"))
                new = self._store(field("argument"), values.binary(symbol[0], old, Number(1, INT)))
                return new if node.children[0].type == symbol else old
            case "compound_literal_expression":
                return self.initial_value(self.type_of(field("type")), field("value"))
            case "call_expression":
                return self._call(node)
            case "lambda_expression" | "compound_statement":
                self.run_deferred(node)
                return UNKNOWN
        return values.unknown(*map(self.evaluate, operands(node)))

    def choose(self, condition: Value, if_true: Callable[[], Value], if_false: Callable[[], Value]) -> Value:
        """Runs the arm that the condition picks; or both, and keeps what they agree on."""
        if known(condition) is not None or self.state is None:
            return if_true() if known(condition) else if_false()
        before = dict(self.state)
        first, after_first = if_true(), self.state
        self.state = before
        second = if_false()
        result = second if after_first is None else first if self.state is None else values.join(first, second)
        self.state = joined(after_first, self.state)
        return result

    def initial_value(self, type: Type, initialiser: Node | None) -> Value:
        if initialiser is None:
            return values.construct(type, []) if type == values.DIM3 else UNKNOWN
        if initialiser.type in ("argument_list", "initializer_list"):
            items = operands(initialiser)
            nested = values.DIM3 if type == values.LAUNCH_CONFIG else OTHER
            arguments = [
                self.initial_value(nested, each) if each.type == "initializer_list" else self.evaluate(each)
                for each in items
            ]
            is_designated = any(each.type in ("initializer_pair", "parameter_pack_expansion") for each in items)
            return UNKNOWN if is_designated else self.machine.construct(type, arguments)
        return values.convert(self.evaluate(initialiser), type)

    def type_of(self, node: Node | None, declarator: Node | None = None) -> Type:
        """The type that a specifier names, or that it gives to a declarator."""
        if node is not None and node.type == "type_descriptor":
            return self.type_of(node.child_by_field_name("type"), node.child_by_field_name("declarator"))
        layers = " ".join(each.type for each in declarator_layers(declarator))
        if node is None or "array" in layers or "function" in layers:
            return OTHER
        if "pointer" in layers:
            return values.POINTER
        meaning = self._meaning(node) if node.type in _NAMES else None
        return meaning if isinstance(meaning, Type) else values.builtin_type(self.text(node)) or OTHER

    def template_argument(self, node: Node) -> Value | Type:
        name = node.child_by_field_name("type") if node.type == "type_descriptor" else None
        if name is None:
            return self.evaluate(node)
        # The grammar takes a constant's name for a type's.
        if name.type in _NAMES and name.byte_range == node.byte_range and (meaning := self._meaning(name)) != UNKNOWN:
            return meaning
        type = self.type_of(node)
        return type._replace(name="") if len(operands(node)) > 1 else type

    def local(self, name: str) -> Variable | Value | Type | None:
        return next((block[name] for block in reversed(self.names) if name in block), None)

    def _meaning(self, node: Node) -> Value | Type:
        last = node
        while last.type == "qualified_identifier" and (inner := last.child_by_field_name("name")):
            last = inner
        arguments = last.child_by_field_name("arguments")
        name = re.sub(r"\s", "", self.text(node).removesuffix(self.text(arguments)))
        if (local := self.local(name)) is not None:
            return (self.state or {}).get(local, UNKNOWN) if isinstance(local, Variable) else local
        found = [] if self.local(name.partition("::")[0]) is not None else self._look_up(name)
        if found and found[0].parameters is not None:
            given = tuple(map(self.template_argument, operands(arguments)))
            if "..." in self.text(arguments):
                given = ()
            function = FunctionName(found[0].name, given, node.start_byte)
            self.machine.mention(function)
            return function
        return self.machine.meaning(found) if found else UNKNOWN

    def _truth(self, node: Node | None) -> Value:
        return values.binary("!=", self.evaluate(node), Number(0, INT))

    def _assign(self, target: Node | None, symbol: str, source: Node | None) -> Value:
        if source is not None and source.type == "initializer_list":
            old = self.evaluate(target)
            return self._store(
                target, self.initial_value(old.type if isinstance(old, values.Record) else OTHER, source)
            )
        value = self.evaluate(source)
        return self._store(target, values.binary(symbol, self.evaluate(target), value) if symbol else value)

    def _store(self, target: Node | None, value: Value) -> Value:
        whole, path = target, list[str]()
        while target is not None and target.type in ("field_expression", "parenthesized_expression"):
            if target.type == "field_expression":
                path.insert(0, self.text(target.child_by_field_name("field")))
            target = operands(target)[0]
        variable = self.local(self.text(target))
        if not isinstance(variable, Variable) or self.state is None:
            self.evaluate(target)
            if self.state and target and target.type in ("conditional_expression", "comma_expression"):
                written = map(self.local, re.findall(r"\w+", self.text(target)))
                self.state |= {each: values.RUN_TIME for each in written if isinstance(each, Variable)}
            return UNKNOWN
        if variable.is_tracked:
            self.state[variable] = values.with_member(self.state.get(variable, UNKNOWN), variable.type, path, value)
        return self.evaluate(whole)

    def _call(self, node: Node) -> Value:
        function, listed = operands(node)[0], node.child_by_field_name("arguments")
        name = self.text(function)
        if function.type == "template_function" and _CAST.match(name):
            return self.initial_value(self.type_of(operands(function.child_by_field_name("arguments"))[0]), listed)
        meaning = self._meaning(function) if function.type in _NAMES else self.evaluate(function)
        if type := meaning if isinstance(meaning, Type) else values.builtin_type(name):
            return self.initial_value(type, listed)
        items = operands(listed)
        arguments = list(map(self.evaluate, items))
        # After a pack, no position is known.
        del arguments[
            next((i for i, each in enumerate(items) if each.type == "parameter_pack_expansion"), len(items)) :
        ]
        chevrons = next((each for each in operands(node) if each.type == "kernel_call_syntax"), None)
        configuration = [
            self.initial_value(values.DIM3, each) if each.type == "initializer_list" else self.evaluate(each)
            for each in operands(chevrons)
        ]
        if self.state is None or isinstance(meaning, Type):
            return UNKNOWN
        if chevrons:
            self.machine.launch(node, meaning, configuration, arguments)
            return UNKNOWN
        is_library = function.type in _NAMES and meaning == UNKNOWN and self.local(name) is None
        result = self.machine.call(node, name if is_library else meaning, arguments)
        if result is None or (is_library and _NEVER_RETURNS.fullmatch(name)):
            self.state = None
        return result or UNKNOWN


def joined(one: State | None, other: State | None) -> State | None:
    if one is None or other is None:
        return other if one is None else one
    return {each: values.join(value, other.get(each, UNKNOWN)) for each, value in one.items()}
