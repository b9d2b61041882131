"""Which arguments of a launch from Python do not fit the kernel's parameters?

Numba converts numbers, but takes an array for what a kernel's one signature says. CuPy and PyCUDA do not look at the
kernel. CuPy hands the driver the address of each argument, from which the driver reads as many bytes as the parameter
has, so the low bytes of a wide integer are right. PyCUDA packs all the arguments into one buffer, so one of the wrong
width may move the rest:

    (float* a, int rows, int columns)       a: 0..7     rows: 8..11     columns: 12..15
    (a, np.int64(rows), np.int32(columns))  a: 0..7     rows: 8..15     columns: 16..19
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import permutations
from typing import NamedTuple

from ptxlint.analysis.kernel import Kernel
from ptxlint.core.calls import Call, Convention, Declared, Holder, Passed
from ptxlint.core.gpu import POINTER_BYTES, rounded_up
from ptxlint.ptx.model import Variable

_MOST_REORDERED = 5
_LEAST_ADDRESS = 1 << 24
_PTX_FLOATS = {"f32": "float32", "f64": "float64"}
_NUMBERS = (Holder.PYTHON_NUMBER, Holder.NUMPY_NUMBER)


class Fault(Enum):
    TOO_FEW = auto()
    TOO_MANY = auto()
    OUT_OF_ORDER = auto()
    """The arguments that do not fit would in another order."""
    BARE_NUMBER = auto()
    """PyCUDA refuses Python's own numbers."""
    HOST_ARRAY = auto()
    NUMBER_FOR_POINTER = auto()
    POINTER_FOR_NUMBER = auto()
    OTHER_BITS = auto()
    """The kernel reads the bits of a number as those of another type."""
    TOO_LARGE = auto()
    TOO_NARROW = auto()
    """The high bytes of an integer come from beyond the argument, where they are often zero."""
    MOVES_THE_REST = auto()
    SHORT_ELEMENTS = auto()
    """The kernel takes an array for longer than it is."""
    OTHER_ELEMENTS = auto()
    """An array that only kernels read and write survives this."""
    PACKED_ELEMENTS = auto()
    """Unsigned words are a usual way to reach the bits of any array."""


class Mismatch(NamedTuple):
    fault: Fault
    position: int = 0
    passed: Passed = Passed()
    declared: Declared = Declared()


class _Number(NamedTuple):
    kind: str
    """`int`, `uint`, `float` or `complex`."""
    bytes: int

    @property
    def is_whole(self) -> bool:
        return self.kind in ("int", "uint")


def mismatches(kernel: Kernel, call: Call) -> Iterator[Mismatch]:
    """Where the count is wrong, the arguments' positions are too, so that is all that is said."""
    if call.convention is Convention.NUMBA:
        yield from _against_signature(kernel.declared_types, call.arguments)
        return
    variables = kernel.function.parameters
    types = _declared_types(kernel)
    is_packed = call.convention is not Convention.CUPY
    if len(call.arguments) != len(variables):
        if not (is_packed and _may_be_packed_otherwise(call, variables)):
            yield Mismatch(Fault.TOO_FEW if len(call.arguments) < len(variables) else Fault.TOO_MANY)
        return
    if call.convention is Convention.PYCUDA_PREPARED:
        return
    used = {value.name for user in kernel.ssa.values for value in (user, *user.args) if value.op == "param"}

    def fault_of(passed: Passed, position: int) -> Fault | None:
        declared = types[position]
        fault = _refusal(passed, is_packed)
        if fault is None and variables[position].name in used:
            fault = _of_pointer(passed, declared) if declared.is_pointer else _of_number(passed, declared, is_packed)
        if is_packed and fault in (None, Fault.TOO_NARROW) and _moves_the_rest(passed, position, variables):
            return Fault.MOVES_THE_REST
        return fault

    found = [
        Mismatch(fault, position, passed, types[position])
        for position, passed in enumerate(call.arguments)
        if (fault := fault_of(passed, position))
    ]
    positions = [mismatch.position for mismatch in found]
    orders = permutations(mismatch.passed for mismatch in found) if 1 < len(found) <= _MOST_REORDERED else ()
    if any(not any(map(fault_of, order, positions)) for order in orders):
        found = [found[0]._replace(fault=Fault.OUT_OF_ORDER)]
    yield from found


def _against_signature(types: Sequence[Declared], arguments: Sequence[Passed]) -> Iterator[Mismatch]:
    if len(arguments) != len(types):
        yield Mismatch(Fault.TOO_FEW if len(arguments) < len(types) else Fault.TOO_MANY)
        return
    for position, (passed, declared) in enumerate(zip(arguments, types, strict=True)):
        is_array = passed.holder in (Holder.HOST_ARRAY, Holder.DEVICE_ARRAY, Holder.TYPED)
        given, wanted = _number(passed.dtype), _number(declared.dtype)
        if not (is_array and declared.is_pointer and given and wanted):
            continue
        is_same_kind = given.kind == wanted.kind or (given.is_whole and wanted.is_whole)
        if not is_same_kind or given.bytes != wanted.bytes:
            yield Mismatch(Fault.OTHER_ELEMENTS, position, passed, declared)


def _declared_types(kernel: Kernel) -> list[Declared]:
    """Where the source does not give a parameter's type, the PTX still tells a float."""
    variables = kernel.function.parameters
    written = kernel.declared_types if len(kernel.declared_types) == len(variables) else [Declared()] * len(variables)
    types = []
    for declared, variable in zip(written, variables, strict=True):
        number = _number(declared.dtype)
        size = POINTER_BYTES if declared.is_pointer else number.bytes if number else 0
        if size != variable.size:
            dtype = _PTX_FLOATS.get(variable.type, "")
            declared = Declared(declared.spelling or {"float32": "float", "float64": "double"}.get(dtype, ""), dtype)
        types.append(declared)
    return types


