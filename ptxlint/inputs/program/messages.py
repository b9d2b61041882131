"""The framing of what a program's stand-in device and `ptxlint run` say to each other. `host.py` has the meanings.

A message is a list of byte strings. It is sent as their count, their sizes and then their bytes. Numbers are 64-bit
integers in this machine's byte order. `runtime/native/channel.cpp` is the other end.
"""

import struct
from collections.abc import Sequence
from itertools import accumulate, pairwise

Message = Sequence[bytes]
_NUMBER_BYTES = 8


def packed(*numbers: int) -> bytes:
    return struct.pack(f"{len(numbers)}q", *numbers)


def unpacked(data: bytes | bytearray) -> tuple[int, ...]:
    return struct.unpack(f"{len(data) // _NUMBER_BYTES}q", data)


def framed(message: Message) -> bytes:
    return b"".join([packed(len(message), *map(len, message)), *message])


def take_message(received: bytearray) -> Message | None:
    """Removes the first message. None if it has not all come yet."""
    if len(received) < _NUMBER_BYTES:
        return None
    (count,) = unpacked(received[:_NUMBER_BYTES])
    head = _NUMBER_BYTES * (1 + count)
    if len(received) < head:
        return None
    ends = list(accumulate(unpacked(received[_NUMBER_BYTES:head]), initial=head))
    if len(received) < ends[-1]:
        return None
    message = [bytes(received[start:end]) for start, end in pairwise(ends)]
    del received[: ends[-1]]
    return message
