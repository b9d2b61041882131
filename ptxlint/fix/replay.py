"""Runs two versions of a kernel on the same inputs, and gives what each left in global memory.

What a case invents follows from a kernel's instructions, so the two would not get the same by themselves. The second
is therefore given the first one's parameters, and finds in memory what the first one's loads found. No loop is cut,
since the two may be unrolled differently.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.cases import tables
from ptxlint.analysis.cases.case import Case
from ptxlint.analysis.cases.grids import blocks_of, grid_of
from ptxlint.analysis.cases.inputs import ENDLESS_BYTES, Inputs
from ptxlint.analysis.ir.values import MOVES, Value
from ptxlint.analysis.ir.walk import behind, walk
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.programs import Program
from ptxlint.analysis.trials import Trial
from ptxlint.core.block import BlockShape
from ptxlint.execute.controls import Watch
from ptxlint.execute.pages import PAGE, Pages, as_pages, at_addresses, moved
from ptxlint.ptx.names import readable_name
from ptxlint.ptx.opcodes import Kind

_EFFORT = 16
"""About two million warp instructions."""
_SECOND_EFFORT = 4 * _EFFORT
"""An accurate function takes more steps than an intrinsic."""
_MOST_MOVES = 32


class Array(NamedTuple):
    """An argument's array or a variable. Both versions have the same pages, with addresses from the array's start."""

    name: str
    before: Pages
    after: Pages
    stored_types: frozenset[str]
    """The float types that the first version stored there, such as `f32`, and `""` if it stored anything else."""


class Execution(NamedTuple):
    trial: Trial
    pages: Mapping[Hashable, Pages]
    """By array."""
    is_exact: bool
    """False if an instruction was passed over."""


class Replay:
    def __init__(
        self, old: Kernel, new: Kernel, exchanged: Callable[[BlockShape], BlockShape], flags: Collection[Value] = ()
    ) -> None:
        """`exchanged` gives the new kernel's grid, block or block index for the old one's. Raises LimitError.

        `flags` are loads of the old kernel that must find only 0 and 1.
        """
        self._flags = flags
        self._new, self._exchanged = new, exchanged
        self._old_program = old.once(Program)
        self._new_program = Program(new, beside=self._old_program)
        self._stores = [access for access in old.accesses if access.data and access.space in ("global", "generic")]
        self._seen: set[Hashable] = set()

    def first(self, launched: Launched, case: Case) -> Execution | None:
        """Runs the old kernel. Returns None if an earlier case came to the same inputs."""
        case = case._replace(blocks=tuple(blocks_of(launched, case)), is_counted=False, effort=_EFFORT)
        program = self._old_program
        inputs = Inputs(launched, case, program.reserve)
        for load in inputs.sources.keys() & self._flags:
            inputs.sources[load] = [source._replace(table=tables.booleans()) for source in inputs.sources[load]]
        identity = inputs.identity, launched.shape, grid_of(launched), case.blocks
        if identity in self._seen:
            return None
        self._seen.add(identity)
        watches = {store.value: Watch() for store in self._stores}
        execution = program.execute(launched, case, inputs, {}, watches)
        return _with_memory(program, Trial(launched, case, inputs, execution, {}))

    def second(self, first: Execution) -> Execution:
        """Runs the new kernel on the inputs that the old one had."""
        old, program, exchanged = first.trial.launched, self._new_program, self._exchanged
        shape, grid = exchanged(old.shape), exchanged(grid_of(old, first.trial.case))
        launched = Launched(self._new, old.launch._replace(block=shape, grid=grid), shape)
        blocks = tuple(map(exchanged, first.trial.case.blocks))
        case = first.trial.case._replace(pins=(), blocks=blocks, effort=_SECOND_EFFORT)
        inputs = Inputs(launched, case, program.reserve)
        inputs.parameters = first.trial.observed.parameters
        found = b"".join(
            moved(first.pages[key], start).tobytes()
            for key, (start, _) in program.sparse_arrays().items()
            if key in first.pages
        )
        execution = program.execute(launched, case, inputs, {}, {}, preloaded=found)
        return _with_memory(program, Trial(launched, case, inputs, execution, {}))

    def arrays(self, first: Execution, second: Execution) -> Iterator[Array]:
        types, untouched = self._stored_types(first.trial), np.zeros(0, PAGE)
        for key in {**first.pages, **second.pages}:
            before, after = first.pages.get(key, untouched), second.pages.get(key, untouched)
            addresses = np.union1d(before["address"], after["address"])
            name, origin = _name_and_origin(first.trial.kernel, key)
            before, after = (moved(at_addresses(pages, addresses), -origin) for pages in (before, after))
            yield Array(name, before, after, frozenset(types[key]))

    def _stored_types(self, trial: Trial) -> Mapping[Hashable, set[str]]:
        """A store's array is told by the address among the operands of its first lane."""
        program, types = self._old_program, defaultdict(set)
        extents = {**program.sparse_arrays(), **program.initialised_variables()}
        for store in self._stores:
            for probe in trial.probes(store.value):
                operands = [slot[(probe.mask & -probe.mask).bit_length() - 1] for slot in probe.slots]
                for key, (start, size) in extents.items():
                    if any(start <= operand < start + size for operand in operands):
                        types[key].add(_float_type(store))
        return types


