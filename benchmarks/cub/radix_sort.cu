// CUB's device-wide radix sort, as a source of tuned production PTX with line information.
#include <cub/device/device_radix_sort.cuh>

cudaError_t sort_by_key(void* scratch, size_t& scratch_bytes, const unsigned* keys, unsigned* sorted_keys,
                        const int* values, int* sorted_values, int count)
{
    return cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, keys, sorted_keys, values, sorted_values, count);
}
