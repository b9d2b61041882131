// The values of texels, and how the texture unit blends them. All of it was measured on an H100.
#pragma once

#include <array>
#include <cstdint>

#include "../../textures.h"

namespace ptxlint::texture {

// Four channels. As they are stored, each is extended to 32 bits; in a result, each is an integer or an f32.
using Texel = std::array<uint32_t, 4>;

Texel stored_texel(const Texture& texture, const uint8_t* bytes);
Texel stored_border(const Texture& texture);
Texel result_of(const Texture& texture, Texel stored);

// Integers are read as they are, and never filtered.
inline bool reads_floats(const Texture& texture) {
    return texture.kind == Texture::Kind::kFloat || (texture.reads_normalized_floats && texture.channel_bits < 32);
}

constexpr unsigned kWeightBits = 8;
constexpr int kWholeWeight = 1 << kWeightBits;

// Four stored texels of one slice or level.
struct Quad {
    std::array<Texel, 4> texels;
    std::array<int, 4> weights;
    std::array<bool, 4> is_used;  // also where the weight was rounded to 0
};

// The weights of all the quads add up to `kWholeWeight`.
Texel blend_quads(const Texture& texture, const Quad* quads, unsigned count);

}  // namespace ptxlint::texture
