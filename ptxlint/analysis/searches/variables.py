"""Searches for accesses that leave a shared, local, constant or `__device__` array.

All of a function's local arrays are one variable, so an index that goes from one into the next is not seen.
"""

from collections.abc import Iterator

from ptxlint.analysis.cases.case import invented_inputs
from ptxlint.analysis.cases.tails import sizes_that_fill_blocks
from ptxlint.analysis.confirm import Confirmed, Detector, confirmed
from ptxlint.analysis.faults.arrays import variable_of
from ptxlint.analysis.faults.overruns import Overrun, overruns, premises_of_overrun
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.leads import typical_and_led
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.analysis.searches.long_loops import overruns_in_cut_iterations
from ptxlint.analysis.searches.voters import least_and_all_sizes
from ptxlint.analysis.trials import Trial, Trials


def overruns_of_variables(launched: Launched) -> list[Confirmed[Overrun]]:
    """Returns one overrun for each access and its unrolled copies."""
    kernel, trials = launched.kernel, launched.once(Trials)
    accesses = [access for access in kernel.accesses if _is_of_a_variable(kernel, access)]
    if not accesses:
        return []
    shown = [(trial, overrun) for trial in typical_and_led(launched) for overrun in _overruns(trial)]
    shown += overruns_in_cut_iterations(trials.typical, accesses, _overruns)
    suspects = ((trial, overrun) for trial, overrun in shown if not _has_an_invented_index(launched, overrun))
    return confirmed(launched, Detector(_overruns, premises_of_overrun, _voters), suspects)


def _voters(trial: Trial, overrun: Overrun) -> Iterator[Trial]:
    kept = sizes_that_fill_blocks(trial.launched, overrun.accesses)
    return least_and_all_sizes(trial, overrun, overrun.fault.actor.block, kept)


def _is_of_a_variable(kernel: Kernel, access: Access) -> bool:
    return access.space == "shared" or (access.space != "param" and bool(kernel.pointers.variable(access.base)))


def _overruns(run: Run) -> Iterator[Overrun]:
    """An `extern` array in global memory has no size to go by."""
    for overrun in overruns(run):
        fault, access = overrun.fault, overrun.access
        if fault.region is None or access is None:
            continue
        variable = variable_of(run, fault.region, fault.space, access)
        if variable and variable.space != "param" and (variable.size or variable.is_dynamic_shared):
            yield overrun


def _has_an_invented_index(launched: Launched, overrun: Overrun) -> bool:
    """Every invented number may be wrong for an index, as for `table[letter - 'A']`. Every grid has a first block."""
    sources = invented_inputs(launched, *premises_of_overrun(launched.kernel, overrun).numbers)
    is_first_block = overrun.fault.actor.block == 0
    return not all(is_first_block and source.name.startswith("%ctaid") for source in sources)
