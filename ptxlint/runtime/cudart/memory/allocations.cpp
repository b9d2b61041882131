#include "allocations.h"

#include <algorithm>
#include <initializer_list>
#include <map>

#include "../registration.h"
#include "pools.h"

namespace ptxlint::cudart {
namespace {

constexpr size_t kPitchAlignment = 512;
constexpr int kNoDevice = -2;

struct Record {
    Origin origin;
    size_t size;
    unsigned flags;
    bool is_live = true;
    bool is_reserved = false;  // by a graph, which may revive it
};

using Records = std::map<void*, Record>;
Records& records() { return lasting<Records>(); }

void discard(Records::iterator entry) {
    runtime::lock()->memory.free(address_of(entry->first));
    records().erase(entry);
}

const char* allocator_of(Origin origin) {
    constexpr std::array kCalls{"cudaMalloc",       "cudaMallocManaged", "cudaMallocHost",
                                "cudaHostRegister", "cudaMallocArray",   "a graph"};
    return kCalls[static_cast<size_t>(origin)];
}

std::string why_not_freed(void* pointer) {
    const Allocation* near = runtime::lock()->memory.nearest(address_of(pointer));
    const auto entry = records().find(pointer);
    if (entry != records().end() && entry->second.is_live) {
        return std::string("the memory came from ") + allocator_of(entry->second.origin);
    }
    if (near != nullptr && near->address == address_of(pointer) && near->is_freed) {
        return "the memory was already freed";
    }
    return "the pointer is not the start of memory that CUDA allocated";
}

void release(void* pointer, std::initializer_list<Origin> origins) {
    if (pointer == nullptr) {
        return;
    }
    const auto entry = records().find(pointer);
    if (entry == records().end() || !entry->second.is_live ||
        std::count(origins.begin(), origins.end(), entry->second.origin) == 0) {
        fail_and_report(Error::kInvalidValue, why_not_freed(pointer));
    }
    return_to_pool(pointer);
    entry->second.is_live = false;
    if (!entry->second.is_reserved) {
        discard(entry);
    }
}

const Record* record_holding(const void* pointer) {
    const Allocation* allocation = allocation_holding(pointer);
    const auto entry = allocation == nullptr ? records().end() : records().find(pointer_to(allocation->address));
    return entry == records().end() ? nullptr : &entry->second;
}

// A failed call leaves a null pointer.
void allocate_into(void** pointer, size_t size, Origin origin, unsigned flags = 0) {
    at(pointer) = nullptr;
    *pointer = allocate(size, origin, flags);
}

}  // namespace

void* allocate(size_t size, Origin origin, unsigned flags) {
    if (size == 0) {
        return nullptr;
    }
    const bool is_on_host = origin == Origin::kManaged || origin == Origin::kPinned;
    void* pointer = pointer_to(runtime::allocate(size, is_on_host ? Placement::kHostVisible : Placement::kUnwritten));
    require(pointer != nullptr, Error::kMemoryAllocation);
    records().insert_or_assign(pointer, Record{origin, size, flags});
    return pointer;
}

void free_device(void* pointer) { release(pointer, {Origin::kDevice, Origin::kManaged, Origin::kGraph}); }

void free_array_memory(void* pointer) { release(pointer, {Origin::kArray}); }

void free_everything() {
    while (!records().empty()) {
        return_to_pool(records().begin()->first);
        discard(records().begin());
    }
}

std::shared_ptr<void> reserve_for_graph(size_t size) {
    require(size > 0);
    void* pointer = allocate(size, Origin::kGraph);
    Record& record = records().at(pointer);
    record.is_live = false;
    record.is_reserved = true;
    return {pointer, [](void* reserved) {
                if (const auto entry = records().find(reserved); entry != records().end()) {
                    entry->second.is_reserved = false;
                    if (!entry->second.is_live) {
                        discard(entry);
                    }
                }
            }};
}

void revive(void* pointer) {
    const auto entry = records().find(pointer);
    require(entry != records().end());
    entry->second.is_live = true;
}

size_t live_bytes(Origin origin) {
    size_t bytes = 0;
    for (const auto& [pointer, record] : records()) {
        bytes += record.origin == origin && record.is_live ? record.size : 0;
    }
    return bytes;
}

const Allocation* allocation_holding(const void* pointer) {
    const Allocation* near = runtime::lock()->memory.nearest(address_of(pointer));
    return near != nullptr && !near->is_freed && address_of(pointer) - near->address < near->size ? near : nullptr;
}

MemoryType memory_type(const void* pointer) {
    if (allocation_holding(pointer) == nullptr) {
        return MemoryType::kUnregistered;
    }
    if (Memory::is_device_only(address_of(pointer))) {
        return MemoryType::kDevice;
    }
    // A `__managed__` variable has no record.
    const Record* record = record_holding(pointer);
    return record == nullptr || record->origin == Origin::kManaged ? MemoryType::kManaged : MemoryType::kHost;
}

size_t times(size_t left, size_t right) {
    require(right == 0 || left <= SIZE_MAX / right);
    return left * right;
}

size_t pitch_for(size_t width) {
    return times(width / kPitchAlignment + (width % kPitchAlignment == 0 ? 0 : 1), kPitchAlignment);
}

extern "C" {

Error cudaMalloc(void** pointer, size_t size) {
    return call([&] { allocate_into(pointer, size, Origin::kDevice); });
}

Error cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
    return call([&] {
        at(pitch) = pitch_for(width);
        allocate_into(pointer, times(*pitch, height), Origin::kDevice);
    });
}

Error cudaMalloc3D(PitchedPointer* pitched, Size3 extent) {
    return call([&] {
        at(pitched) = {nullptr, pitch_for(extent.x), extent.x, extent.y};
        allocate_into(&pitched->pointer, times(times(pitched->pitch, extent.y), extent.z), Origin::kDevice);
    });
}

Error cudaMallocManaged(void** pointer, size_t size, unsigned flags) {
    return call([&] { allocate_into(pointer, size, Origin::kManaged, flags); });
}

Error cudaFree(void* pointer) {
    return call([&] { free_device(pointer); });
}

Error cudaMallocHost(void** pointer, size_t size) {
    return call([&] { allocate_into(pointer, size, Origin::kPinned); });
}

Error cudaHostAlloc(void** pointer, size_t size, unsigned flags) {
    return call([&] { allocate_into(pointer, size, Origin::kPinned, flags); });
}

Error cudaFreeHost(void* pointer) {
    return call([&] { release(pointer, {Origin::kPinned}); });
}

Error cudaHostRegister(void* pointer, size_t size, unsigned flags) {
    return call([&] {
        require(pointer != nullptr && size > 0 && !Memory::is_device_only(address_of(pointer)));
        require(runtime::lock()->memory.adopt(pointer, size), Error::kHostMemoryAlreadyRegistered);
        records().insert_or_assign(pointer, Record{Origin::kRegistered, size, flags});
    });
}

Error cudaHostUnregister(void* pointer) {
    return call([&] {
        const auto entry = records().find(pointer);
        require(entry != records().end() && entry->second.origin == Origin::kRegistered,
                Error::kHostMemoryNotRegistered);
        discard(entry);
    });
}

Error cudaHostGetDevicePointer(void** device_pointer, void* pointer, unsigned flags) {
    return call([&] {
        const MemoryType type = memory_type(pointer);
        require(flags == 0 && (type == MemoryType::kHost || type == MemoryType::kManaged));
        at(device_pointer) = pointer;
    });
}

Error cudaHostGetFlags(unsigned* flags, void* pointer) {
    constexpr unsigned kMapped = 2;
    return call([&] {
        require(memory_type(pointer) == MemoryType::kHost);
        at(flags) = record_holding(pointer)->flags | kMapped;
    });
}

Error cudaPointerGetAttributes(PointerAttributes* attributes, const void* pointer) {
    return call([&] {
        const MemoryType type = memory_type(pointer);
        const bool is_known = type != MemoryType::kUnregistered;
        at(attributes) = {type, is_known ? 0 : kNoDevice, is_known ? pointer : nullptr,
                          type == MemoryType::kDevice ? nullptr : pointer};
    });
}

Error cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
    return call([&] {
        const size_t total = runtime::properties().memory_bytes;
        set_if_wanted(total_bytes, total);
        set_if_wanted(free_bytes, total - std::min<size_t>(total, runtime::lock()->memory.live_bytes()));
    });
}

Error cudaGetSymbolAddress(void** pointer, const void* symbol) {
    return call([&] { at(pointer) = pointer_to(variable_of(symbol).address); });
}

Error cudaGetSymbolSize(size_t* size, const void* symbol) {
    return call([&] { at(size) = variable_of(symbol).size; });
}

}  // extern "C"

}  // namespace ptxlint::cudart
