#include "sampler.h"

#include <algorithm>
#include <cmath>

namespace ptxlint::texture {
namespace {

using Addressing = Texture::Addressing;

constexpr double kFarAway = 0x1p40;

int64_t extent_of(const Texture::Level& level, unsigned axis) {
    return axis == 0 ? level.width : axis == 1 ? level.height : level.depth;
}

int64_t modulo(int64_t index, int64_t period) { return (index % period + period) % period; }

// It is negative for the border.
int64_t addressed(Addressing addressing, int64_t index, int64_t extent) {
    if (index >= 0 && index < extent) {
        return index;
    }
    switch (addressing) {
        case Addressing::kWrap:
            return modulo(index, extent);
        case Addressing::kMirror:
            return std::min(modulo(index, 2 * extent), modulo(-1 - index, 2 * extent));
        case Addressing::kBorder:
            return -1;
        default:
            return index < 0 ? 0 : extent - 1;
    }
}

// A normalized coordinate is cut off at 21 bits, and at one or two more in a wide texture.
double scaled(double normalized, int64_t extent) {
    const double steps = extent <= 8192 ? 0x1p21 : extent <= 65536 ? 0x1p22 : 0x1p23;
    return std::floor(normalized * steps) / steps * static_cast<double>(extent);
}

int part_of(int weight, int fraction) { return (weight * fraction + kWholeWeight / 2) >> kWeightBits; }

int fraction_of(int64_t fixed) { return static_cast<int>(fixed & (kWholeWeight - 1)); }

// The face that a direction points at, and the normalized coordinates on it.
Point point_on_cube(std::array<float, 3> direction) {
    const auto [x, y, z] = direction;
    const float largest = std::fmax(std::fmax(std::fabs(x), std::fabs(y)), std::fabs(z));
    const unsigned axis = std::fabs(z) == largest ? 2 : std::fabs(y) == largest ? 1 : 0;
    const std::array<std::array<float, 2>, kFaces> across{{{-z, -y}, {z, -y}, {x, z}, {x, -z}, {x, -y}, {-x, -y}}};
    Point point;
    point.slice = 2 * axis + (std::signbit(direction[axis]) ? 1 : 0);
    for (unsigned side = 0; side < 2; ++side) {
        const float slope = across[point.slice][side] * (1 / largest);
        point.coordinates[side] = std::isnan(slope) ? 0.5F : std::min((slope + 1) / 2, std::nextafter(1.0F, 0.0F));
    }
    return point;
}

}  // namespace

Point point_of(const Texture& texture, Geometry geometry, uint32_t layer, std::array<float, 3> coordinates) {
    Point point = geometry.is_cube ? point_on_cube(coordinates) : Point{coordinates, {}, 0, geometry.axes == 3};
    const uint32_t faces = geometry.is_cube ? kFaces : 1;
    const uint32_t layers = std::max(texture.levels[0].depth / faces, 1U);
    point.slice += std::min(layer, layers - 1) * faces;
    return point;
}

float level_of_gradients(const Texture& texture, const std::array<std::array<float, 3>, 2>& gradients) {
    double longest = 0;
    for (const auto& gradient : gradients) {
        double square = 0;
        for (unsigned axis = 0; axis < gradient.size(); ++axis) {
            const double texels = gradient[axis] * static_cast<double>(extent_of(texture.levels[0], axis));
            square += texels * texels;
        }
        longest = std::max(longest, square);
    }
    return static_cast<float>(std::log2(longest) / 2);
}

Sampler::Sampler(const Step& step, const Texture& texture)
    : step_(step), texture_(texture), first_level_(bytes_of(step, texture, texture.levels[0])) {}

Addressing Sampler::addressing(unsigned axis) const {
    const Addressing asked = texture_.addressing[axis];
    return texture_.has_normalized_coordinates || asked == Addressing::kBorder ? asked : Addressing::kClamp;
}

double Sampler::in_texels(const Point& point, unsigned level, unsigned axis) const {
    const float given = point.coordinates[axis];
    double coordinate = std::isnan(given) || std::fpclassify(given) == FP_SUBNORMAL ? 0 : given;
    coordinate = std::clamp(coordinate, -kFarAway, kFarAway);
    if (texture_.has_normalized_coordinates || texture_.shape == Texture::Shape::kCubemap) {
        const bool repeats = addressing(axis) == Addressing::kWrap || addressing(axis) == Addressing::kMirror;
        coordinate = repeats ? coordinate - 2 * std::floor(coordinate / 2) : std::clamp(coordinate, -16.0, 16.0);
        coordinate = scaled(coordinate, extent_of(texture_.levels[level], axis));
    }
    return coordinate + point.offsets[axis];
}

Sampler::Indices Sampler::fixed_point(const Point& point, unsigned level) const {
    Indices fixed{};
    for (unsigned axis = 0; axis < (point.is_in_volume ? 3 : 2); ++axis) {
        fixed[axis] = static_cast<int64_t>(std::floor((in_texels(point, level, axis) - 0.5) * kWholeWeight + 0.5));
    }
    return fixed;
}

Texel Sampler::stored_at(const Point& point, unsigned level_number, Indices indices) const {
    const Texture::Level& level = texture_.levels[level_number];
    const int64_t x = addressed(addressing(0), indices[0], level.width);
    const int64_t y = addressed(addressing(1), indices[1], level.height);
    const int64_t z =
        point.is_in_volume ? addressed(addressing(2), indices[2], level.depth) : std::min(point.slice, level.depth - 1);
    if (x < 0 || y < 0 || z < 0) {
        return stored_border(texture_);
    }
    const uint8_t* bytes = level_number == 0 ? first_level_ : bytes_of(step_, texture_, level);
    return stored_texel(texture_, bytes + line_offset(level, y, z) + x * texture_.texel_bytes());
}

Texel Sampler::nearest(const Point& point, unsigned level) const {
    Indices indices{};
    for (unsigned axis = 0; axis < (point.is_in_volume ? 3 : 2); ++axis) {
        indices[axis] = static_cast<int64_t>(std::floor(in_texels(point, level, axis)));
    }
    return stored_at(point, level, indices);
}

// The weight is split along x and then along y, and each split is rounded.
Quad Sampler::quad_at(const Point& point, unsigned level, Indices fixed, int weight) const {
    const int right = part_of(weight, fraction_of(fixed[0]));
    const int left = weight - right;
    const int first = part_of(left, kWholeWeight - fraction_of(fixed[1]));
    const int last = part_of(right, fraction_of(fixed[1]));
    Quad quad{{}, {first, right - last, left - first, last}, {}};
    for (unsigned corner = 0; corner < quad.texels.size(); ++corner) {
        const Indices indices{(fixed[0] >> kWeightBits) + corner % 2, (fixed[1] >> kWeightBits) + corner / 2,
                              fixed[2] >> kWeightBits};
        quad.texels[corner] = stored_at(point, level, indices);
        quad.is_used[corner] =
            (corner % 2 == 0 || fraction_of(fixed[0]) != 0) && (corner / 2 == 0 || fraction_of(fixed[1]) != 0);
    }
    return quad;
}

Quad* Sampler::add_quads(const Point& point, unsigned level, int weight, Quad* quads) const {
    if (texture_.filter == Texture::Filter::kPoint) {
        *quads = Quad{{nearest(point, level)}, {weight}, {true}};
        return quads + 1;
    }
    Indices fixed = fixed_point(point, level);
    for (unsigned axis = 0; axis < fixed.size(); ++axis) {
        if (addressing(axis) == Addressing::kClamp) {
            fixed[axis] =
                std::clamp<int64_t>(fixed[axis], 0, (extent_of(texture_.levels[level], axis) - 1) * kWholeWeight);
        }
    }
    const int behind = part_of(weight, fraction_of(fixed[2]));
    *quads++ = quad_at(point, level, fixed, weight - behind);
    if (behind != 0) {
        fixed[2] += kWholeWeight;
        *quads++ = quad_at(point, level, fixed, behind);
    }
    return quads;
}

Texel Sampler::sample(const Point& point, float level) const {
    int64_t fixed_level = 0;
    if (texture_.levels.size() > 1) {
        level = std::fmin(std::fmax(level + texture_.level_bias, texture_.least_level), texture_.most_level);
        level = std::fmin(std::fmax(level, 0.0F), static_cast<float>(texture_.levels.size() - 1));
        fixed_level = static_cast<int64_t>(level * kWholeWeight);
        if (texture_.level_filter == Texture::Filter::kPoint || !reads_floats(texture_)) {
            fixed_level = (fixed_level + kWholeWeight / 2) / kWholeWeight * kWholeWeight;
        }
    }
    const auto finer = static_cast<unsigned>(fixed_level / kWholeWeight);
    const int coarser_weight = fraction_of(fixed_level);
    if (coarser_weight == 0 && (texture_.filter == Texture::Filter::kPoint || !reads_floats(texture_))) {
        return result_of(texture_, nearest(point, finer));
    }
    std::array<Quad, 4> quads;
    Quad* end = add_quads(point, finer, kWholeWeight - coarser_weight, quads.data());
    if (coarser_weight != 0) {
        end = add_quads(point, finer + 1, coarser_weight, end);
    }
    return blend_quads(texture_, quads.data(), static_cast<unsigned>(end - quads.data()));
}

Texel Sampler::fetch(const Point& point, std::array<int32_t, 3> indices) const {
    Indices moved{};
    for (unsigned axis = 0; axis < moved.size(); ++axis) {
        moved[axis] = int64_t{indices[axis]} + point.offsets[axis];
        if (moved[axis] < 0 || moved[axis] >= extent_of(texture_.levels[0], axis)) {
            return {};
        }
    }
    return result_of(texture_, stored_at(point, 0, moved));
}

Texel Sampler::gather(const Point& point, unsigned channel) const {
    const Quad quad = quad_at(point, 0, fixed_point(point, 0), kWholeWeight);
    const auto corner = [&](unsigned number) { return result_of(texture_, quad.texels[number])[channel]; };
    return {corner(2), corner(3), corner(1), corner(0)};
}

}  // namespace ptxlint::texture
