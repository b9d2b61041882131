#include "kernel.h"

KERNEL(two_barriers)
{
    if (index[T] < 16) asm volatile("bar.sync 1;");  // expect: divergent-barrier error
    else asm volatile("bar.sync 2;");
}
KERNEL(flag_never_set) { while (((volatile int*)index)[0] == 0) {} }  // expect: divergent-barrier error
KERNEL(shuffle_against_barrier)
{
    float value = in[I];
    if (index[T] % 16 < 8) value = __shfl_xor_sync(ALL, value, 1);  // expect: divergent-warp-sync error
    __syncthreads();
    out[I] = value;
}

KERNEL(some_threads_return) { if (index[T] > 20) return; __syncthreads(); out[I] = 1; }
KERNEL(later_block_sets_the_flag)
{
    if (I == N - 1) atomicExch(index, 1);
    while (((volatile int*)index)[0] == 0) {}
}
KERNEL(mask_from_a_ballot)
{
    bool is_wanted = index[T] % 16 < 8;
    unsigned mask = __ballot_sync(ALL, is_wanted);
    if (is_wanted) out[I] = __shfl_xor_sync(mask, in[I], 1);
    __syncthreads();
}
KERNEL(named_barrier_for_one_warp) { if (T < 32) asm volatile("bar.sync 1, 32;"); }
