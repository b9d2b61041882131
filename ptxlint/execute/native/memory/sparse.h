// Memory that takes room only where it is touched. Its pages lie side by side in one ordinary allocation, the store, so
// written bits and race histories work as they do everywhere else.
#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <vector>

#include "memory.h"

namespace ptxlint {

struct SparseMemoryFull : std::exception {
    [[nodiscard]] const char* what() const noexcept override { return "too much sparse memory was touched"; }
};

class SparsePages {
public:
    // No access is wider, so an aligned one lies in one page.
    static constexpr uint64_t kPageBytes = 32;
    static constexpr uint64_t kStoreBytes = uint64_t{64} << 20U;

    // What a launch found in a page and what it left there, as `pages.py` reads it. A mask has a bit for each byte.
    struct Page {
        uint64_t address = 0;
        std::array<uint8_t, kPageBytes> first{};
        std::array<uint8_t, kPageBytes> last{};
        std::array<uint8_t, kPageBytes / 8> has_first{};  // it was read before anything wrote it
        std::array<uint8_t, kPageBytes / 8> has_last{};
    };

    explicit SparsePages(Allocation& store) : store(store), slots_(kFirstSlots) {}

    // Where the byte at `address` lies in the store. Throws SparseMemoryFull.
    uint64_t offset_of(uint64_t address) {
        const uint64_t page = address - address % kPageBytes;
        if (page != latest_page_) {
            latest_offset_ = offset_of_page(page);
            latest_page_ = page;
        }
        return latest_offset_ + address % kPageBytes;
    }

    // Gives each of these bytes that nothing has written its first value. They lie in one page.
    void fill_unwritten(uint64_t offset, const uint8_t* bytes, unsigned size);

    [[nodiscard]] std::vector<Page> contents() const;

    // Gives the page's bytes their first values, as a load would have. Throws SparseMemoryFull.
    void preload(const Page& page);

    // Makes all of it untouched again. The store stays mapped, since fresh memory is slow to touch.
    void clear();

    Allocation& store;
    std::vector<uint64_t> pages;  // their addresses, in the store's order

private:
    static constexpr size_t kFirstSlots = 1024;

    uint64_t offset_of_page(uint64_t page);
    uint32_t& slot_of(uint64_t page);

    std::vector<uint32_t> slots_;  // a hash table of positions in `pages`, counted from 1; it is at most half full
    std::vector<uint8_t> first_bytes_;  // laid out as the store is
    std::vector<uint32_t> first_bits_;
    uint64_t latest_page_ = 0;
    uint64_t latest_offset_ = 0;
};

}  // namespace ptxlint
