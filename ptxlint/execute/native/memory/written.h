// A bit for each byte of memory, which is set once something has written that byte.
#pragma once

#include <cstdint>

namespace ptxlint {

// The bits of an access of `size` bytes within their word. Being aligned, an access lies in one word.
inline uint32_t bits_of_access(uint64_t offset, unsigned size) {
    return static_cast<uint32_t>(((uint64_t{1} << size) - 1) << (offset % 32));
}

}  // namespace ptxlint
