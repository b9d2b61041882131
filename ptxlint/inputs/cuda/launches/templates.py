"""Gives a function template's parameters their meanings for one call: as written, deduced, or by default."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from ptxlint.inputs.cuda.launches import objects, values
from ptxlint.inputs.cuda.launches.expressions import Expressions
from ptxlint.inputs.cuda.launches.program import Declared, declarator_layers
from ptxlint.inputs.cuda.launches.types import OTHER, Type
from ptxlint.inputs.cuda.launches.values import UNKNOWN, FunctionName, Number, Value
from ptxlint.source.syntax import declared_name, operands


def bind_template(
    run: Expressions, function: Declared, given: Sequence[Value | Type], arguments: Sequence[Value] | None
) -> None:
    """With no `arguments`, the caller is not known."""
    if not function.templates:
        return
    parameters = function.parameters or []
    deduced = _deduced(run, parameters, arguments or ())
    written = set(re.findall(r"\w+", " ".join(map(run.text, parameters))))
    for template in function.templates:
        is_own = template == function.templates[-1] and not function.is_member
        for position, parameter in enumerate(operands(template)):
            field = parameter.child_by_field_name
            is_type = "type_parameter" in parameter.type or "template_template" in parameter.type
            named = declared_name(field("declarator")) or field("name")
            name = run.text(named or next(iter(operands(parameter)[-1:]), None))
            meaning: Value | Type = OTHER if is_type else UNKNOWN
            if is_own and "variadic" not in parameter.type:
                if position < len(given):
                    meaning = given[position]
                elif is_type and name in written:
                    meaning = deduced.get(name) or OTHER
                elif arguments is not None and field("default_type"):
                    meaning = OTHER._replace(size=run.type_of(field("default_type")).size)
            if not is_type and not isinstance(meaning, Type):
                meaning = values.convert(meaning, run.type_of(field("type")))
            run.names[-1][name] = meaning


def _deduced(run: Expressions, parameters: list[Node], arguments: Sequence[Value]) -> dict[str, Type | None]:
    """Of what a pointer or a vector holds, only the size is known."""
    pairs = list(zip(parameters, arguments, strict=False))
    deduced = {
        run.text(parameter.child_by_field_name("type")): argument.type
        for parameter, argument in pairs
        if not isinstance(argument, FunctionName)
    }
    for parameter, argument in pairs:
        if isinstance(argument, Number) and argument.pointer and (item := _item_name(run, parameter)):
            deduced[item] = deduced.get(item) or OTHER._replace(size=argument.pointer.item_bytes or None)
    return deduced


def _item_name(run: Expressions, parameter: Node) -> str:
    """The `T` of `T* p` or of `const vector<T>& v`."""
    specifier = run.text(parameter.child_by_field_name("type"))
    layers = [layer.type for layer in declarator_layers(parameter.child_by_field_name("declarator"))]
    if layers == ["pointer_declarator"]:
        return specifier
    vector = objects.VECTOR.match(specifier)
    return specifier[vector.end() : -1].strip() if vector and "pointer_declarator" not in layers else ""
