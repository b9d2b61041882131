// An edge-preserving blur of a grey image whose rows are pitched.
extern "C" __global__ void bilateral(const float* src, float* dst, int w, int h, int pitch, int radius,
                                     float spaceFalloff, float valueFalloff)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= w || y >= h)
        return;
    float centre = ((const float*)((const char*)src + (size_t)y * pitch))[x];
    float sum = 0.0f, weights = 0.0f;
    for (int dy = -radius; dy <= radius; dy++) {
        const float* row = (const float*)((const char*)src + (size_t)min(max(y + dy, 0), h - 1) * pitch);
        for (int dx = -radius; dx <= radius; dx++) {
            float value = row[min(max(x + dx, 0), w - 1)];
            float gap = value - centre;
            float weight = expf(-(dx * dx + dy * dy) * spaceFalloff - gap * gap * valueFalloff);
            sum += weight * value;
            weights += weight;
        }
    }
    ((float*)((char*)dst + (size_t)y * pitch))[x] = sum / weights;
}
