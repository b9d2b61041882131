__global__ void scale(float* a, float* b)
{
    int i = threadIdx.x;
    a[i * 32] = 1;
    b[i * 32] = 1;
}
