"""The variables of a host function at one point of its run, and the tests that were passed to get there."""

from dataclasses import dataclass, replace

from ptxlint.inputs.cuda.launches import values
from ptxlint.inputs.cuda.launches.terms import Fact, Origin, Path, Unknown, merged
from ptxlint.inputs.cuda.launches.types import BOOL, Type, field_types
from ptxlint.inputs.cuda.launches.values import UNKNOWN, Number, Record, Value, term_of


@dataclass(eq=False)
class Variable:
    name: str
    type: Type
    is_tracked: bool
    """False if it may change behind the function's back."""
    is_stable: bool = False
    """True for an object whose members and size never change."""
    is_alias: bool = False
    """True for a local reference, which changes with what it refers to."""

    def holding(self, value: Value, origin: Origin = Origin.OTHER) -> Value:
        """Returns `value` as the variable keeps it: an unknown integer gets a term, which its copies will share."""
        if isinstance(value, Record) and (types := field_types(value.type)):
            fields = ((name, self._member(name, types[name]).holding(held)) for name, held in value.fields)
            return Record(value.type, tuple(fields))
        if not isinstance(value, Number) or value.value is not None:
            return value
        if self.is_alias or not self.is_tracked:
            return values.without_terms(value)
        if value.pointer and value.pointer.elements is not None and not self.is_stable:
            return replace(value, pointer=None)
        if value.term is None and self.type.kind in ("signed", "unsigned", "bool"):
            value = replace(value, term=Unknown(origin))
        if isinstance(value.term, Unknown) and not value.term.name:
            value.term.name = self.name
        return value

    def _member(self, name: str, type: Type) -> "Variable":
        return replace(self, name=f"{self.name}.{name}", type=type, is_stable=False)


State = dict[Variable, Value]

_PATH = Variable("", BOOL, is_tracked=False)
"""Its value holds the path, which is thus saved and restored with the variables."""


def path_of(state: State | None) -> Path:
    holder = state.get(_PATH) if state else None
    return holder.path if isinstance(holder, Number) else ()


def with_path(state: State | None, path: Path) -> State | None:
    return None if state is None else state | {_PATH: Number(path=path)}


def identified(condition: Value) -> Value:
    """Returns the condition with a term, so that its two outcomes are known to exclude each other."""
    if isinstance(condition, Number) and term_of(condition) is None:
        return replace(condition, term=Unknown())
    return condition


def on_path(state: State | None, condition: Value, outcome: bool) -> State | None:
    if not isinstance(condition, Number) or condition.value is not None or condition.term is None:
        return state
    return with_path(state, (*path_of(state), Fact(condition.term, outcome)))


def in_branch(state: State | None, origin: Origin = Origin.OTHER) -> State | None:
    """Returns the state inside code that may not run, and whose condition has no term."""
    return on_path(state, Number(term=Unknown(origin)), True)


def assuming(state: State | None, condition: Value, outcome: bool) -> State | None:
    for equality in values.follows(condition, outcome):
        state = state and {variable: values.given(value, equality) for variable, value in state.items()}
    return on_path(state, condition, outcome)


def joined(one: State | None, other: State | None) -> State | None:
    return joined_with((one, UNKNOWN), (other, UNKNOWN))[0]


def joined_with(first: tuple[State | None, Value], second: tuple[State | None, Value]) -> tuple[State | None, Value]:
    """Joins two states, and the value that was computed in each."""
    (one, one_value), (other, other_value) = first, second
    if one is None or other is None:
        return second if one is None else first
    path, picks_one = merged(path_of(one), path_of(other))
    state = {}
    for variable, value in one.items():
        if variable is _PATH:
            continue
        theirs = other.get(variable, UNKNOWN)
        state[variable] = value if value is theirs else variable.holding(values.join(value, theirs, picks_one))
    return with_path(state, path), values.join(one_value, other_value, picks_one)
