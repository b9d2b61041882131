// The driver's one device, and each thread's stack of contexts.

#include <array>
#include <cstdio>
#include <cstring>

#include "driver.h"

namespace ptxlint::driver {
namespace {

constexpr int kMemoryPoolsSupported = 115;
constexpr std::array<char, 16> kUuid{"ptxlint standin"};

int version = 0;
// There is one context, so the stack is only its depth.
thread_local unsigned pushed_contexts = 0;

Code get_version(int* result) { return give(result, version); }

Code count_devices(int* count) { return give(count, 1); }

Code get_device(int* device, int ordinal) { return ordinal == 0 ? give(device, 0) : Code::kInvalidDevice; }

Code get_name(char* name, int size) {
    std::snprintf(name, size, "%s", runtime::properties().name.c_str());
    return Code::kSuccess;
}

Code get_uuid(char* uuid) {
    std::memcpy(uuid, kUuid.data(), kUuid.size());
    return Code::kSuccess;
}

Code get_attribute(int* value, int attribute) {
    // With no pools, `cuda.core` makes plain allocations.
    return give(value, attribute == kMemoryPoolsSupported ? 0 : runtime::properties().attribute(attribute));
}

Code get_context(void** context) { return give(context, primary_context()); }

Code get_context_state(int /*device*/, int* flags, int* is_active) {
    *flags = 0;
    return give(is_active, 1);
}

Code reset_context() {
    runtime::reset_modules();
    return Code::kSuccess;
}

Code get_current(void** context) { return give(context, pushed_contexts > 0 ? primary_context() : nullptr); }

Code get_current_device(int* device) { return pushed_contexts > 0 ? give(device, 0) : Code::kInvalidContext; }

Code push() {
    ++pushed_contexts;
    return Code::kSuccess;
}

Code pop(void** context) {
    if (pushed_contexts == 0) {
        return Code::kInvalidContext;
    }
    --pushed_contexts;
    return give(context, primary_context());
}

// It replaces the top of the stack.
Code set_current(void* context) {
    pop(nullptr);
    return context == nullptr ? Code::kSuccess : push();
}

Code get_priority_range(int* least, int* greatest) {
    give(least, 0);
    return give(greatest, 0);
}

}  // namespace

extern "C" void ptxlint_set_driver_version(int number) { version = number; }

void* primary_context() {
    static char context = 0;
    return &context;
}

std::vector<Function> context_functions() {
    return {
        {"cuInit", succeed},
        {"cuDriverGetVersion", get_version},
        {"cuDeviceGetCount", count_devices},
        {"cuDeviceGet", get_device},
        {"cuDeviceGetName", get_name},
        {"cuDeviceGetUuid", get_uuid},
        {"cuDeviceGetAttribute", get_attribute},
        {"cuDeviceCanAccessPeer", give_zero},
        {"cuDevicePrimaryCtxRetain", get_context},
        {"cuDevicePrimaryCtxGetState", get_context_state},
        {"cuDevicePrimaryCtxRelease", succeed},
        {"cuDevicePrimaryCtxReset", reset_context},
        {"cuCtxGetCurrent", get_current},
        {"cuCtxSetCurrent", set_current},
        {"cuCtxPushCurrent", push},
        {"cuCtxPopCurrent", pop},
        {"cuCtxGetDevice", get_current_device},
        {"cuCtxGetStreamPriorityRange", get_priority_range},
        {"cuCtxSynchronize", succeed},
        {"cuProfilerStart", succeed},
        {"cuProfilerStop", succeed},
    };
}

}  // namespace ptxlint::driver
