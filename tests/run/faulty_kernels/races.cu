#include <cuda_pipeline.h>

#include "kernel.h"

__device__ unsigned finished;

KERNEL(read_too_early)
{
    __shared__ float tile[64];
    tile[T] = in[I];
    out[I] = tile[63 - T];  // expect: shared-race error
}
KERNEL(next_iteration_overwrites)
{
    __shared__ float tile[64];
    float sum = 0;
    for (int k = 0; k < n / 64; ++k) {
        tile[T] = in[64 * k + T];  // expect: shared-race error
        __syncthreads();
        sum += tile[63 - T];
    }
    out[I] = sum;
}
KERNEL(two_tiles)
{
    __shared__ float near[64], far[64];
    float sum = 0;
    for (int k = 0; k < n / 64; ++k) {
        near[T] = in[64 * k + T];  // expect: shared-race warning
        far[T] = in[64 * k + T];  // expect: shared-race error
        __syncthreads();
        sum += near[T ^ 1] * far[63 - T];
    }
    out[I] = sum;
}
KERNEL(reduction_without_barrier)
{
    __shared__ float partial[64];
    partial[T] = in[I];
    __syncthreads();
    for (int step = n / 4; step; step /= 2)
        if (T < step) partial[T] += partial[T + step];  // expect: shared-race warning
    out[I] = partial[T];
}
KERNEL(lanes_without_warp_sync)
{
    __shared__ volatile float tile[64];
    tile[T] = in[I];
    out[I] = tile[T ^ 1];  // expect: shared-race warning
}
KERNEL(shared_update_lost)
{
    __shared__ float bins[32];
    bins[T % 32] = 0;
    __syncthreads();
    bins[index[T]] += 1;  // expect: shared-race error
    __syncthreads();
    out[I] = bins[T % 32];
}
KERNEL(copy_in_flight)
{
    __shared__ float tile[64];
    __pipeline_memcpy_async(&tile[T], &in[I], 4);
    __pipeline_commit();
    out[I] = tile[T] + 1;  // expect: shared-race error
}
KERNEL(sum_read_before_barrier)
{
    __shared__ float sum;
    sum = 0;
    __syncthreads();
    atomicAdd(&sum, in[I]);
    out[I] = sum;  // expect: shared-race error
}
KERNEL(update_lost) { out[0] += in[I]; }  // expect: global-race error
KERNEL(lanes_count_one_element) { if (I < 32) out[I / 2] += 1; }  // expect: global-race error
KERNEL(update_lost_between_blocks) { out[T] += in[I]; }  // expect: global-race error
KERNEL(lanes_store_different_values) { out[I / 2] = in[I]; }  // expect: global-race error
KERNEL(in_place) { if (I > 0) in[I] = in[I - 1] * 2; }  // expect: global-race error
KERNEL(scatter) { out[index[I]] = in[I]; }  // expect: global-race warning
KERNEL(maximum_by_plain_store) { if (in[I] > out[0]) out[0] = in[I]; }  // expect: global-race warning
KERNEL(any_winner) { if (in[I] > 100) out[0] = I; }  // expect: global-race note
KERNEL(test_and_set) { if (out[index[I]] == 0) out[index[I]] = 1; }  // expect: global-race note
KERNEL(lanes_take_turns)
{
    volatile int turn;
    for (turn = 0; turn < 2; turn = turn + 1) {
        if (T % 2 == turn) out[I / 2] += in[I];  // expect: global-race warning
        asm volatile("activemask.b32 %0;" : "=r"(n) : : "memory");
    }
}
KERNEL(pointer_jumping)
{
    int own = N - 1 - I, next;
    while ((next = index[index[own]]) != index[own]) index[own] = next;  // expect: global-race note
}
KERNEL(barrier_is_not_for_blocks)
{
    out[I] = in[I];
    __syncthreads();
    fresh[I] = out[N - 1 - I];  // expect: global-race error
}
KERNEL(cleared_in_the_kernel)
{
    if (I == 0) in[0] = 0;
    __syncthreads();
    atomicAdd(in, x);  // expect: global-race error
}
KERNEL(last_block_without_a_fence)
{
    if (T) return;
    out[blockIdx.x] = in[I];
    if (atomicInc(&finished, 1) == 1) out[2] = out[1 - blockIdx.x];  // expect: global-race warning
}
KERNEL(maximum_used_too_early)
{
    atomicMax(index, I);
    out[I] = *index;  // expect: global-race error
}

KERNEL(only_one_tile)
{
    __shared__ float tile[64];
    float sum = 0;
    for (int k = 0; k < n / N; ++k) {
        tile[T] = in[64 * k + T];
        __syncthreads();
        sum += tile[63 - T];
    }
    out[I] = sum;
}
KERNEL(with_barrier) { __shared__ float tile[64]; tile[T] = in[I]; __syncthreads(); out[I] = tile[63 - T]; }
KERNEL(with_warp_sync) { __shared__ float tile[64]; tile[T] = in[I]; __syncwarp(); out[I] = tile[T ^ 1]; }
KERNEL(global_with_barrier) { out[I] = in[I]; __syncthreads(); in[I] = out[I ^ 32]; }
KERNEL(one_value) { if (in[I] > 3) out[0] = 1; }
KERNEL(one_shared_value) { __shared__ float scale; scale = in[blockIdx.x]; __syncthreads(); out[I] = scale; }
KERNEL(atomics_alone) { atomicAdd(out, in[I]); }
KERNEL(neighbouring_bytes) { ((char*)out)[I] = I + 1; }
KERNEL(load_saves_an_atomic) { if (I > *index) atomicMax(index, I); }
KERNEL(load_feeds_a_minimum) { atomicMin(&index[I], index[N - 1 - I] - 1); }
KERNEL(load_feeds_a_neighbours_minimum) { if (I + 1 < N) atomicMin(&index[I + 1], index[I] - 1); }
KERNEL(compare_and_swap_loop)
{
    int old = *index, assumed;
    do old = atomicCAS(index, assumed = old, old + 2);
    while (old != assumed);
}
KERNEL(load_ahead_of_its_condition)
{
    __shared__ float first;
    float total = 0;
    for (int k = 0; k < 3; ++k) {
        if (T == 0) first = in[k];
        __syncthreads();
        if (I == blockIdx.x * (n / 2)) total += first;
        out[I] = total;
    }
}
KERNEL(last_block_sums)
{
    if (T) return;
    out[blockIdx.x] = in[I];
    __threadfence();
    if (atomicInc(&finished, 1) == 1) out[2] = out[0] + out[1];
}
KERNEL(under_a_lock)
{
    if (T) return;
    while (atomicCAS(index, 0, 1)) {}
    __threadfence();
    out[0] += x;
    __threadfence();
    atomicExch(index, 0);
}
KERNEL(copy_awaited)
{
    __shared__ float tile[64];
    __pipeline_memcpy_async(&tile[T], &in[I], 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[I] = tile[T] + 1;
}

__device__ int fibonacci(int k) { return k < 2 ? k : fibonacci(k - 1) + fibonacci(k - 2); }
KERNEL(recurses) { index[I] = fibonacci(T % 8); }
KERNEL(might_recurse) { if (x < 0) index[I] = fibonacci(T % 8); }
