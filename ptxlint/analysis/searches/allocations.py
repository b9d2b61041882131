"""Searches for accesses that leave an array whose size the host's code gives, as a number or as a formula.

The blocks at the grid's corners are run, with those in which a size ends. An overrun that constants alone decide is
proven. Any other must not rest on how the unknown sizes compare, since the host may relate them in a way that was not
followed: it has to stay when each of the array's sizes grows, and when the other sizes are as small as they can be.
One that needs two of the array's own sizes to differ, as swapped rows and columns do, has to stay when both grow.
So does one that needs another array's size to be the larger, which is only possible unless that size is the access's
stride, or is all that guards the spare threads.
"""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

from ptxlint.analysis.cases.case import Case
from ptxlint.analysis.cases.host_numbers import HostNumbers, Numbers
from ptxlint.analysis.confirm import Confirmed, Detector, confirmed, place_of, rests_on_a_cut_loop
from ptxlint.analysis.faults.overruns import Overrun, premises_of_overrun
from ptxlint.analysis.ir.parameters import Role
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.analysis.searches.arguments import has_a_known_end, overruns_of_known_arrays
from ptxlint.analysis.searches.long_loops import LONG_EFFORT, LOOP_IS_TOO_LONG, unfinished_walks
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.block import BlockShape
from ptxlint.core.finding import Confidence
from ptxlint.core.formulas import HostSizes, unknowns

_MOST_INNER_BLOCKS = 3


class HostOverrun(NamedTuple):
    verdict: Confirmed[Overrun]
    numbers: Numbers
    """The unknowns that decide it, as the verdict's trial has them."""


def allocation_searches(launched: Launched) -> list["AllocationSearch"]:
    """Returns one for each launch site whose formulas are its own. A recorded launch has real buffers instead."""
    sites: dict[HostSizes, HostSizes] = {}
    for sizes in () if any(launched.launch.buffers) else launched.launch.host_sizes:
        allocations = tuple(given and given._replace(path="", line=0) for given in sizes.allocations)
        sites.setdefault(sizes._replace(allocations=allocations, path="", line=0), sizes)
    return [AllocationSearch(launched, HostNumbers(launched, sizes)) for sizes in sites.values()]


