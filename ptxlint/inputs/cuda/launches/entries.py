"""Ties the launches of the source to PTX entries, by qualified name, template arguments and number of parameters."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from math import gcd, lcm, prod
from typing import NamedTuple, TypeVar

from ptxlint.core.finding import Frame
from ptxlint.core.launch import Extent, Launch, Multiple, with_pooled_sizes
from ptxlint.inputs.cuda.launches import values
from ptxlint.inputs.cuda.launches.formulas import host_sizes
from ptxlint.inputs.cuda.launches.interpreter import Interpreter, OverBudgetError
from ptxlint.inputs.cuda.launches.program import Declared, Program
from ptxlint.inputs.cuda.launches.sites import Site
from ptxlint.inputs.cuda.launches.values import Number, Type, Value, known
from ptxlint.ptx.names import instance_name, is_mangled, parameter_types, readable_name, template_arguments
from ptxlint.toolchain.preprocessed import OwnCode

_LARGEST_TILE = 4096
"""Only the factors of this and of the block can spare a size its tail. Others would just inflate invented sizes."""
_Fact = TypeVar("_Fact")


class KernelLaunches(NamedTuple):
    launches: tuple[Launch, ...]
    is_open: bool
    """A block shape is missing that is not known to be a run-time value."""


class SourceLaunches(NamedTuple):
    kernels: dict[str, KernelLaunches]
    """By entry name."""
    is_whole_program: bool


def read_launches(code: OwnCode, declarations: str, entries: Sequence[str], source: str) -> SourceLaunches:
    """`declarations` is the whole preprocessed text of the file `source`, of which `code` is the user's part."""
    try:
        program = Program(code.text)
        interpreter = Interpreter(program, declarations)
        interpreter.run()
    except (OverBudgetError, RecursionError):
        unread = KernelLaunches((Launch(is_unread=True),), is_open=True)
        return SourceLaunches(dict.fromkeys(entries, unread), is_whole_program=False)
    by_name: dict[str, list[str]] = {}
    for entry in entries:
        name = instance_name(readable_name(entry)).partition("<")[0]
        if not is_mangled(entry):
            name = next((each for each in program.kernel_names if each.rpartition("::")[2] == entry), entry)
        by_name.setdefault(name, []).append(entry)
    kernels: dict[str, KernelLaunches] = {}
    escaped = interpreter.escaped
    for name, instances in by_name.items():
        declared = program.declared.get(name, [])
        is_private = "main" in program.declared or all(_is_private(each, code, source) for each in declared)
        may_opt_in = name in interpreter.configured or name in escaped or not is_private
        sites = [each for each in interpreter.sites if each.kernel.name == name]
        candidates = [[entry for entry in instances if _may_launch(site, entry)] for site in sites]
        for entry in instances:
            types = _parameter_types(entry, declared, program)
            own = [(site, len(among) == 1) for site, among in zip(sites, candidates, strict=True) if entry in among]
            launches = [(_launch(site, types, code, may_opt_in), is_sure) for site, is_sure in own]
            sure = [launch for launch, is_sure in launches if is_sure]
            # One of the sites made this instance, so what they all agree on is true of one of its launches.
            agreed = [common([launch for launch, _ in launches])] if len(sure) < len(launches) else []
            unseen = [Launch()] * (name in escaped)
            is_open = (
                bool(unseen) or any(None in each.block for each in agreed) or any(_is_open(site) for site, _ in own)
            )
            if found := distinct([*sure, *agreed, *unseen]):
                kernels[entry] = KernelLaunches(found, is_open)
    return SourceLaunches(kernels, program.is_whole)


def common(launches: Sequence[Launch]) -> Launch:
    """What is true of each."""

    def same(one: _Fact, other: _Fact) -> _Fact | None:
        return one if one == other else None

    def extent(one: Extent, other: Extent) -> Extent:
        return same(one[0], other[0]), same(one[1], other[1]), same(one[2], other[2])

    def both(one: Launch, other: Launch) -> Launch:
        return Launch(
            block=extent(one.block, other.block),
            grid=extent(one.grid, other.grid),
            shared_bytes=same(one.shared_bytes, other.shared_bytes),
            may_opt_in=one.may_opt_in or other.may_opt_in,
            may_oversize=one.may_oversize or other.may_oversize,
            arguments=tuple(map(same, one.arguments, other.arguments)),
            is_rounded_up=one.is_rounded_up and other.is_rounded_up,
            frame=same(one.frame, other.frame),
            multiples=tuple(
                each._replace(factor=factor)
                for each in one.multiples
                if (factor := gcd(each.factor, other.factor_of(each.argument))) > 1
            ),
        )

    return reduce(both, launches)


