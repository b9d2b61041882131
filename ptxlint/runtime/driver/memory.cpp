// The driver's allocations, copies and fills, and what it knows of a pointer.

#include <algorithm>
#include <cstring>

#include "driver.h"

namespace ptxlint::driver {
namespace {

// NOLINTNEXTLINE(performance-enum-size): it is `CUpointer_attribute`.
enum class PointerAttribute : int {
    kContext = 1,
    kMemoryType = 2,
    kDevicePointer = 3,
    kHostPointer = 4,
    kIsManaged = 8,
    kDeviceOrdinal = 9,
};
constexpr int kHostMemory = 1;
constexpr int kDeviceMemory = 2;

// NOLINTNEXTLINE(performance-no-int-to-ptr)
void* on_host(uint64_t address) { return reinterpret_cast<void*>(address); }

template <Placement kPlacement> Code allocate(uint64_t* address, size_t size) {
    if (size == 0) {
        return Code::kInvalidValue;
    }
    *address = runtime::allocate(size, kPlacement);
    return *address == 0 ? Code::kOutOfMemory : Code::kSuccess;
}

Code release(uint64_t address) { return valid_if(address == 0 || runtime::lock()->memory.free(address)); }

Code register_host_memory(void* data, size_t size) {
    return runtime::lock()->memory.adopt(data, size) ? Code::kSuccess : Code::kAlreadyRegistered;
}

Code unregister_host_memory(uint64_t address) {
    return runtime::lock()->memory.free(address) ? Code::kSuccess : Code::kNotRegistered;
}

Code get_device_pointer(uint64_t* address, uint64_t host_address) { return give(address, host_address); }

Code get_total(size_t* total) { return give<size_t>(total, runtime::properties().memory_bytes); }

Code get_free_and_total(size_t* free, size_t* total) {
    const uint64_t size = runtime::properties().memory_bytes;
    give<size_t>(free, size - std::min(size, runtime::lock()->memory.live_bytes()));
    return get_total(total);
}

Code get_range(uint64_t* start, size_t* size, uint64_t address) {
    const runtime::Locked device = runtime::lock();
    if (device->memory.bytes(address, 1) == nullptr) {
        return Code::kNotFound;
    }
    const Allocation* allocation = device->memory.nearest(address);
    give(start, allocation->address);
    return give<size_t>(size, allocation->size);
}

// Each side is the device's or the host's, as its address says.
Code copy(uint64_t destination, uint64_t source, size_t size) {
    if (size == 0) {
        return Code::kSuccess;
    }
    const runtime::Locked device = runtime::lock();
    Memory& memory = device->memory;
    const bool is_from_device = Memory::is_device_only(source);
    const void* bytes = is_from_device ? memory.bytes(source, size) : on_host(source);
    if (bytes == nullptr || destination == 0) {
        return Code::kInvalidValue;
    }
    if (Memory::is_device_only(destination)) {
        return valid_if(is_from_device ? memory.copy(destination, source, size)
                                       : memory.write(destination, bytes, size));
    }
    std::memmove(on_host(destination), bytes, size);
    return Code::kSuccess;
}

Code fill(uint64_t address, uint8_t byte, size_t size) {
    return valid_if(size == 0 || runtime::lock()->memory.fill(address, byte, size));
}

// A pointer that is not the device's has zeros for all of its attributes.
Code describe_pointer(void* value, PointerAttribute attribute, uint64_t address) {
    const bool is_known = runtime::lock()->memory.bytes(address, 1) != nullptr;
    const bool is_on_host = is_known && !Memory::is_device_only(address);
    switch (attribute) {
        case PointerAttribute::kContext:
            return give(static_cast<void**>(value), is_known ? primary_context() : nullptr);
        case PointerAttribute::kMemoryType:
            return give(static_cast<int*>(value), is_on_host ? kHostMemory : is_known ? kDeviceMemory : 0);
        case PointerAttribute::kDevicePointer:
            return give(static_cast<uint64_t*>(value), is_known ? address : 0);
        case PointerAttribute::kHostPointer:
            return give(static_cast<uint64_t*>(value), is_on_host ? address : 0);
        case PointerAttribute::kIsManaged:
            return give(static_cast<bool*>(value), false);
        case PointerAttribute::kDeviceOrdinal:
            return give_zero(static_cast<int*>(value));
    }
    runtime::not_provided("cuPointerGetAttribute for attribute " + std::to_string(static_cast<int>(attribute)));
    return Code::kNotSupported;
}

Code get_pointer_attribute(void* value, PointerAttribute attribute, uint64_t address) {
    const bool is_known = runtime::lock()->memory.bytes(address, 1) != nullptr;
    return is_known ? describe_pointer(value, attribute, address) : Code::kInvalidValue;
}

Code get_pointer_attributes(unsigned count, const PointerAttribute* attributes, void** values, uint64_t address) {
    for (unsigned index = 0; index < count; ++index) {
        if (const Code code = describe_pointer(values[index], attributes[index], address); code != Code::kSuccess) {
            return code;
        }
    }
    return Code::kSuccess;
}

}  // namespace

std::vector<Function> memory_functions() {
    return {
        {"cuMemAlloc", allocate<Placement::kUnwritten>},
        {"cuMemAllocAsync", allocate<Placement::kUnwritten>},
        {"cuMemAllocManaged", allocate<Placement::kHostVisible>},
        {"cuMemAllocHost", allocate<Placement::kHostVisible>},
        {"cuMemHostAlloc", allocate<Placement::kHostVisible>},
        {"cuMemFree", release},
        {"cuMemFreeAsync", release},
        {"cuMemFreeHost", release},
        {"cuMemHostRegister", register_host_memory},
        {"cuMemHostUnregister", unregister_host_memory},
        {"cuMemHostGetDevicePointer", get_device_pointer},
        {"cuDeviceTotalMem", get_total},
        {"cuMemGetInfo", get_free_and_total},
        {"cuMemGetAddressRange", get_range},
        {"cuMemAdvise", succeed},
        {"cuMemPrefetchAsync", succeed},
        {"cuMemcpy", copy},
        {"cuMemcpyAsync", copy},
        {"cuMemcpyHtoD", copy},
        {"cuMemcpyHtoDAsync", copy},
        {"cuMemcpyDtoH", copy},
        {"cuMemcpyDtoHAsync", copy},
        {"cuMemcpyDtoD", copy},
        {"cuMemcpyDtoDAsync", copy},
        {"cuMemsetD8", fill},
        {"cuMemsetD8Async", fill},
        {"cuPointerGetAttribute", get_pointer_attribute},
        {"cuPointerGetAttributes", get_pointer_attributes},
    };
}

}  // namespace ptxlint::driver
