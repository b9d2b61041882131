// Times edits that `uncoalesced-access` and `bank-conflict` advise. memory_edits.py compares them with the stated costs.
// Prints a line for each edit: its name, and the speed-ups from DRAM and from L2.
#include <algorithm>
#include <cstdio>
#include <vector>

constexpr int kBlock = 256;
constexpr int kLongRow = 256;
enum Way { kAsRows, kAsColumns, kWide };

// `n` counts the rows, and `length` the elements of a long row.
#define PARAMETERS const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ out, int n, int length
#define ARGUMENTS a, b, out, n, length

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <int kSteps> __device__ float worked(float x) {
#pragma unroll
    for (int step = 0; step < kSteps; step++) x = x * x + 0.25f;
    return x;
}

template <Way kWay, int kRow, class T> __device__ void load(const T* from, T* row, int n) {
    if constexpr (kWay == kWide) {
        for (int k = 0; k < kRow / 4; k++) ((float4*)row)[k] = ((const float4*)from)[thread() * (kRow / 4) + k];
    } else {
        for (int k = 0; k < kRow; k++) row[k] = from[kWay == kAsRows ? thread() * kRow + k : k * n + thread()];
    }
}

template <Way kWay, int kRow, class T> __device__ void store(T* to, const T* row, int n) {
    if constexpr (kWay == kWide) {
        for (int k = 0; k < kRow / 4; k++) ((float4*)to)[thread() * (kRow / 4) + k] = ((const float4*)row)[k];
    } else {
        for (int k = 0; k < kRow; k++) to[kWay == kAsRows ? thread() * kRow + k : k * n + thread()] = row[k];
    }
}

template <Way kWay, int kRow, int kSteps = 1> __device__ void read_rows(PARAMETERS) {
    alignas(16) float row[kRow];
    load<kWay, kRow>(a, row, n);
    float total = 0;
    for (float x : row) total += worked<kSteps>(x);
    out[thread()] = total;
}

template <Way kWay, int kRow, int kSteps = 1> __device__ void update_rows(PARAMETERS) {
    alignas(16) float row[kRow];
    load<kWay, kRow>(a, row, n);
    for (float& x : row) x = worked<kSteps>(x);
    store<kWay, kRow>(out, row, n);
}

template <Way kWay, class T> __device__ void cross(PARAMETERS) {
    T u[3], v[3];
    load<kWay, 3>((const T*)a, u, n);
    load<kWay, 3>((const T*)b, v, n);
    const T w[] = {u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]};
    store<kWay, 3>((T*)out, w, n);
}

template <Way kWay> __device__ void gate(PARAMETERS) {
    float4 x[2], y[2];
    load<kWay, 2>((const float4*)a, x, n);
    load<kWay, 2>((const float4*)b, y, n);
    for (int k = 0; k < 2; k++) {
        x[k] = {x[k].x * erff(y[k].x), x[k].y * erff(y[k].y), x[k].z * erff(y[k].z), x[k].w * erff(y[k].w)};
    }
    store<kWay, 2>((float4*)out, x, n);
}

template <Way kWay, int kSteps> __device__ void long_rows(PARAMETERS) {
    float total = 0;
    if constexpr (kWay == kWide) {
        for (int k = 0; k < length / 4; k++) {
            const float4 x = ((const float4*)a)[thread() * (length / 4) + k];
            total += worked<kSteps>(x.x) + worked<kSteps>(x.y) + worked<kSteps>(x.z) + worked<kSteps>(x.w);
        }
    } else {
        for (int k = 0; k < length; k++) {
            total += worked<kSteps>(a[kWay == kAsRows ? thread() * length + k : k * n + thread()]);
        }
    }
    out[thread()] = total;
}

template <int kStride, int kSteps> __device__ void one_field(PARAMETERS) {
    out[thread()] = worked<kSteps>(a[thread() * kStride] + b[thread()]);
}

// The block covers 16 by 16 elements of a matrix whose rows have 1,024.
template <bool kIsSwapped, int kSteps> __device__ void square(PARAMETERS) {
    const int fast = threadIdx.x % 16, slow = threadIdx.x / 16;
    const int row = blockIdx.x / 64 * 16 + (kIsSwapped ? fast : slow);
    const int at = row * 1024 + blockIdx.x % 64 * 16 + (kIsSwapped ? slow : fast);
    out[at] = worked<kSteps>(a[at]);
}

template <int kStride, int kReads> __device__ void banks(PARAMETERS) {
    __shared__ float tile[kBlock * kStride + kReads];
    volatile float* own = tile + threadIdx.x * kStride;
    *own = a[thread()];
    __syncthreads();
    float total = 0;
    for (int k = 0; k < kReads; k++) total += *own;
    out[thread()] = total;
}

using Kernel = void (*)(PARAMETERS);
struct Edit {
    const char* name;
    int row_bytes;
    Kernel before, after;
};
std::vector<Edit> edits;

