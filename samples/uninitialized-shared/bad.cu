// Sums each run of 256 values. In the last block, the threads past the end store nothing.
constexpr int BLOCK = 256;

extern "C" __global__ void __launch_bounds__(BLOCK) run_sums(const float* in, float* out, int n)
{
    __shared__ float partial[BLOCK];
    int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
    if (i < n) partial[t] = in[i];
    __syncthreads();
    for (int half = BLOCK / 2; half > 0; half /= 2) {
        if (t < half) partial[t] += partial[t + half];  // expect: uninitialized-shared
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = partial[0];
}

void launch(const float* in, float* out, int n) { run_sums<<<(n + BLOCK - 1) / BLOCK, BLOCK>>>(in, out, n); }
