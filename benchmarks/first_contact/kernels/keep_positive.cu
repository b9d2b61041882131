// Stream compaction with one atomic for each warp.
extern "C" __global__ void keep_positive(const float* input, float* kept, int* count, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int lane = threadIdx.x & 31;
    float value = i < n ? input[i] : 0.0f;
    bool keep = value > 0.0f;
    unsigned votes = __ballot_sync(0xffffffff, keep);
    if (votes == 0)
        return;
    int first = 0;
    if (lane == 0)
        first = atomicAdd(count, __popc(votes));
    first = __shfl_sync(0xffffffff, first, 0);
    if (keep)
        kept[first + __popc(votes & ((1u << lane) - 1))] = value;
}
