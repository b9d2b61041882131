// A device's global memory. Each allocation lies alone in a wide stretch of addresses, so that an overrun is seen, and
// has a bit for each byte that says whether anything wrote it.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ptxlint {

// Zeroed bytes, which take no room until they are touched.
class Pages {
public:
    Pages() = default;
    // Throws std::bad_alloc.
    explicit Pages(uint64_t size);
    [[nodiscard]] uint8_t* data() const { return data_.get(); }

private:
    struct Release {
        uint64_t mapped;
        void operator()(uint8_t* data) const;
    };
    std::unique_ptr<uint8_t, Release> data_{nullptr, Release{0}};
};

struct History;
class SparsePages;

struct Allocation {
    uint64_t address = 0;
    uint64_t size = 0;
    std::string name;
    bool is_freed = false;
    uint8_t* data = nullptr;
    Pages owned;
    Pages written;  // empty where every byte counts as written
    History* history = nullptr;  // of the launch that is running
    SparsePages* sparse = nullptr;  // where its bytes are, if it has no `data`
};

enum class Placement : uint8_t {
    kUnwritten,  // as from `cudaMalloc`: it holds zeros, which must not be read
    kZeroed,
    kHostVisible,  // managed or pinned: its address is also the host's, and so it all counts as written
    kSparse,  // only kernels can use it, and a launch's `Controls` say what it holds at first
};

class Memory {
public:
    static constexpr uint64_t kLargestAllocation = uint64_t{1} << 37U;

    // Gives the address, a multiple of 256, or 0 if there is no room. Faults quote `name`.
    uint64_t allocate(uint64_t size, Placement placement, std::string name = {});
    // Lets kernels use the host's own bytes, at the same address. False if they overlap an allocation.
    bool adopt(void* data, uint64_t size, std::string name = {});
    // False unless `address` is the start of a live allocation. Adopted bytes are only forgotten.
    bool free(uint64_t address);

    // The allocation, live or freed, that `address` is in or near.
    [[nodiscard]] Allocation* nearest(uint64_t address);
    // The bytes at a range of addresses. Null unless all are in one live allocation.
    [[nodiscard]] uint8_t* bytes(uint64_t address, uint64_t size);
    // True for an address that no host pointer can be equal to.
    static bool is_device_only(uint64_t address);

    // Each gives false, and does nothing, unless every range is in one live allocation.
    bool write(uint64_t address, const void* source, uint64_t size);
    bool fill(uint64_t address, uint8_t byte, uint64_t size);
    bool copy(uint64_t destination, uint64_t source, uint64_t size);  // unwritten bytes stay unwritten
    bool mark_written(uint64_t address, uint64_t size);

    [[nodiscard]] uint64_t live_bytes() const { return live_bytes_; }
    // Null until there is a sparse allocation.
    [[nodiscard]] SparsePages* sparse_pages() const { return sparse_.get(); }

private:
    bool open_sparse_pages();
    Allocation* holding(uint64_t address, uint64_t size);
    Allocation* nearest_on_host(uint64_t address);

    std::deque<Allocation> slots_;
    std::deque<uint64_t> freed_slots_;
    std::map<uint64_t, Allocation> on_host_;
    std::deque<uint64_t> freed_on_host_;
    uint64_t live_bytes_ = 0;
    std::shared_ptr<SparsePages> sparse_;
};

}  // namespace ptxlint
