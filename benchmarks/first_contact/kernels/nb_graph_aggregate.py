"""A sparse matrix in CSR form times dense features. Each row of the block takes one node."""

from numba import cuda, float32


@cuda.jit("void(int32[::1], int32[::1], float32[::1], float32[:, ::1], float32[:, ::1])")
def graph_aggregate(indptr, indices, weights, features, out):
    node = cuda.blockIdx.x * cuda.blockDim.y + cuda.threadIdx.y
    if node >= out.shape[0]:
        return
    begin = indptr[node]
    end = indptr[node + 1]
    for f in range(cuda.threadIdx.x, features.shape[1], cuda.blockDim.x):
        total = float32(0)
        for edge in range(begin, end):
            other = indices[edge]
            weight = weights[edge]
            total += weight * features[other, f]
        out[node, f] = total
