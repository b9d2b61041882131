// Sums each value's squared distances to some centres. Each square runs the whole power routine.
extern "C" __global__ void squared_distances(const float* x, const float* centre, float* spread, int count, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float total = 0.0f;
    for (int k = 0; k < count; ++k) {
        float distance = x[i] - centre[k];
        total += powf(distance, 2.0f);  // expect: slow-pow
    }
    spread[i] = total;
}
