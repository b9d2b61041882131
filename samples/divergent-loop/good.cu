// Sums the squared radius of random points in a ball. A lane whose point falls inside goes on to its next at once.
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
    for (int point = 0; point < points;) {
        float x = uniform(state), y = uniform(state), z = uniform(state);
        float square = x * x + y * y + z * z;
        bool is_inside = square < 1.0f;
        sum += is_inside ? square : 0.0f;
        point += is_inside;
    }
    moment[i] = sum;
}
