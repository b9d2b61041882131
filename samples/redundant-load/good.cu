// Squared distances from points to centres. The point is read once, before the first store.
constexpr int AXES = 16;

extern "C" __global__ void distances(const float* point, const float* centre, float* distance, int centres, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float own[AXES];
    for (int axis = 0; axis < AXES; ++axis) own[axis] = point[axis * n + i];
    for (int c = 0; c < centres; ++c) {
        float sum = 0.0f;
        for (int axis = 0; axis < AXES; ++axis) {
            float gap = own[axis] - centre[c * AXES + axis];
            sum += gap * gap;
        }
        distance[c * n + i] = sum;
    }
}
