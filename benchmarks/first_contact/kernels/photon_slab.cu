// Follows photons through a scattering slab until each is absorbed or leaves, and tallies where they stop.
__device__ float nextUniform(unsigned& state)
{
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    return ((state >> 8) + 0.5f) * (1.0f / 16777216.0f);
}

extern "C" __global__ void photon_slab(unsigned* seeds, float* absorbed, int* fate, float thickness, float albedo,
                                       int layers, int n)
{
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    if (id >= n)
        return;
    unsigned state = seeds[id];
    float z = 0.0f, heading = 1.0f;
    int outcome = 0;
    while (true) {
        z -= heading * logf(nextUniform(state));
        if (z < 0.0f || z >= thickness) {
            outcome = z < 0.0f ? 1 : 2;
            break;
        }
        if (nextUniform(state) > albedo) {
            atomicAdd(&absorbed[(int)(z / thickness * layers)], 1.0f);
            break;
        }
        float turn = 2.0f * nextUniform(state) - 1.0f;
        float azimuth = cospif(2.0f * nextUniform(state));
        heading = heading * turn + sqrtf(fmaxf((1 - heading * heading) * (1 - turn * turn), 1e-12f)) * azimuth;
    }
    fate[id] = outcome;
    seeds[id] = state;
}
