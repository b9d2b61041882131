#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_pipeline.h>

#define KERNEL extern "C" __global__ void
namespace cg = cooperative_groups;

KERNEL reverse(int* out, int waits) {
    __shared__ int tile[64];
    tile[threadIdx.x] = threadIdx.x + 1;
    if (waits) __syncthreads();
    out[threadIdx.x] = tile[63 - threadIdx.x];
}

KERNEL reuse(int* out, int waits) {
    __shared__ int tile[64];
    for (int round = 0; round < 3; ++round) {
        tile[threadIdx.x] = threadIdx.x + round;
        __syncthreads();
        out[threadIdx.x] += tile[63 - threadIdx.x];
        if (waits) __syncthreads();
    }
}

KERNEL neighbours(int* out, int distance) {
    __shared__ int tile[32];
    tile[threadIdx.x] = threadIdx.x + 1;
    __syncwarp(threadIdx.x < 16 ? 0xffff : 0xffff0000);
    out[threadIdx.x] = tile[threadIdx.x ^ distance];
}

KERNEL own_bytes(int* out) {
    __shared__ volatile char flags[64];
    flags[threadIdx.x] = 1;
    out[threadIdx.x] = flags[threadIdx.x];
}

KERNEL one_cell(int* out, int differs) {
    __shared__ volatile int cell;
    cell = differs ? threadIdx.x : 7;
    out[threadIdx.x] = cell;
}

KERNEL hand_over(int* out, int arrives) {
    __shared__ int tile[32];
    if (threadIdx.x < 32) {
        if (arrives == 1) asm volatile("bar.arrive 1, 64;" ::: "memory");
        tile[threadIdx.x] = threadIdx.x + 1;
        if (arrives == 2) asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else if (threadIdx.x < 64) {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        out[threadIdx.x - 32] = tile[threadIdx.x - 32];
    }
    __syncthreads();
}

KERNEL counts(int* out) {
    if (threadIdx.x >= 70) return;
    out[threadIdx.x] = __syncthreads_count(threadIdx.x % 2) + 100 * __syncthreads_or(threadIdx.x == 69) +
                       1000 * __syncthreads_and(threadIdx.x < 69);
}

KERNEL copies(const int* in, int* out, int pending) {
    __shared__ int tile[2][64];
    for (int stage = 0; stage < 2; ++stage) {
        __pipeline_memcpy_async(&tile[stage][threadIdx.x], &in[64 * stage + threadIdx.x], 4);
        __pipeline_commit();
    }
    pending ? __pipeline_wait_prior(1) : __pipeline_wait_prior(0);
    __syncthreads();
    out[threadIdx.x] = tile[0][63 - threadIdx.x] + tile[1][63 - threadIdx.x];
}

KERNEL lost_update(int* total) {
    if (threadIdx.x == 0) *total += 1;
}

KERNEL cleared_in_the_launch(int* total) {
    if (blockIdx.x == 0 && threadIdx.x == 0) *total = 0;
    __syncthreads();
    atomicAdd(total, 1);
}

KERNEL last_block(int* parts, unsigned* done, int* total, int fences) {
    __shared__ bool is_last;
    if (threadIdx.x == 0) {
        parts[blockIdx.x] = blockIdx.x + 1;
        if (fences) __threadfence();
        is_last = atomicInc(done, gridDim.x) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last && threadIdx.x < gridDim.x) atomicAdd(total, parts[threadIdx.x]);
}

KERNEL reset_by_the_last(int* counter, int looks) {
    __shared__ int arrived;
    if (threadIdx.x == 0) arrived = 0;
    __syncthreads();
    if (threadIdx.x % 32 != 0 || atomicAdd(&arrived, 1) != blockDim.x / 32 - 1) return;
    arrived = 0;
    if (looks) {
        if (atomicAdd(counter, 1) == gridDim.x - 1) *counter = 0;
    } else {
        atomicSub(counter, 1);
        if (blockIdx.x == gridDim.x - 1) *counter = 0;
    }
}

KERNEL wide_tiles(int* out) {
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    out[threadIdx.x] = cg::reduce(tile, int(threadIdx.x), cg::plus<int>()) + tile.shfl(int(threadIdx.x), 40);
}

KERNEL locked(int* lock, int* total) {
    while (atomicCAS(lock, 0, 1) != 0) {
    }
    __threadfence();
    *total += 1;
    __threadfence();
    atomicExch(lock, 0);
}

KERNEL waits_for_a_later_block(volatile int* flags) {
    if (blockIdx.x + 1 < gridDim.x) {
        while (flags[blockIdx.x + 1] == 0) {
        }
    }
    flags[blockIdx.x] = 1;
}

KERNEL waits_for_nobody(volatile int* flag) {
    if (threadIdx.x == 0) {
        while (*flag == 0) {
        }
    }
    __syncthreads();
}

KERNEL counts_for_ever(volatile unsigned long long* count) {
    while (true) *count = *count + 1;
}

KERNEL rotates(int* cells, int* out) {
    cells[cg::this_grid().thread_rank()] = blockIdx.x + 1;
    cg::this_grid().sync();
    out[cg::this_grid().thread_rank()] = cells[(blockIdx.x + 1) % gridDim.x * blockDim.x + threadIdx.x];
}

KERNEL shuffles_in_both_arms(int* out) {
    if (threadIdx.x % 2) {
        out[threadIdx.x] = __shfl_xor_sync(~0u, 100 + threadIdx.x, 1);
    } else {
        out[32 + threadIdx.x] = __shfl_xor_sync(~0u, 200 + threadIdx.x, 1) / 2;
    }
}

KERNEL shuffles_without_half(int* out) {
    if (threadIdx.x < 16) out[threadIdx.x] = __shfl_xor_sync(~0u, threadIdx.x, 1);
    __syncthreads();
    out[32 + threadIdx.x] = 1;
}

KERNEL tiles(int* out) {
    auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    int sum = threadIdx.x;
    for (int distance = 4; distance; distance /= 2) sum += tile.shfl_xor(sum, distance);
    out[threadIdx.x] = sum + 1000 * tile.ballot(threadIdx.x % 3 == 0);
}
