"""What `inspect` says of a kernel's resources and accesses, by source line and as a by-product of a check."""

from ptxlint.analysis.cost.occupancy import occupancy_of
from ptxlint.analysis.kernel import Launched
from ptxlint.core.finding import Frame
from ptxlint.core.listing import Profile
from ptxlint.engine.check.annotations import annotate, block_text, occupancy, resources
from ptxlint.engine.check.context import Context


def profile(context: Context, launched: Launched, start: Frame) -> Profile:
    """`launched` is the one that the rules have just run on, so its analyses are done."""
    kernel, resident = launched.kernel, occupancy_of(launched)
    return Profile(
        context.display_name(kernel.function),
        start,
        block_text(launched),
        kernel.machine.registers if kernel.machine else None,
        resident.warps / resident.most_warps if resident else None,
        tuple(filter(None, [resources(launched), occupancy(launched)])),
        [
            (context.places.of(instruction, kernel.body).frames[0], request, annotation.remark)
            for instruction, annotation in annotate(launched).items()
            for request in annotation.requests
        ],
    )
