// Counts the values of each of two batches. Nothing clears the counts, so the second batch starts from the first's.
#include <cstdio>

constexpr int BINS = 64, SIZE = 4096;

extern "C" __global__ void histogram(const int* values, int* counts, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&counts[values[i]], 1);  // expect: uninitialized-global
}

int main()
{
    static int host[SIZE];
    for (int i = 0; i < SIZE; ++i) host[i] = i % BINS;
    int *values, wrong = 0;
    cudaMalloc(&values, sizeof host);
    cudaMemcpy(values, host, sizeof host, cudaMemcpyHostToDevice);
    for (int batch = 0; batch < 2; ++batch) {
        int *counts, result[BINS];
        cudaMalloc(&counts, sizeof result);
        histogram<<<SIZE / 256, 256>>>(values, counts, SIZE);
        cudaMemcpy(result, counts, sizeof result, cudaMemcpyDeviceToHost);
        cudaFree(counts);
        for (int count : result) wrong += count != SIZE / BINS;
    }
    printf("%d of %d counts are wrong\n", wrong, 2 * BINS);
    return wrong != 0;
}
