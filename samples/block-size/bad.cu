// Doubles 16 million numbers, in blocks of 8 threads.
constexpr int COUNT = 1 << 24, BLOCK = 8;

extern "C" __global__ void twice(float* x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 2.0f; }

int main()
{
    float* x;
    cudaMalloc(&x, COUNT * sizeof(float));
    twice<<<COUNT / BLOCK, BLOCK>>>(x);  // expect: block-size
    return cudaDeviceSynchronize() != cudaSuccess;
}
