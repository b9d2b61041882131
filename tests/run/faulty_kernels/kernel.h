// Each kernel runs as 2 blocks of 64 threads, with 256 bytes of dynamic shared memory. Each array has N elements:
//
//     in      1, 2, 3, ...         index   0, 0, 1, 1, ...      out   zeros
//     fresh   never written        freed   freed                null, host   no device memory
//
// `n` is N, and `x` is 1. A line that must have a finding says `expect: RULE SEVERITY`. No other line may have one.
#define KERNEL(name) \
    __global__ void name(float* in, float* out, int* index, float* fresh, float* freed, float* null, \
                         float* host, int n, float x)
#define T threadIdx.x
#define I (int)(blockIdx.x * blockDim.x + threadIdx.x)
constexpr int N = 128;
constexpr unsigned ALL = 0xffffffff;
