"""A weighted histogram of events over bins of uneven width."""

from numba import cuda


@cuda.jit(device=True)
def find_bin(edges, value):
    low, high = 0, edges.size - 1
    while high - low > 1:
        middle = (low + high) // 2
        if value < edges[middle]:
            high = middle
        else:
            low = middle
    return low


@cuda.jit("void(float64[:, ::1], float64[::1], float64[::1])")
def event_histogram(events, edges, totals):
    for e in range(cuda.grid(1), events.shape[0], cuda.gridsize(1)):
        energy = events[e, 0]
        if edges[0] <= energy < edges[-1]:
            weight = events[e, 4]
            where = find_bin(edges, energy)
            cuda.atomic.add(totals, where, weight)
