// Marks the start of each row of a 3 GB table. The row's offset is computed in 64 bits.
#include <cstdio>

extern "C" __global__ void mark_rows(unsigned char* table, int width)
{
    int row = blockIdx.x;
    size_t start = size_t(row) * width;
    table[start + threadIdx.x] = 1;
}

int main()
{
    const int rows = 3072, width = 1 << 20;
    unsigned char *table, last = 0;
    cudaMalloc(&table, size_t(rows) * width);
    mark_rows<<<rows, 256>>>(table, width);
    cudaError_t status = cudaMemcpy(&last, table + size_t(rows - 1) * width, 1, cudaMemcpyDeviceToHost);
    puts(cudaGetErrorString(status));
    return last != 1;
}
