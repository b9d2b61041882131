// From coordinates to texels and their weights.
#pragma once

#include "resources.h"
#include "texels.h"

namespace ptxlint::texture {

// A place in a texture. One of one dimension is sampled as one of two, at y = 0.
struct Point {
    std::array<float, 3> coordinates{};
    std::array<int32_t, 3> offsets{};  // in texels
    uint32_t slice = 0;  // the layer or face, unless the texture is a volume
    bool is_in_volume = false;
};

// `coordinates` are an instruction's, without the layer.
Point point_of(const Texture& texture, Geometry geometry, uint32_t layer, std::array<float, 3> coordinates);

// The level of detail at which these steps between neighbouring samples are a texel long.
float level_of_gradients(const Texture& texture, const std::array<std::array<float, 3>, 2>& gradients);

class Sampler {
public:
    Sampler(const Step& step, const Texture& texture);

    [[nodiscard]] const Texture& texture() const { return texture_; }
    [[nodiscard]] Texel sample(const Point& point, float level) const;
    // For integer coordinates, which are never filtered, and read zeros outside the texture.
    [[nodiscard]] Texel fetch(const Point& point, std::array<int32_t, 3> indices) const;
    // One channel of the four texels that a linear filter would blend.
    [[nodiscard]] Texel gather(const Point& point, unsigned channel) const;

private:
    using Indices = std::array<int64_t, 3>;

    [[nodiscard]] Texture::Addressing addressing(unsigned axis) const;
    [[nodiscard]] double in_texels(const Point& point, unsigned level, unsigned axis) const;
    // The indices of the first texel that a linear filter blends, times `kWholeWeight`, plus the weights of the next.
    [[nodiscard]] Indices fixed_point(const Point& point, unsigned level) const;
    [[nodiscard]] Texel stored_at(const Point& point, unsigned level, Indices indices) const;
    [[nodiscard]] Texel nearest(const Point& point, unsigned level) const;
    [[nodiscard]] Quad quad_at(const Point& point, unsigned level, Indices fixed, int weight) const;
    Quad* add_quads(const Point& point, unsigned level, int weight, Quad* quads) const;

    const Step& step_;
    const Texture& texture_;
    const uint8_t* first_level_;
};

}  // namespace ptxlint::texture
