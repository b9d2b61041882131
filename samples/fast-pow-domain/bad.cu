// Each value's term of the skewness. Fast pow takes the logarithm of its base, so values under the mean give NaN.
extern "C" __global__ void skew_terms(const float* x, float* term, float mean, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float deviation = x[i] - mean;
    term[i] = __powf(deviation, 3.0f);  // expect: fast-pow-domain
}
