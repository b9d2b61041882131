"""All of a kernel's divergence in one launch, whether the dry run estimated it or a real launch measured it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ptxlint.analysis.cost.branches import DivergentBranch, divergent_branches
from ptxlint.analysis.cost.choices import Choice, choice_at
from ptxlint.analysis.cost.trips import UnevenLoop, uneven_loops
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.kernel import Kernel, Launched


class Divergence(NamedTuple):
    kernel: Kernel
    branches: Mapping[Block, DivergentBranch]
    loops: Sequence[UnevenLoop]
    choice_at: Callable[[Block], Choice]


def estimated_divergence(launched: Launched) -> Divergence:
    branches, loops = launched.once(divergent_branches), launched.once(uneven_loops)
    return Divergence(launched.kernel, branches, loops, partial(choice_at, launched))
