// Texture and surface objects. Each describes memory of the device, which it neither owns nor keeps alive.
#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace ptxlint {

// A surface is a texture of which only the channels, the shape and the first level matter.
// The enumerators of `Kind`, `Addressing` and `Filter` have the values of their like in the CUDA runtime.
struct Texture {
    enum class Kind : uint8_t { kSigned, kUnsigned, kFloat };
    enum class Addressing : uint8_t { kWrap, kClamp, kMirror, kBorder };
    enum class Filter : uint8_t { kPoint, kLinear };
    enum class Shape : uint8_t {
        kBuffer,  // linear memory, as for `tex1Dfetch`: it is not filtered, and reads as zeros outside
        kArray,  // an array of any kind, or pitched memory
        kCubemap,
    };

    // Texel (x, y, z) lies at `address + (z * height + y) * pitch + x * texel_bytes()`. An unused extent is 1.
    struct Level {
        uint64_t address = 0;
        uint32_t width = 1;
        uint32_t height = 1;
        uint32_t depth = 1;  // or the layers; a cubemap has six for each cube
        uint64_t pitch = 0;
    };

    Shape shape = Shape::kArray;
    bool is_layered = false;
    std::vector<Level> levels;  // one, unless it is mipmapped

    Kind kind = Kind::kFloat;
    unsigned channels = 1;  // 1, 2 or 4
    unsigned channel_bits = 32;  // 8, 16 or 32; a float has 16 or 32

    std::array<Addressing, 3> addressing{Addressing::kClamp, Addressing::kClamp, Addressing::kClamp};
    std::array<float, 4> border{};
    Filter filter = Filter::kPoint;
    bool has_normalized_coordinates = false;
    bool reads_normalized_floats = false;  // `cudaReadModeNormalizedFloat`
    bool is_srgb = false;

    Filter level_filter = Filter::kPoint;
    float level_bias = 0;
    float least_level = 0;
    float most_level = 0;

    [[nodiscard]] unsigned texel_bytes() const { return channels * channel_bits / 8; }
};

class Textures {
public:
    // Gives a handle, which is never given again. It is 0 if there is no such channel format, or an extent is 0.
    uint64_t create(Texture texture);
    // False unless the handle is live.
    bool destroy(uint64_t handle);
    // Null unless the handle is live.
    [[nodiscard]] const Texture* find(uint64_t handle) const;

private:
    std::unordered_map<uint64_t, Texture> live_;
    uint64_t last_handle_ = 0;
};

}  // namespace ptxlint
