"""Where does the source write this 32-bit product?

A compiler that hoists or shares a product gives it the line of whatever stands before its new place: a loop's head, a
test, a declaration. The product is then looked for on the lines that use it, and on those between, by the name of its
size. The answer only places a finding. No confidence rests on it.
"""

from collections.abc import Iterable, Iterator

from ptxlint.analysis.ir.values import Value, inside, location_of
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.proofs.narrow_indices import Product, wide_operands
from ptxlint.ptx.model import Location

_MOST_LINES_SEARCHED = 60


def written_at(kernel: Kernel, product: Product) -> Location | None:
    """Returns None if the source cannot be read, or hides the product in a macro of another file."""
    own = list(filter(None, [location_of(product.site)]))
    users = _uses(kernel, product)
    uses = list(filter(None, map(location_of, users)))
    between = _lines_between(own[0], uses) if own else ()
    sizes = product.size_names
    # Any product on its own line will do, since a local may stand for the size, unless it may have left a loop.
    trusted = own if users[-1].block.loop is product.value.block.loop else []
    for lines, names in ((own, sizes), (trusted, None), (uses, sizes), (between, sizes), (own + uses, None)):
        for location in lines:
            line = kernel.source(location)
            for written in line.products() if line else ():
                if names is None or not names.isdisjoint(written.names):
                    return Location(location.file, location.line, written.column, location.inlined_at)
    return None


def first_access(kernel: Kernel, product: Product) -> Access | None:
    """Returns the first access whose address has the product in it."""
    return kernel.once(_first_accesses).get(product.widening.value)


def _uses(kernel: Kernel, product: Product) -> list[Value]:
    """The values from the product to its first access, in order."""
    uses = [product.value]
    for value in sorted(product.widening.arithmetic, key=lambda step: step.order):
        if any(inside(operand) in uses for operand in value.args):
            uses.append(value)
    access = first_access(kernel, product)
    return [*uses, product.widening.value, *([access.value] if access else [])]


def _first_accesses(kernel: Kernel) -> dict[Value, Access]:
    found: dict[Value, Access] = {}

    def new_operands(value: Value) -> Iterable[Value]:
        return () if value in found else wide_operands(value)

    for access in kernel.accesses:
        if access.space == "global":
            for value in list(walk([inside(access.base)], new_operands)):
                found.setdefault(value, access)
    return found


def _lines_between(start: Location, uses: list[Location]) -> Iterator[Location]:
    """The lines of the same call from `start` to the last use. One whose code was all hoisted has no instruction."""
    calls = start.lines[1:]
    frames = (frame for use in uses for frame in use.chain())
    last = max((frame.line for frame in frames if frame.file == start.file and frame.lines[1:] == calls), default=0)
    for number in range(start.line + 1, min(last, start.line + _MOST_LINES_SEARCHED) + 1):
        yield Location(start.file, number, 0, start.inlined_at)
