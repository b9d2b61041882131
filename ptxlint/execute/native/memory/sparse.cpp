#include "sparse.h"

#include <cstring>

#include "written.h"

namespace ptxlint {

uint64_t SparsePages::offset_of_page(uint64_t page) {
    if (const auto found = offsets_.find(page); found != offsets_.end()) {
        return found->second;
    }
    const uint64_t offset = pages.size() * kPageBytes;
    if (offset == kStoreBytes) {
        throw SparseMemoryFull();
    }
    pages.push_back(page);
    return offsets_[page] = offset;
}

void SparsePages::clear() {
    std::memset(store.data, 0, pages.size() * kPageBytes);
    std::memset(store.written.data(), 0, pages.size() * kPageBytes / 8);
    pages.clear();
    offsets_.clear();
    latest_page_ = 0;
}

void SparsePages::fill_unwritten(uint64_t offset, const uint8_t* bytes, unsigned size) {
    uint32_t& written = reinterpret_cast<uint32_t*>(store.written.data())[offset / 32];
    for (unsigned at = 0; at < size; ++at) {
        if ((written & bits_of_access(offset + at, 1)) == 0) {
            store.data[offset + at] = bytes[at];
        }
    }
    written |= bits_of_access(offset, size);
}

}  // namespace ptxlint
