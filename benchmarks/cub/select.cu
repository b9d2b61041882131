// CUB's device-wide stream compaction, as a source of tuned production PTX with line information.
#include <cub/device/device_select.cuh>

struct IsPositive {
    __device__ bool operator()(float value) const { return value > 0.0f; }
};

cudaError_t keep_positive(void* scratch, size_t& scratch_bytes, const float* values, float* kept, int* total, int count)
{
    return cub::DeviceSelect::If(scratch, scratch_bytes, values, kept, total, count, IsPositive{});
}

cudaError_t drop_repeats(void* scratch, size_t& scratch_bytes, const int* values, int* kept, int* total, int count)
{
    return cub::DeviceSelect::Unique(scratch, scratch_bytes, values, kept, total, count);
}
