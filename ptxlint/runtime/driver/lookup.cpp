// Finds a function of the driver by its name. One that is not provided is named in the report if it is ever called.

#include <algorithm>
#include <array>
#include <mutex>
#include <string>
#include <utility>

#include "driver.h"

namespace ptxlint::driver {
namespace {

struct Description {
    Code code;
    const char* name;
    const char* text;
};

constexpr std::array<Description, 15> kDescriptions{{
    {Code::kSuccess, "CUDA_SUCCESS", "no error"},
    {Code::kInvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {Code::kOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {Code::kInvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {Code::kInvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"},
    {Code::kNoBinary, "CUDA_ERROR_NO_BINARY_FOR_GPU", "there is no PTX for ptxlint to execute"},
    {Code::kInvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"},
    {Code::kNotFound, "CUDA_ERROR_NOT_FOUND", "named symbol not found"},
    {Code::kOutOfResources, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "too many resources requested for launch"},
    {Code::kAssert, "CUDA_ERROR_ASSERT", "device-side assert triggered"},
    {Code::kAlreadyRegistered, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", "the memory is already registered"},
    {Code::kNotRegistered, "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", "the memory is not registered"},
    {Code::kLaunchFailed, "CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"},
    {Code::kCooperativeTooLarge, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", "too many blocks in cooperative launch"},
    {Code::kNotSupported, "CUDA_ERROR_NOT_SUPPORTED", "ptxlint's stand-in device does not provide this"},
}};

template <const char* Description::* kField> Code describe(Code code, const char** text) {
    for (const Description& description : kDescriptions) {
        if (description.code == code) {
            return give(text, description.*kField);
        }
    }
    *text = nullptr;
    return Code::kInvalidValue;
}

std::vector<Function> all_functions() {
    std::vector<Function> all{{"cuGetErrorName", describe<&Description::name>},
                              {"cuGetErrorString", describe<&Description::text>}};
    for (const auto& part : {context_functions(), memory_functions(), module_functions(), stream_functions()}) {
        all.insert(all.end(), part.begin(), part.end());
    }
    return all;
}

// The bindings look up all of the driver's 600 or so functions at once, so each needs an address that tells its name.
constexpr size_t kMostMissing = 768;
std::mutex missing_mutex;
std::vector<std::string>& missing_names() {
    static auto* const names = new std::vector<std::string>;
    return *names;
}

[[gnu::noinline]] Code refuse(size_t index) {
    const std::lock_guard guard(missing_mutex);
    runtime::not_provided(missing_names()[index]);
    return Code::kNotSupported;
}

template <size_t kIndex> Code missing() { return refuse(kIndex); }

template <size_t... kIndices>
constexpr std::array<Code (*)(), kMostMissing> missing_functions(std::index_sequence<kIndices...> /*indices*/) {
    return {missing<kIndices>...};
}

void* missing_function(std::string_view name) {
    static constexpr auto kFunctions = missing_functions(std::make_index_sequence<kMostMissing>());
    const std::lock_guard guard(missing_mutex);
    std::vector<std::string>& names = missing_names();
    const size_t index = std::find(names.begin(), names.end(), name) - names.begin();
    if (index == names.size()) {
        names.emplace_back(name);
    }
    return index < kMostMissing ? reinterpret_cast<void*>(kFunctions[index]) : nullptr;
}

}  // namespace

extern "C" void* ptxlint_find_driver_function(const char* name, int version) {
    static const auto* const functions = new std::vector<Function>(all_functions());
    for (const Function& function : *functions) {
        if (function.name == name && function.since <= version) {
            return function.address;
        }
    }
    return missing_function(name);
}

}  // namespace ptxlint::driver
