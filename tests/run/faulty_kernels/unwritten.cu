#include "kernel.h"

struct Flags { unsigned low : 3, high : 29; };

__device__ __noinline__ float twice(float value) { return 2 * value; }

KERNEL(summed) { out[I] = fresh[I] + 1; }  // expect: uninitialized-global error
KERNEL(accumulated) { fresh[I] += in[I]; }  // expect: uninitialized-global error
KERNEL(added_by_atomic) { atomicAdd(fresh, in[I]); }  // expect: uninitialized-global error
KERNEL(decides_a_store) { if (fresh[I] > 0) out[I] = 1; }  // expect: uninitialized-global error
KERNEL(decides_an_address) { out[I + ((int*)fresh)[I]] = 1; }  // expect: uninitialized-global error
KERNEL(through_a_call) { out[I] = twice(fresh[I]); }  // expect: uninitialized-global error
KERNEL(only_copied) { out[I] = fresh[I]; }  // expect: uninitialized-global note
KERNEL(through_shared_memory)
{
    __shared__ float tile[64];
    tile[T] = fresh[I];  // expect: uninitialized-global error
    __syncthreads();
    out[I] = tile[63 - T] * 2;
}
KERNEL(through_a_shuffle)
{
    float value = T == 31 ? fresh[I] : in[I];  // expect: uninitialized-global error
    for (int step = 16; step; step /= 2) value += __shfl_down_sync(ALL, value, step);
    if (T == 0) out[I] = value;
}
KERNEL(tail_of_a_reduction)
{
    __shared__ float partial[64];
    if (I < n - 5) partial[T] = in[I];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < n / 2; ++k) sum += partial[k];  // expect: uninitialized-shared error
    out[I] = sum;
}
KERNEL(shared_counter_not_cleared)
{
    __shared__ int count;
    atomicAdd(&count, 1);  // expect: uninitialized-shared error
    __syncthreads();
    out[I] = count;
}
KERNEL(tile_copied_out)
{
    __shared__ float tile[64];
    if (T < n / 4) tile[T] = in[I];
    __syncthreads();
    out[I] = tile[63 - T];  // expect: uninitialized-shared warning
}

KERNEL(written_first) { fresh[I] = in[I]; __syncthreads(); out[I] = fresh[I ^ 1] + 1; }
KERNEL(dropped_by_a_select) { float old = *(volatile float*)&fresh[I]; out[I] = (n > 200 ? old : 0) + in[I]; }
KERNEL(exchanged) { atomicExch(&fresh[I], x); }
KERNEL(integer_times_zero) { out[I] = ((int*)fresh)[I] * (n - N) + 1; }
KERNEL(bit_field) { ((Flags*)fresh)[I].low = index[I]; }
KERNEL(struct_padding)
{
    float* own = fresh + 4 * (I % 32);
    if (I >= 32) return;
    for (int k = 0; k < n / 42; ++k) own[k] = x;
    ((float4*)out)[I] = *(float4*)own;
}
KERNEL(unused_part_of_a_tile)
{
    __shared__ float tile[64];
    if (T < 8) fresh[I] = x;
    tile[T] = *(volatile float*)&fresh[I];
    __syncthreads();
    out[I] = tile[T % 8] + 1;
}
KERNEL(idle_threads_compute_on_garbage)
{
    __shared__ float tile[64];
    if (T < n / 4) tile[T] = in[I];
    __syncthreads();
    float result = sinf(sqrtf(tile[T]) / x);
    __syncthreads();
    tile[T] = result;
    __syncthreads();
    if (T < n / 4) out[I] = tile[T ^ 1];
}
KERNEL(idle_lanes_shuffle_garbage)
{
    __shared__ float partial[32];
    if (T < 2) partial[T] = in[I];
    __syncthreads();
    float value = partial[T % 32];
    value += __shfl_down_sync(ALL, value, 1);
    if (T == 0) out[I] = value;
}
KERNEL(overwritten_before_use)
{
    __shared__ float tile[64];
    ((volatile float*)tile)[T] = *(volatile float*)&fresh[I];
    __syncthreads();
    tile[T] = x;
    __syncthreads();
    out[I] = tile[63 - T] + 1;
}

KERNEL(every_bit_is_set_or_cleared) {
    unsigned* word = reinterpret_cast<unsigned*>(fresh) + (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    atomicAnd(word, ~(1u << threadIdx.x % 32));  // expect: uninitialized-global note
    if (in[threadIdx.x] > 7) atomicOr(word, 1u << threadIdx.x % 32);
}

KERNEL(bits_are_only_set) {
    atomicOr(reinterpret_cast<unsigned*>(fresh), 1u << threadIdx.x % 32);  // expect: uninitialized-global error
}
