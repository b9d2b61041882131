// Multiplies colours by their alpha. Pixel is aligned to its size, so each one moves in one 128-bit access.
struct alignas(16) Pixel {
    float r, g, b, a;
};

extern "C" __global__ void premultiply(const Pixel* straight, Pixel* blended, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Pixel p = straight[i];
    blended[i] = {p.r * p.a, p.g * p.a, p.b * p.a, p.a};
}
