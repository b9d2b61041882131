"""A launch asks for more than CUDA or the kernel allows, so the kernel never runs.

## What it finds

- A block of over 1,024 threads or over 64 along z, a grid of over 65,535 blocks along y or z, and an empty block or
  grid.
- A block that is larger than `__launch_bounds__`, or that is not the one that `reqd_work_group_size` requires.
- A block whose threads need more registers than an SM has.
- Over 48 KB of static and dynamic shared memory together in a program that never opts in to more, or more than the GPU
  has. Static arrays of over 48 KB are found with no launch in sight.
- Over 227 KB in a program that never allows oversized shared memory, with which sm_107 has 327 KB.
- A Numba, Triton, CuPy or PyCUDA kernel that the host calls like a function, with no grid or block.
- More dynamic shared memory than the program opted in to, an opt-in that comes after the launch or is for another
  instance of a template, and one that the kernel's static arrays leave no room for.
- A problem's size that goes into the block, the grid's y or z, or dynamic shared memory with nothing to clamp it. A
  size counts as the problem's if it comes from outside the file, and the kernel is given it too, a tensor has it as
  its size, or a Numba kernel reads the size of the array that it sizes. One that only sizes a buffer, or is named like
  a setting, as `threads` is, is at most a note, and a block size that the grid is divided by is left alone. A `min`, a
  test, an assertion, a mask or a narrow type clamps a size, and rounding it up does not.

It is an error where the launch is written in the source and fails on every GPU. It is a warning where the block comes
from `--block` or the configuration, and where the limit depends on the architecture or on the build, as registers do.
An unclamped size is a warning in the block. Elsewhere it is a note, since most such sizes count batches, heads or tiles
and stay far below the limit; but it is a warning wherever a C++ program's own default for the size is too large, as in
`argc > 1 ? atoi(argv[1]) : 70000`. Under `ptxlint run` each launch that a GPU would refuse is an error, and fails as
it would there.

## Why it matters

A refused launch reports its error only to a program that asks. One that does not goes on with whatever its output
arrays held before.

## Measured cost

On an H100 the driver rejects both bad samples' launches with `CUDA_ERROR_INVALID_VALUE`, and the kernel never runs. The
fixed versions run and are right.

## Bad

```cuda
dim3 block(64, 64);
brighten<<<dim3(width / 64, height / 64), block>>>(image, width);
```

## Good

```cuda
dim3 block(32, 8);
brighten<<<dim3(width / 32, height / 8), block>>>(image, width);
```

## When to ignore it

When callers in other files keep the size small; an assertion before the launch says so, and ends the finding. When the
launch is never reached, or the build limits registers in a way that ptxlint was not told of. Pass that flag with
`--nvcc-flag`, and the GPU with `--arch`.
"""

from collections.abc import Iterator

from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.proofs.launch_limits import Excess, Limit, assumed_arch, excesses, static_shared_bytes
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.gpu import REGISTERS_OF_AN_SM, registers_that_fit, warp_count
from ptxlint.core.language import Language
from ptxlint.core.launch import launch_text
from ptxlint.rules.launch_wording import SWAP, looks_swapped, opt_in_line, size_dependent_failures
from ptxlint.rules.missing_launch import calls_without_launch
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, Position

