__global__ void clear(float* a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= n) a[i] = 0;
}

void start(float* a, int n) { clear<<<(n + 127) / 128, 128>>>(a, n); }

void start_elsewhere(float* a, int n) { clear<<<(n + 63) / 64, 64>>>(a, n); }