class AllocationSearch:
    """Looks for the overruns of one launch site."""

    def __init__(self, launched: Launched, host: HostNumbers) -> None:
        self._launched = launched
        self._kernel = launched.kernel
        self.host = host
        self._sized: dict[Hashable, Launched] = {}

    @cached_property
    def judged(self) -> list[Access]:
        """The accesses whose array has a size that is tied to all that decides them."""
        if not self.host.arrays or not self.host.usual:
            return []
        sized, found = self._at(self.host.usual[0]), []
        for access in self._kernel.accesses:
            own = self._own_sizes(access)
            if own is not None and has_a_known_end(sized, access) and own <= set(self._deciding(access)):
                found.append(access)
        return found

    @property
    def settled(self) -> list[Access]:
        """Those judged accesses whose array is not sized by unknowns that only its own shape has."""
        launched = set(unknowns(*self.host.grid, *self.host.sizes.arguments))
        return [access for access in self.judged if launched.issuperset(self._own_sizes(access) or ())]

    def overruns(self) -> list[HostOverrun]:
        found: dict[Hashable, HostOverrun] = {}
        for numbers in self.host.usual if self.judged else ():
            trials = list(self._trials(numbers, self.judged))
            if walks := unfinished_walks(trials[-1], self.judged):
                self._kernel.left_out.setdefault(LOOP_IS_TOO_LONG, walks[0][1].instruction)
            for trial in trials:
                for overrun in _trusted_overruns(trial):
                    place = place_of(self._kernel, overrun.operations[:1])
                    is_settled = place in found and found[place].verdict.confidence is not Confidence.POSSIBLE
                    if overrun.access is None or overrun.access not in self.judged or is_settled:
                        continue
                    if verdict := self._verdict(numbers, trial, overrun, overrun.access):
                        deciding = {name: numbers[name] for name in self._deciding(overrun.access) if name in numbers}
                        found[place] = HostOverrun(verdict, deciding)
        return list(found.values())

    def _verdict(self, numbers: Numbers, trial: Trial, overrun: Overrun, access: Access) -> Confirmed[Overrun] | None:
        host, deciding = self.host, self._deciding(access)

        def vote(launched: Launched, *ballots: Numbers | None) -> Confirmed[Overrun] | None:
            def voters(*_: object) -> Iterator[Trial]:
                yield trial
                yield from filter(None, (self._voter(ballot, access) for ballot in ballots if ballot is not None))

            detector = Detector(_trusted_overruns, premises_of_overrun, voters)
            return next(iter(confirmed(launched, detector, [(trial, overrun)])), None)

        if not self._has_a_certain_size(access) and _may_be_of_wider_elements(overrun):
            return None
        if not deciding:
            return vote(trial.launched if self._has_a_certain_size(access) else self._launched)
        sizes = [name for name in deciding if name in host.names]
        own = [name for name in sizes if name in (self._own_sizes(access) or ())]
        others = [name for name in sizes if name not in own]
        other_block = host.with_other_block(numbers)
        least = (small for small in host.shrunk(numbers, others) if others and self._voter(small, access))
        grown = (host.grown(numbers, [name]) for name in own)
        if verdict := vote(self._launched, other_block, next(least, None), *grown):
            return verdict
        may_be_mixed_up = bool(sizes[1:]) and self._are_extents(sizes) and access in self.settled
        if not may_be_mixed_up or vote(self._launched, host.equal(numbers, sizes)):
            return None
        verdict = vote(self._launched, other_block, host.grown(numbers, sizes))
        if verdict is None or not others or self._strides_by(access, others):
            return verdict
        # A bound from another array may be known to be the smaller one, but then it would not let spare threads in.
        needs_spare_threads = not vote(self._launched, host.without_remainders(numbers))
        return verdict if needs_spare_threads else verdict._replace(confidence=Confidence.POSSIBLE)

    def _strides_by(self, access: Access, sizes: Sequence[str]) -> bool:
        """True if one of these sizes is a scalar that multiplies an index in the access's address."""
        kernel = self._kernel
        factors = kernel.addresses.values_in(term for term in kernel.addresses.at(access).terms if term[0][1:])
        parameters = filter(None, (kernel.parameters.get(factor.name) for factor in factors))
        return any(self.host.sizes.argument(parameter.position) in sizes for parameter in parameters)

    def _are_extents(self, sizes: Sequence[str]) -> bool:
        return {name for names in self.host.arrays.values() for name in names}.issuperset(sizes)

    def _has_a_certain_size(self, access: Access) -> bool:
        """False if the width of the array's elements was taken from the kernel."""
        array = self._kernel.array_parameter(access)
        return array is not None and (array.role is Role.DATA or bool(self.host.sizes.allocation(array.position)))

    def _voter(self, numbers: Numbers, access: Access) -> Trial | None:
        """Returns None if the access is not reached, or if a cut loop may hide its overrun."""
        place, trials = place_of(self._kernel, [access.value]), []
        copies = [other for other in self.judged if place_of(self._kernel, [other.value]) == place]
        for trial in self._trials(numbers, copies):
            if any(place_of(self._kernel, found.operations[:1]) == place for found in _trusted_overruns(trial)):
                return trial
            trials.append(trial)
        is_finished = not unfinished_walks(trials[-1], copies)
        return trials[-1] if is_finished and trials[-1].has_reached_copies_of([access.value]) else None

    def _trials(self, numbers: Numbers, accesses: Sequence[Access]) -> Iterator[Trial]:
        """Yields the usual trial. If that cut the loops of these accesses, one that runs them whole follows."""
        sized = self._at(numbers)
        case = Case(blocks=_blocks_at_the_ends(sized), has_exact_arrays=True)
        trial = sized.once(Trials).of(case)
        yield trial
        if loops := frozenset(loop for loop, _ in unfinished_walks(trial, accesses)):
            yield sized.once(Trials).of(case._replace(blocks=case.blocks[:1], effort=LONG_EFFORT, whole_loops=loops))

    def _at(self, numbers: Numbers) -> Launched:
        key = frozenset(numbers.items())
        if key not in self._sized:
            self._sized[key] = self.host.launched(numbers)
        return self._sized[key]

    def _own_sizes(self, access: Access) -> set[str] | None:
        """The unknowns in the size of the access's array. Returns None if the host gives it no size."""
        array = self._kernel.array_parameter(access)
        return set(self.host.arrays[array.position]) if array and array.position in self.host.arrays else None

    def _deciding(self, access: Access) -> list[str]:
        """The unknowns in the block, and in what else decides whether the access runs and where it goes."""
        host = self.host
        names = unknowns(*host.block)
        for source in self._kernel.dependence.of_effect(access.value):
            parameter = self._kernel.parameters.get(source.name) if source.op == "param" else None
            if source.name.startswith(("%ctaid.", "%nctaid.")):
                names += unknowns(host.grid["xyz".index(source.name[-1])])
            elif parameter and parameter.role is Role.SCALAR:
                names += unknowns(host.sizes.argument(parameter.position))
            elif parameter:
                names += host.arrays.get(parameter.position, ())
        return list(dict.fromkeys(names))


def _trusted_overruns(run: Run) -> list[Overrun]:
    return run.once(_outside_cut_loops)


def _outside_cut_loops(run: Run) -> list[Overrun]:
    """A loop that was cut leaves wrong numbers behind it, which may be indices."""
    found = []
    for overrun in overruns_of_known_arrays(run):
        nodes = [node for access in overrun.accesses for node in (access.base, access.value.block, access.value.guard)]
        if not (isinstance(run, Trial) and rests_on_a_cut_loop(run, overrun.operations, nodes)):
            found.append(overrun)
    return found


def _may_be_of_wider_elements(overrun: Overrun) -> bool:
    """A kernel that takes complex numbers as floats goes on to twice the size that its declaration suggests."""
    region = overrun.fault.region
    return region is not None and 2 * region.offset > 3 * region.size


def _blocks_at_the_ends(sized: Launched) -> tuple[BlockShape, ...]:
    """The last block comes first. A grid may be larger than a size, or stride over it, so that it ends in any block."""
    specials, launch = sized.kernel.ssa.specials, sized.launch
    grid = [blocks or 1 for blocks in launch.grid]
    last = [blocks - 1 if f"%ctaid.{axis}" in specials else 0 for axis, blocks in zip("xyz", grid, strict=True)]
    corners = list(product(*(dict.fromkeys((end, 0)) for end in last)))
    extents = [extent for shape in launch.shapes for extent in shape or ()]
    sizes = [size for size in (*launch.arguments, *extents) if isinstance(size, int) and size > 0]
    ends = dict.fromkeys((size - less) // sized.shape[0] % (last[0] + 1) for size in sizes for less in (0, 1))
    inner = [(x, last[1], last[2]) for x in ends if 0 < x < last[0]]
    return tuple((x, y, z) for x, y, z in (*corners, *inner[:_MOST_INNER_BLOCKS]))
