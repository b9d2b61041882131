// CUDA arrays, which here are device memory in rows with no padding.
#pragma once

#include <vector>

#include "../calls.h"

namespace ptxlint::cudart {

struct Array {
    static constexpr unsigned kLayered = 1;
    static constexpr unsigned kCubemap = 4;

    [[nodiscard]] size_t element_bytes() const;
    // The extent, with 1 for a dimension that it lacks.
    [[nodiscard]] Size3 size() const;
    [[nodiscard]] PitchedPointer pitched() const;

    ChannelFormat format;
    Size3 extent;
    unsigned flags;
    void* memory = nullptr;
};

struct MipmappedArray {
    std::vector<Array*> levels;
};

Array& array_of(Array* handle);
MipmappedArray& mipmapped_array_of(MipmappedArray* handle);

// Fails for a format that a GPU lacks.
unsigned channel_count(const ChannelFormat& format);

}  // namespace ptxlint::cudart
