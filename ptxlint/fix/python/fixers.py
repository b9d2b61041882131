"""The fixer for each kind of remedy."""

from collections.abc import Callable, Iterator
from typing import Any

from ptxlint.core import remedy
from ptxlint.fix.draft import Draft, Request
from ptxlint.fix.python import (
    arithmetic,
    axes,
    barriers,
    conditions,
    padding,
    powers,
    precision,
    remainders,
    selects,
    stores,
)
from ptxlint.fix.python.code import PythonCode

PYTHON_FIXERS: dict[type, Callable[[PythonCode, Any, Request], Iterator[Draft]]] = {
    remedy.AddBarrier: barriers.add_barrier,
    remedy.AssignOnce: selects.assign_once,
    remedy.JoinOperands: conditions.join_operands,
    remedy.ExpandPower: powers.expand_power,
    remedy.MaskRemainder: remainders.mask_remainder,
    remedy.PadArray: padding.pad_array,
    remedy.SelectSign: arithmetic.select_sign,
    remedy.StoreUnderIf: stores.store_under_if,
    remedy.SwapAxes: axes.swap_axes,
    remedy.UseAccurateCall: arithmetic.use_accurate_call,
    remedy.UseFloat32: precision.use_float32,
    remedy.WidenIndex: arithmetic.widen_index,
}
