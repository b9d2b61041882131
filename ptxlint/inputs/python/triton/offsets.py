"""Gives `widths` the parameters of a Triton kernel as one launch has them."""

from __future__ import annotations

from typing import Any

from ..decorated.messages import SeenOffset
from .arguments import CONSTANT, GUESSES, Leaf, Signatures, is_stride_name
from .launches import Arguments, Given, Reading
from .roles import Role
from .widths import UNKNOWN, Number, Size, Tensor, constant, narrow_offsets

_ITEM_BITS = {"int8": 8, "uint8": 8, "int16": 16, "int32": 32, "uint32": 32, "int64": 64, "uint64": 64}


def offsets_under(kernel: Any, signatures: Signatures, given: Arguments, launch: Reading) -> list[SeenOffset]:
    """`kernel` is a JITFunction."""
    arguments: dict[str, Number] = {}
    for leaf in signatures.under(GUESSES[0]).leaves:
        position, *inner = leaf.path
        parameter = kernel.params[position]
        known = given.get(parameter.name, Given())
        if inner:
            items = arguments.get(parameter.name, UNKNOWN).items
            item = known.items[inner[0]] if known.items else known._replace(size=None)
            arguments[parameter.name] = UNKNOWN._replace(items=(*items, _number(leaf, item, set())))
        else:
            arguments[parameter.name] = _number(leaf, known, signatures.roles.of.get(parameter.name, set()))
    return narrow_offsets(kernel.fn, arguments, launch.grid, launch.place)


def _number(leaf: Leaf, known: Given, used: set[Role]) -> Number:
    if leaf.type.startswith("*"):
        item_bits = None if known.dtype is None else _ITEM_BITS.get(known.dtype, 0)
        return Number(is_wide=True, tensor=Tensor(leaf.name, known.size, item_bits))
    value = known.size if known.value is NotImplemented else known.value
    if leaf.type not in (CONSTANT, "i32", "u32") and not isinstance(value, int):
        return UNKNOWN._replace(size=Size(leaf.name))
    number = Number() if value is None and known.value is NotImplemented else constant(value)
    is_stride = known.is_stride or is_stride_name(leaf.name)
    # A tile's side only turns a program's id into the index of an element or a row.
    size = None if Role.SIZE in used else Size(leaf.name, "stride" if is_stride else "length")
    return number._replace(is_wide=number.is_wide or leaf.type in ("i64", "u64"), size=size)
