"""Turns a case into the bytes of a launch's parameters, and says what each load finds in memory."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

from ptxlint.analysis.cases import tables
from ptxlint.analysis.cases.case import Case, Pin, Sizing, is_invented
from ptxlint.analysis.cases.sizes import Sizes, sized
from ptxlint.analysis.cases.uses import Meaning, Use, Uses
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.dependence import FETCHES
from ptxlint.core.gpu import rounded_up
from ptxlint.execute.controls import Source, Table
from ptxlint.inputs.observed import Pointer
from ptxlint.ptx.constants import bits_of_real
from ptxlint.ptx.model import Real
from ptxlint.ptx.opcodes import Kind

ENDLESS_BYTES = 1 << 37
"""An array with no ends is this large, and is passed by its middle."""
_LONGEST_ROW = 80
_PARTNER_DISTANCE = 4
"""Such kernels are launched with every power of two, so some launches find the partner in the same warp."""
_ARRAY_ROTATION = 389
"""Each array starts so much further into its table than the one before, so that no two are equal."""

Reserve = Callable[[Hashable, int], int]
"""Gives the address of the sparse allocation that has this key and this size."""


class _Item(NamedTuple):
    """One result of a load."""

    value: Value
    use: Use
    is_setting: bool
    most_elements: int | None


class Reads:
    """The instructions that read what a case invents, with their items. They are the same in every case."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._uses = kernel.once(Uses)
        self.items: dict[Value, list[_Item]] = {}
        self.arrays: dict[Value, int] = {}
        """A number for the array that each reads."""
        numbers: dict[object, int] = {}
        for access in kernel.accesses:
            if access.kind is Kind.LOAD and access.space not in ("shared", "local"):
                self.arrays[access.value] = numbers.setdefault(kernel.aliasing.identities(access), len(numbers))
                self.items[access.value] = self._items(access.value, is_setting=self._uses.is_setting(access.value))
        for fetch in kernel.values_of(*FETCHES):
            self.items[fetch] = self._items(fetch, is_setting=False)

    def _items(self, load: Value, *, is_setting: bool) -> list[_Item]:
        parts = [user for user in self._kernel.users[load] if user.op == "part"]
        items = []
        for value in sorted(parts, key=lambda part: part.number) or [load]:
            use = self._uses.of(value)
            most_elements = self._uses.most_elements(value) if use.meaning is Meaning.INTEGER else None
            items.append(_Item(value, use, is_setting, most_elements))
        return items


