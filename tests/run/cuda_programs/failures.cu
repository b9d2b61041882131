// Its argument says how it goes wrong.
#include <cuda.h>

#include <cassert>
#include <string>

#include "check.h"

__global__ void store(int* data) { data[threadIdx.x] = 1; }
__global__ void insist(int value) { assert(value > 0); }
__global__ void await(volatile int* latch) {
    while (*latch == 0) {
    }
}

int main(int, char** arguments) {
    const std::string way = arguments[1];
    int* data;
    OK(cudaMalloc(&data, 124));
    store<<<1, way == "overrun" ? 32 : 31>>>(data);
    if (way == "assert") {
        insist<<<1, 1>>>(0);
        OK(cudaGetLastError());
        FAILS(cudaErrorAssert, cudaDeviceSynchronize());
        FAILS(cudaErrorAssert, cudaFree(data));
    } else if (way == "refused") {
        store<<<1, 2048>>>(data);
        FAILS(CUDART_VERSION < 13000 ? cudaErrorInvalidConfiguration : cudaErrorInvalidValue, cudaPeekAtLastError());
        OK(cudaDeviceSynchronize());
    } else if (way == "latch") {
        OK(cudaMallocHost(&data, 4));
        *data = 0;
        await<<<1, 1>>>(data);
        *data = 1;
    } else if (way == "missing") {
        cudaIpcMemHandle_t handle;
        FAILS(cudaErrorNotSupported, cudaIpcGetMemHandle(&handle, data));
        FAILS(CUDA_ERROR_NOT_SUPPORTED, cuInit(0));
    }
    return verdict();
}
