"""Evaluates the expressions of one run of one host function."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from ptxlint.inputs.cuda.launches import growth, objects, values
from ptxlint.inputs.cuda.launches.argument_arrays import subscripted
from ptxlint.inputs.cuda.launches.program import Declared, Program, Scope, declarator_layers
from ptxlint.inputs.cuda.launches.residues import new_symbol
from ptxlint.inputs.cuda.launches.state import (
    State,
    Variable,
    assuming,
    identified,
    joined_with,
    path_of,
    with_path,
)
from ptxlint.inputs.cuda.launches.terms import Origin, Path, Pointer, Role, Term, Unknown
from ptxlint.inputs.cuda.launches.types import (
    ARGUMENTS,
    BOOL,
    DIM3,
    INT,
    LAUNCH_CONFIG,
    OTHER,
    POINTER,
    SIZE,
    Type,
    builtin_type,
)
from ptxlint.inputs.cuda.launches.uses import ALLOCATOR, SCANNER, Uses
from ptxlint.inputs.cuda.launches.values import UNKNOWN, FunctionName, Number, Value, known
from ptxlint.source.syntax import operands

_NEVER_RETURNS = re.compile(
    r"(?:std)?(?:::)?(?:exit|_exit|_Exit|quick_exit|abort|terminate|__assert_fail|__builtin_(?:trap|unreachable))"
    r"|(?:::)?c10::detail::torch(?:Check|InternalAssert)Fail"
)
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
    def call(self, at: Node, callee: Value | str, arguments: Sequence[Value], caller: "Expressions") -> Value | None:
        """None if it does not return. A string names a function that is not the user's."""

    @abstractmethod
    def requires(self, callee: Value, arguments: Sequence[Value], position: int) -> bool:
        """Whether the call returns only if that argument is true, as a project's own assertion does."""

    @abstractmethod
    def launch(
        self, at: Node, kernel: Value, configuration: Sequence[Value], arguments: Sequence[Value], caller: "Expressions"
    ) -> None: ...


