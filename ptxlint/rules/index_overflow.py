"""An index or an offset is computed in 32 bits and only then widened, so it wraps in a large array.

## What it finds

A 32-bit product of a block's index, or a loaded index, and a run-time size, which goes on to address global memory.

It is a warning where the launch's own grid and arguments take the offset past its type, or take a grid-stride counter
there in its last step, or where the host allocates more elements than it can reach. It is also a warning where the code
shows that large offsets are expected: the result is given a 64-bit type, or the kernel multiplies the same index in 64
bits elsewhere. Otherwise it is a note.

A thread's index or a grid-stride counter that has 32 bits is a warning where it is compared with a 64-bit count of the
array's elements. It is silent if the count is small, clamped, checked against a limit or made from an `int`, and if it
is one extent among several. Numba gives every size 64 bits, so there the launch has to show a large count.

In Triton, a program's id or a loaded int32 times a size is a warning where the launch takes it past 2^31, or passes a
tensor that large. Where the sizes are open, a kernel gets one warning: for the index that steps over a tensor's rows,
by a stride, by the kernel's only row length, or by one that its input and output share. Other products are notes, as
are those into a table of indices. The cause stands where the index is taken, since one `.to(tl.int64)` there mends
them all.

A kernel gets at most one note, and none beside a warning. It stands at the product with the most and largest factors,
and counts the other lines. A comment that suppresses it on any of them suppresses it for the kernel. In Triton, a
loaded index that picks the row to be written keeps its own note.

It is silent where the launch shows that the product fits, on `i / n * n`, and on plain `blockIdx.x * blockDim.x` unless
the launch or a 64-bit count shows that it does not.

Under `ptxlint run` it is an error where a signed 32-bit sum or product wraps, and the access then falls before the
start of its array. That takes no large array if the product is divided, as in `i * rate / 48000`. An unsigned offset
that starts again at 0 stays inside the array, and the run does not see it.

## Why it matters

Past 2^31 elements a signed offset turns negative, and the kernel faults. Past 2^32 an unsigned one starts again at 0,
so the kernel silently uses the wrong elements. Storing the product in a `size_t` does not help: it has wrapped by then.
Tests on small arrays pass.

## Measured cost

On an H100 both bad samples leave a third of their rows unmarked, and neither faults. The CUDA one writes outside its
table, which memcheck reports. The Numba one wraps its negative index back into the table, so memcheck passes it. The
fixed versions are right.

## Bad

```cuda
size_t start = row * width;
```

## Good

```cuda
size_t start = size_t(row) * width;
```

`--fix` widens a factor of an offset in CUDA C++ or Numba, and the variable that holds it.

## When to ignore it

When no array that the kernel is given will ever have 2^31 elements. A 32-bit offset takes fewer registers.
"""

from collections.abc import Iterator

from ptxlint.analysis.faults.arrays import access_at
from ptxlint.analysis.faults.wraps import WrappedIndex, wrap_behind
from ptxlint.analysis.ir.values import Value, location_of
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.proofs.large_arrays import elements_out_of_reach
from ptxlint.analysis.proofs.narrow_indices import (
    Product,
    Widening,
    find_products,
    typical_bits,
    undoes_a_division,
)
from ptxlint.analysis.proofs.overflows import Overflow, Overflows
from ptxlint.analysis.proofs.product_places import first_access, written_at
from ptxlint.analysis.proofs.wide_counts import IndexKind, NarrowIndex, find_narrow_indices, known_count, may_be_large
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.language import Language
from ptxlint.core.remedy import WidenIndex
from ptxlint.execute.results import BadAccess
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis
from ptxlint.rules.run_wording import VERBS, actor_name, touched, witness
from ptxlint.rules.triton_offsets import diagnose_offsets
from ptxlint.rules.witnesses import thread_name
from ptxlint.rules.wording import launch_line, of_array, parameter_text, pointing_at

