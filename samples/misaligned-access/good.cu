// Differences within each run of 1024 samples. The halo is padded to 16 bytes, so every float4 of the tile is aligned.
constexpr int BLOCK = 256, HALO = 4;

extern "C" __global__ void __launch_bounds__(BLOCK) differences(const float4* samples, float* delta)
{
    __shared__ __align__(16) float tile[HALO + 4 * BLOCK];
    int t = threadIdx.x;
    if (t == 0) tile[HALO - 1] = 0.0f;
    *reinterpret_cast<float4*>(&tile[HALO + 4 * t]) = samples[blockIdx.x * BLOCK + t];
    __syncthreads();
    for (int part = 0; part < 4; ++part) {
        int k = part * BLOCK + t;
        delta[blockIdx.x * 4 * BLOCK + k] = tile[HALO + k] - tile[HALO + k - 1];
    }
}
