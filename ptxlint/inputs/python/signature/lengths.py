"""How long an array is along its first axes, where its rank is not certain."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence

from .libraries import ARRAY_LIBRARIES, CONVERTING, KEEPING_METHODS, RANDOM, SHAPED
from .values import Array, Unknown, Value, arithmetic, extents_of, sizes_in

_JOINING = ("concatenate", "hstack", "cat")


def of_call(name: str, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> tuple[Value, ...]:
    """Of what a library's function returns; empty if nothing is known."""
    last = name.rpartition(".")[2]
    if name.partition(".")[0] not in ARRAY_LIBRARIES:
        return ()
    first = arguments[0] if arguments else keywords.get("shape")
    second = arguments[1] if len(arguments) > 1 else keywords.get("pad_width", keywords.get("pad"))
    if last in SHAPED or last in ("full", "rand", "randn") or (last == "arange" and len(arguments) == 1):
        return sizes_in(first)
    if last in RANDOM:
        position = RANDOM[last][0]
        return sizes_in(arguments[position] if position < len(arguments) else keywords.get("size"))
    if last == "resize":
        return sizes_in(second)
    if last == "pad":
        return _padded(extents_of(first), second, is_torch=name.startswith("torch."))
    if last == "append":
        return _joined((first, second))
    if last in _JOINING and isinstance(first, tuple):
        return _joined(first)
    return extents_of(first) if last in CONVERTING or last.endswith("_like") else ()


def are_exact(name: str, source: Value, keywords: Mapping[str, Value]) -> bool:
    """True if the extents that the function or method `name` gives are more than likely. `source` is what it copies."""
    last = name.rpartition(".")[2]
    if last in SHAPED or last in RANDOM or last in ("full", "rand", "randn", "arange"):
        return True
    is_copy = last in CONVERTING or last.endswith("_like") or bool(of_method(source, last))
    is_source_exact = not isinstance(source, Unknown) or source.has_exact_extents or not source.extents
    is_view = isinstance(source, Array) and source.is_view
    return is_copy and is_source_exact and not is_view and keywords.keys().isdisjoint(("shape", "ndmin", "axis", "to"))


def of_method(owner: Value, name: str) -> tuple[Value, ...]:
    return extents_of(owner) if name in KEEPING_METHODS or name in ("astype", "to", "float", "double") else ()


def of_slice(part: slice) -> tuple[Value, ...]:
    """`a[:n]` is taken to be as long as it asks."""
    is_prefix = part.start in (None, 0) and part.step is None and isinstance(part.stop, Unknown)
    return (part.stop,) if is_prefix else ()


def _padded(extents: tuple[Value, ...], widths: Value, *, is_torch: bool) -> tuple[Value, ...]:
    if not isinstance(widths, tuple):
        return ()
    if is_torch:
        # It lists the last axis first.
        widths = tuple(zip(widths[::2], widths[1::2], strict=False))[::-1]
    pairs = widths if all(isinstance(pair, tuple) for pair in widths) else (widths,)
    return tuple(_sum([extent, *pair]) for extent, pair in zip(extents, pairs, strict=False))


def _joined(arrays: tuple[Value, ...]) -> tuple[Value, ...]:
    extents = list(map(extents_of, arrays))
    return (_sum([sizes[0] for sizes in extents]),) if extents and all(extents) else ()


def _sum(terms: Sequence[Value]) -> Value:
    total = terms[0]
    for term in terms[1:]:
        total = arithmetic(ast.Add, total, term)
    return total
