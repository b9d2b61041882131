// Overwrites the few dead pixels of an image, and touches no other.
extern "C" __global__ void blank_dead(float* image, const unsigned char* dead, float fill, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    if (dead[i]) image[i] = fill;
}
