// Doubles 16 million numbers, in blocks of 256 threads.
constexpr int COUNT = 1 << 24, BLOCK = 256;

extern "C" __global__ void twice(float* x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 2.0f; }

int main()
{
    float* x;
    cudaMalloc(&x, COUNT * sizeof(float));
    twice<<<COUNT / BLOCK, BLOCK>>>(x);
    return cudaDeviceSynchronize() != cudaSuccess;
}
