// The part of CUDA's driver API that Numba, and `cuda.core` under it, call. It has one device with one context, and
// all work is done by the time that it is queued.
//
// A function may leave out trailing parameters that it has no use for, as the C calling conventions allow.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "device.h"

namespace ptxlint::driver {

// NOLINTNEXTLINE(performance-enum-size): it is `CUresult`.
enum class Code : int {
    kSuccess = 0,
    kInvalidValue = 1,
    kOutOfMemory = 2,
    kInvalidDevice = 101,
    kInvalidContext = 201,
    kNoBinary = 209,
    kInvalidHandle = 400,
    kNotFound = 500,
    kOutOfResources = 701,
    kAssert = 710,
    kAlreadyRegistered = 712,
    kNotRegistered = 713,
    kLaunchFailed = 719,
    kCooperativeTooLarge = 720,
    kNotSupported = 801,
};

struct Function {
    template <typename... Parameters>
    Function(std::string_view name, Code (*function)(Parameters...), int since = 0)
        : name(name), address(reinterpret_cast<void*>(function)), since(since) {}

    std::string_view name;  // with no suffix such as `_v2`
    void* address;
    int since;  // the first version of CUDA with these parameters; of several, the latest is listed first
};

std::vector<Function> context_functions();
std::vector<Function> memory_functions();
std::vector<Function> module_functions();
std::vector<Function> stream_functions();

// The handle of the one context.
void* primary_context();

// For a hint, a wait, or the release of what takes no room.
inline Code succeed() { return Code::kSuccess; }

inline Code valid_if(bool is_valid) { return is_valid ? Code::kSuccess : Code::kInvalidValue; }

template <typename Value> Code give(Value* destination, Value value) {
    if (destination != nullptr) {
        *destination = value;
    }
    return Code::kSuccess;
}

inline Code give_zero(int* destination) { return give(destination, 0); }

}  // namespace ptxlint::driver
