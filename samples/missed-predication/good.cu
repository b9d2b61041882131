// How close each size is to a list of references. The operands are selected, and all lanes share one division.
extern "C" __global__ void closeness(const float* size, const float* reference, float* score, int references, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float own = size[i], sum = 0.0f;
    for (int k = 0; k < references; ++k) {
        float other = reference[k];
        float smaller = own < other ? own : other;
        float larger = own < other ? other : own;
        sum += smaller / larger;
    }
    score[i] = sum;
}
