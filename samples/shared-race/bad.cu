// Adds up tiles in reverse. A fast warp overwrites the tile while a slow one still reads it.
constexpr int BLOCK = 256;

extern "C" __global__ void __launch_bounds__(BLOCK) mirrored_sum(const float* in, float* out, int tiles)
{
    __shared__ float tile[BLOCK];
    int t = threadIdx.x;
    const float* own = in + size_t(blockIdx.x) * tiles * BLOCK;
    float sum = 0.0f;
    for (int k = 0; k < tiles; ++k) {
        tile[t] = own[k * BLOCK + t];  // expect: shared-race
        __syncthreads();
        sum += tile[BLOCK - 1 - t];
    }
    out[blockIdx.x * BLOCK + t] = sum;
}

void launch(const float* in, float* out, int blocks, int tiles) { mirrored_sum<<<blocks, BLOCK>>>(in, out, tiles); }