#define BARE(...) __VA_ARGS__
#define EDIT(name, row_bytes, before, after)                                      \
    extern "C" __global__ void name(PARAMETERS) { BARE before(ARGUMENTS); }       \
    extern "C" __global__ void name##_after(PARAMETERS) { BARE after(ARGUMENTS); } \
    const bool is_listed_##name = (edits.push_back({#name, row_bytes, name, name##_after}), true);
#define ROWS(kernel, row, steps, way) \
    EDIT(kernel##_##row##_##steps##_##way, 4 * row, (kernel<kAsRows, row, steps>), (kernel<way, row, steps>))
#define LONG_ROWS(steps, way) \
    EDIT(long_rows_##steps##_##way, 4 * kLongRow, (long_rows<kAsRows, steps>), (long_rows<way, steps>))
#define FIELD(stride, steps) EDIT(field_##stride##_##steps, 4 * stride, (one_field<stride, steps>), (one_field<1, steps>))
#define SQUARE(steps) EDIT(square_##steps, 4, (square<true, steps>), (square<false, steps>))
#define BANKS(ways, reads) EDIT(banks_##ways##_##reads, 4, (banks<ways, reads>), (banks<ways + 1, reads>))

ROWS(read_rows, 3, 1, kAsColumns)
ROWS(read_rows, 6, 1, kAsColumns)
ROWS(read_rows, 8, 1, kAsColumns)
ROWS(read_rows, 8, 1, kWide)
ROWS(read_rows, 10, 1, kAsColumns)
ROWS(read_rows, 16, 1, kAsColumns)
ROWS(read_rows, 16, 1, kWide)
ROWS(read_rows, 16, 48, kWide)
ROWS(read_rows, 32, 1, kAsColumns)
ROWS(read_rows, 32, 1, kWide)
ROWS(update_rows, 3, 1, kAsColumns)
ROWS(update_rows, 5, 1, kAsColumns)
ROWS(update_rows, 6, 1, kAsColumns)
ROWS(update_rows, 8, 1, kAsColumns)
ROWS(update_rows, 8, 1, kWide)
ROWS(update_rows, 10, 1, kAsColumns)
ROWS(update_rows, 10, 128, kAsColumns)
ROWS(update_rows, 16, 1, kWide)
EDIT(cross_floats, 12, (cross<kAsRows, float>), (cross<kAsColumns, float>))
EDIT(cross_doubles, 24, (cross<kAsRows, double>), (cross<kAsColumns, double>))
EDIT(gate_vectors, 32, (gate<kAsRows>), (gate<kAsColumns>))
LONG_ROWS(1, kAsColumns)
LONG_ROWS(1, kWide)
LONG_ROWS(64, kAsColumns)
LONG_ROWS(64, kWide)
LONG_ROWS(192, kAsColumns)
LONG_ROWS(384, kAsColumns)
FIELD(2, 1)
FIELD(2, 128)
FIELD(2, 384)
FIELD(6, 1)
FIELD(6, 384)
FIELD(6, 768)
SQUARE(1)
SQUARE(128)
SQUARE(256)
SQUARE(512)
BANKS(2, 1)
BANKS(2, 4)
BANKS(2, 16)
BANKS(4, 1)
BANKS(4, 4)
BANKS(8, 1)
BANKS(16, 1)

// No kernel reads the grid's y, so each of its layers repeats the work on data that is by then in L2.
float median_time(Kernel kernel, float* memory, size_t array_bytes, int rows, int layers) {
    cudaEvent_t start, stop;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    const size_t floats = array_bytes / sizeof(float);
    std::vector<float> times(15);
    for (float& time : times) {
        cudaEventRecord(start);
        kernel<<<dim3(rows / kBlock, layers), kBlock>>>(memory, memory + floats, memory + 2 * floats, rows, kLongRow);
        cudaEventRecord(stop);
        cudaEventSynchronize(stop);
        cudaEventElapsedTime(&time, start, stop);
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

float speed_up(const Edit& edit, float* memory, size_t array_bytes, int layers) {
    const int rows = array_bytes / edit.row_bytes / kBlock * kBlock;
    const float before = median_time(edit.before, memory, array_bytes, rows, layers);
    return before / median_time(edit.after, memory, array_bytes, rows, layers);
}

int main() {
    constexpr size_t kInDram = 512 << 20, kInL2 = 4 << 20;
    float* memory = nullptr;
    cudaMalloc(&memory, 3 * kInDram);
    cudaMemset(memory, 0, 3 * kInDram);
    for (const Edit& edit : edits) {
        const float from_dram = speed_up(edit, memory, kInDram, 1), from_l2 = speed_up(edit, memory, kInL2, 128);
        if (const cudaError_t error = cudaGetLastError()) {
            std::fprintf(stderr, "%s: %s\n", edit.name, cudaGetErrorString(error));
            return 1;
        }
        std::printf("%s %.3f %.3f\n", edit.name, from_dram, from_l2);
    }
}
