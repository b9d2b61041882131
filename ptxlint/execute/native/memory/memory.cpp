#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include "../addresses.h"
#include "sparse.h"

namespace ptxlint {

namespace {

// An allocation starts a quarter of the way into its slot, which no 32-bit index then leaves.
constexpr unsigned kSlotBits = 38;
constexpr uint64_t kStartInSlot = uint64_t{1} << (kSlotBits - 2);
constexpr uint64_t kMostSlots = uint64_t{1} << (62 - kSlotBits);
// So many later frees pass before an address is given out again.
constexpr size_t kQuarantine = 1U << 16U;
constexpr size_t kQuarantineOnHost = 256;
constexpr uint64_t kAlignment = 256;
constexpr uint64_t kSmallestMapped = 64U << 10U;
// Unused bytes on both sides of what the host can see, so that an overrun does not land in a neighbour.
constexpr uint64_t kGapOnHost = 1U << 20U;

uint64_t bytes_of_bits(uint64_t size) { return (size / 32 + 1) * sizeof(uint32_t); }

bool is_set(const uint8_t* bits, uint64_t at) { return ((bits[at / 8] >> (at % 8)) & 1) != 0; }

void put_bit(uint8_t* bits, uint64_t at, bool value) {
    bits[at / 8] = static_cast<uint8_t>((bits[at / 8] & ~(1U << (at % 8))) | (value ? 1U << (at % 8) : 0));
}

void set_bits(uint8_t* bits, uint64_t begin, uint64_t end) {
    for (; begin < end && begin % 8 != 0; ++begin) {
        put_bit(bits, begin, true);
    }
    for (; begin < end && end % 8 != 0; --end) {
        put_bit(bits, end - 1, true);
    }
    std::memset(bits + begin / 8, 0xff, (end - begin) / 8);
}

void copy_bits(uint8_t* to, uint64_t to_at, const uint8_t* from, uint64_t from_at, uint64_t count) {
    const std::vector<uint8_t> source(from + from_at / 8, from + (from_at + count) / 8 + 1);
    from_at %= 8;
    for (uint64_t done = 0; done < count;) {
        const uint64_t at = from_at + done;
        if ((to_at + done) % 8 == 0 && count - done > 8) {
            to[(to_at + done) / 8] = static_cast<uint8_t>((source[at / 8] | source[at / 8 + 1] << 8U) >> (at % 8));
            done += 8;
        } else {
            put_bit(to, to_at + done++, is_set(source.data(), at));
        }
    }
}

}  // namespace

Pages::Pages(uint64_t size) {
    void* data = nullptr;
    if (size >= kSmallestMapped) {
        data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    } else {
        data = std::calloc(size + 1, 1);
    }
    if (data == nullptr || data == MAP_FAILED) {
        throw std::bad_alloc();
    }
    data_ = {static_cast<uint8_t*>(data), Release{size >= kSmallestMapped ? size : 0}};
}

void Pages::Release::operator()(uint8_t* data) const {
    if (mapped != 0) {
        munmap(data, mapped);
    } else {
        std::free(data);
    }
}

uint64_t Memory::allocate(uint64_t size, Placement placement, std::string name) {
    const bool is_on_host = placement == Placement::kHostVisible;
    const bool is_sparse = placement == Placement::kSparse;
    if (is_sparse && !sparse_ && !open_sparse_pages()) {
        return 0;
    }
    const bool is_reused = freed_slots_.size() > kQuarantine;
    if (size > kLargestAllocation || (!is_on_host && !is_reused && slots_.size() == kMostSlots)) {
        return 0;
    }
    Allocation allocation;
    allocation.size = size;
    allocation.name = std::move(name);
    try {
        if (!is_sparse) {
            allocation.owned = Pages(is_on_host ? size + 2 * kGapOnHost : size);
        }
        if (placement == Placement::kUnwritten) {
            allocation.written = Pages(bytes_of_bits(size));
        }
    } catch (const std::bad_alloc&) {
        return 0;
    }
    static_assert(kGapOnHost % kAlignment == 0 && kStartInSlot % kAlignment == 0);
    allocation.data = allocation.owned.data() + (is_on_host ? kGapOnHost : 0);
    allocation.sparse = is_sparse ? sparse_.get() : nullptr;
    live_bytes_ += is_sparse ? 0 : size;
    if (is_on_host) {
        const uint64_t address = allocation.address = reinterpret_cast<uintptr_t>(allocation.data);
        on_host_[address] = std::move(allocation);
        return address;
    }
    const uint64_t slot = is_reused ? freed_slots_.front() : slots_.size();
    if (is_reused) {
        freed_slots_.pop_front();
    } else {
        slots_.emplace_back();
    }
    allocation.address = kFirstAllocation + (slot << kSlotBits) + kStartInSlot;
    slots_[slot] = std::move(allocation);
    return slots_[slot].address;
}

bool Memory::open_sparse_pages() {
    const uint64_t store = allocate(SparsePages::kStoreBytes, Placement::kUnwritten);
    if (store != 0) {
        sparse_ = std::make_shared<SparsePages>(*nearest(store));
    }
    return store != 0;
}

bool Memory::adopt(void* data, uint64_t size, std::string name) {
    const uint64_t address = reinterpret_cast<uintptr_t>(data);
    const auto after = on_host_.lower_bound(address + std::max<uint64_t>(size, 1));
    if (after != on_host_.begin()) {
        const Allocation& before = std::prev(after)->second;
        if (before.address + std::max<uint64_t>(before.size, 1) > address) {
            return false;
        }
    }
    Allocation& allocation = on_host_[address];
    allocation.address = address;
    allocation.size = size;
    allocation.name = std::move(name);
    allocation.data = static_cast<uint8_t*>(data);
    return true;
}

bool Memory::free(uint64_t address) {
    Allocation* allocation = nearest(address);
    if (allocation == nullptr || allocation->is_freed || allocation->address != address ||
        allocation->sparse != nullptr) {
        return false;
    }
    if (allocation->owned.data() == nullptr) {
        on_host_.erase(address);
        return true;
    }
    live_bytes_ -= allocation->size;
    allocation->is_freed = true;
    allocation->history = nullptr;
    allocation->written = Pages();
    if (is_device_only(address)) {
        allocation->owned = Pages();
        freed_slots_.push_back((address - kFirstAllocation) >> kSlotBits);
    } else {
        // The addresses stay reserved for a while, and the memory behind them is given back.
        madvise(allocation->data, allocation->size, MADV_DONTNEED);
        freed_on_host_.push_back(address);
    }
    allocation->data = nullptr;
    if (freed_on_host_.size() > kQuarantineOnHost) {
        on_host_.erase(freed_on_host_.front());
        freed_on_host_.pop_front();
    }
    return true;
}

bool Memory::is_device_only(uint64_t address) { return address >= kFirstAllocation; }

Allocation* Memory::nearest(uint64_t address) {
    if (!is_device_only(address)) {
        return nearest_on_host(address);
    }
    const uint64_t slot = (address - kFirstAllocation) >> kSlotBits;
    return slot < slots_.size() ? &slots_[slot] : nullptr;
}

Allocation* Memory::nearest_on_host(uint64_t address) {
    // What lies beside adopted bytes is the host's own, so only the gaps of an allocation count as near it.
    const auto gap = [](const Allocation& allocation) { return allocation.owned.data() != nullptr ? kGapOnHost : 0; };
    const auto after = on_host_.upper_bound(address);
    if (after != on_host_.begin()) {
        Allocation& before = std::prev(after)->second;
        if (address - before.address < std::max<uint64_t>(before.size + gap(before), 1)) {
            return &before;
        }
    }
    return after != on_host_.end() && after->first - address <= gap(after->second) ? &after->second : nullptr;
}

Allocation* Memory::holding(uint64_t address, uint64_t size) {
    Allocation* allocation = nearest(address);
    if (allocation == nullptr || allocation->is_freed || allocation->sparse != nullptr) {
        return nullptr;
    }
    return size <= allocation->size && address - allocation->address <= allocation->size - size ? allocation : nullptr;
}

uint8_t* Memory::bytes(uint64_t address, uint64_t size) {
    const Allocation* allocation = holding(address, size);
    return allocation != nullptr ? allocation->data + (address - allocation->address) : nullptr;
}

bool Memory::mark_written(uint64_t address, uint64_t size) {
    Allocation* allocation = holding(address, size);
    if (allocation != nullptr && size == allocation->size) {
        allocation->written = Pages();
    } else if (allocation != nullptr && allocation->written.data() != nullptr) {
        const uint64_t offset = address - allocation->address;
        set_bits(allocation->written.data(), offset, offset + size);
    }
    return allocation != nullptr;
}

bool Memory::write(uint64_t address, const void* source, uint64_t size) {
    uint8_t* data = bytes(address, size);
    if (data != nullptr && size != 0) {
        std::memmove(data, source, size);
    }
    return mark_written(address, size);
}

bool Memory::fill(uint64_t address, uint8_t byte, uint64_t size) {
    if (uint8_t* data = bytes(address, size)) {
        std::memset(data, byte, size);
    }
    return mark_written(address, size);
}

bool Memory::copy(uint64_t destination, uint64_t source, uint64_t size) {
    const Allocation* to = holding(destination, size);
    const Allocation* from = holding(source, size);
    if (to == nullptr || from == nullptr) {
        return false;
    }
    const uint64_t to_offset = destination - to->address;
    const uint64_t from_offset = source - from->address;
    std::memmove(to->data + to_offset, from->data + from_offset, size);
    if (to->written.data() == nullptr || from->written.data() == nullptr) {
        return mark_written(destination, size);
    }
    copy_bits(to->written.data(), to_offset, from->written.data(), from_offset, size);
    return true;
}

}  // namespace ptxlint