_AS_STATED = "the kernel is launched as the options or the configuration state"
_SMALLER_BLOCKS = "use blocks of at most {allowed:,} threads, and more of them"
_LESS_SHARED = "use at most {allowed:,} bytes in all, with a smaller tile or several passes"
_ROUND_UP = "round a quotient up, as `(n + size - 1) {} size` does, and skip the launch when there is no work"
_WORDS = {
    Limit.EMPTY: (
        "the {axis} of this launch is empty",
        Advice(_ROUND_UP.format("/"), numba=_ROUND_UP.format("//")),
    ),
    Limit.BLOCK_THREADS: ("a block has {asked:,} threads, and CUDA allows {allowed:,}", Advice(_SMALLER_BLOCKS)),
    Limit.BLOCK_DEPTH: (
        "a block has {asked} threads along z, and CUDA allows {allowed}",
        Advice("put the block's long axis along x"),
    ),
    Limit.GRID: (
        "the grid has {asked:,} blocks along {axis}, and CUDA allows {allowed:,}",
        Advice("put the grid's long axis along x, or let each block loop over several tiles"),
    ),
    Limit.LAUNCH_BOUNDS: (
        "a block has {asked:,} threads, and the kernel is declared for at most {allowed:,}",
        Advice(
            f"{_SMALLER_BLOCKS}, or raise the kernel's bound",
            cuda=f"{_SMALLER_BLOCKS}, or raise `__launch_bounds__`",
            numba=f"{_SMALLER_BLOCKS}, or raise `launch_bounds=`",
            ptx=f"{_SMALLER_BLOCKS}, or raise `.maxntid`",
        ),
    ),
    Limit.REQUIRED_BLOCK: (
        "a block has {asked:,} threads along {axis}, and the kernel requires {allowed:,}",
        Advice(
            "launch the block that the kernel requires",
            opencl="launch the work-group size that `reqd_work_group_size` gives",
            ptx="launch the block that `.reqntid` gives",
        ),
    ),
    Limit.REGISTERS: (
        "a block has {asked:,} threads, and the kernel's registers leave room for {allowed:,}",
        Advice(
            _SMALLER_BLOCKS,
            cuda=_SMALLER_BLOCKS + ", or declare `__launch_bounds__({asked})`, which may make it spill",
            numba=_SMALLER_BLOCKS + ", or set `max_registers={registers}`, which may make it spill",
            ptx=_SMALLER_BLOCKS + ", or declare `.maxntid {asked}`, which may make it spill",
        ),
    ),
    Limit.STATIC_SHARED: (
        "the kernel's shared arrays take {asked:,} bytes, and ptxas allows {allowed:,}",
        Advice(f"{_LESS_SHARED}, or use dynamic shared memory and opt in to more", opencl=_LESS_SHARED),
    ),
    Limit.SHARED_WITHOUT_OPT_IN: (
        "a block has {asked:,} bytes of shared memory, and gets {allowed:,} unless the program opts in to more",
        Advice(
            _LESS_SHARED,
            cuda="before the launch, call `cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, "
            "{dynamic})`, or " + _LESS_SHARED,
        ),
    ),
    Limit.SHARED_OVER_OPT_IN: (
        "a block has {asked:,} bytes of dynamic shared memory, and the program opts in to only {allowed:,}",
        Advice("opt in to the {asked:,} bytes that the launch asks for, or launch with at most {allowed:,}"),
    ),
    Limit.OPT_IN_REFUSED: (
        "the opt-in to more shared memory fails: with the static arrays it comes to {asked:,} bytes, and GPUs allow "
        "{allowed:,}",
        Advice("opt in to only the {dynamic:,} dynamic bytes that the launch asks for"),
    ),
    Limit.SHARED_ON_ANY_GPU: (
        "a block has {asked:,} bytes of shared memory, and no GPU allows over {allowed:,}",
        Advice(_LESS_SHARED),
    ),
    Limit.SHARED_ON_THIS_GPU: (
        "a block has {asked:,} bytes of shared memory, and this architecture allows {allowed:,}",
        Advice(_LESS_SHARED),
    ),
    Limit.SHARED_WITHOUT_OVERSIZING: (
        "a block has {asked:,} bytes of shared memory, and gets at most {allowed:,} unless it is oversized on sm_107",
        Advice(
            _LESS_SHARED,
            cuda=_LESS_SHARED + "; or, for sm_107 only, set `cudaFuncAttributeSharedMemoryMode` to "
            "`cudaSharedMemoryModeAllowOversizedSharedMemory`",
        ),
    ),
}
_OF_SHARED_MEMORY = (
    Limit.STATIC_SHARED,
    Limit.SHARED_WITHOUT_OPT_IN,
    Limit.SHARED_ON_ANY_GPU,
    Limit.SHARED_ON_THIS_GPU,
    Limit.SHARED_WITHOUT_OVERSIZING,
    Limit.SHARED_OVER_OPT_IN,
    Limit.OPT_IN_REFUSED,
)


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    for excess in excesses(launched.kernel, launched.launch):
        # Triton chooses the block and the shared memory itself.
        if launched.kernel.language is not Language.TRITON or excess.limit is Limit.GRID:
            yield _refused(launched, excess)
    yield from size_dependent_failures(launched)


