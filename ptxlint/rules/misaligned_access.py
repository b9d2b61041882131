"""An address is not a multiple of the access's size, which stops the kernel with a fault.

## What it finds

A load, store, atomic, asynchronous copy or matrix access for which some thread provably has a misaligned address: two
lanes are a wrong distance apart, the address is a wrong distance from the start of a declared array, or the stride of a
`wmma` tile is a wrong constant. That is an error.

It is a warning where the address is a wrong distance from a pointer parameter, since that faults only if the pointer
itself is aligned, as every allocation is. It is also a warning where only a launch's constant arguments make the
address wrong, and where only some threads are at fault and the block's shape is not known.

Rows and records give a warning in two more ways. Their pitch is a wrong constant, so that a later block or iteration is
misaligned. Or their length is a run-time size, and the kernel's own scalar tail shows that it may be no whole number of
vectors: the row after a ragged one starts between two.

It is silent on other offsets that are known only at run time, and on accesses behind a test of the address or the size.
`ptxlint run` sees the real addresses, and any that is misaligned there is an error.

## Why it matters

The hardware moves 2, 4, 8 or 16 bytes only at a multiple of that size. Anything else ends the kernel with
`cudaErrorMisalignedAddress`, and every later call in that process fails too. Each row of an `ldmatrix`, or of a `wmma`
tile of 16-bit factors in shared memory, is such a 16-byte access, so the usual padding of one element breaks it. For
other `wmma` tiles ptxas rounds a wrong stride down, and the kernel moves the wrong elements with no fault.

## Measured cost

On an H100 the bad sample ends with `cudaErrorMisalignedAddress`. The fixed version runs and is right.

## Bad

```cuda
__shared__ __align__(16) float tile[1 + 4 * BLOCK];
*reinterpret_cast<float4*>(&tile[1 + 4 * t]) = samples[i];
```

## Good

```cuda
__shared__ __align__(16) float tile[4 + 4 * BLOCK];
*reinterpret_cast<float4*>(&tile[4 + 4 * t]) = samples[i];
```

## When to ignore it

When it is a warning and the caller offsets the pointer to make up for it.
"""

from collections.abc import Iterator
from math import prod

from ptxlint.analysis.faults.arrays import access_at
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.proofs.alignment import Misalignment, Proof, misalignments, wide_accesses, wrong_pitch
from ptxlint.analysis.run import Run
from ptxlint.analysis.searches.misalignments import MisalignedRow, misaligned_rows
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.gpu import rounded_up
from ptxlint.core.phrases import counted
from ptxlint.execute.results import BadAccess
from ptxlint.ptx.opcodes import Form
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis
from ptxlint.rules.run_wording import VERBS, access_noun, actor_name, touched, witness
from ptxlint.rules.witnesses import assumptions
from ptxlint.rules.wording import of_array, product_text

_ONE_BY_ONE = ", or move the elements one by one"


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    kernel = launched.kernel
    causes: dict[object, Decision] = {}
    proven = list(misalignments(launched))
    for found in proven:
        access, assumes = found.access, _assumptions(found)
        message, advice, cause = _message(kernel, access, found.proof), _advice(access, found.pitch), None
        if found.pitch and (arrays := kernel.aliasing.arrays(access)):
            first = Decision(access.instruction, f"pitch {found.pitch}", message, advice, "misaligned")
            cause = causes.setdefault((arrays, found.pitch, access.size), first)
        yield Diagnosis(
            access.instruction,
            Confidence.LIKELY if assumes or (found.threads and not launched.is_known) else Confidence.PROVEN,
            message,
            advice,
            label="misaligned",
            evidence=(Evidence("note", _proof(found)),),
            assumes=assumes,
            cause=cause,
        )
    settled = {found.access for found in proven}
    for row in misaligned_rows(launched, [access for access in wide_accesses(kernel) if access not in settled]):
        diagnosis = _of_ragged_row(row, row.tail) if row.tail else _of_fixed_pitch(row)
        key = kernel.aliasing.arrays(row.access), row.sizes, wrong_pitch(kernel, row.access)
        yield diagnosis._replace(cause=causes.setdefault(key, diagnosis.as_cause("pitch of the rows")))


def _of_fixed_pitch(row: MisalignedRow) -> Diagnosis:
    """It rests on the array's start, and on a block or an iteration that the launch may lack, so it is no error."""
    access, kernel = row.access, row.trial.kernel
    past = f"{counted(row.fault.address % access.size, 'byte')} past a multiple of {access.size}"
    assumes = assumptions(row.trial, [access.value], row.fault.actor.block)
    return Diagnosis(
        access.instruction,
        Confidence.LIKELY,
        _message(kernel, access),
        _advice(access, wrong_pitch(kernel, access)),
        label="misaligned",
        evidence=(Evidence("note", f"the address is {past} in {actor_name(row.trial, row.fault.actor)}"),),
        assumes=assumes if kernel.pointers.variable(access.base) else (_aligned_start(access), *assumes),
    )


