"""The parts of objects that bear on sizes: the members of an object from outside, and the memory of a vector."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ptxlint.inputs.cuda.launches.growth import has_variable_index
from ptxlint.inputs.cuda.launches.terms import Origin, Pointer, Role, Term, Unknown, is_input, operation
from ptxlint.inputs.cuda.launches.types import SIZE
from ptxlint.inputs.cuda.launches.values import Number, Value, term_of

VECTOR = re.compile(r"(?:::)?(?:std::|thrust::(?:device|host|universal)_)vector\s*<")
_ELEMENT_COUNT = re.compile(r"(?:\.|->)(?:(?:sizes?|numel|length|extent|shape)\(\d*\)|shape\[\d+\])|\.size\(-\d\)")


def vector(item_bytes: int, arguments: Sequence[Value], row: int) -> Pointer | None:
    """Returns the memory of `vector<T>(count)`, of `vector<T>(count, value)` or of a copy of another vector."""
    elements = _count(arguments[0]) if 1 <= len(arguments) <= 2 else None
    if elements is None:
        return None
    return Pointer(item_bytes, operation("*", elements, item_bytes) if item_bytes else None, 0, row, elements)


def _count(first: Value) -> Term | None:
    if not isinstance(first, Number):
        return None
    if first.pointer:
        return first.pointer.elements
    return term_of(first) if first.type and first.type.is_integer else None


def part(whole: Value, access: str, result: Value, *, spelling: str, is_stable: bool) -> Value:
    """Adds to `result` what is known of `whole` followed by `access`, which is `.size()`, `->rows` or `[0]`.

    `is_stable` says that the object never changes, so that the same access always gives the same value.
    """
    if not (isinstance(whole, Number) and isinstance(result, Number)):
        return result
    pointer = whole.pointer
    if pointer and access == ".get()":
        return replace(result, pointer=pointer)
    if pointer and pointer.elements is not None:
        if access == ".size()":
            return replace(result, type=SIZE, term=pointer.elements)
        return replace(result, pointer=pointer._replace(elements=None)) if access == ".data()" else result
    source = _input_behind(whole.term)
    if source is None:
        return result
    member = source.members.setdefault(access, Unknown(Origin.INPUT, spelling))
    is_fixed = not has_variable_index(access)
    if is_fixed and Role.MAY_BE_TESTED in source.roles:
        member.roles.add(Role.MAY_BE_TESTED)
    if _ELEMENT_COUNT.fullmatch(access) or (access.startswith("[") and Role.COUNTS_ELEMENTS in source.roles):
        member.roles.add(Role.COUNTS_ELEMENTS)
    is_same = is_stable and is_fixed and source is whole.term
    return replace(result, term=member if is_same else Unknown(name=spelling, follows=(member,)))


def _input_behind(term: Term | None) -> Unknown | None:
    if isinstance(term, Unknown) and len(term.follows) == 1:
        term = term.follows[0]
    return term if isinstance(term, Unknown) and is_input(term) else None
