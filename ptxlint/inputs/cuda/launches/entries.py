"""Ties the launches of the source to PTX entries, by qualified name, template arguments and number of parameters."""

import re
from collections.abc import Sequence
from functools import reduce
from math import gcd, lcm, prod
from typing import NamedTuple, TypeVar

from ptxlint.core.finding import Frame
from ptxlint.core.launch import Extent, Launch, Multiple, with_pooled_sizes
from ptxlint.inputs.cuda.launches import values
from ptxlint.inputs.cuda.launches.formulas import host_sizes
from ptxlint.inputs.cuda.launches.interpreter import Interpreter, OverBudgetError
from ptxlint.inputs.cuda.launches.opt_ins import falls_short, in_force
from ptxlint.inputs.cuda.launches.program import Declared, Program
from ptxlint.inputs.cuda.launches.sites import OptIn, Site
from ptxlint.inputs.cuda.launches.types import OTHER, POINTER, Type, builtin_type
from ptxlint.inputs.cuda.launches.values import FunctionName, Number, Value, known
from ptxlint.ptx.names import instance_name, is_mangled, parameter_types, readable_name, template_arguments
from ptxlint.toolchain.preprocessed import OwnCode

_LARGEST_TILE = 4096
"""Only the factors of this and of the block can spare a size its tail. Others would just inflate invented sizes."""
_POINTER = re.compile(r"\*\s*(?:const|restrict|__restrict__|\s)*$")
_Fact = TypeVar("_Fact")
_Axes = tuple[_Fact | None, _Fact | None, _Fact | None]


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
        is_in_sight = is_private and name not in escaped
        sites = [site for site in interpreter.sites if site.kernel.name == name]
        candidates = [[entry for entry in instances if _may_launch(site, entry)] for site in sites]
        for entry in instances:
            types = _parameter_types(entry, declared, program)
            own = [(site, len(among) == 1) for site, among in zip(sites, candidates, strict=True) if entry in among]
            opt_ins = _opt_ins_of(entry, name, instances, interpreter.opt_ins)
            launches = [
                (_with_opt_in(_launch(site, types, code), site, opt_ins, code, is_in_sight=is_in_sight), is_sure)
                for site, is_sure in own
            ]
            sure = [launch for launch, is_sure in launches if is_sure]
            # One of the sites made this instance, so what they all agree on is true of one of its launches.
            agreed = [common([launch for launch, _ in launches])] if len(sure) < len(launches) else []
            unseen = [Launch()] * (name in escaped)
            is_open = (
                bool(unseen) or any(None in each.block for each in agreed) or any(_is_open(site) for site, _ in own)
            )
            if found := with_pooled_sizes([*sure, *agreed, *unseen]):
                kernels[entry] = KernelLaunches(found, is_open)
    return SourceLaunches(kernels, program.is_whole)


def common(launches: Sequence[Launch]) -> Launch:
    """What is true of each."""

    def same(one: _Fact, other: _Fact) -> _Fact | None:
        return one if one == other else None

    def extent(one: _Axes[_Fact], other: _Axes[_Fact]) -> _Axes[_Fact]:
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
            unclamped_block=extent(one.unclamped_block, other.unclamped_block),
            unclamped_grid=extent(one.unclamped_grid, other.unclamped_grid),
            unclamped_shared=same(one.unclamped_shared, other.unclamped_shared),
            opted_in_bytes=same(one.opted_in_bytes, other.opted_in_bytes),
            opt_in_frame=same(one.opt_in_frame, other.opt_in_frame),
            exceeds_opt_in=one.exceeds_opt_in and other.exceeds_opt_in,
            host_sizes=one.host_sizes if one.host_sizes == other.host_sizes else (),
            multiples=tuple(
                each._replace(factor=factor)
                for each in one.multiples
                if (factor := gcd(each.factor, other.factor_of(each.argument))) > 1
            ),
        )

    return reduce(both, launches)


def _opt_ins_of(entry: str, name: str, instances: list[str], made: list[OptIn]) -> tuple[list[OptIn], list[OptIn]]:
    """Returns those that may be for this instance of a kernel, and those of them that can be for no other."""
    possible, certain = [], []
    for opt_in in made:
        kernel = opt_in.kernel
        fitting = [other for other in instances if kernel and kernel.name == name and _may_name(kernel, other)]
        if kernel is None or entry in fitting:
            possible.append(opt_in)
        if fitting == [entry]:
            certain.append(opt_in)
    return possible, certain


def _with_opt_in(
    launch: Launch, site: Site, opt_ins: tuple[list[OptIn], list[OptIn]], code: OwnCode, *, is_in_sight: bool
) -> Launch:
    """`is_in_sight` says that no code which was not followed can opt in for the kernel."""
    candidates, is_made_here = in_force(site, *opt_ins)
    if not (is_in_sight or is_made_here):
        return launch
    if not candidates:
        return launch._replace(may_opt_in=False)
    amounts = [_integer(opt_in.amount) for opt_in in candidates]
    if None not in amounts:
        largest = max(candidates, key=lambda opt_in: _integer(opt_in.amount) or 0)
        return launch._replace(opted_in_bytes=_integer(largest.amount), opt_in_frame=Frame(*code.origins[largest.row]))
    if all(falls_short(opt_in, site) for opt_in in candidates):
        return launch._replace(exceeds_opt_in=True, opt_in_frame=Frame(*code.origins[candidates[-1].row]))
    return launch


def _launch(site: Site, types: Sequence[Type], code: OwnCode) -> Launch:
    grid, block = ([values.member(each, axis) for axis in "xyz"] for each in (site.grid, site.block))
    passed = [
        values.convert(value, type) if not site.is_by_address or _has_same_bytes(value, type) else values.UNKNOWN
        for value, type in zip(site.arguments, types, strict=False)
    ]
    largest_tile = lcm(_LARGEST_TILE, prod(filter(None, _extent(block))))
    factors = [gcd(value.factor, largest_tile) if isinstance(value, Number) else 1 for value in passed]
    return site.unclamped._replace(
        block=_extent(block),
        grid=_extent(grid),
        shared_bytes=_integer(site.shared_bytes),
        arguments=(*map(known, passed), *[None] * (len(types) - len(passed))),
        is_rounded_up=any(
            isinstance(blocks, Number) and blocks.rounded_up_by == known(threads) not in (None, 1)
            for blocks, threads in zip(grid, block, strict=True)
        ),
        frame=Frame(*code.origins[site.rows[0]]),
        multiples=tuple(Multiple(position, factor) for position, factor in enumerate(factors) if factor > 1),
        host_sizes=(host_sizes(site, passed, code),),
        int_arguments=tuple(at for at, value in enumerate(passed) if isinstance(value, Number) and value.was_int),
    )


def _has_same_bytes(value: Value, parameter: Type) -> bool:
    if parameter == POINTER:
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
    return _may_name(site.kernel, entry)


def _may_name(kernel: FunctionName, entry: str) -> bool:
    for given, spelt in zip(kernel.template_arguments, template_arguments(entry), strict=False):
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
    return [POINTER if _POINTER.search(spelling) else builtin_type(spelling) or OTHER for spelling in spellings]


def _is_private(kernel: Declared, code: OwnCode, source: str) -> bool:
    """No header declares it to other files."""
    return kernel.is_internal or code.origins[kernel.node.start_point.row][0] == source