class Expressions(ABC):
    def __init__(self, machine: Machine, scope: Scope, *, in_class: bool = False) -> None:
        self.machine = machine
        self.text = machine.program.tree.text
        self.names: list[dict[str, Variable | Value | Type]] = [{}]
        """The function's own, outermost block first."""
        self.state: State | None = {}
        """None in code that cannot be reached."""
        self._look_up = partial(machine.program.look_up, scope=scope, in_class=in_class)
        self._is_in_loop_test = False

    @property
    def path(self) -> Path:
        return path_of(self.state)

    @path.setter
    def path(self, path: Path) -> None:
        self.state = with_path(self.state, path)

    def variables(self) -> tuple[tuple[str, Term], ...]:
        """The name and the term of each variable that has one."""
        numbers = (
            (variable.name, value) for variable, value in (self.state or {}).items() if isinstance(value, Number)
        )
        return tuple((name, number.term) for name, number in numbers if number.term is not None)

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
            case "binary_expression" if symbol in ("&&", "and", "||", "or"):
                return self._logical(field("left"), field("right"), is_and=symbol in ("&&", "and"))
            case "binary_expression" if self.machine.uses.is_extraction(node):
                self.evaluate(field("left"))
                self._read_input_into(field("right"))
                return UNKNOWN
            case "binary_expression":
                result = values.binary(symbol, self.evaluate(field("left")), self.evaluate(field("right")))
                if not self._is_in_loop_test:
                    growth.note_comparison(values.term_of(result))
                return result
            case "unary_expression":
                return values.unary(symbol, self.evaluate(field("argument")))
            case "conditional_expression":
                if_true, if_false = (partial(self.evaluate, field(name)) for name in ("consequence", "alternative"))
                return self.choose(self.evaluate(field("condition")), if_true, if_false)
            case "cast_expression":
                return values.convert(self.evaluate(field("value")), self.type_of(field("type")))
            case "sizeof_expression":
                return Number(self._size_of(field("type") or field("value")), SIZE)
            case "pointer_expression" if symbol == "&" and subscripted(field("argument")):
                return self._element_address(operands(node)[0])
            case "pointer_expression":
                # A pointer to a function or to a launch's configuration stands for what it points at.
                target = self.evaluate(field("argument"))
                is_number = isinstance(target, Number) or (isinstance(target, values.Record) and target.type == DIM3)
                return UNKNOWN if is_number else target
            case "field_expression":
                whole = self.evaluate(field("argument"))
                return self._part(node, field("argument"), whole, values.member(whole, self.text(field("field"))))
            case "subscript_expression":
                whole, *indices = map(self.evaluate, operands(node))
                return self._part(node, field("argument"), whole, values.unknown(whole, *indices))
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
            case "new_declarator":
                length = self.evaluate(field("length"))
                growth.note_role(values.term_of(length), Role.SIZES_ALLOCATION)
                return values.unknown(length)
            case "lambda_expression" | "compound_statement":
                self.run_deferred(node)
                return UNKNOWN
        return values.unknown(*map(self.evaluate, operands(node)))

    def choose(self, condition: Value, if_true: Callable[[], Value], if_false: Callable[[], Value]) -> Value:
        """Runs the arm that the condition picks; or both, and keeps what they agree on."""
        if known(condition) is not None or self.state is None:
            return if_true() if known(condition) else if_false()
        before, condition = dict(self.state), identified(condition)
        self.state = assuming(self.state, condition, True)
        first, after_first = if_true(), self.state
        self.state = assuming(before, condition, False)
        second = if_false()
        self.state, result = joined_with((after_first, first), (self.state, second))
        return result

    def initial_value(self, type: Type, initialiser: Node | None) -> Value:
        if type == ARGUMENTS:
            items = operands(initialiser) if initialiser and initialiser.type == "initializer_list" else []
            return values.Record(type, tuple((str(index), self._address(item)) for index, item in enumerate(items)))
        if initialiser is None:
            return values.construct(type, []) if type == DIM3 else UNKNOWN
        if initialiser.type in ("argument_list", "initializer_list"):
            items = operands(initialiser)
            nested = DIM3 if type == LAUNCH_CONFIG else OTHER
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
            return self.pointer_to(node) if layers.count("pointer") == 1 else POINTER
        meaning = self._meaning(node) if node.type in _NAMES else None
        return meaning if isinstance(meaning, Type) else builtin_type(self.text(node)) or OTHER

    def _size_of(self, node: Node | None) -> int | None:
        """The `sizeof` of a type, of a local variable, or of what one points at."""
        while node is not None and node.type == "parenthesized_expression":
            node = next(iter(operands(node)), None)
        is_item = node is not None and (node.type == "subscript_expression" or self.text(node).startswith("*"))
        variable = self.local(self.text(node.child_by_field_name("argument") if node and is_item else node))
        if not isinstance(variable, Variable):
            return self.type_of(node).size
        return (variable.type.item_bytes if is_item else variable.type.size) or None

    def pointer_to(self, specifier: Node | None) -> Type:
        return POINTER._replace(item_bytes=self.type_of(specifier).size or 0)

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
            return self._read(local) if isinstance(local, Variable) else local
        found = [] if self.local(name.partition("::")[0]) is not None else self._look_up(name)
        if found and found[0].parameters is not None:
            given = tuple(map(self.template_argument, operands(arguments)))
            if "..." in self.text(arguments):
                given = ()
            function = FunctionName(found[0].name, given, node.start_byte)
            self.machine.mention(function)
            return function
        return self.machine.meaning(found) if found else UNKNOWN

    def _read(self, variable: Variable) -> Value:
        """An unknown number gets a symbol, by which a test of it can be traced back to the variable."""
        if self.state is None:
            return UNKNOWN
        value = self.state.get(variable, UNKNOWN)
        is_open = isinstance(value, Number) and value.value is None and not (value.residue and value.residue.scale)
        may_be_size = variable.type.is_integer or variable.type == OTHER
        if isinstance(value, Number) and is_open and may_be_size and variable.is_tracked and variable in self.state:
            value = self.state[variable] = replace(value, residue=new_symbol())
        return value

    def _part(self, node: Node, owner: Node | None, whole: Value, result: Value) -> Value:
        """Of `whole.member`, `whole[index]` or `whole.method()`, where `owner` spells the whole."""
        if not isinstance(whole, Number) or (whole.term is None and whole.pointer is None):
            return result
        spelling = re.sub(r"\s", "", self.text(node))
        access = spelling.removeprefix(re.sub(r"\s", "", self.text(owner)))
        root = self.local(re.split(r"\W", spelling, maxsplit=1)[0])
        is_stable = isinstance(root, Variable) and root.is_stable
        return objects.part(whole, access, result, spelling=spelling, is_stable=is_stable)

    def _element_address(self, element: Node) -> Value:
        """Of `&whole[index]`."""
        whole = self.evaluate(subscripted(element))
        indices = list(map(self.evaluate, operands(operands(element)[-1])))
        if not (isinstance(whole, Number) and whole.pointer and len(indices) == 1):
            return UNKNOWN
        return Number(pointer=whole.pointer._replace(elements=None).advanced("+", values.term_of(indices[0])))

    def _read_input_into(self, target: Node | None) -> None:
        if target is not None and target.type == "identifier":
            self._store(target, Number(is_run_time=True, term=Unknown(Origin.INPUT)))
        else:
            self.evaluate(target)

    def _fill_addresses(self, call: Node, name: str, arguments: Sequence[Value], *, is_library: bool) -> None:
        """Stores what an allocator or `scanf` writes through its arguments."""
        items = operands(call.child_by_field_name("arguments"))
        target_of = self.machine.uses.argument_arrays.target
        if SCANNER.fullmatch(name):
            for item in items:
                self._read_input_into(target_of(item))
        elif ALLOCATOR.fullmatch(name) and items and (target := target_of(items[0])):
            size = values.term_of(values.convert(arguments[1], SIZE)) if is_library and arguments[1:] else None
            self._store(target, Number(pointer=Pointer(0, size, row=call.start_point.row)))

    def _logical(self, left: Node | None, right: Node | None, *, is_and: bool) -> Value:
        sides = [identified(self.evaluate(left))]
        # A symbol that only one arm gave out would not outlive the arms.
        for name in re.findall(r"\w+", self.text(right)):
            if isinstance(variable := self.local(name), Variable):
                self._read(variable)

        def second() -> Value:
            sides.append(values.binary("!=", self.evaluate(right), Number(0, INT)))
            return sides[-1]

        def decided() -> Value:
            return Number(int(not is_and), BOOL)

        result = self.choose(sides[0], second, decided) if is_and else self.choose(sides[0], decided, second)
        if not isinstance(result, Number) or known(sides[0]) is not None:
            return result
        both = tuple(equality for side in sides for equality in values.follows(side, is_and))
        term = values.applied("and" if is_and else "or", *(side for side in sides if isinstance(side, Number)))
        return replace(result, if_true=both if is_and else (), if_false=() if is_and else both, term=term)

    def _address(self, item: Node) -> Value:
        """An item of an array of arguments. A variable is read only when the array is launched."""
        name = self.machine.uses.argument_arrays.target(item)
        if name is None:
            self.evaluate(item)
            return UNKNOWN
        variable = self.local(self.text(name))
        return Number(pointee=variable) if isinstance(variable, Variable) else self.evaluate(name)

    def _dereferenced(self, argument: Value) -> Value:
        if not (isinstance(argument, values.Record) and argument.type == ARGUMENTS):
            return argument
        items = {
            index: self._read(item.pointee) if isinstance(item, Number) and isinstance(item.pointee, Variable) else item
            for index, item in argument.fields
        }
        return values.Record(argument.type, tuple(items.items()))

    def _fill(self, array: Variable, element: Node, source: Node) -> None:
        index = known(self.evaluate(next(iter(operands(operands(element)[-1])), None)))
        address, old = self._address(source), self._read(array)
        if self.state is not None:
            items = dict(old.fields) if isinstance(old, values.Record) else {}
            items = {} if index is None else items | {str(index): address}
            self.state[array] = values.Record(ARGUMENTS, tuple(items.items()))

    def _assign(self, target: Node | None, symbol: str, source: Node | None) -> Value:
        array = self.local(self.text(subscripted(target)))
        if isinstance(array, Variable) and array.type == ARGUMENTS and target and source:
            self._fill(array, target, source)
            return UNKNOWN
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
            stored = values.with_member(self.state.get(variable, UNKNOWN), variable.type, path, value)
            self.state[variable] = variable.holding(stored)
        return self.evaluate(whole)

    def _call_method(self, call: Node, method: Node) -> Value:
        owner = method.child_by_field_name("argument")
        whole = self.evaluate(owner)
        if isinstance(whole, values.Record) and whole.type == ARGUMENTS:
            return whole
        arguments = list(map(self.evaluate, operands(call.child_by_field_name("arguments"))))
        if self.state is None:
            return UNKNOWN
        callee = values.member(whole, self.text(method.child_by_field_name("field")))
        return self._part(call, owner, whole, self.machine.call(call, callee, arguments, self) or UNKNOWN)

    def _call(self, node: Node) -> Value:
        function, listed = operands(node)[0], node.child_by_field_name("arguments")
        name = self.text(function)
        if function.type == "template_function" and _CAST.match(name):
            return self.initial_value(self.type_of(operands(function.child_by_field_name("arguments"))[0]), listed)
        chevrons = next((part for part in operands(node) if part.type == "kernel_call_syntax"), None)
        if function.type == "field_expression" and not chevrons:
            return self._call_method(node, function)
        meaning = self._meaning(function) if function.type in _NAMES else self.evaluate(function)
        if type := meaning if isinstance(meaning, Type) else builtin_type(name):
            return self.initial_value(type, listed)
        items = operands(listed)
        arguments = list(map(self.evaluate, items))
        # After a pack, no position is known.
        del arguments[
            next((i for i, each in enumerate(items) if each.type == "parameter_pack_expansion"), len(items)) :
        ]
        configuration = [
            self.initial_value(DIM3, part) if part.type == "initializer_list" else self.evaluate(part)
            for part in operands(chevrons)
        ]
        if self.state is None or isinstance(meaning, Type):
            return UNKNOWN
        if chevrons:
            self.machine.launch(node, meaning, configuration, arguments, self)
            return UNKNOWN
        is_library = function.type in _NAMES and meaning == UNKNOWN and self.local(name) is None
        callee = name if is_library else meaning
        result = self.machine.call(node, callee, list(map(self._dereferenced, arguments)), self)
        self._fill_addresses(node, name, arguments, is_library=is_library)
        if result is None or (is_library and _NEVER_RETURNS.fullmatch(name)):
            self.state = None
        for position, argument in enumerate(arguments):
            if values.follows(argument, True) and self.machine.requires(meaning, arguments, position):
                self.state = assuming(self.state, argument, True)
        return result or UNKNOWN
