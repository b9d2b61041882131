// All-pairs gravity, with the bodies staged through shared memory.
constexpr int TILE = 128;

__device__ float3 pull(float4 self, float4 other, float3 acc)
{
    float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
    float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 1e-4f);
    float strength = other.w * inverse * inverse * inverse;
    return make_float3(acc.x + dx * strength, acc.y + dy * strength, acc.z + dz * strength);
}

extern "C" __global__ void gravity_tiles(const float4* bodies, float4* velocities, float dt, int n)
{
    __shared__ float4 staged[TILE];
    int i = blockIdx.x * TILE + threadIdx.x;
    float4 self = i < n ? bodies[i] : make_float4(0, 0, 0, 0);
    float3 acc = {0, 0, 0};
    for (int first = 0; first < n; first += TILE) {
        int j = first + threadIdx.x;
        staged[threadIdx.x] = j < n ? bodies[j] : make_float4(0, 0, 0, 0);
        __syncthreads();
#pragma unroll 8
        for (int k = 0; k < TILE; k++)
            acc = pull(self, staged[k], acc);
        __syncthreads();
    }
    if (i < n) {
        float4 v = velocities[i];
        velocities[i] = make_float4(v.x + dt * acc.x, v.y + dt * acc.y, v.z + dt * acc.z, v.w);
    }
}
