"""All of a kernel's divergence, as a real run or the invented cases of a launch count it."""

from ptxlint.analysis.cost.branches import divergent_branches
from ptxlint.analysis.cost.choices import Choice, Choices
from ptxlint.analysis.cost.idlers import computed_halos
from ptxlint.analysis.cost.splits import branch_splits
from ptxlint.analysis.cost.trips import uneven_loops
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.run import Run


class Divergence:
    def __init__(self, subject: Run | Launched) -> None:
        self.kernel = subject.kernel
        self.launched = subject.typical
        """It explains a split, and decides none."""
        self.branches = subject.once(divergent_branches)
        self.halos = computed_halos(self.kernel, self.branches.values())
        self.loops = subject.once(uneven_loops)
        self._choices = Choices(self.kernel, subject.once(branch_splits))

    def choice_at(self, block: Block) -> Choice:
        return self._choices.at(block)
