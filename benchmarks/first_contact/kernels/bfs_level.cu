// Expands one level of a breadth-first search over a graph in CSR form.
extern "C" __global__ void bfs_level(const int* rowStart, const int* neighbours, int* depth, int* changed, int level,
                                     int n)
{
    int vertex = blockIdx.x * blockDim.x + threadIdx.x;
    if (vertex >= n)
        return;
    if (depth[vertex] == level) {
        int end = rowStart[vertex + 1];
        for (int edge = rowStart[vertex]; edge < end; edge++) {
            int other = neighbours[edge];
            if (depth[other] < 0) {
                depth[other] = level + 1;
                *changed = 1;
            }
        }
    }
}
