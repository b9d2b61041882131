#include "pools.h"

#include <algorithm>

#include "../graphs/capture.h"
#include "../graphs/graph.h"
#include "allocations.h"

namespace ptxlint::cudart {
namespace {

// As `cudaMemPoolAttr` numbers them. The first three are ints, and the others have 64 bits.
enum PoolAttribute : unsigned {
    kFollowsEvents = 1,
    kIsOpportunistic,
    kAddsDependencies,
    kReleaseThreshold,
    kReserved,
    kMostReserved,
    kUsed,
    kMostUsed,
    kPoolAttributes,
};

struct PoolProperties {
    unsigned allocation_type;
    unsigned handle_types;
    Location location;
};

constexpr unsigned kPinnedAllocation = 1;

struct Pool {
    std::array<uint64_t, kPoolAttributes> attributes{0, 1, 1, 1};
    Origin origin = Origin::kDevice;
    std::unordered_map<void*, size_t> sizes{};

    void set_used(uint64_t bytes) {
        attributes[kUsed] = attributes[kReserved] = bytes;
        attributes[kMostUsed] = std::max(attributes[kMostUsed], bytes);
        attributes[kMostReserved] = std::max(attributes[kMostReserved], bytes);
    }
};

struct Pools {
    Handles<Pool, Error::kInvalidValue> all;
    Pool* default_pool = all.add({});
    Pool* current = default_pool;
    std::unordered_map<void*, Pool*> by_pointer;
};

Pools& pools() { return lasting<Pools>(); }

void* allocate_from(Pool& pool, size_t size, Stream* stream) {
    if (is_capturing(stream) && size > 0) {
        const GraphAllocation allocation = graph_allocation({{}, nullptr, 0, size, nullptr});
        submit(stream, allocation);
        return allocation.parameters.pointer;
    }
    void* pointer = allocate(size, pool.origin);
    if (pointer != nullptr) {
        pool.sizes[pointer] = size;
        pool.set_used(pool.attributes[kUsed] + size);
        pools().by_pointer[pointer] = &pool;
    }
    return pointer;
}

void require_known(unsigned attribute) {
    require(attribute > 0);
    if (attribute >= kPoolAttributes) {
        fail_as_not_provided("the attribute " + std::to_string(attribute));
    }
}

}  // namespace

void return_to_pool(void* pointer) {
    if (const auto entry = pools().by_pointer.extract(pointer)) {
        Pool& pool = *entry.mapped();
        pool.set_used(pool.attributes[kUsed] - pool.sizes.extract(pointer).mapped());
    }
}

extern "C" {

Error cudaMallocAsync(void** pointer, size_t size, Stream* stream) {
    return call([&] { at(pointer) = allocate_from(*pools().current, size, stream); });
}
ALIAS(cudaMallocAsync_ptsz, cudaMallocAsync);

Error cudaMallocFromPoolAsync(void** pointer, size_t size, void* pool, Stream* stream) {
    return call([&] { at(pointer) = allocate_from(pools().all[static_cast<Pool*>(pool)], size, stream); });
}
ALIAS(cudaMallocFromPoolAsync_ptsz, cudaMallocFromPoolAsync);

Error cudaFreeAsync(void* pointer, Stream* stream) {
    return call([&] { submit(stream, GraphFree{pointer}); });
}
ALIAS(cudaFreeAsync_ptsz, cudaFreeAsync);

Error cudaMemPoolCreate(void** pool, const void* given) {
    return call([&] {
        const PoolProperties& properties = at(static_cast<const PoolProperties*>(given));
        const bool is_device_only =
            properties.allocation_type == kPinnedAllocation && properties.location.type == Location::Type::kDevice;
        Pool created;
        created.origin = is_device_only ? Origin::kDevice : Origin::kManaged;
        at(pool) = pools().all.add(created);
    });
}

// Its allocations outlive it.
Error cudaMemPoolDestroy(void* handle) {
    return call([&] {
        Pool* pool = static_cast<Pool*>(handle);
        require(pool != pools().default_pool);
        for (const auto& [pointer, size] : pools().all[pool].sizes) {
            pools().by_pointer.erase(pointer);
        }
        pools().current = pools().current == pool ? pools().default_pool : pools().current;
        pools().all.remove(pool);
    });
}

Error cudaDeviceGetDefaultMemPool(void** pool, int device) {
    return call([&] {
        require_device(device);
        at(pool) = pools().default_pool;
    });
}

Error cudaDeviceGetMemPool(void** pool, int device) {
    return call([&] {
        require_device(device);
        at(pool) = pools().current;
    });
}

Error cudaDeviceSetMemPool(int device, void* pool) {
    return call([&] {
        require_device(device);
        pools().current = &pools().all[static_cast<Pool*>(pool)];
    });
}

Error cudaMemPoolGetAttribute(void* pool, unsigned attribute, void* value) {
    return call([&] {
        require_known(attribute);
        const uint64_t stored = pools().all[static_cast<Pool*>(pool)].attributes[attribute];
        if (attribute < kReleaseThreshold) {
            at(static_cast<int*>(value)) = static_cast<int>(stored);
        } else {
            at(static_cast<uint64_t*>(value)) = stored;
        }
    });
}

Error cudaMemPoolSetAttribute(void* pool, unsigned attribute, void* value) {
    return call([&] {
        require_known(attribute);
        require(attribute != kUsed && attribute != kReserved);
        pools().all[static_cast<Pool*>(pool)].attributes[attribute] =
            attribute < kReleaseThreshold ? at(static_cast<int*>(value)) : at(static_cast<uint64_t*>(value));
    });
}

// A pool keeps nothing that could be trimmed, and the one device can always reach it.
Error cudaMemPoolTrimTo(void* pool) {
    return call([&] { pools().all[static_cast<Pool*>(pool)]; });
}
ALIAS(cudaMemPoolSetAccess, cudaMemPoolTrimTo);

Error cudaDeviceGraphMemTrim(int device) {
    return call([&] { require_device(device); });
}

Error cudaDeviceGetGraphMemAttribute(int device, unsigned attribute, uint64_t* bytes) {
    constexpr unsigned kUsedNow = 0;
    constexpr unsigned kReservedNow = 2;
    return call([&] {
        require_device(device);
        if (attribute != kUsedNow && attribute != kReservedNow) {
            fail_as_not_provided("a high-water mark");
        }
        at(bytes) = live_bytes(Origin::kGraph);
    });
}

}  // extern "C"

}  // namespace ptxlint::cudart
