// CUB's device-wide histograms, as a source of tuned production PTX with line information.
#include <cub/device/device_histogram.cuh>

cudaError_t count_evenly(void* scratch, size_t& scratch_bytes, const float* samples, int* bins, int levels, int count)
{
    return cub::DeviceHistogram::HistogramEven(scratch, scratch_bytes, samples, bins, levels, 0.0f, 1.0f, count);
}

cudaError_t count_bytes(void* scratch, size_t& scratch_bytes, const unsigned char* samples, int* bins, int count)
{
    return cub::DeviceHistogram::HistogramEven(scratch, scratch_bytes, samples, bins, 257, 0, 256, count);
}