class Inputs:
    def __init__(self, launched: Launched, case: Case, reserve: Reserve) -> None:
        self._launched = launched
        self._kernel = launched.kernel
        self._case = case
        self._reserve = reserve
        self._pins = {pin.value: pin for pin in case.pins}
        self._sizes = self._kernel.once(Sizes)
        self._ordinals: dict[object, int] = {}
        self._tables: dict[object, Table] = {}
        self.numbers: dict[Value, int | float] = {}
        """Of each parameter that the kernel reads, but for pointers, and of each setting that it loads."""
        self.pointers: list[Pointer] = []
        self.parameters = self._parameters()
        self.sources = {load: list(self._sources(load)) for load in self._kernel.once(Reads).items}

    @property
    def identity(self) -> Hashable:
        """Equal for two cases that give a kernel the same inputs at the same addresses."""
        return self.parameters, tuple(map(tuple, self.sources.values()))

    def _parameters(self) -> tuple[bytes, ...]:
        kernel = self._kernel
        declared = {variable.name: bytearray(variable.size) for variable in kernel.function.parameters}
        positions = {name: position for position, name in enumerate(declared)}
        self._fill_indexed_fields(declared)
        for name, parameter in kernel.parameters.items():
            if parameter.role is not Role.SCALAR:
                number = self._launched.arguments.number(parameter, self._open_extent)
                declared[name][:] = _encoded(number or 0, 8 * len(declared[name]))
        read = [value for value in kernel.ssa.parameters if value.name in declared]
        read.sort(key=lambda value: (positions[value.name], value.number, -value.opcode.bits))
        encodings = {value: self._parameter(value, positions[value.name]) for value in read}
        for value, encoded in (encodings | self._dividends()).items():
            if 0 <= value.number <= len(declared[value.name]) - len(encoded):
                declared[value.name][value.number : value.number + len(encoded)] = encoded
        return tuple(map(bytes, declared.values()))

    def _dividends(self) -> dict[Value, bytes]:
        """Raises the open sizes that are divided by others, once those have their numbers."""
        encodings = {}
        for size, number in self._sizes.of_dividends(self.numbers, self._case.sizing).items():
            if size not in self._pins and is_invented(self._launched, size) and size.opcode.bits >= 32:
                factor = 1 if size.number else self._launched.arguments.factor(self._kernel.parameters[size.name])
                self.numbers[size] = rounded_up(number, factor)
                encodings[size] = _encoded(self.numbers[size], size.opcode.bits)
        return encodings

    def _fill_indexed_fields(self, declared: dict[str, bytearray]) -> None:
        """An array in a struct is read at a run-time index. It is taken to reach to the next field that is read."""
        kernel, starts = self._kernel, []
        for access in kernel.accesses:
            variable = kernel.pointers.variable(access.base) if access.space == "param" else None
            if variable and variable.name in declared and access.kind is Kind.LOAD:
                starts.append((max(kernel.addresses.at(access).constant, 0), variable.name, access.value))
        for start, name, load in sorted(starts, key=lambda found: found[0]):
            table = self._table(kernel.once(Reads).items[load][0])
            # Each field starts at its own item, or all of a struct's pointers would be equal.
            first, length = start - start % table.item_bytes, max(len(declared[name]) - start, 0)
            items = table.items * ((first + length) // len(table.items) + 1)
            declared[name][start:] = items[first : first + length]

    def _parameter(self, value: Value, position: int) -> bytes:
        parameter, bits = self._kernel.parameters[value.name], max(value.opcode.bits, 8)
        use = self._kernel.once(Uses).of(value)
        number = None if value.number else self._launched.arguments.number(parameter, self._open_extent)
        if value in self._pins:
            number = self._pins[value].number
        elif parameter.role is Role.DATA or (use.meaning is Meaning.POINTER and parameter.role is Role.SCALAR):
            return _encoded(self._array(parameter, position, value.number), bits)
        if number is None:
            number = self._invented(value, use, (value.name, value.number))
            if isinstance(number, int) and not value.number:
                number = rounded_up(number, self._launched.arguments.factor(parameter))
            self.numbers[value] = number
            return _encoded(number, use.bits) * (bits // use.bits)
        self.numbers[value] = float(number) if value.opcode.is_float else number
        return _encoded(self.numbers[value], bits)

    def _invented(self, value: Value, use: Use, place: object) -> int | float:
        """`place` is equal for the loads of one field."""
        ordinal = self._ordinals.setdefault(place, len(self._ordinals))
        if use.meaning is Meaning.REAL:
            return 0.25 + ordinal % 16 / 16
        if use.meaning is Meaning.DISTANCE:
            return _PARTNER_DISTANCE
        size = self._sizes.of(value, ordinal, self._case.sizing, self._launched.shape)
        if use.meaning is Meaning.SHIFT:
            return size.bit_length() - 1
        return min(size if use.bits > 8 else 1, self._kernel.once(Uses).last_indices.get(value, size))

    def _open_extent(self, axis: Parameter) -> int:
        for pin in self._case.pins:
            if self._kernel.parameters.get(pin.value.name) == axis:
                return int(pin.number)
        extent = self._sizes.of_arrays(self._case.sizing, self._launched.shape)
        return rounded_up(extent, self._launched.arguments.factor(axis))

    def _array(self, parameter: Parameter, position: int, at: int) -> int:
        pointer = next((known for known in self.pointers if known[:2] == (position, at)), None)
        if pointer is None:
            exact = self._exact_extent(parameter) if self._case.has_exact_arrays and not at else None
            size, offset = exact if exact and 0 <= exact[0] <= ENDLESS_BYTES else (ENDLESS_BYTES, ENDLESS_BYTES // 2)
            pointer = Pointer(position, at, self._reserve((position, at), size), offset, size)
            self.pointers.append(pointer)
        return pointer.allocation + pointer.offset

    def _exact_extent(self, parameter: Parameter) -> tuple[int, int] | None:
        """The allocation's size, and where in it the array starts."""
        buffers, arguments = self._launched.launch.buffers, self._launched.arguments
        if parameter.role is not Role.DATA:
            return buffers[parameter.position] if parameter.position < len(buffers) else None
        elements = arguments.number(parameter._replace(role=Role.EXTENT), self._open_extent)
        return (int(elements or 0) * parameter.item_bytes, 0) if parameter.item_bytes else None

    def _sources(self, load: Value) -> Iterator[Source]:
        reads = self._kernel.once(Reads)
        for item in reads.items[load]:
            table = self._table(item)
            rotation = 0 if item.use.meaning is Meaning.ROW_START else _ARRAY_ROTATION * reads.arrays.get(load, 0)
            for _ in range(max(item.value.opcode.bits // 8 // table.item_bytes, 1)):
                yield Source(table, rotation)

    def _table(self, item: _Item) -> Table:
        pin: Pin | None = self._pins.get(item.value)
        if pin is None:
            kind = item if item.is_setting else item[1:]
            if kind not in self._tables:
                self._tables[kind] = self._usual_table(item)
            return self._tables[kind]
        self.numbers[item.value] = pin.number
        encoded = _encoded(pin.number, item.use.bits)
        if pin.is_everywhere:
            return tables.constant(encoded)
        return tables.half_replaced(self._usual_table(item), encoded)

    def _usual_table(self, item: _Item) -> Table:
        (meaning, bits), case = item.use, self._case
        if meaning is Meaning.POINTER:
            return tables.pointers(self._pointees)
        if meaning is Meaning.REAL:
            return tables.shortened(tables.reals(bits, case.real_scale), case.most_values)
        if item.is_setting and item.most_elements is None:
            number = self.numbers[item.value] = self._invented(item.value, item.use, item.value)
            return tables.constant(_encoded(number, bits))
        if meaning is Meaning.FIELDS and case.sizing is Sizing.LARGE:
            return tables.shortened(tables.fields(bits), case.most_values)
        count = min(sized(case.sizing, self._launched.shape[0]), tables.ITEMS, item.most_elements or tables.ITEMS)
        if meaning is Meaning.ROW_START:
            return tables.row_starts(bits, min(count, _LONGEST_ROW))
        count = min(count, case.most_values or count)
        return tables.indices(bits, max(count.bit_length() if meaning is Meaning.SHIFT else count, 1))

    @cached_property
    def _pointees(self) -> int:
        """Where the pointers in memory lead."""
        return self._reserve(None, ENDLESS_BYTES) + ENDLESS_BYTES // 4


def _encoded(number: int | float, bits: int) -> bytes:
    if isinstance(number, float):
        number = bits_of_real(Real(number), f"f{bits}")
    return (number % (1 << bits)).to_bytes(bits // 8, "little")
