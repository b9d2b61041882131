// Max pooling over images whose channels are the innermost dimension.
extern "C" __global__ void max_pool_nhwc(const float* input, float* out, int height, int width, int channels, int window,
                                         int outHeight, int outWidth, int total)
{
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= total)
        return;
    int c = index % channels;
    int ox = index / channels % outWidth;
    int oy = index / channels / outWidth % outHeight;
    int image = index / channels / outWidth / outHeight;
    int yEnd = min(oy * 2 + window, height), xEnd = min(ox * 2 + window, width);
    float best = -INFINITY;
    for (int y = oy * 2; y < yEnd; y++) {
        for (int x = ox * 2; x < xEnd; x++) {
            float value = input[((image * height + y) * width + x) * channels + c];
            if (value > best)
                best = value;
        }
    }
    out[index] = best;
}
