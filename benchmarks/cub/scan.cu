// CUB's device-wide prefix sums, as a source of tuned production PTX with line information.
#include <cub/device/device_scan.cuh>

cudaError_t offsets_of(void* scratch, size_t& scratch_bytes, const int* lengths, int* offsets, int count)
{
    return cub::DeviceScan::ExclusiveSum(scratch, scratch_bytes, lengths, offsets, count);
}

cudaError_t running_total(void* scratch, size_t& scratch_bytes, const float* values, float* totals, int count)
{
    return cub::DeviceScan::InclusiveSum(scratch, scratch_bytes, values, totals, count);
}
