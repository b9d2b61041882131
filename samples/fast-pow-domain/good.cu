// Each value's term of the skewness. A small whole power is a product, which is right for either sign.
extern "C" __global__ void skew_terms(const float* x, float* term, float mean, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float deviation = x[i] - mean;
    term[i] = deviation * deviation * deviation;
}
