// Transposes a batch of 32 x 32 matrices, one a block. One float of padding spreads a column over all 32 banks.
extern "C" __global__ void __launch_bounds__(256) transpose(const float* batch, float* flipped)
{
    __shared__ float tile[32][33];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32, first = blockIdx.x * 32 * 32;
    for (int k = 0; k < 32; k += 8) tile[warp + k][lane] = batch[first + (warp + k) * 32 + lane];
    __syncthreads();
    for (int k = 0; k < 32; k += 8)
        flipped[first + (warp + k) * 32 + lane] = tile[lane][warp + k];
}
