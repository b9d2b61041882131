// A work-efficient exclusive scan of 512 integers in each block.
constexpr int SPAN = 512;

extern "C" __global__ void tree_scan(const int* input, int* out, int* totals)
{
    __shared__ int tree[SPAN];
    int t = threadIdx.x;
    int base = blockIdx.x * SPAN;
    tree[t] = input[base + t];
    tree[t + SPAN / 2] = input[base + t + SPAN / 2];
    for (int gap = 1; gap < SPAN; gap <<= 1) {
        __syncthreads();
        int right = (t + 1) * 2 * gap - 1;
        if (right < SPAN)
            tree[right] += tree[right - gap];
    }
    if (t == 0) {
        totals[blockIdx.x] = tree[SPAN - 1];
        tree[SPAN - 1] = 0;
    }
    for (int gap = SPAN / 2; gap > 0; gap >>= 1) {
        __syncthreads();
        int right = (t + 1) * 2 * gap - 1;
        if (right < SPAN) {
            int left = tree[right - gap];
            tree[right - gap] = tree[right];
            tree[right] += left;
        }
    }
    __syncthreads();
    out[base + t] = tree[t];
    out[base + t + SPAN / 2] = tree[t + SPAN / 2];
}
