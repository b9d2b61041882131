// The floating-point formats of PTX. A double holds every value of each, so all conversions go through it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "../../lanes.h"

namespace ptxlint {

enum class Format : uint8_t { kF16, kBf16, kF32, kF64, kTf32, kE4m3, kE5m2, kE2m3, kE3m2, kE2m1, kUe8m0 };
enum class Rounding : uint8_t { kNearestEven, kTowardZero, kDown, kUp, kNearestAway };
// With kSaturate, as with `.satfinite`, infinities and what is too large become the largest finite value.
enum class Overflow : uint8_t { kInfinity, kSaturate };

// The bits that one element takes in a register. A tf32 has the place of an f32, and the 6-bit formats that of a byte.
unsigned storage_bits(Format format);
// It ignores the bits above the element's.
double from_format(Format format, uint64_t bits);
// Every NaN becomes the one that the GPU makes, unless the format is f64.
uint64_t to_format(Format format, double value, Rounding rounding = Rounding::kNearestEven,
                   Overflow overflow = Overflow::kInfinity);

// A sign, an exponent and a fraction, with subnormals. Where it is a constant, its conversions have no branch.
struct Encoding {
    unsigned exponent_bits;
    unsigned fraction_bits;
    uint64_t largest;  // the finite magnitude with the highest bits
    bool has_infinity;

    static constexpr unsigned kDoubleFraction = 52;
    static constexpr uint64_t kDoubleBias = 1023;
    static constexpr uint64_t kDoubleSign = uint64_t{1} << 63U;
    static constexpr uint64_t kDoubleInfinity = uint64_t{0x7ff} << kDoubleFraction;

    [[nodiscard]] constexpr unsigned sign_position() const { return exponent_bits + fraction_bits; }
    [[nodiscard]] constexpr uint64_t all_ones() const { return (uint64_t{1} << sign_position()) - 1; }
    [[nodiscard]] constexpr uint64_t bias() const { return (uint64_t{1} << (exponent_bits - 1)) - 1; }
    [[nodiscard]] double smallest_normal() const { return with_exponent(kDoubleBias + 1 - bias()); }
    [[nodiscard]] bool is_finite(uint64_t bits) const { return (bits & all_ones()) <= largest; }

    [[nodiscard]] double decode_finite(uint64_t bits) const {
        const uint64_t sign = (bits >> sign_position()) << 63U;
        const uint64_t fields = (bits & all_ones()) << (kDoubleFraction - fraction_bits);
        return bit_cast<double>(sign | fields) * with_exponent(2 * kDoubleBias - bias());
    }

    [[nodiscard]] double decode(uint64_t bits) const {
        const double finite = decode_finite(bits);
        if (is_finite(bits)) {
            return finite;
        }
        const bool is_infinite = has_infinity && (bits & all_ones()) == largest + 1;
        using Limits = std::numeric_limits<double>;
        return std::copysign(is_infinite ? Limits::infinity() : Limits::quiet_NaN(), finite);
    }

    // The bits of the nearest magnitude, ties to even, as if the exponent had no upper limit.
    [[nodiscard]] uint64_t nearest_magnitude(double magnitude) const {
        const double binade =
            std::max(bit_cast<double>(bit_cast<uint64_t>(magnitude) & kDoubleInfinity), smallest_normal());
        // The last place of the sum is the format's own, so the addition rounds, and leaves the significand there.
        const uint64_t shifter = bit_cast<uint64_t>(binade) + (uint64_t{kDoubleFraction - fraction_bits} << 52U);
        const uint64_t significand = bit_cast<uint64_t>(magnitude + bit_cast<double>(shifter)) - shifter;
        const uint64_t binades = bit_cast<uint64_t>(binade) - bit_cast<uint64_t>(smallest_normal());
        return (binades >> (kDoubleFraction - fraction_bits)) + significand;
    }

    [[nodiscard]] uint64_t sign_of(double value) const { return (bit_cast<uint64_t>(value) >> 63U) << sign_position(); }

    [[nodiscard]] uint64_t encode(double value, Rounding rounding, Overflow overflow) const;

    static double with_exponent(uint64_t biased) { return bit_cast<double>(biased << kDoubleFraction); }
};

inline constexpr Encoding kF16Encoding{5, 10, 0x7bff, true};
inline constexpr Encoding kBf16Encoding{8, 7, 0x7f7f, true};
inline constexpr Encoding kE4m3Encoding{4, 3, 0x7e, false};
inline constexpr Encoding kE5m2Encoding{5, 2, 0x7b, true};

inline float from_f16(uint16_t bits) { return static_cast<float>(kF16Encoding.decode(bits)); }
inline float from_bf16(uint16_t bits) { return bit_cast<float>(uint32_t{bits} << 16U); }
inline float from_tf32(uint32_t bits) { return bit_cast<float>(bits & 0xffffe000U); }

inline uint16_t to_f16(double value, Rounding rounding = Rounding::kNearestEven) {
    return static_cast<uint16_t>(to_format(Format::kF16, value, rounding));
}
inline uint16_t to_bf16(double value, Rounding rounding = Rounding::kNearestEven) {
    return static_cast<uint16_t>(to_format(Format::kBf16, value, rounding));
}

// The sum, with its last bit set if it is inexact. Rounding that to a narrower format is as good as rounding once.
inline double sum_to_odd(double left, double right) {
    const double sum = left + right;
    const double right_part = sum - left;
    const double error = (left - (sum - right_part)) + (right - right_part);
    const uint64_t is_inexact = std::fabs(error) > 0 ? 1 : 0;
    const uint64_t is_beyond = ((bit_cast<uint64_t>(sum) ^ bit_cast<uint64_t>(error)) >> 63U) & is_inexact;
    return bit_cast<double>((bit_cast<uint64_t>(sum) - is_beyond) | is_inexact);
}

}  // namespace ptxlint
