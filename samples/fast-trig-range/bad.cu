// A carrier of 1001 cycles in 4096 ticks, sampled when each echo arrives. The angle is over a million radians.
constexpr unsigned CYCLES = 1001, PERIOD = 4096, SENT_AT = 1000000;

extern "C" __global__ void carrier(const unsigned short* delay, float* wave, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned phase = (SENT_AT + delay[i]) * CYCLES;
    wave[i] = __sinf(phase * (6.2831853f / PERIOD));  // expect: fast-trig-range
}
