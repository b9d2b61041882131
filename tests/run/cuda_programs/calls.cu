// The runtime's calls, with the results that they have on a GPU. It passes there too.
#include <cstring>
#include <thread>

#include "check.h"

constexpr auto kToDevice = cudaMemcpyHostToDevice;
constexpr auto kToHost = cudaMemcpyDeviceToHost;
constexpr auto kInvalid = cudaErrorInvalidValue;

__device__ int table[4] = {1, 2, 3, 4};
__constant__ int factor;
__managed__ int counter = 40;

struct Pair {
    char step;
    double start;
};

__global__ void add(int* data, int amount) { data[threadIdx.x] += amount; }
__global__ void count_from(char unused, Pair pair, int* data) { data[threadIdx.x] = pair.start + pair.step * threadIdx.x; }
__global__ void use_symbols() { counter += table[1] *= factor; }
__global__ void use_shared(int* data) {
    extern __shared__ int words[];
    words[15000] = 7;
    __syncthreads();
    data[0] = *(volatile int*)&words[15000];
}
__global__ void sample(cudaTextureObject_t texture, float* result) { *result = tex2D<float>(texture, 1.0f, 1.5f); }
__global__ void fetch(cudaTextureObject_t texture, int* result) { *result = tex1Dfetch<int>(texture, 3); }
__global__ void paint(cudaSurfaceObject_t surface) { surf2Dwrite(9.0f, surface, 4, 0); }

template <class T> T read(const T* device) {
    T value{};
    OK(cudaMemcpy(&value, device, sizeof value, kToHost));
    return value;
}

int* zeros() {
    int* data;
    OK(cudaMalloc(&data, 128));
    OK(cudaMemset(data, 0, 128));
    return data;
}

int attribute(cudaDeviceAttr name) {
    int value = -1;
    OK(cudaDeviceGetAttribute(&value, name, 0));
    return value;
}

void device_properties() {
    cudaDeviceProp properties[2];
    std::memset(properties, 0x55, sizeof properties);
    OK(cudaGetDeviceProperties(properties, 0));
    const cudaDeviceProp& gpu = properties[0];
    EQUAL(properties[1].name[0], 0x55);
    EQUAL(gpu.warpSize, 32);
    EQUAL(gpu.major, 9);
    EQUAL(gpu.maxGridSize[2], 65535);
    EQUAL(gpu.totalConstMem, 65536);
    EQUAL(gpu.multiProcessorCount, attribute(cudaDevAttrMultiProcessorCount));
    EQUAL(gpu.maxSurface3D[2], attribute(cudaDevAttrMaxSurface3DDepth));
    EQUAL(gpu.l2CacheSize, attribute(cudaDevAttrL2CacheSize));
    EQUAL(gpu.sharedMemPerBlockOptin, 227 * 1024);
    EQUAL(gpu.reservedSharedMemPerBlock, 1024);
    EQUAL(gpu.memoryPoolsSupported, 1);
    FAILS(cudaErrorInvalidDevice, cudaSetDevice(99));
    int version;
    OK(cudaRuntimeGetVersion(&version));
    EQUAL(version / 1000, CUDART_VERSION / 1000);
}

void launches() {
    int* data = zeros();
    count_from<<<1, 32>>>('x', Pair{2, 100}, data);
    int amount = 5;
    void* arguments[] = {&data, &amount};
    OK(cudaLaunchKernel((void*)add, 1, 32, arguments));
    OK(cudaLaunchCooperativeKernel((void*)add, 1, 32, arguments));
    cudaLaunchConfig_t configuration{1, 32};
    OK(cudaLaunchKernelEx(&configuration, add, data, 1000));
    EQUAL(read(data + 31), 1172);

    cudaFuncAttributes attributes;
    OK(cudaFuncSetAttribute(use_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 << 10));
    OK(cudaFuncGetAttributes(&attributes, use_shared));
    EQUAL(attributes.maxDynamicSharedSizeBytes, 100 << 10);
    EQUAL(attributes.maxThreadsPerBlock, 1024);
    use_shared<<<1, 1, 100 << 10>>>(data);
    EQUAL(read(data), 7);
    int blocks, threads;
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, use_shared, 64, 100 << 10));
    EQUAL(blocks, 2);
    OK(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, add));
    EQUAL(threads, 1024);
}

void symbols() {
    const int three = 3;
    OK(cudaMemcpyToSymbol(factor, &three, sizeof three));
    ++counter;
    use_symbols<<<1, 1>>>();
    int value;
    OK(cudaMemcpyFromSymbol(&value, table, sizeof value, 4));
    EQUAL(value, 6);
    EQUAL(counter, 47);
    OK(cudaMemcpyFromSymbol(&value, counter, sizeof value));
    EQUAL(value, 47);
    FAILS(kInvalid, cudaMemcpyToSymbol(table, &three, 4, 16));
    FAILS(cudaErrorInvalidSymbol, cudaMemcpyToSymbol(value, &three, 4));
}