_WIDEN = Advice(
    "convert one factor to 64 bits before the multiplication, and keep the result in 64 bits",
    cuda="cast one factor before the multiplication, as in `size_t(row) * width`, and keep the result in 64 bits",
    numba="drop the conversion to `int32`, so that the offset stays an `int64`",
    opencl="cast one factor before the multiplication, as in `(size_t)row * width`, and keep the result in 64 bits",
    ptx="multiply with `mul.wide` or `mad.wide`, and keep the result in 64 bits",
)
_WIDEN_COUNTER = Advice("give the loop's counter a 64-bit type")
_WIDEN_THREAD_INDEX = Advice(
    "convert the block's index to 64 bits before the multiplication, and keep the result in 64 bits",
    cuda="compute it in 64 bits, as in `size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x`",
    numba="drop the conversion to `int32`, so that the index stays an `int64`",
    opencl="keep the index in 64 bits, as in `size_t i = get_global_id(0)`",
    ptx="multiply with `mul.wide` or `mad.wide`, and keep the result in 64 bits",
)
_WIDEN_TERM = Advice("convert one operand to 64 bits first, and keep the result in 64 bits")
_PREFERENCE_FOR_A_VISIBLE_PRODUCT = 0.5
_OPERATORS = {"add": "+", "sub": "-", "shl": "<<"}


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    if launched.kernel.language is Language.TRITON:
        yield from diagnose_offsets(launched.kernel.narrow_offsets)
        return
    overflows, explained = Overflows(launched), set[Value]()
    for overflow in overflows.proven():
        explained.update(overflow.widening.arithmetic)
        yield _proven(launched, overflow)
    if not explained and (index := _likeliest_to_wrap(launched, overflows)):
        explained.update(index.steps)
        yield _against_a_wide_count(launched, index)
    for product in launched.kernel.once(find_products):
        if product.value not in explained and not overflows.always_fits(product.value, product.widening.most):
            yield from _unproven(launched, product)


def _proven(launched: Launched, overflow: Overflow) -> Diagnosis:
    at, widening, number, thread, is_last_block, is_counter = overflow
    who = f"{thread_name(thread, launched.shape)} of the {'last' if is_last_block else 'first'} block"
    if is_counter:
        message, evidence = "this 32-bit counter wraps in its last step", f"{who} steps to {number:,}, and so goes on"
    else:
        message = "this 32-bit offset overflows before it is widened"
        evidence = f"{who} needs the offset {number:,}, and its type holds {widening.most:,}"
    diagnosis = _diagnosis(at, widening, Confidence.LIKELY, message, evidence, _WIDEN_COUNTER if is_counter else _WIDEN)
    return diagnosis._replace(related=[*diagnosis.related, *launch_line(launched)])


def _likeliest_to_wrap(launched: Launched, overflows: Overflows) -> NarrowIndex | None:
    for index in launched.kernel.once(find_narrow_indices):
        if index.kind is IndexKind.THREAD and overflows.always_fits(index.narrow, index.most):
            continue
        count = known_count(launched, index)
        if may_be_large(launched, index) if count is None else count > index.largest_count:
            return index
    return None


def _against_a_wide_count(launched: Launched, index: NarrowIndex) -> Diagnosis:
    count = known_count(launched, index)
    name = parameter_text(index.parameters[0]) if len(index.parameters) == 1 else "the count"
    is_counter = index.kind is not IndexKind.THREAD
    if is_counter:
        message = "this counter has 32 bits, and runs up to a 64-bit count"
    else:
        message = "this index is computed in 32 bits, and is compared with a 64-bit count"
    if count is None:
        evidence = f"it wraps once {name} passes {index.most:,}"
    else:
        evidence = f"the launch makes {name} {count:,}, and the type holds {index.most:,}"
    related = pointing_at(index.test, "the count is cut to 32 bits here" if index.is_count_cut else "compared here")
    diagnosis = Diagnosis(
        index.at.instruction if location_of(index.at) else index.test.instruction,
        Confidence.LIKELY,
        message,
        _WIDEN_COUNTER if is_counter else _WIDEN_THREAD_INDEX,
        "computed in 32 bits",
        [*related, *launch_line(launched)],
        (Evidence("range", evidence),),
        holds_for_any_block=True,
    )
    return diagnosis._replace(cause=diagnosis.as_cause("index width"))


def _unproven(launched: Launched, product: Product) -> Iterator[Diagnosis]:
    diagnosis = _on_the_compilers_line(product)
    can_wrap = not undoes_a_division(product.value)
    if can_wrap and product.expects_large_offsets:
        yield diagnosis
        return
    if can_wrap and (warning := _into_a_large_array(launched, product, diagnosis)):
        yield warning
        return
    note = _at_the_product(launched, product, diagnosis) if can_wrap else None
    if note:
        yield note
    if note is None or note.call:
        # A comment on the compiler's line still counts as used, and still suppresses the kernel's note.
        yield diagnosis._replace(confidence=Confidence.POSSIBLE, likelihood=0, cause=None)