def possible_booleans(kernel: Kernel) -> list[Value]:
    """Returns the loads of bytes that are only copied, masked or tested for zero. PTX does not say which are `bool`."""

    def passes_on(user: Value) -> bool:
        return user.op in (*MOVES, "and", "or", "xor") or (user.op == "cvt" and not user.opcode.is_float)

    def may_be_boolean(load: Value) -> bool:
        copies = walk([load], lambda value: filter(passes_on, kernel.users[value]), _MOST_MOVES)
        users = (user for copy in copies for user in kernel.users[copy] if not passes_on(user))
        return all(user.op == "st" or _tests_truth(user) for user in users)

    loads = (access.value for access in kernel.accesses if access.kind is Kind.LOAD)
    return [load for load in loads if load.opcode.bits == 8 and may_be_boolean(load)]


def _tests_truth(value: Value) -> bool:
    is_equality = value.op == "setp" and value.opcode.comparison in ("eq", "ne")
    return is_equality and all(operand.op != "const" or operand.number in (0, 1) for operand in value.args)


def _with_memory(program: Program, trial: Trial) -> Execution:
    touched = np.frombuffer(program.device.touched_pages(), PAGE)
    pages = {}
    for key, (start, size) in program.sparse_arrays().items():
        own = touched[(start <= touched["address"]) & (touched["address"] < start + size)]
        if len(own):
            pages[key] = moved(own, -start)
    for name, (start, size) in program.initialised_variables().items():
        pages[name] = as_pages(program.initial_bytes[start], program.device.read(start, size))
    return Execution(trial, pages, is_exact=not program.has_passed_over(trial.execution))


def _float_type(store: Access) -> str:
    """PTX often stores untyped bits, so the type is that of the instruction which made them."""
    sources = behind(store.data[0], lambda value: value.op in MOVES, _MOST_MOVES)
    types = (value.opcode.type for value in (store.value, *sources) if value.opcode.is_float)
    return next(types, "").removesuffix("x2")


def _name_and_origin(kernel: Kernel, key: Hashable) -> tuple[str, int]:
    """Returns what to call an array of `Program`'s, and where in its allocation it starts."""
    match key:
        case str():
            return f"`{readable_name(key)}`", 0
        case ((int(position), _), _):
            parameter = kernel.parameters[kernel.function.parameters[position].name]
            name = f"`{parameter.name}`" if parameter.name else f"argument {parameter.position + 1}"
            return name, ENDLESS_BYTES // 2
    return "an array that a loaded pointer leads to", 0
