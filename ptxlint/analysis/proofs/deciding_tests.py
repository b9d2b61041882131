"""Which test in the source does this branch stand for, as seen from an instruction that it guards?

    if (t < n) first();         The compiler makes one branch of both tests, and gives it the first one's line.
    if (t < n) second();        From `second`, the test to blame is the one on this line.

The branch keeps its line if that decides, in the source, whether the instruction runs. Otherwise it stands for a test
that does, and that has no branch of its own. The answer only places a label.
"""

from collections.abc import Iterator

from ptxlint.analysis.kernel import Kernel
from ptxlint.ptx.model import Instruction, Location


def blamed_test(kernel: Kernel, branch: Instruction, guarded: Instruction | None) -> Instruction | Location:
    blamed = kernel.source(branch)
    if blamed is None or branch.location is None or guarded is None or guarded.location is None:
        return branch
    tests = list(_tests_that_decide(kernel, guarded.location))
    is_in_same_call = any(frame.lines[1:] == branch.location.lines[1:] for frame in guarded.location.chain())
    if any(_is_within(branch.location, *test) for test in tests) or (is_in_same_call and blamed.leaves_an_arm()):
        return branch
    branches = [block.branch.location for block in kernel.graph.blocks if block.branch and block.condition]
    merged = [
        start for start, last in tests if not any(_is_within(other, start, last) for other in filter(None, branches))
    ]

    def likeness(test: Location) -> tuple[bool, int]:
        """A test of constants has no branch either, and mostly has other and fewer names."""
        line = kernel.source(test)
        names = line.names() if line else set()
        return not names.isdisjoint(blamed.names()), -abs(len(names) - len(blamed.names()))

    return max(merged, key=likeness) if merged else branch


def _tests_that_decide(kernel: Kernel, place: Location) -> Iterator[tuple[Location, int]]:
    """Yields the start and the last line of each, the innermost call's first."""
    for frame in place.chain():
        line = kernel.source(frame)
        for test in line.deciding_tests() if line else ():
            yield Location(frame.file, test.first_line, test.column, frame.inlined_at), test.last_line


def _is_within(place: Location, start: Location, last_line: int) -> bool:
    """True if it is on those lines of the same call, or in a function that they call."""
    return any(
        frame.file == start.file and start.line <= frame.line <= last_line and frame.lines[1:] == start.lines[1:]
        for frame in place.chain()
    )
