// Multiplies colours by their alpha. Pixel is aligned to 4 bytes, so each one moves as four separate floats.
struct Pixel {
    float r, g, b, a;
};

extern "C" __global__ void premultiply(const Pixel* straight, Pixel* blended, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Pixel p = straight[i];                                // expect: split-access
    blended[i] = {p.r * p.a, p.g * p.a, p.b * p.a, p.a};  // expect: split-access
}
