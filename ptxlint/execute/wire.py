"""The bytes for the executor: 32-bit words, and texts that begin with their length. `native/wire.h` reads them."""

from array import array
from enum import IntEnum
from typing import NamedTuple


class Base(IntEnum):
    """What an address is counted from. Only the executor knows where these lie."""

    ZERO = 0
    VARIABLE = 1
    FUNCTION = 2
    SHARED = 3
    PARAMETERS = 4


class Constant(NamedTuple):
    """A number, or the address of the variable or function `number` and some bytes."""

    value: int
    base: Base = Base.ZERO
    number: int = 0

    def plus(self, offset: int) -> "Constant":
        return self._replace(value=self.value + offset)


class Wire:
    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def words(self, *words: int) -> None:
        """Raises OverflowError for one that does not fit."""
        self._parts.append(array("I", words).tobytes())

    def wide(self, number: int) -> None:
        self.words(number & 0xFFFFFFFF, number >> 32 & 0xFFFFFFFF)

    def text(self, text: str | bytes) -> None:
        encoded = text.encode() if isinstance(text, str) else text
        self.words(len(encoded))
        self._parts.append(encoded)

    def constant(self, constant: Constant) -> None:
        self.words(constant.base, constant.number)
        self.wide(constant.value)

    def __bytes__(self) -> bytes:
        return b"".join(self._parts)
