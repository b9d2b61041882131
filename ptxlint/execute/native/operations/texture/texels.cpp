#include "texels.h"

#include "../float/formats.h"

namespace ptxlint::texture {
namespace {

constexpr unsigned kAlpha = 3;

uint32_t extended(const Texture& texture, uint32_t bits) {
    const unsigned unused = 32 - texture.channel_bits;
    const uint32_t raised = bits << unused;
    return texture.kind == Texture::Kind::kSigned ? static_cast<int32_t>(raised) >> unused : raised >> unused;
}

// The integer that stands for 1.
int32_t unit_of(Texture::Kind kind, unsigned bits) {
    return (1 << (kind == Texture::Kind::kSigned ? bits - 1 : bits)) - 1;
}

float normalized(int32_t value, int32_t unit) {
    return static_cast<float>(std::max(value, -unit)) / static_cast<float>(unit);
}

bool is_srgb(const Texture& texture, unsigned channel) {
    return texture.is_srgb && texture.kind == Texture::Kind::kUnsigned && texture.channel_bits == 8 &&
           channel != kAlpha;
}

// Rounds ties away from zero, to `bits` significant bits but to no finer a place than 2 to the `least_place`.
double round_to(double value, int bits, int least_place) {
    const int place = value == 0 ? 0 : std::max(std::ilogb(value) + 1 - bits, least_place);
    return std::ldexp(std::round(std::ldexp(value, -place)), place);
}

// The GPU has a table, whose last bit differs from this for about a tenth of the values.
float from_srgb(uint32_t stored) {
    const double value = stored / 255.0;
    return static_cast<float>(
        round_to(value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4), 8, -24));
}

// A NaN keeps its payload.
float widened(uint16_t half) {
    const bool is_finite = kF16Encoding.is_finite(half);
    return is_finite ? from_f16(half) : bit_cast<float>((half & 0x8000U) << 16U | 0x7f800000U | uint32_t{half} << 13U);
}

float float_of(const Texture& texture, unsigned channel, uint32_t stored) {
    if (texture.kind == Texture::Kind::kFloat) {
        return texture.channel_bits == 16 ? widened(static_cast<uint16_t>(stored)) : bit_cast<float>(stored);
    }
    if (is_srgb(texture, channel)) {
        return from_srgb(stored);
    }
    return normalized(static_cast<int32_t>(stored), unit_of(texture.kind, texture.channel_bits));
}

// The result has 16 bits, whatever the texels have.
float blend_integers(const Texture& texture, unsigned channel, const Quad* quads, unsigned count) {
    int32_t sum = 0;
    for (const Quad* quad = quads; quad != quads + count; ++quad) {
        for (unsigned corner = 0; corner < quad->texels.size(); ++corner) {
            sum += quad->weights[corner] * static_cast<int32_t>(quad->texels[corner][channel]);
        }
    }
    const int32_t unit = unit_of(texture.kind, 16);
    if (texture.channel_bits == 16) {
        return normalized((sum + kWholeWeight / 2) >> kWeightBits, unit);
    }
    if (texture.kind == Texture::Kind::kUnsigned) {
        return normalized(sum + ((sum + kWholeWeight / 2) >> kWeightBits), unit);
    }
    return normalized(sum + (((sum >> 4) * 257 + 1024) >> 11), unit);
}

float flushed(float value) { return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value; }

// The texels are aligned to the largest, and cut off at `bits`.
double aligned_sum(const std::array<double, 4>& values, const std::array<int, 4>& weights, int bits) {
    double largest = 0;
    double plain = -0.0;
    for (unsigned corner = 0; corner < values.size(); ++corner) {
        largest = std::max(largest, weights[corner] == 0 ? 0 : std::fabs(values[corner]));
        plain += values[corner];
    }
    if (!std::isfinite(plain)) {
        return plain;
    }
    if (largest == 0) {
        return std::copysign(0.0, plain);
    }
    const double scale = std::ldexp(1.0, bits - 1 - std::ilogb(largest));
    int64_t sum = 0;
    for (unsigned corner = 0; corner < values.size(); ++corner) {
        sum += weights[corner] == 0 ? 0 : static_cast<int64_t>(values[corner] * scale) * weights[corner];
    }
    return static_cast<double>(sum) / scale;
}

// The result has the precision of the texels.
float blend_floats(const Texture& texture, unsigned channel, const Quad* quads, unsigned count) {
    constexpr int kGuardBits = 4;
    const bool is_single = texture.channel_bits == 32;
    const int bits = is_single ? 24 : 11;
    double sum = -0.0;
    for (const Quad* quad = quads; quad != quads + count; ++quad) {
        std::array<double, 4> values{};
        for (unsigned corner = 0; corner < values.size(); ++corner) {
            const float value = float_of(texture, channel, quad->texels[corner][channel]);
            values[corner] = quad->is_used[corner] ? flushed(value) : -0.0;
        }
        sum += aligned_sum(values, quad->weights, bits + kGuardBits);
    }
    if (!std::isfinite(sum)) {
        return std::isnan(sum) ? bit_cast<float>(is_single ? 0x7fffffffU : 0x7fffe000U) : static_cast<float>(sum);
    }
    return flushed(static_cast<float>(round_to(sum / kWholeWeight, bits, is_single ? -149 : -24)));
}

uint32_t stored_border_channel(const Texture& texture, float value) {
    if (texture.kind == Texture::Kind::kFloat && texture.channel_bits == 16) {
        return to_f16(value, Rounding::kTowardZero);
    }
    if (texture.kind == Texture::Kind::kFloat || !reads_floats(texture)) {
        return extended(texture, bit_cast<uint32_t>(value));
    }
    const float least = texture.kind == Texture::Kind::kSigned ? -1 : 0;
    const auto unit = static_cast<float>(unit_of(texture.kind, texture.channel_bits));
    return static_cast<int32_t>(std::ceil(std::fmin(std::fmax(value, least), 1.0F) * unit - 0.5F));
}

}  // namespace

Texel stored_texel(const Texture& texture, const uint8_t* bytes) {
    Texel texel{};
    if (texture.channel_bits == 32 && texture.channels == 1) {
        std::memcpy(texel.data(), bytes, sizeof(uint32_t));
        return texel;
    }
    const size_t size = texture.channel_bits / 8;
    for (size_t channel = 0; channel < texture.channels; ++channel) {
        for (size_t byte = 0; byte < size; ++byte) {
            texel[channel] |= uint32_t{bytes[channel * size + byte]} << (8 * byte);
        }
        texel[channel] = extended(texture, texel[channel]);
    }
    return texel;
}

Texel stored_border(const Texture& texture) {
    Texel texel{};
    for (unsigned channel = 0; channel < texture.channels; ++channel) {
        texel[channel] = stored_border_channel(texture, texture.border[channel]);
    }
    return texel;
}

Texel result_of(const Texture& texture, Texel stored) {
    if (reads_floats(texture) && texture.channel_bits < 32) {
        for (unsigned channel = 0; channel < texture.channels; ++channel) {
            stored[channel] = bit_cast<uint32_t>(float_of(texture, channel, stored[channel]));
        }
    }
    return stored;
}

Texel blend_quads(const Texture& texture, const Quad* quads, unsigned count) {
    Texel result{};
    for (unsigned channel = 0; channel < texture.channels; ++channel) {
        const bool has_floats = texture.kind == Texture::Kind::kFloat || is_srgb(texture, channel);
        result[channel] =
            bit_cast<uint32_t>((has_floats ? blend_floats : blend_integers)(texture, channel, quads, count));
    }
    return result;
}

}  // namespace ptxlint::texture
