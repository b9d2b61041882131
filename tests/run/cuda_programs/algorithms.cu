#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

#include "check.h"

int main() {
    const int count = 20000;
    thrust::device_vector<int> numbers(count);
    thrust::sequence(numbers.begin(), numbers.end(), count, -1);
    thrust::sort(numbers.begin(), numbers.end());
    EQUAL(numbers[1234], 1235);
    EQUAL(thrust::reduce(numbers.begin(), numbers.end()), count * (count + 1) / 2);
    thrust::inclusive_scan(numbers.begin(), numbers.end(), numbers.begin());
    EQUAL(numbers[9999], 10000 * 10001 / 2);
    return verdict();
}
