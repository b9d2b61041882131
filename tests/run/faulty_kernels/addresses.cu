#include "kernel.h"

__device__ float table[100];
__constant__ float weights[4] = {1, 2, 3, 4};

KERNEL(store_past_the_end) { out[I + 1] = 1; }  // expect: out-of-bounds error
KERNEL(load_before_the_start) { out[I] = in[I - 1]; }  // expect: out-of-bounds error
KERNEL(atomic_past_the_end) { atomicAdd(&out[index[I] + 100], 1); }  // expect: out-of-bounds error
KERNEL(device_variable) { table[I] = x; }  // expect: out-of-bounds error
KERNEL(constant_variable) { out[I] = weights[index[I]]; }  // expect: out-of-bounds error
KERNEL(after_free) { out[I] = freed[I]; }  // expect: out-of-bounds error
KERNEL(null_pointer) { null[I] = 1; }  // expect: out-of-bounds error
KERNEL(host_pointer) { out[I] = host[I]; }  // expect: out-of-bounds error
KERNEL(discarded_overrun)
{
    float next = *(volatile float*)&in[I + 1];  // expect: out-of-bounds warning
    out[I] = I + 1 < n ? next : 0;
}
KERNEL(shared_tile)
{
    __shared__ float tile[8][8];
    tile[T / 8][T % 8] = in[I];
    __syncthreads();
    out[I] = tile[index[T] / 4 + 1][0];  // expect: out-of-bounds error
}
KERNEL(dynamic_shared)
{
    extern __shared__ double wide[];
    wide[T] = in[I];  // expect: out-of-bounds error
}
KERNEL(local_array)
{
    float own[16];
    for (int k = 0; k < 16; ++k) own[k] = in[k];
    out[I] = own[index[I]];  // expect: out-of-bounds error
}
KERNEL(misaligned_vector) { out[I] = ((float2*)(in + index[2]))[0].x + ((float2*)(in + index[2]))->y; }  // expect: misaligned-access error
KERNEL(product_wraps_before_division)
{
    int scaled = I * (n * 200000);  // expect: index-overflow error
    out[I] = in[scaled / (n * 200001)];
}
KERNEL(garbage_index_wraps) { out[I] = in[(index[I] + 0x30000000) * (n / 42)]; }  // expect: out-of-bounds error
KERNEL(hash_wraps_beside_an_overrun) { out[I] = in[I * 2654435761u % n] + index[I - 1]; }  // expect: out-of-bounds error

KERNEL(guarded) { if (I + 1 < n) out[I] = in[I + 1]; }
KERNEL(clamped) { out[I] = in[min(I + 1, n - 1)] + in[max(I - 1, 0)]; }
KERNEL(unused_bad_pointers) { out[I] = null ? null[I] : freed == host; }
KERNEL(hash_wraps) { out[I] = in[I * 2654435761u % n]; }
KERNEL(aligned_vector) { if (I < n / 4) ((float4*)out)[I] = ((float4*)in)[I]; }
KERNEL(pointer_into_the_middle) { out[I] = (in + n / 2)[I - n / 2]; }
