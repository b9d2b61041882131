// The sum of squares of each row. A warp shares one row, so neighbouring lanes read neighbouring floats.
extern "C" __global__ void row_energy(const float* matrix, float* energy, int rows, int columns)
{
    int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
    int lane = threadIdx.x % 32;
    if (row >= rows) return;
    float sum = 0.0f;
    for (int k = lane; k < columns; k += 32) {
        float v = matrix[row * columns + k];
        sum += v * v;
    }
    for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(0xffffffffu, sum, offset);
    if (lane == 0) energy[row] = sum;
}
