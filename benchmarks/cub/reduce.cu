// CUB's device-wide reductions, as a source of tuned production PTX with line information.
#include <cub/device/device_reduce.cuh>

cudaError_t total(void* scratch, size_t& scratch_bytes, const float* values, float* sum, int count)
{
    return cub::DeviceReduce::Sum(scratch, scratch_bytes, values, sum, count);
}

cudaError_t smallest(void* scratch, size_t& scratch_bytes, const int* values, int* minimum, int count)
{
    return cub::DeviceReduce::Min(scratch, scratch_bytes, values, minimum, count);
}
