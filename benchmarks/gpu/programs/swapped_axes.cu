// Thread x picks the row, so neighbouring lanes are a row apart. Prints the share of wrong outputs, and microseconds.
#include <algorithm>
#include <cstdio>
#include <vector>

__global__ void ramp(const float* in, float* out, int rows, int columns)
{
    size_t row = blockIdx.x * blockDim.x + threadIdx.x;
    size_t column = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && column < columns) out[row * columns + column] = in[row * columns + column] + row;
}

int main()
{
    const int rows = 6001, columns = 10007, n = rows * columns, launches = 31;
    std::vector<float> host(n), times(launches);
    for (int i = 0; i < n; ++i) host[i] = i % 1013;
    float *in, *out;
    cudaMalloc(&in, n * sizeof(float));
    cudaMalloc(&out, n * sizeof(float));
    cudaMemcpy(in, host.data(), n * sizeof(float), cudaMemcpyHostToDevice);
    cudaEvent_t start, stop;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);

    dim3 block(16, 32);
    dim3 grid((rows + block.x - 1) / block.x, (columns + block.y - 1) / block.y);
    for (float& time : times) {
        cudaEventRecord(start);
        ramp<<<grid, block>>>(in, out, rows, columns);
        cudaEventRecord(stop);
        cudaEventSynchronize(stop);
        cudaEventElapsedTime(&time, start, stop);
    }

    if (cudaMemcpy(host.data(), out, n * sizeof(float), cudaMemcpyDeviceToHost)) return 1;
    int wrong = 0;
    for (int i = 0; i < n; ++i) wrong += host[i] != i % 1013 + i / columns;
    std::sort(times.begin(), times.end());
    printf("%g %g\n", double(wrong) / n, 1000 * times[launches / 2]);
}
