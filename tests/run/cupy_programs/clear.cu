extern "C" __global__ void clear(float* cells) {
    cells[threadIdx.x] = 0;  // expect: out-of-bounds
}
