"""The bits of a literal, which depend on the type that it is used as."""

import math
import struct

from ptxlint.ptx.model import Real


def bits_of_real(real: Real, type: str) -> int:
    """A hexadecimal literal keeps its pattern, unless the type is the other of `f32` and `f64`."""
    if real.bits and (real.bits, type) not in ((32, "f64"), (64, "f32")):
        return real.pattern
    format = "<d" if type.endswith("64") else "<e" if type == "f16" else "<f"
    try:
        return int.from_bytes(struct.pack(format, real.value), "little")
    except OverflowError:
        return int.from_bytes(struct.pack(format, math.copysign(math.inf, real.value)), "little")
