// The sum of squares of each row. Each thread walks its own row, so neighbouring lanes read a whole row apart.
extern "C" __global__ void row_energy(const float* matrix, float* energy, int rows, int columns)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0.0f;
    for (int k = 0; k < columns; ++k) {
        float v = matrix[row * columns + k];  // expect: uncoalesced-access
        sum += v * v;
    }
    energy[row] = sum;
}
