// Black-Scholes prices of European calls and puts.
__device__ float normalCdf(float d)
{
    float k = 1.0f / (1.0f + 0.2316419f * fabsf(d));
    float series = k * (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
    float tail = 0.39894228f * expf(-0.5f * d * d) * series;
    if (d > 0)
        tail = 1.0f - tail;
    return tail;
}

extern "C" __global__ void option_prices(const float* spot, const float* strike, const float* years, float* call,
                                         float* put, float rate, float volatility, int n)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
        float s = spot[i];
        float x = strike[i];
        float t = years[i];
        float spread = volatility * sqrtf(t);
        float d1 = (logf(s / x) + (rate + 0.5f * volatility * volatility) * t) / spread;
        float n1 = normalCdf(d1);
        float n2 = normalCdf(d1 - spread);
        float discounted = x * expf(-rate * t);
        call[i] = s * n1 - discounted * n2;
        put[i] = discounted * (1.0f - n2) - s * (1.0f - n1);
    }
}
