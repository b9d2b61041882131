// Overwrites the few dead pixels of an image. Every healthy pixel is read and written back too.
extern "C" __global__ void blank_dead(float* image, const unsigned char* dead, float fill, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    image[i] = dead[i] ? fill : image[i];  // expect: select-store
}
