"""The change that removes a cause, as data. Each applies at the cause's own position in the source."""

from typing import Literal

from msgspec import Struct

Axis = Literal["x", "y", "z"]


class _Remedy(Struct, frozen=True, tag=True, tag_field="kind"):
    """The tag lets the cache decode a union of these."""


class SwapAxes(_Remedy, frozen=True):
    """Exchange two axes in the kernel's thread and block indices, and in every launch of it."""

    first: Axis = "x"
    second: Axis = "y"


class PadArray(_Remedy, frozen=True):
    """Lengthen the rows of a shared array."""

    array: str
    row_length: int
    padding: int
    """Both count elements."""


class TransposeArray(_Remedy, frozen=True):
    """Store an array with its axes reversed: `order="F"`, or one array a field in place of an array of structs."""

    array: str


class AddBarrier(_Remedy, frozen=True):
    """Insert a barrier before the statement, or before one that holds it."""

    scope: Literal["block", "warp"] = "block"
    all_arrive: bool = True
    """All the threads that it waits for are proved to reach the statement, in this build and this launch."""


class AlignStruct(_Remedy, frozen=True):
    alignment: int
    """In bytes."""
    expression: str = ""
    """What to write in place of the number, if the size of a field may vary: `2 * sizeof(T)`."""


class AddRestrict(_Remedy, frozen=True):
    parameters: tuple[str, ...]


class MakeStatic(_Remedy, frozen=True):
    """Declare a function's tables of constants `static const`, so that no thread makes a copy."""

    arrays: tuple[str, ...]


class UseAccurateCall(_Remedy, frozen=True):
    """Call the accurate function in place of an intrinsic, as `powf` for `__powf`."""

    function: Literal["pow", "log1p", "sin", "cos", "divide"]


class SelectSign(_Remedy, frozen=True):
    """Compute `pow(-1, n)` with a select on the parity of `n`."""


class ExpandPower(_Remedy, frozen=True):
    """Write each power that has a small constant exponent as a product or a root."""

    is_approximate: bool = False
    """The powers are fast ones, which are wrong for a negative base. Otherwise they are only slow."""
    converts_base: bool = False
    """A power converts its base to another type, which a product would not."""
    in_float32: bool = False
    """Only the exponent makes a power of float32 data double, and its result is narrowed again."""


class MaskRemainder(_Remedy, frozen=True):
    """Write `x & (d - 1)` for `x % d`. In this build, `d` is a power of two and the sign of `x` does not matter."""


class UseFloat32(_Remedy, frozen=True):
    """Give the expression's double literals and integer operands the type float32."""

    integers: tuple[str, ...] = ()
    """The parameters that are such integers."""


class StoreUnderIf(_Remedy, frozen=True):
    """Turn `a[i] = c ? x : a[i]` into `if (c) a[i] = x`."""


class JoinOperands(_Remedy, frozen=True):
    """Write `&` for `&&` and `|` for `||`, but not after an operand that may guard the next."""


class AssignOnce(_Remedy, frozen=True):
    """Turn `if (c) a[i] = x; else a[i] = y;` into `a[i] = c ? x : y`."""


class WidenIndex(_Remedy, frozen=True):
    """Convert an operand to 64 bits before the multiplication."""


Remedy = (
    SwapAxes
    | PadArray
    | TransposeArray
    | AddBarrier
    | AlignStruct
    | AddRestrict
    | MakeStatic
    | UseAccurateCall
    | SelectSign
    | ExpandPower
    | MaskRemainder
    | UseFloat32
    | StoreUnderIf
    | JoinOperands
    | AssignOnce
    | WidenIndex
)
