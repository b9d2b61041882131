// What a launch remembers of the accesses to each 4-byte word, in order to find races.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "memory.h"
#include "order.h"

namespace ptxlint {

constexpr unsigned kWordBytes = 4;

// One access to one word, in 64 bits. All zeros is no access.
class Stamp {
public:
    static constexpr unsigned kWrites = 1;
    static constexpr unsigned kIsOrdered = 2;  // atomic or volatile: two of those never race
    static constexpr uint32_t kMostInstructions = 1U << 18U;

    Stamp() = default;
    Stamp(Time time, uint32_t instruction, uint32_t thread, unsigned bytes, unsigned kind)
        : bits_(uint64_t{time} << 34U | uint64_t{instruction} << 16U | thread << 6U | bytes << 2U | kind) {}

    [[nodiscard]] Time time() const { return static_cast<Time>(bits_ >> 34U); }
    [[nodiscard]] uint32_t instruction() const { return (bits_ >> 16U) & (kMostInstructions - 1); }
    [[nodiscard]] uint32_t thread() const { return (bits_ >> 6U) & 1023U; }
    [[nodiscard]] unsigned bytes() const { return (bits_ >> 2U) & 15U; }
    [[nodiscard]] unsigned kind() const { return bits_ & 3U; }
    [[nodiscard]] bool writes() const { return (bits_ & kWrites) != 0; }

    [[nodiscard]] bool conflicts_with(Stamp other) const {
        const uint64_t both = bits_ & other.bits_;
        return ((bits_ | other.bits_) & kWrites) != 0 && (both & kIsOrdered) == 0 && (both & kBytes) != 0;
    }
    // The two differ at most in their bytes.
    [[nodiscard]] bool is_like(Stamp other) const { return ((bits_ ^ other.bits_) & ~kBytes) == 0; }
    // The two differ at most in their lanes and bytes.
    [[nodiscard]] bool is_of_request(Stamp other) const { return (bits_ ^ other.bits_) >> 11U == 0; }
    // From the stamp of lane 0 at the start of a word.
    [[nodiscard]] Stamp for_lane(unsigned lane, uint64_t byte) const {
        Stamp own;
        own.bits_ = (bits_ & ~kBytes) | (bits_ & kBytes) << byte | lane << 6U;
        return own;
    }
    void add_bytes(Stamp other) { bits_ |= other.bits_ & kBytes; }
    void make_a_read() { bits_ &= ~uint64_t{kWrites}; }
    void set_time(Time time) { bits_ = (bits_ & ((uint64_t{1} << 34U) - 1)) | uint64_t{time} << 34U; }

private:
    static constexpr uint64_t kBytes = 15U << 2U;
    uint64_t bits_ = 0;
};

// Shared memory is small, so each word keeps a write and two other accesses.
using SharedStamps = std::array<Stamp, 3>;

// A word of global memory keeps one access, or two where one cannot stand for both. Pages are made on first use.
struct History {
    static constexpr uint64_t kPageWords = 1024;
    using Page = std::array<Stamp, kPageWords>;
    struct Entry {
        Page* first;
        Page* second;
    };

    uint64_t address = 0;
    Pages table;

    [[nodiscard]] Entry& entry(uint64_t word) const {
        return reinterpret_cast<Entry*>(table.data())[word / kPageWords];
    }
};

// The histories of one launch.
class Histories {
public:
    // It takes its pages from `chunks`, and leaves some there, since fresh memory is slow to touch.
    Histories(Memory& memory, std::vector<Pages>& chunks) : memory_(memory), chunks_(chunks) {}
    Histories(const Histories&) = delete;
    Histories& operator=(const Histories&) = delete;
    ~Histories();

    History& of(Allocation& allocation) {
        return allocation.history != nullptr ? *allocation.history : open(allocation);
    }
    History::Page* first_page();
    // Null once the histories would take more room than the limit allows.
    History::Page* second_page();
    [[nodiscard]] bool has_dropped_any() const { return has_dropped_any_; }

private:
    History& open(Allocation& allocation);

    Memory& memory_;
    std::vector<std::unique_ptr<History>> histories_;
    std::vector<Pages>& chunks_;
    size_t pages_ = 0;
    uint64_t second_bytes_ = 0;
    bool has_dropped_any_ = false;
};

}  // namespace ptxlint
