// The whole of the stand-in `libcuda.so.1`. Once it is loaded, whoever opens the driver by that name gets it, and asks
// it for every other function. Those are in `../driver`, which is part of the library that holds the device.

#include <cstdint>

namespace {

using Finder = void* (*)(const char* name, int version);
Finder find_function = nullptr;

}  // namespace

extern "C" void ptxlint_connect_driver(Finder finder) { find_function = finder; }

extern "C" int cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t /*flags*/, int* status) {
    *function = find_function(name, version);
    if (status != nullptr) {
        *status = *function == nullptr ? 1 : 0;
    }
    return 0;
}