def check_run(run: Run) -> Iterator[Diagnosis]:
    if not (refusal := run.observed.refusal):
        return
    found = list(excesses(run.kernel, run.launch))
    for excess in found:
        diagnosis = _refused(run.launched, excess)
        yield diagnosis._replace(
            confidence=Confidence.OBSERVED,
            # The engine says what the grid and the block were.
            evidence=tuple(evidence for evidence in diagnosis.evidence if evidence.text != launch_text(run.launch)),
            assumes=tuple(assumption for assumption in diagnosis.assumes if assumption != _AS_STATED),
        )
    if not found:
        advice = Advice("change the launch, and test the error that it returns")
        yield Diagnosis(
            run.launch.frame, Confidence.OBSERVED, f"a GPU refuses this launch: {refusal}", advice, "this launch fails"
        )


def _refused(launched: Launched, excess: Excess) -> Diagnosis:
    kernel, launch, limit = launched.kernel, launched.launch, excess.limit
    registers = registers_that_fit(warp_count(excess.asked)) if limit is Limit.REGISTERS else 0
    words = {**excess._asdict(), "dynamic": launch.shared_bytes or 0, "registers": registers}
    message, advice = _WORDS[limit][0].format(**words), Advice(*(text.format(**words) for text in _WORDS[limit][1]))
    if limit is Limit.BLOCK_THREADS and looks_swapped(launch):
        advice = SWAP
    evidence, assumes = launch_text(launch), []
    if limit in _OF_SHARED_MEMORY:
        evidence = f"{launch.shared_bytes or 0:,} bytes are dynamic and {static_shared_bytes(kernel):,} are static"
    if limit in (Limit.REGISTERS, Limit.SHARED_ON_THIS_GPU):
        assumes.append(f"the GPU is {assumed_arch(kernel)}")
    if limit is Limit.OPT_IN_REFUSED:
        assumes.append("the program makes this opt-in on the GPU that it runs on")
    if limit is Limit.REGISTERS and (machine := kernel.machine):
        evidence = f"ptxas gives each thread {machine.registers} registers, and an SM has {REGISTERS_OF_AN_SM:,}"
    if launch.frame is None and any(launch.block) and limit is not Limit.STATIC_SHARED:
        assumes.append(_AS_STATED)
    related: list[tuple[Position, str]] = []
    if limit in (Limit.LAUNCH_BOUNDS, Limit.REQUIRED_BLOCK, Limit.REGISTERS):
        related = [(None, "the kernel")]
    elif limit in (Limit.SHARED_OVER_OPT_IN, Limit.OPT_IN_REFUSED):
        related = opt_in_line(launch)
    return Diagnosis(
        launch.frame,
        Confidence.LIKELY if assumes else Confidence.PROVEN,
        message,
        advice,
        label="this launch fails" if launch.frame else "its launch fails",
        related=related,
        evidence=(Evidence("note", evidence),),
        assumes=tuple(assumes),
        cause=Decision(launch.frame, limit.name.lower(), message, advice),
    )


CHECKS = Checks(check=calls_without_launch, check_launch=check_launch, check_run=check_run)
