"""What went into a value of the dry run, besides the code and what is known of the launch.

A taint is a set of these bits, one set for all threads. They are plain ints because every instruction combines them.
"""

PARAMETER = 1
"""A made-up parameter, or a made-up size of the grid."""
BLOCK = 2
"""The block's index."""
DATA = 4
"""Anything loaded from global or constant memory, or given by an atomic."""
UNKNOWN = 8
"""An instruction that is not modelled, or rounds of a loop that were left out. The value is arbitrary."""
POINTER = 16
"""Where an array of the caller's lies. Each is given a round address of its own, far from the others."""
SCALED = 32
"""Something that differs within a warp was multiplied by a made-up or loaded number."""
BOUND = 64
"""A made-up parameter was tested, other than by a tail guard such as `i < n`, which holds in every full block."""
OWN_DATA = 2048
"""Data that is not the same for the whole block, though it may be for each warp."""

# The rest say why the lanes of a warp differ. A comparison drops them if its operands are equal across each warp.
LOADED = 128
"""Each lane loaded its own, and it is computed from that."""
CHOSEN = 256
"""Each lane's data chose it from other values, or chose when to leave the loop that made it."""
SMOOTH = 512
"""It is a floating-point function of the thread's index."""
ATOMIC = 1024
"""An atomic or a volatile load of global memory gave it."""

LANE_DATA = LOADED | CHOSEN
PER_LANE = LANE_DATA | SMOOTH | ATOMIC
MADE_UP = PARAMETER | DATA | UNKNOWN


def as_choice(taint: int) -> int:
    """What a condition with this taint gives to the value that it selects."""
    return taint & ~(LOADED | SCALED) | (CHOSEN if taint & LOADED else 0)
