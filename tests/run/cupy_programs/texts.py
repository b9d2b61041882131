SHIFT = r"""
extern "C" __global__ void shift(const int* source, int* shifted) {
    shifted[threadIdx.x] = source[(int)threadIdx.x - 1];  // expect: out-of-bounds
}"""
