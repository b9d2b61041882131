// Sums each column. Every block adds its rows to the same totals, with no atomic.
constexpr int COLUMNS = 256;

extern "C" __global__ void column_sums(const float* __restrict__ table, float* __restrict__ total, int rows)
{
    int column = threadIdx.x;
    float sum = 0.0f;
    for (size_t row = blockIdx.x; row < rows; row += gridDim.x) sum += table[row * COLUMNS + column];
    total[column] += sum;  // expect: global-race
}

void launch(const float* table, float* total, int rows) { column_sums<<<128, COLUMNS>>>(table, total, rows); }
