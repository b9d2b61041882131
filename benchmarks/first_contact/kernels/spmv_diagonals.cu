// y = A x for a banded matrix that is stored by diagonals.
extern "C" __global__ void spmv_diagonals(const float* __restrict__ diagonals, const int* __restrict__ offsets,
                                          const float* __restrict__ x, float* __restrict__ y, int count, int pitch,
                                          int n)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < n) {
        float sum = 0.0f;
        for (int d = 0; d < count; d++) {
            int col = row + offsets[d];
            if (col >= 0 && col < n) {
                float a = diagonals[d * pitch + row];
                sum += a * x[col];
            }
        }
        y[row] = sum;
    }
}
