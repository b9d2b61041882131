"""Lanes of a warp take different paths, so the warp runs one path after the other.

## What it finds

A branch that ptxas keeps, at which a quarter of the warps split, and whose arms hold real work. The branches inside one
that has already split the warp share its cause. It is a warning if an edit would save enough of the kernel's time:

| What decides | Such as | The edit | From |
| --- | --- | --- | --- |
| The index, between arms | `i % 2`, `switch (i % 3)` | Give each thread one element of each kind | 5% |
| The index, for scattered lanes | red-black, a butterfly, a sorting network | Launch half as many threads | 5% |
| The index, at each edge of a tile | a halo that is computed, side by side | Fill the tile in one loop | 5% |
| The index, for the same few lanes | `i % 8 == 0`, where the others do nothing | Launch only those threads | 15% |
| A random number | absorb or scatter | Share the draw in a warp, or list items by outcome | 15% |
| A loaded kind, among three heavy arms or more | `switch (species[i])` | Sort the elements by kind | 15% |

Whatever else data decides is a note, since neighbours may well agree. So are a prefix of the lanes, a pattern that an
argument selects, and a leader that holds up the rest for 15% of the time. A note that costs under 2% is dropped. The
rule is silent on tail and bounds guards, on other leaders, on conditions that whole warps share, on checks for errors
and NaN, on whatever ptxas predicates, and inside math functions.

Under `ptxlint run` data and arguments leave no doubt, and a branch that data decides is a warning from 15%.

## Why it matters

A warp issues one instruction at a time for all of its lanes. When they disagree, it runs one arm with some lanes idle,
then the other arm with the rest idle.

## Measured cost

On an H100 the CUDA sample takes 2.0 times as long as its fixed version when it computes in registers, and 1.6 times
when it streams from DRAM. The Numba sample takes 2.0 and 2.1 times as long. Short arms cost nothing beside DRAM.

## Bad

```cuda
if (thread % 2 == 0) out[thread] = first_method(x);
else out[thread] = second_method(x);
```

## Good

```cuda
out[2 * i] = first_method(x);
out[2 * i + 1] = second_method(x);
```

## When to ignore it

When you know that neighbouring elements nearly always agree, as in sorted data or large regions of an image, or when
the branch skips more work than the idle lanes cost. Do not replace it by arithmetic that runs both arms in every lane.
"""

from collections.abc import Iterator

from ptxlint.analysis.cost.branches import LONG_ARM, DivergentBranch
from ptxlint.analysis.cost.deciders import Decider
from ptxlint.analysis.cost.divergence import Divergence
from ptxlint.analysis.cost.idlers import has_needless_threads, idles_one_parity, idles_partners
from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.selects import replaceable_branches
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence
from ptxlint.rules.branch_wording import branch_diagnosis, reported_branches
from ptxlint.rules.rule import Checks, Diagnosis, EditKind


def check_counts(subject: Run | Launched) -> Iterator[Diagnosis]:
    divergence = subject.once(Divergence)
    for branch in reported_branches(divergence):
        if branch.block not in subject.once(replaceable_branches):
            edit = _edit(divergence, branch)
            diagnosis = branch_diagnosis(divergence, branch, _confidence(divergence.launched, branch), edit)
            yield diagnosis._replace(assumes=(*_partner_assumption(divergence.launched, branch), *diagnosis.assumes))


def _confidence(launched: Launched, branch: DivergentBranch) -> Confidence:
    split = branch.split
    if split.is_invented:
        # A table of kinds is there because the elements are mixed. A computed selector is often smooth.
        is_doubtful = not (branch.switch and branch.switch.loads_its_selector and split.decider is Decider.DATA)
    elif split.decider is Decider.RANDOM or split.halves_any_launch:
        is_doubtful = False
    else:
        is_doubtful = _is_selected_by_an_argument(launched, branch)
    return Confidence.POSSIBLE if is_doubtful else Confidence.LIKELY


def _is_selected_by_an_argument(launched: Launched, branch: DivergentBranch) -> bool:
    """True for `index & mask` or `index % period`, where another argument would pick whole warps."""
    path = launched.once(Paths).to(branch.condition)
    return path.has_invented_mask or path.run_time_factor is not None


def _partner_assumption(launched: Launched, branch: DivergentBranch) -> tuple[str, ...]:
    split = branch.split
    if split.run.is_real or split.is_by_data or not launched.once(Paths).to(branch.condition).has_invented_partner:
        return ()
    return ("the distance that the index is xor-ed with is under 32 in some launches",)


def _edit(divergence: Divergence, branch: DivergentBranch) -> EditKind:
    """Regrouping elements by their data changes the program's structure. A new numbering of the threads does not."""
    if branch.switch and (branch.outer is None or branch.outer in branch.switch.tests):
        return EditKind.STRUCTURAL if branch.split.is_by_data else EditKind.LOCAL
    if branch.block in divergence.halos:
        return EditKind.LOCAL
    if branch.outer:
        return EditKind.NONE
    # Half as many warps save more than the arm's instructions, so these pay however short it is.
    if idles_partners(divergence.kernel, branch) or idles_one_parity(divergence.kernel, branch):
        return EditKind.LOCAL
    if branch.longest < LONG_ARM:
        return EditKind.NONE
    if branch.split.is_by_data:
        return EditKind.STRUCTURAL
    if branch.has_leader or (branch.is_bound and not branch.has_two_long_arms):
        return EditKind.STRUCTURAL if has_needless_threads(divergence.kernel, branch) else EditKind.NONE
    return EditKind.LOCAL


CHECKS = Checks(check_launch=check_counts, check_run=check_counts)
