// A softmax over two classes. With the larger logit subtracted, neither exp passes 1.
extern "C" __global__ void two_class_softmax(const float* yes, const float* no, float* chance, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float top = fmaxf(yes[i], no[i]);
    float a = __expf(yes[i] - top), b = __expf(no[i] - top);
    chance[i] = a / (a + b);
}
