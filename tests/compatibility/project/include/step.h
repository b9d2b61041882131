constexpr int STEP = 32;

__device__ inline void put(float* out, int i, float value)
{
    out[i * STEP] = value;
}
