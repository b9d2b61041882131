// One pass of a merge sort: each thread merges two neighbouring sorted runs.
extern "C" __global__ void merge_runs(const int* src, int* dst, int run, int n)
{
    int start = (blockIdx.x * blockDim.x + threadIdx.x) * 2 * run;
    if (start >= n)
        return;
    int middle = min(start + run, n), end = min(start + 2 * run, n);
    int a = start, b = middle, k = start;
    while (a < middle && b < end) {
        int left = src[a];
        int right = src[b];
        if (left <= right) {
            dst[k++] = left;
            a++;
        } else {
            dst[k++] = right;
            b++;
        }
    }
    while (a < middle)
        dst[k++] = src[a++];
    while (b < end)
        dst[k++] = src[b++];
}