void kinds_of_memory() {
    int *device = zeros(), *pinned, *managed;
    alignas(4096) static int registered[1024];
    int pageable[64] = {};
    OK(cudaMallocHost(&pinned, 128));
    OK(cudaMallocManaged(&managed, 128));
    OK(cudaHostRegister(registered, sizeof registered, 0));
    FAILS(cudaErrorHostMemoryAlreadyRegistered, cudaHostRegister(registered, 4, 0));
    for (int* data : {pinned, managed, registered}) {
        *data = 1;
        add<<<1, 1>>>(data, 2);
        OK(cudaDeviceSynchronize());
        EQUAL(*data, 3);
    }
    int* by_type[] = {pageable, pinned, device, managed};
    for (int type = 0; type < 4; ++type) {
        cudaPointerAttributes attributes;
        OK(cudaPointerGetAttributes(&attributes, by_type[type] + 1));
        EQUAL(attributes.type, type);
    }
    FAILS(kInvalid, cudaMemcpy(device, pageable, 132, kToDevice));
    FAILS(kInvalid, cudaMemcpy(pageable, device, 4, kToDevice));
    OK(cudaMemcpy(device, pinned, 4, kToHost));
    FAILS(kInvalid, cudaMemset(device + 1, 0, 128));
    FAILS(kInvalid, cudaMemset(pageable, 0, 4));
    FAILS(kInvalid, cudaFree(pinned));
    FAILS(kInvalid, cudaFree(device + 1));
    OK(cudaFree(device));
    FAILS(kInvalid, cudaFree(device));
    OK(cudaFreeHost(pinned));
    OK(cudaHostUnregister(registered));
    OK(cudaMalloc(&device, 0));
    EQUAL(device == nullptr, true);

    cudaMemPool_t pool;
    unsigned long long used;
    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    OK(cudaMallocAsync(&device, 4096, 0));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    EQUAL(used, 4096);
    OK(cudaFreeAsync(device, 0));
    OK(cudaDeviceSynchronize());
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    EQUAL(used, 0);
}

void pitched_memory() {
    char host[2][3][4] = {{"abc", "def", "ghi"}, {"jkl", "mno", "pqr"}};
    cudaPitchedPtr device;
    OK(cudaMalloc3D(&device, {4, 3, 2}));
    EQUAL(device.pitch, 512);
    cudaMemcpy3DParms copy{};
    copy.srcPtr = {host, 4, 4, 3};
    copy.dstPtr = device;
    copy.extent = {4, 3, 2};
    copy.kind = kToDevice;
    OK(cudaMemcpy3D(&copy));
    OK(cudaMemset3D(device, '-', {1, 2, 2}));
    char back[13] = {};
    OK(cudaMemcpy2D(back, 2, device.ptr, device.pitch, 2, 6, kToHost));
    EQUAL(std::strcmp(back, "-b-egh-k-npq"), 0);
    FAILS(cudaErrorInvalidPitchValue, cudaMemcpy2D(back, 2, device.ptr, device.pitch, 4, 2, kToHost));
    FAILS(kInvalid, cudaMemset2D(device.ptr, device.pitch, 0, 4, 7));
}

