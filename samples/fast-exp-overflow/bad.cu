// A softmax over two classes. A logit above 88.7 makes exp infinite, and infinity over infinity is NaN.
extern "C" __global__ void two_class_softmax(const float* yes, const float* no, float* chance, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float a = __expf(yes[i]), b = __expf(no[i]);
    chance[i] = a / (a + b);  // expect: fast-exp-overflow
}
