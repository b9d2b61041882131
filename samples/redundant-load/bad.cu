// Squared distances from points to centres. Each store might overwrite the point, so it is loaded for every centre.
constexpr int AXES = 16;

extern "C" __global__ void distances(const float* point, const float* centre, float* distance, int centres, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    for (int c = 0; c < centres; ++c) {
        float sum = 0.0f;
        for (int axis = 0; axis < AXES; ++axis) {
            float own = point[axis * n + i];  // expect: redundant-load
            float gap = own - centre[c * AXES + axis];
            sum += gap * gap;
        }
        distance[c * n + i] = sum;
    }
}
