"""What `index-overflow` says of a Triton kernel: one cause for each program id or loaded index."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum

from ptxlint.core.finding import LAUNCHED_HERE, Confidence, Evidence, Frame
from ptxlint.core.offsets import NarrowOffset
from ptxlint.rules.rule import Advice, Decision, Diagnosis

_LARGEST = (1 << 31) - 1
_MOST_PRODUCTS_SHOWN = 3


class _Risk(IntEnum):
    NONE = 0
    POSSIBLE = 1
    OPEN_SIZE = 2
    """It spans a tensor of rows, whose size the launch leaves open."""
    LARGE_TENSOR = 3
    OVERFLOWS = 4


def diagnose_offsets(offsets: Sequence[NarrowOffset]) -> Iterator[Diagnosis]:
    risks = {offset: _risk(offset, offsets) for offset in offsets}
    by_index: dict[Frame, list[NarrowOffset]] = defaultdict(list)
    for offset in sorted(filter(risks.get, offsets), key=lambda offset: -risks[offset]):
        by_index[offset.taken_at].append(offset)
    for rank, (worst, *others) in enumerate(by_index.values()):
        # With open sizes, a further index most often picks the weights or the heads, which are far smaller.
        risk = _Risk.POSSIBLE if rank and risks[worst] is _Risk.OPEN_SIZE else risks[worst]
        yield _diagnosis(worst, risk, [other.product for other in others if other.product.line != worst.product.line])


def _risk(offset: NarrowOffset, offsets: Sequence[NarrowOffset]) -> _Risk:
    if offset.largest is not None:
        return _Risk.OVERFLOWS if offset.largest > _LARGEST else _Risk.NONE
    if offset.elements is not None and offset.elements - 1 <= _LARGEST:
        return _Risk.NONE
    is_decisive = offset.is_outermost and offset.is_width_known
    if is_decisive and offset.elements is not None:
        return _Risk.LARGE_TENSOR
    if offset.size_role == "tile":
        return _Risk.NONE
    is_pitch = offset.size_role == "stride" or _is_a_main_length(offset, offsets)
    return _Risk.OPEN_SIZE if is_decisive and offset.steps_over_rows and is_pitch else _Risk.POSSIBLE


def _picks_a_slot(offset: NarrowOffset) -> bool:
    """True for a loaded index of a row that is written. Such a pool is often far larger than the grid's own rows."""
    is_row = offset.is_outermost and offset.steps_over_rows and offset.size_role == "stride"
    return offset.is_loaded and offset.is_stored and is_row


def _is_a_main_length(offset: NarrowOffset, offsets: Sequence[NarrowOffset]) -> bool:
    """True for the kernel's only length of a row, or its input's and output's. Others are mostly of small tables."""
    rows = [other for other in offsets if other.is_outermost and other.steps_over_rows]
    alike = [other for other in rows if (other.taken_at, other.size_text) == (offset.taken_at, offset.size_text)]
    return alike == rows or len({other.is_stored for other in alike}) == 2


def _diagnosis(offset: NarrowOffset, risk: _Risk, other_products: list[Frame]) -> Diagnosis:
    index = "a loaded index" if offset.is_loaded else "the program's id"
    related = [(place, "also multiplied here") for place in list(dict.fromkeys(other_products))[:_MOST_PRODUCTS_SHOWN]]
    if offset.launch and risk >= _Risk.LARGE_TENSOR:
        related.append((offset.launch, LAUNCHED_HERE))
    advice = Advice(f"widen the index where it is taken: `{offset.index_text}.to(tl.int64)`")
    cause = f"{index} has 32 bits, so the offsets made from it wrap past 2^31 elements"
    is_likely = risk >= _Risk.OPEN_SIZE
    return Diagnosis(
        offset.product,
        Confidence.LIKELY if is_likely else Confidence.POSSIBLE,
        f"{index} times `{offset.size_text}` is computed in 32 bits",
        advice,
        "computed in 32 bits",
        related,
        (Evidence("range", _evidence(offset, risk)),),
        assumes=() if offset.is_width_known else ("the indices are int32",),
        cause=Decision(offset.taken_at, "index width", cause, advice, "an int32"),
        likelihood=None if is_likely or _picks_a_slot(offset) else risk,
        holds_for_any_block=True,
    )


def _evidence(offset: NarrowOffset, risk: _Risk) -> str:
    tensor = f"`{offset.tensor}`" if offset.tensor else "the tensor"
    if risk is _Risk.OVERFLOWS:
        return f"the launch takes it to {offset.largest:,}, and an int32 holds {_LARGEST:,}"
    if risk is _Risk.LARGE_TENSOR:
        return f"{tensor} has {offset.elements:,} elements, and an int32 holds {_LARGEST:,}"
    return f"it wraps once {tensor} has over 2^31 elements, which is 4 GB of bfloat16"
