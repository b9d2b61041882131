// Reads what `wire.py` writes: 32-bit words, and texts that begin with their length.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string_view>

namespace ptxlint {

inline void require(bool holds, const char* what) {
    if (!holds) {
        throw std::invalid_argument(what);
    }
}

class WireReader {
public:
    explicit WireReader(std::string_view bytes) : rest_(bytes) {}

    uint32_t word() {
        uint32_t word = 0;
        std::memcpy(&word, take(sizeof word).data(), sizeof word);
        return word;
    }

    uint64_t wide() {
        const uint64_t low = word();
        return low | uint64_t{word()} << 32U;
    }

    std::string_view text() { return take(word()); }

    // The length of a list, whose items take a word or more each.
    uint32_t count() {
        const uint32_t count = word();
        require(count <= rest_.size() / sizeof count, "a list is longer than the bytes that hold it");
        return count;
    }

private:
    std::string_view take(size_t size) {
        require(size <= rest_.size(), "the bytes end early");
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }

    std::string_view rest_;
};

}  // namespace ptxlint