def _of_ragged_row(row: MisalignedRow, tail: Access) -> Diagnosis:
    access, kernel, diagnosis = row.access, row.trial.kernel, _of_fixed_pitch(row)
    factors = [kernel.parameters.get(size.name) for size in row.sizes if not size.number]
    if row.sizes and len(factors) == len(row.sizes) and all(factors):
        length = product_text(filter(None, factors))
        ragged = f"{length} is no multiple of {row.vector_items}"
        example = f"with {length} = {prod(row.trial.numbers[size] for size in row.sizes)}, "
    else:
        ragged = f"a row is no multiple of {access.size} bytes long"
        example = "after such a row, "
    subject = f"this {access.size}-byte {access.verb}{of_array(kernel, access)}"
    return diagnosis._replace(
        message=f"{subject} faults on a misaligned row if {ragged}",
        advice=Advice(
            f"pad each row to a multiple of {access.size} bytes, or take this path only where the row is aligned"
        ),
        related=((tail.instruction, "this tail handles such a length, so the kernel expects it"),),
        evidence=(Evidence("note", example + diagnosis.evidence[0].text),),
        assumes=(),
    )


def _aligned_start(access: Access) -> str:
    return f"the array starts at a multiple of {access.size} bytes"


def _assumptions(found: Misalignment) -> tuple[str, ...]:
    """The host may choose a launch by testing the very arguments that it passes."""
    if found.proof is Proof.FROM_POINTER:
        return (_aligned_start(found.access),)
    return ("the kernel is launched with the arguments that the program gives it",) if found.needs_arguments else ()


def _message(kernel: Kernel, access: Access, proof: Proof | None = None) -> str:
    aligned, array = f"aligned to {access.size} bytes", of_array(kernel, access)
    if access.form in (Form.ROWS, Form.TILE):
        is_rounded = proof is Proof.STRIDE and access.tile is not None and not access.tile.uses_ldmatrix
        outcome = "it moves the wrong elements" if is_rounded else "the kernel faults"
        return f"the rows of this matrix {access.verb}{array} are not {aligned}, so {outcome}"
    side = "" if access.form is not Form.COPY else f"the {'destination' if access.space == 'shared' else 'source'} of "
    return f"{side}this {access.size}-byte {access.verb}{array} is not {aligned}, so the kernel faults"


def _advice(access: Access, pitch: int | None) -> Advice:
    size = access.size
    otherwise = _ONE_BY_ONE if access.form is Form.SCALAR else ""
    if pitch is None:
        return _for_offset(size, otherwise)
    padded = rounded_up(pitch, size)
    if access.tile is not None:
        element = access.tile.element_bytes
        return Advice(f"make each row, and the stride, {padded // element} elements long, not {pitch // element}")
    return Advice(f"make each row or element {padded} bytes long, not {pitch}{otherwise}")


def _for_offset(size: int, otherwise: str) -> Advice:
    return Advice(f"make the offset and each row's length a multiple of {size} bytes{otherwise}")


def _proof(found: Misalignment) -> str:
    past = f"{counted(found.remainder, 'byte')} past a multiple of {found.access.size}"
    if found.proof is Proof.STRIDE:
        return f"the stride is {found.pitch} bytes, which is {past}"
    if found.proof is Proof.TWO_THREADS:
        return f"the distance from thread {found.threads[0]}'s address to thread {found.threads[1]}'s is {past}"
    return f"the address is {past} in {f'thread {found.threads[0]}' if found.threads else 'every thread'}"


def check_run(run: Run) -> Iterator[Diagnosis]:
    for fault in run.execution.faults:
        if not isinstance(fault, BadAccess) or fault.kind != "misaligned":
            continue
        access, size = access_at(run, fault.actor.site, fault.action), fault.size
        memory = fault.region and touched(run, fault.region, fault.space, size, access)
        past = f"{counted(fault.address % size, 'byte')} past a multiple of {size}"
        where = f"{memory.element if memory else f'{fault.address:#x}'}, at an address that is {past}"
        what = access_noun(fault.action, access) + (f" of {memory.array}" if memory else "")
        is_vector = access is not None and access.form is Form.SCALAR and access.value.opcode.vector > 1
        yield Diagnosis(
            run.position(fault.actor.site),
            Confidence.OBSERVED,
            f"this {size}-byte {what} is not aligned to {size} bytes, so the kernel faults",
            _for_offset(size, _ONE_BY_ONE if is_vector else ""),
            label="misaligned",
            evidence=(witness(fault, f"{actor_name(run, fault.actor)} {VERBS[fault.action]} {where}"),),
        )


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
