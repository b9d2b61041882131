// Sorts each block's keys in shared memory, and carries their values along.
extern "C" __global__ void bitonic_pairs(float* keys, int* values)
{
    __shared__ float key[512];
    __shared__ int value[512];
    unsigned t = threadIdx.x, g = blockIdx.x * blockDim.x + t;
    key[t] = keys[g];
    value[t] = values[g];
    __syncthreads();
    for (unsigned size = 2; size <= blockDim.x; size <<= 1) {
        for (unsigned step = size >> 1; step > 0; step >>= 1) {
            unsigned partner = t ^ step;
            if (partner > t) {
                bool ascending = (t & size) == 0;
                float mine = key[t], theirs = key[partner];
                if ((mine > theirs) == ascending) {
                    key[t] = theirs;
                    key[partner] = mine;
                    int carried = value[t];
                    value[t] = value[partner];
                    value[partner] = carried;
                }
            }
            __syncthreads();
        }
    }
    keys[g] = key[t];
    values[g] = value[t];
}
