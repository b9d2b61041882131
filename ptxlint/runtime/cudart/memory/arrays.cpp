#include "arrays.h"

#include <algorithm>

#include "allocations.h"

namespace ptxlint::cudart {
namespace {

Handles<Array>& arrays() { return lasting<Handles<Array>>(); }
Handles<MipmappedArray>& mipmapped_arrays() { return lasting<Handles<MipmappedArray>>(); }

Array* new_array(const ChannelFormat& format, Size3 extent, unsigned flags) {
    Array array{format, extent, flags};
    require(extent.x > 0 && std::max({extent.x, extent.y, extent.z}) <= UINT32_MAX);
    require((flags & Array::kCubemap) == 0 || (extent.x == extent.y && extent.z > 0 && extent.z % 6 == 0));
    const Size3 size = array.size();
    array.memory = allocate(times(times(size.x * array.element_bytes(), size.y), size.z), Origin::kArray);
    return arrays().add(array);
}

void free_array(Array* array) {
    free_array_memory(array_of(array).memory);
    arrays().remove(array);
}

size_t halved(size_t extent) { return extent > 1 ? extent / 2 : extent; }

}  // namespace

size_t Array::element_bytes() const { return size_t{channel_count(format)} * format.bits[0] / 8; }

Size3 Array::size() const { return {extent.x, std::max<size_t>(extent.y, 1), std::max<size_t>(extent.z, 1)}; }

PitchedPointer Array::pitched() const { return {memory, extent.x * element_bytes(), extent.x, size().y}; }

Array& array_of(Array* handle) { return arrays()[handle]; }

MipmappedArray& mipmapped_array_of(MipmappedArray* handle) { return mipmapped_arrays()[handle]; }

unsigned channel_count(const ChannelFormat& format) {
    constexpr unsigned kNone = 3;
    if (static_cast<unsigned>(format.kind) > kNone) {
        fail_as_not_provided("a normalized, compressed or video channel format");
    }
    const int bits = format.bits[0];
    const auto count = static_cast<unsigned>(std::count(format.bits.begin(), format.bits.end(), bits));
    const bool is_known_width = bits == 16 || bits == 32 || (bits == 8 && format.kind != ChannelFormat::Kind::kFloat);
    const bool are_others_empty =
        std::all_of(format.bits.begin() + count, format.bits.end(), [](int other) { return other == 0; });
    require(format.kind <= ChannelFormat::Kind::kFloat && is_known_width && are_others_empty && count != 3,
            Error::kInvalidChannelDescriptor);
    return count;
}

extern "C" {

ChannelFormat cudaCreateChannelDesc(int x, int y, int z, int w, ChannelFormat::Kind kind) {
    return {{x, y, z, w}, kind};
}

Error cudaMallocArray(Array** array, const ChannelFormat* format, size_t width, size_t height, unsigned flags) {
    return call([&] { at(array) = new_array(at(format), {width, height, 0}, flags); });
}

Error cudaMalloc3DArray(Array** array, const ChannelFormat* format, Size3 extent, unsigned flags) {
    return call([&] { at(array) = new_array(at(format), extent, flags); });
}

Error cudaFreeArray(Array* array) {
    return call([&] {
        if (array != nullptr) {
            free_array(array);
        }
    });
}

Error cudaArrayGetInfo(ChannelFormat* format, Size3* extent, unsigned* flags, Array* handle) {
    return call([&] {
        const Array& array = array_of(handle);
        set_if_wanted(format, array.format);
        set_if_wanted(extent, array.extent);
        set_if_wanted(flags, array.flags);
    });
}

Error cudaGetChannelDesc(ChannelFormat* format, Array* array) {
    return call([&] { at(format) = array_of(array).format; });
}

Error cudaMallocMipmappedArray(MipmappedArray** handle, const ChannelFormat* format, Size3 extent, unsigned levels,
                               unsigned flags) {
    return call([&] {
        const bool has_depth = (flags & (Array::kLayered | Array::kCubemap)) == 0;
        MipmappedArray mipmapped{{new_array(at(format), extent, flags)}};
        while (mipmapped.levels.size() < levels && std::max({extent.x, extent.y, has_depth ? extent.z : 0}) > 1) {
            extent = {halved(extent.x), halved(extent.y), has_depth ? halved(extent.z) : extent.z};
            mipmapped.levels.push_back(new_array(*format, extent, flags));
        }
        at(handle) = mipmapped_arrays().add(mipmapped);
    });
}

Error cudaGetMipmappedArrayLevel(Array** array, MipmappedArray* handle, unsigned level) {
    return call([&] {
        const std::vector<Array*>& levels = mipmapped_array_of(handle).levels;
        require(level < levels.size());
        at(array) = levels[level];
    });
}

Error cudaFreeMipmappedArray(MipmappedArray* handle) {
    return call([&] {
        if (handle != nullptr) {
            for (Array* level : mipmapped_array_of(handle).levels) {
                free_array(level);
            }
            mipmapped_arrays().remove(handle);
        }
    });
}

}  // extern "C"

}  // namespace ptxlint::cudart
