// Sums the squared radius of random points in a ball. Each point is drawn from a cube until one falls inside.
__device__ float uniform(unsigned& state)
{
    state = state * 1664525u + 1013904223u;
    return (state >> 24) / 256.0f;
}

extern "C" __global__ void ball_moment(const unsigned* seeds, float* moment, int points, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned state = seeds[i];
    float sum = 0.0f;
    for (int point = 0; point < points; ++point) {
        float square;
        do {
            float x = uniform(state), y = uniform(state), z = uniform(state);
            square = x * x + y * y + z * z;
        } while (square >= 1.0f);  // expect: divergent-loop
        sum += square;
    }
    moment[i] = sum;
}