def distinct(launches: Iterable[Launch]) -> tuple[Launch, ...]:
    """Each launch once, at the first line that makes it."""
    return tuple(with_pooled_sizes(launches))


def _launch(site: Site, types: Sequence[Type], code: OwnCode, may_opt_in: bool) -> Launch:
    grid, block = ([values.member(each, axis) for axis in "xyz"] for each in (site.grid, site.block))
    passed = [
        values.convert(value, type) if not site.is_by_address or _has_same_bytes(value, type) else values.UNKNOWN
        for value, type in zip(site.arguments, types, strict=False)
    ]
    largest_tile = lcm(_LARGEST_TILE, prod(filter(None, _extent(block))))
    factors = [gcd(value.factor, largest_tile) if isinstance(value, Number) else 1 for value in passed]
    return Launch(
        block=_extent(block),
        grid=_extent(grid),
        shared_bytes=_integer(site.shared_bytes),
        may_opt_in=may_opt_in,
        arguments=(*map(known, passed), *[None] * (len(types) - len(passed))),
        is_rounded_up=any(
            isinstance(blocks, Number) and blocks.rounded_up_by == known(threads) not in (None, 1)
            for blocks, threads in zip(grid, block, strict=True)
        ),
        frame=Frame(*code.origins[site.rows[0]]),
        multiples=tuple(Multiple(position, factor) for position, factor in enumerate(factors) if factor > 1),
        host_sizes=(host_sizes(site, passed, code),),
    )


def _has_same_bytes(value: Value, parameter: Type) -> bool:
    if parameter == values.POINTER:
        return isinstance(value, Number) and value.pointer is not None
    own = value.type if isinstance(value, Number) else None
    return own is not None and own.size == parameter.size and (own.kind == "float") == (parameter.kind == "float")


def _extent(axes: Sequence[Value]) -> Extent:
    x, y, z = map(_integer, axes)
    return x, y, z


def _integer(value: Value) -> int | None:
    return number if isinstance(number := known(value), int) else None


def _is_open(site: Site) -> bool:
    axes = [values.member(site.block, axis) for axis in "xyz"]
    return any(known(each) is None and values.unknown(each) != values.RUN_TIME for each in axes)


def _may_launch(site: Site, entry: str) -> bool:
    if is_mangled(entry) and len(site.arguments) > len(parameter_types(entry)):
        return False
    for given, spelt in zip(site.kernel.template_arguments, template_arguments(entry), strict=False):
        if isinstance(given, Type):
            if given.name and given.name != spelt:
                return False
        elif (value := known(given)) is not None:
            number = re.fullmatch(r"(?:\(.*\))?(-?\d+)[ul]*", {"false": "0", "true": "1"}.get(spelt, spelt))
            is_converted = spelt == "true" or value < 0
            if number and int(number[1]) != value and not (is_converted and value):
                return False
    return True


def _parameter_types(entry: str, declared: list[Declared], program: Program) -> list[Type]:
    if is_mangled(entry):
        spellings = parameter_types(entry)
    else:
        parameters = next((each.parameters for each in declared if each.body), None) or []
        spellings = [re.sub(r"\bconst\b|\w+$", "", program.tree.text(each)) for each in parameters]
    pointers = (re.search(r"\*\s*(?:const|restrict|__restrict__|\s)*$", each) for each in spellings)
    return [
        values.POINTER if is_pointer else values.builtin_type(spelling) or values.OTHER
        for spelling, is_pointer in zip(spellings, pointers, strict=True)
    ]


def _is_private(kernel: Declared, code: OwnCode, source: str) -> bool:
    """No header declares it to other files."""
    return kernel.is_internal or code.origins[kernel.node.start_point.row][0] == source
