"""A carrier of 1001 cycles in 4096 ticks, sampled when each echo arrives. Whole turns are dropped while still exact."""

import math

from numba import cuda, float32

CYCLES, PERIOD, SENT_AT = 1001, 4096, 1_000_000


@cuda.jit("void(uint16[::1], float32[::1])", fastmath=True)
def carrier(delay, wave):
    i = cuda.grid(1)
    if i < delay.size:
        phase = (SENT_AT + delay[i]) * CYCLES % PERIOD
        wave[i] = math.sin(float32(phase) * float32(2 * math.pi / PERIOD))
