#define KERNEL extern "C" __global__ void

KERNEL gather(const int* in, int* out, int stride, int shift) { out[threadIdx.x] = in[int(threadIdx.x) * stride + shift]; }

KERNEL fills_first_of_pairs(int* cells, int* out) {
    cells[2 * threadIdx.x] = 1;
    int x, y;
    asm volatile("ld.global.v2.s32 {%0, %1}, [%2];" : "=r"(x), "=r"(y) : "l"(cells + 2 * threadIdx.x) : "memory");
    out[threadIdx.x] = x;
}

KERNEL unaligned(const char* in, int* out) { out[threadIdx.x] = *reinterpret_cast<const int*>(in + threadIdx.x); }

KERNEL two_tiles(int* out, int shift, int stride) {
    __shared__ int first[32], second[32];
    extern __shared__ int third[];
    second[threadIdx.x] = 5;
    first[threadIdx.x + shift] = 1;
    third[threadIdx.x * stride] = 2;
    __syncthreads();
    out[threadIdx.x] = second[31 - threadIdx.x] + (threadIdx.x == 5 ? first[5] + third[0] : 0);
}

KERNEL on_stack(int* out, int at) {
    volatile int own[4] = {1, 2, 3, 4};
    own[at] = 9;
    out[threadIdx.x] = own[threadIdx.x % 4];
}

KERNEL freed(int* out) {
    volatile int* own = static_cast<int*>(malloc(4));
    *own = 1;
    free(const_cast<int*>(own));
    out[threadIdx.x] = *own;
}
