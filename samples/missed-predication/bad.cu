// How close each size is to a list of references: the sum of the smaller over the larger.
extern "C" __global__ void closeness(const float* size, const float* reference, float* score, int references, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float own = size[i], sum = 0.0f;
    for (int k = 0; k < references; ++k) {
        float other = reference[k];
        if (own < other)  // expect: missed-predication
            sum += own / other;
        else
            sum += other / own;
    }
    score[i] = sum;
}
