// Brightens an image. A block of 64 x 64 has 4,096 threads, so the launch fails.
#include <cstdio>

extern "C" __global__ void brighten(float* image, int width)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    image[y * width + x] += 1.0f;
}

int main()
{
    const int width = 512, height = 256;
    float* image;
    cudaMalloc(&image, width * height * sizeof(float));
    dim3 block(64, 64), grid(width / block.x, height / block.y);
    brighten<<<grid, block>>>(image, width);  // expect: launch-limit
    cudaError_t status = cudaGetLastError();
    puts(cudaGetErrorString(status));
    return status != cudaSuccess;
}