void textures() {
    float texels[2][2] = {{1, 2}, {10, 20}};
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaArray_t array;
    OK(cudaMallocArray(&array, &format, 2, 2, cudaArraySurfaceLoadStore));
    OK(cudaMemcpy2DToArray(array, 0, 0, texels, 8, 8, 2, kToDevice));
    FAILS(kInvalid, cudaMemcpy2DToArray(array, 4, 0, texels, 8, 8, 1, kToDevice));
    cudaResourceDesc resource{};
    resource.res.array.array = array;
    cudaTextureDesc description{};
    description.filterMode = cudaFilterModeLinear;
    cudaTextureObject_t texture;
    cudaSurfaceObject_t surface;
    OK(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
    OK(cudaCreateSurfaceObject(&surface, &resource));
    int* result = zeros();
    sample<<<1, 1>>>(texture, (float*)result);
    EQUAL(read((float*)result), 15);
    paint<<<1, 1>>>(surface);
    OK(cudaMemcpy2DFromArray(texels, 8, array, 0, 0, 8, 2, kToHost));
    EQUAL(texels[0][1], 9);
    OK(cudaDestroyTextureObject(texture));
    OK(cudaFreeArray(array));

    int* numbers = zeros();
    count_from<<<1, 32>>>('x', Pair{1, 50}, numbers);
    resource.resType = cudaResourceTypeLinear;
    resource.res.linear = {numbers, cudaCreateChannelDesc<int>(), 128};
    description = {};
    OK(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
    fetch<<<1, 1>>>(texture, result);
    EQUAL(read(result), 53);
}

void increment(void* number) { ++*static_cast<int*>(number); }

void streams_and_events() {
    int* data = zeros();
    cudaStream_t stream;
    cudaEvent_t start, end;
    OK(cudaStreamCreateWithPriority(&stream, cudaStreamDefault, -1));
    OK(cudaEventCreate(&start));
    OK(cudaEventCreate(&end));
    float milliseconds;
    FAILS(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&milliseconds, start, end));
    int calls = 0;
    OK(cudaEventRecord(start, stream));
    std::thread([&] { add<<<1, 1, 0, stream>>>(data, 1); }).join();
    OK(cudaLaunchHostFunc(stream, increment, &calls));
    OK(cudaEventRecord(end, stream));
    OK(cudaEventSynchronize(end));
    OK(cudaEventElapsedTime(&milliseconds, start, end));
    EQUAL(milliseconds > 0, true);
    std::printf("took %.9f ms\n", milliseconds);
    EQUAL(calls + read(data), 2);
    OK(cudaStreamDestroy(stream));
}

void captures() {
    int *data = zeros(), *scratch;
    cudaStream_t stream, branch;
    cudaEvent_t fork, join;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamCreate(&branch));
    OK(cudaEventCreate(&fork));
    OK(cudaEventCreate(&join));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&scratch, 4, stream));
    OK(cudaEventRecord(fork, stream));
    OK(cudaStreamWaitEvent(branch, fork));
    OK(cudaMemcpyAsync(scratch, data, 4, cudaMemcpyDefault, branch));
    add<<<1, 1, 0, branch>>>(scratch, 10);
    OK(cudaEventRecord(join, branch));
    OK(cudaStreamWaitEvent(stream, join));
    OK(cudaMemcpyAsync(data, scratch, 4, cudaMemcpyDefault, stream));
    OK(cudaFreeAsync(scratch, stream));
    OK(cudaStreamEndCapture(stream, &graph));
    size_t count;
    OK(cudaGraphGetNodes(graph, nullptr, &count));
    EQUAL(count, 5);
    EQUAL(read(data), 0);
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphDestroy(graph));
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaStreamSynchronize(stream));
    EQUAL(read(data), 20);

    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    FAILS(cudaErrorStreamCaptureUnsupported, cudaStreamSynchronize(stream));
    FAILS(cudaErrorStreamCaptureInvalidated, cudaStreamEndCapture(stream, &graph));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaEventRecord(fork, stream));
    OK(cudaStreamWaitEvent(branch, fork));
    add<<<1, 1, 0, branch>>>(data, 1);
    FAILS(cudaErrorStreamCaptureUnjoined, cudaStreamEndCapture(stream, &graph));
}

void graphs() {
    int* data = zeros();
    int amount = 1;
    void* arguments[] = {&data, &amount};
    cudaKernelNodeParams launch{(void*)add, 1, 1, 0, arguments};
    cudaMemsetParams fill{data, 0, 0x1234, 4, 1, 1};
    cudaGraph_t graph;
    cudaGraphNode_t kernel, memset;
    cudaGraphExec_t executable;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
    OK(cudaGraphAddMemsetNode(&memset, graph, nullptr, 0, &fill));
#if CUDART_VERSION < 13000
    OK(cudaGraphAddDependencies(graph, &memset, &kernel, 1));
#else
    OK(cudaGraphAddDependencies(graph, &memset, &kernel, nullptr, 1));
#endif
    OK(cudaGraphInstantiate(&executable, graph));
    const auto launched = [&] {
        OK(cudaGraphLaunch(executable, 0));
        return read(data) - 0x1234;
    };
    amount = 2;
    OK(cudaGraphKernelNodeSetParams(kernel, &launch));
    EQUAL(launched(), 1);
    cudaGraphExecUpdateResultInfo result;
    OK(cudaGraphExecUpdate(executable, graph, &result));
    EQUAL(launched(), 2);
    amount = 3;
    OK(cudaGraphExecKernelNodeSetParams(executable, kernel, &launch));
    EQUAL(launched(), 3);
    OK(cudaGraphDestroyNode(memset));
    FAILS(cudaErrorGraphExecUpdateFailure, cudaGraphExecUpdate(executable, graph, &result));
}

void reset() {
    OK(cudaDeviceReset());
    int value;
    OK(cudaMemcpyFromSymbol(&value, table, sizeof value, 4));
    EQUAL(value, 2);
}

int main() {
    for (auto part : {device_properties, launches, symbols, kinds_of_memory, pitched_memory, textures,
                      streams_and_events, captures, graphs, reset}) {
        part();
        OK(cudaGetLastError());
    }
    return verdict();
}
