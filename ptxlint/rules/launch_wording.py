"""The wording of `launch-limit` for launches that fail only at some run-time sizes."""

from collections.abc import Iterator

from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.proofs.launch_limits import Limit, Risk, risks
from ptxlint.core.block import MAX_BLOCK_THREADS
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.core.launch import Launch, launch_text
from ptxlint.rules.rule import Advice, Decision, Diagnosis, Position

_WORTH_NAMING = 1 << 20
"""A larger bound on a size only keeps it within its type."""
_FIXED_BLOCK = (
    "use a block of fixed size, and either round the grid up to cover `{name}` or let each thread loop over it"
)
_LONG_AXIS = "put `{name}` on the grid's x, which allows 2^31 - 1 blocks; or clamp it to 65,535 and loop in steps of "
_TILE = "work through `{name}` in tiles of a fixed size, or test the size before the launch"
_WORDS = {
    Limit.BLOCK_THREADS: ("a block", "CUDA allows {allowed:,} threads", Advice(_FIXED_BLOCK)),
    Limit.LAUNCH_BOUNDS: ("a block", "the kernel is declared for {allowed:,} threads", Advice(_FIXED_BLOCK)),
    Limit.BLOCK_DEPTH: ("a block's z", "CUDA allows {allowed} threads along z", Advice(_FIXED_BLOCK)),
    Limit.GRID: (
        "the grid's {axis}",
        "CUDA allows {allowed:,} blocks along {axis}",
        Advice(
            _LONG_AXIS + "the grid's {axis}",
            cuda=_LONG_AXIS + "`gridDim.{axis}`",
            numba=_LONG_AXIS + "`cuda.gridDim.{axis}`",
            triton=_LONG_AXIS + "`tl.num_programs`",
        ),
    ),
    Limit.SHARED_WITHOUT_OPT_IN: (
        "dynamic shared memory",
        "a block gets {allowed:,} bytes unless the program opts in to more",
        Advice(_TILE),
    ),
    Limit.SHARED_OVER_OPT_IN: ("dynamic shared memory", "the program opts in to {allowed:,} bytes", Advice(_TILE)),
}
SWAP = Advice(
    "give the grid first, and then the block",
    cuda="give the grid first, and then the block: `<<<blocks, threads>>>`",
    numba="give the grid first, and then the block: `kernel[blocks, threads]`",
)


def size_dependent_failures(launched: Launched) -> Iterator[Diagnosis]:
    launch = launched.launch
    for risk in risks(launched.kernel, launch):
        yield _too_large(launch, risk)
    if launch.exceeds_opt_in:
        message = "the launch asks for more dynamic shared memory than the program opts in to"
        advice = Advice("compute the bytes once, and use them for both the opt-in and the launch")
        yield Diagnosis(
            launch.frame,
            Confidence.LIKELY,
            message,
            advice,
            label="this launch fails",
            related=opt_in_line(launch),
            assumes=("the sizes are large enough to need the opt-in",),
            cause=Decision(launch.frame, "shared_over_opt_in", message, advice),
        )


def looks_swapped(launch: Launch) -> bool:
    """True if the grid would make an ordinary block, and the block is an argument divided by it."""
    threads, blocks = launch.grid[0], launch.block[0]
    if not (threads and blocks and WARP_SIZE <= threads <= MAX_BLOCK_THREADS):
        return False
    return any(isinstance(size, int) and abs(size - threads * blocks) < threads for size in launch.arguments)


def opt_in_line(launch: Launch) -> list[tuple[Position, str]]:
    return [(launch.opt_in_frame, "the opt-in")] if launch.opt_in_frame else []


def _too_large(launch: Launch, risk: Risk) -> Diagnosis:
    name = " * ".join(size.name for size in risk.sizes)
    words = {"name": name, "allowed": risk.allowed, "axis": risk.axis}
    subject, limit, advice = _WORDS[risk.limit]
    message = f"{subject} grows with `{{name}}`, and {limit}".format(**words)
    advice = Advice(*(text.format(**words) for text in advice))
    if _is_swapped(launch, risk):
        message, advice = f"the grid and the block look swapped: {message}", SWAP
    most = risk.sizes[0].most if len(risk.sizes) == 1 else None
    evidence = [f"no `min`, test or assertion in the host code keeps `{name}` to {risk.largest:,}"]
    if most is not None and most < _WORTH_NAMING:
        evidence = [f"the host code lets {subject} reach {most:,}"]
    if risk.fails_by_default:
        evidence.append(f"the program's own default makes `{name}` too large")
    if any(launch.block) and any(launch.grid) and "?" in (shape := launch_text(launch)):
        evidence.append(shape)
    return Diagnosis(
        launch.frame,
        _confidence(risk),
        message,
        advice,
        label=f"this launch fails once `{name}` is over {risk.largest:,}",
        related=opt_in_line(launch) if risk.limit is Limit.SHARED_OVER_OPT_IN else (),
        evidence=tuple(Evidence("note", text) for text in evidence),
        assumes=(f"`{name}` can be over {risk.largest:,}",),
        cause=Decision(launch.frame, risk.limit.name.lower(), message, advice),
    )


def _confidence(risk: Risk) -> Confidence:
    """Ordinary problems outgrow a block. Most that are put on the grid's y or z, or in shared memory, stay small."""
    is_block = risk.limit in (Limit.BLOCK_THREADS, Limit.LAUNCH_BOUNDS, Limit.BLOCK_DEPTH)
    is_problem_size = not all(size.may_be_chosen for size in risk.sizes)
    return Confidence.LIKELY if (is_block and is_problem_size) or risk.fails_by_default else Confidence.POSSIBLE


def _is_swapped(launch: Launch, risk: Risk) -> bool:
    """True if the block is the size divided by the grid, and the grid would make an ordinary block."""
    threads = launch.grid[0] or 0
    is_block = risk.limit in (Limit.BLOCK_THREADS, Limit.LAUNCH_BOUNDS)
    return is_block and WARP_SIZE <= threads <= MAX_BLOCK_THREADS and risk.sizes[0].divisor == threads
