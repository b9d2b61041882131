// A histogram of bytes, counted in shared memory and merged at the end.
extern "C" __global__ void byte_histogram(const uchar4* data, unsigned* histogram, int words)
{
    __shared__ unsigned bins[256];
    for (int b = threadIdx.x; b < 256; b += blockDim.x)
        bins[b] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < words; i += gridDim.x * blockDim.x) {
        uchar4 word = data[i];
        atomicAdd(&bins[word.x], 1u);
        atomicAdd(&bins[word.y], 1u);
        atomicAdd(&bins[word.z], 1u);
        atomicAdd(&bins[word.w], 1u);
    }
    __syncthreads();
    for (int b = threadIdx.x; b < 256; b += blockDim.x) {
        unsigned count = bins[b];
        atomicAdd(&histogram[b], count);
    }
}
