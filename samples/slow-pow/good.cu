// Sums each value's squared distances to some centres. A square is one product.
extern "C" __global__ void squared_distances(const float* x, const float* centre, float* spread, int count, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float total = 0.0f;
    for (int k = 0; k < count; ++k) {
        float distance = x[i] - centre[k];
        total += distance * distance;
    }
    spread[i] = total;
}
