#include "sparse.h"

#include <cstring>

#include "written.h"

namespace ptxlint {

uint32_t& SparsePages::slot_of(uint64_t page) {
    size_t position = page / kPageBytes * 0x9e3779b97f4a7c15U >> 40U;
    for (;; ++position) {
        uint32_t& slot = slots_[position & (slots_.size() - 1)];
        if (slot == 0 || pages[slot - 1] == page) {
            return slot;
        }
    }
}

uint64_t SparsePages::offset_of_page(uint64_t page) {
    uint32_t& slot = slot_of(page);
    if (slot != 0) {
        return (slot - 1) * kPageBytes;
    }
    if (pages.size() * kPageBytes == kStoreBytes) {
        throw SparseMemoryFull();
    }
    pages.push_back(page);
    first_bytes_.resize(pages.size() * kPageBytes);
    first_bits_.resize(pages.size() * kPageBytes / 32);
    slot = static_cast<uint32_t>(pages.size());
    if (2 * pages.size() > slots_.size()) {
        slots_.assign(4 * slots_.size(), 0);
        for (uint32_t number = 1; number <= pages.size(); ++number) {
            slot_of(pages[number - 1]) = number;
        }
    }
    return (pages.size() - 1) * kPageBytes;
}

void SparsePages::clear() {
    std::memset(store.data, 0, pages.size() * kPageBytes);
    std::memset(store.written.data(), 0, pages.size() * kPageBytes / 8);
    pages.clear();
    slots_.assign(slots_.size(), 0);
    first_bytes_.clear();
    first_bits_.clear();
    latest_page_ = 0;
}

void SparsePages::fill_unwritten(uint64_t offset, const uint8_t* bytes, unsigned size) {
    uint32_t& written = reinterpret_cast<uint32_t*>(store.written.data())[offset / 32];
    for (unsigned at = 0; at < size; ++at) {
        if ((written & bits_of_access(offset + at, 1)) == 0) {
            store.data[offset + at] = first_bytes_[offset + at] = bytes[at];
        }
    }
    first_bits_[offset / 32] |= bits_of_access(offset, size) & ~written;
    written |= bits_of_access(offset, size);
}

std::vector<SparsePages::Page> SparsePages::contents() const {
    std::vector<Page> found(pages.size());
    for (size_t number = 0; number < pages.size(); ++number) {
        const uint64_t offset = number * kPageBytes;
        Page& page = found[number];
        page.address = pages[number];
        std::memcpy(page.first.data(), &first_bytes_[offset], kPageBytes);
        std::memcpy(page.last.data(), store.data + offset, kPageBytes);
        std::memcpy(page.has_first.data(), &first_bits_[offset / 32], kPageBytes / 8);
        std::memcpy(page.has_last.data(), store.written.data() + offset / 8, kPageBytes / 8);
    }
    return found;
}

void SparsePages::preload(const Page& page) {
    for (unsigned at = 0; at < kPageBytes; ++at) {
        if (((page.has_first[at / 8] >> (at % 8)) & 1) != 0) {
            fill_unwritten(offset_of(page.address + at), &page.first[at], 1);
        }
    }
}

}  // namespace ptxlint