def _may_be_packed_otherwise(call: Call, variables: Sequence[Variable]) -> bool:
    """In one buffer, several arguments may fill a struct, and an array's bytes may fill several parameters."""
    return any(variable.extents for variable in variables) or any(
        passed.holder is Holder.HOST_ARRAY or passed.dtype.startswith("complex") for passed in call.arguments
    )


def _refusal(passed: Passed, is_packed: bool) -> Fault | None:
    """Returns what the library itself raises TypeError for, whatever the parameter is."""
    if is_packed:
        return Fault.BARE_NUMBER if passed.holder is Holder.PYTHON_NUMBER else None
    return Fault.HOST_ARRAY if passed.holder is Holder.HOST_ARRAY and passed.elements not in (None, 1) else None


def _of_pointer(passed: Passed, declared: Declared) -> Fault | None:
    given = _number(passed.dtype)
    may_be_address = given is None or (given.is_whole and given.bytes == POINTER_BYTES)
    if passed.holder is Holder.HOST_ARRAY:
        # An array of one element is passed by value.
        return None if may_be_address and passed.elements in (None, 1) else Fault.HOST_ARRAY
    if passed.holder in _NUMBERS:
        is_no_address = not may_be_address or (passed.number is not None and abs(passed.number) < _LEAST_ADDRESS)
        return Fault.NUMBER_FOR_POINTER if is_no_address and passed.number != 0 else None
    if passed.holder is Holder.DEVICE_ARRAY or (passed.holder is Holder.TYPED and not may_be_address):
        return _of_elements(passed, declared)
    return None


def _of_elements(passed: Passed, declared: Declared) -> Fault | None:
    given, wanted = _as_real(_number(passed.dtype)), _as_real(_number(declared.dtype))
    if given is None or wanted is None or declared.is_cast or 1 in (given.bytes, wanted.bytes):
        return None
    is_same_kind = given.is_whole == wanted.is_whole
    is_wide_counter = given.is_whole and given.bytes > wanted.bytes and passed.elements == 1
    if is_same_kind and (given.bytes == wanted.bytes or is_wide_counter):
        return None
    is_a_default = passed.dtype in ("float64", "int64") and given.bytes > wanted.bytes
    if "uint" in (given.kind, wanted.kind) and not is_a_default:
        return Fault.PACKED_ELEMENTS
    return Fault.SHORT_ELEMENTS if is_same_kind and given.bytes < wanted.bytes else Fault.OTHER_ELEMENTS


def _of_number(passed: Passed, declared: Declared, is_packed: bool) -> Fault | None:
    given, wanted = _number(passed.dtype), _number(declared.dtype)
    if wanted is None:
        return None
    if passed.holder is Holder.DEVICE_ARRAY:
        return None if wanted.is_whole and wanted.bytes == POINTER_BYTES else Fault.POINTER_FOR_NUMBER
    if given is None or passed.holder is Holder.UNKNOWN or given == wanted:
        return None
    is_python_bool = passed.holder is Holder.PYTHON_NUMBER and passed.dtype == "boolean"
    is_zero = passed.number == 0 and given.bytes >= wanted.bytes
    if is_zero or (is_python_bool and wanted.is_whole) or _are_bits_of_a_half(given, wanted):
        return None
    if not (given.is_whole and wanted.is_whole):
        is_first_part = given.kind == "complex" and _as_real(given) == wanted
        return None if is_first_part else Fault.OTHER_BITS
    if given.bytes < wanted.bytes:
        return Fault.TOO_NARROW
    bits = 8 * wanted.bytes
    is_too_large = passed.number is not None and not -(1 << bits - 1) <= passed.number < 1 << bits
    return Fault.TOO_LARGE if is_too_large else None


def _are_bits_of_a_half(given: _Number, wanted: _Number) -> bool:
    return given == _Number("uint", 2) and wanted == _Number("float", 2)


def _moves_the_rest(passed: Passed, position: int, variables: Sequence[Variable]) -> bool:
    """True if the argument, or the next one, starts elsewhere than its parameter. Padding may make up for a width."""
    given = _number(passed.dtype)
    if passed.holder not in (Holder.NUMPY_NUMBER, Holder.TYPED) or given is None or not given.is_whole:
        return False
    own = variables[position]
    if own.extents or (passed.holder is Holder.TYPED and own.size == POINTER_BYTES):
        return False
    end = 0
    for variable in variables[:position]:
        end = rounded_up(end, variable.alignment) + variable.size
    start = rounded_up(end, own.alignment)
    if rounded_up(end, given.bytes) != start:
        return True
    following = variables[position + 1 : position + 2]
    return any(
        rounded_up(start + given.bytes, later.alignment) != rounded_up(start + own.size, later.alignment)
        for later in following
    )


def _number(dtype: str) -> _Number | None:
    kind = dtype.rstrip("0123456789")
    if kind in ("int", "uint", "float", "complex") and kind != dtype:
        return _Number(kind, int(dtype.removeprefix(kind)) // 8)
    return _Number("uint", 1) if dtype == "boolean" else None


def _as_real(number: _Number | None) -> _Number | None:
    """An array of complex numbers is also one of their parts."""
    return _Number("float", number.bytes // 2) if number and number.kind == "complex" else number
