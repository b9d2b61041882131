// Brightens an image. A block has 256 threads.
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
    dim3 block(32, 8), grid(width / block.x, height / block.y);
    brighten<<<grid, block>>>(image, width);
    cudaError_t status = cudaGetLastError();
    puts(cudaGetErrorString(status));
    return status != cudaSuccess;
}
