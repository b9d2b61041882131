"""The fixer for each kind of remedy."""

from collections.abc import Callable, Iterator
from typing import Any

from ptxlint.core import remedy
from ptxlint.fix.cuda import (
    alignment,
    arithmetic,
    axes,
    barriers,
    conditions,
    declarations,
    indices,
    padding,
    powers,
    remainders,
    selects,
    stores,
    tables,
)
from ptxlint.fix.cuda.code import CudaCode
from ptxlint.fix.draft import Draft, Request

CUDA_FIXERS: dict[type, Callable[[CudaCode, Any, Request], Iterator[Draft]]] = {
    remedy.AddBarrier: barriers.add_barrier,
    remedy.AddRestrict: declarations.add_restrict,
    remedy.AlignStruct: alignment.align_struct,
    remedy.AssignOnce: selects.assign_once,
    remedy.JoinOperands: conditions.join_operands,
    remedy.ExpandPower: powers.expand_power,
    remedy.MaskRemainder: remainders.mask_remainder,
    remedy.MakeStatic: tables.make_static,
    remedy.PadArray: padding.pad_array,
    remedy.SelectSign: arithmetic.select_sign,
    remedy.StoreUnderIf: stores.store_under_if,
    remedy.SwapAxes: axes.swap_axes,
    remedy.UseAccurateCall: arithmetic.use_accurate_call,
    remedy.UseFloat32: arithmetic.use_float32,
    remedy.WidenIndex: indices.widen_index,
}