def _into_a_large_array(launched: Launched, product: Product, diagnosis: Diagnosis) -> Diagnosis | None:
    kernel, most = launched.kernel, product.widening.most
    access = first_access(kernel, product)
    elements = elements_out_of_reach(launched, access, product.widening) if access else None
    if access is None or elements is None:
        return None
    evidence = f"the host allocates {elements:,} elements{of_array(kernel, access)}, and the type holds {most:,}"
    return diagnosis._replace(
        confidence=Confidence.LIKELY,
        evidence=(Evidence("range", evidence),),
        related=[*diagnosis.related, *launch_line(launched)],
    )


def _at_the_product(launched: Launched, product: Product, diagnosis: Diagnosis) -> Diagnosis:
    kernel = launched.kernel
    likelihood = 1 + typical_bits(launched, product) + product.widening.is_signed
    place = written_at(kernel, product)
    if place is not None:
        likelihood += _PREFERENCE_FOR_A_VISIBLE_PRODUCT
    elif (access := first_access(kernel, product)) and kernel.source(access.instruction):
        place = location_of(access.value)
        diagnosis = diagnosis._replace(message="this offset has a product that is computed in 32 bits")
    cause = diagnosis.as_cause("index width", WidenIndex())
    return diagnosis._replace(call=place, cause=cause._replace(at=place or cause.at), likelihood=likelihood)


def _on_the_compilers_line(product: Product) -> Diagnosis:
    _, value, widening, size, wide_product, is_declared_wide, _ = product
    evidence = f"it wraps once the index times {parameter_text(size) if size else 'the size'} passes {widening.most:,}"
    if product.expects_large_offsets:
        evidence += ", though " + ("its result has a 64-bit type" if is_declared_wide else "a 64-bit size is in use")
    confidence = Confidence.LIKELY if product.expects_large_offsets else Confidence.POSSIBLE
    diagnosis = _diagnosis(
        value, widening, confidence, "this product is computed in 32 bits before it is widened", evidence
    )
    related = [*diagnosis.related, *pointing_at(wide_product, "the same index is multiplied in 64 bits here")]
    return diagnosis._replace(related=related, holds_for_any_block=True)


def _diagnosis(
    at: Value, widening: Widening, confidence: Confidence, message: str, evidence: str, advice: Advice = _WIDEN
) -> Diagnosis:
    label, remedy = "computed in 32 bits", WidenIndex() if advice is _WIDEN else None
    return Diagnosis(
        at.instruction,
        confidence,
        message,
        advice,
        label,
        pointing_at(widening.value, "widened here, too late"),
        (Evidence("range", evidence),),
        cause=Decision(at.instruction, "index width", message, advice, label, remedy),
    )


def check_run(run: Run) -> Iterator[Diagnosis]:
    for fault in run.execution.faults:
        if isinstance(fault, BadAccess) and fault.region and (index := wrap_behind(run, fault)):
            access = access_at(run, fault.actor.site, fault.action)
            memory = touched(run, fault.region, fault.space, fault.size, access)
            is_product = index.value.op in ("mul", "mad", "shl")
            computes = f"computes {_formula(index)} = {index.exact:,}, which becomes {index.wrapped:,}"
            diagnosis = Diagnosis(
                index.value.instruction,
                Confidence.OBSERVED,
                f"this 32-bit {'product' if is_product else 'sum'} overflows, and the index then leaves {memory.array}",
                _WIDEN if is_product else _WIDEN_TERM,
                label="computed in 32 bits",
                related=((run.position(fault.actor.site), "the index is used here"),),
                evidence=(
                    Evidence("range", f"{actor_name(run, fault.actor)} {computes}"),
                    witness(fault, f"it then {VERBS[fault.action]} {memory.element}"),
                ),
            )
            yield diagnosis._replace(cause=diagnosis.as_cause("index width", WidenIndex() if is_product else None))


def _formula(index: WrappedIndex) -> str:
    wrap = index.wrap
    formula = f"{wrap.left:,} {_OPERATORS.get(index.value.op, '*')} {wrap.right:,}"
    return f"{formula} + {wrap.addend:,}" if index.value.op == "mad" else formula


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
