#include "formats.h"

#include <array>

namespace ptxlint {
namespace {

constexpr unsigned kTf32Padding = 13;
constexpr int kUe8m0Bias = 127;
constexpr uint64_t kUe8m0Nan = 0xff;

const Encoding& encoding_of(Format format) {
    static constexpr Encoding kF32{8, 23, 0x7f7fffff, true};
    static constexpr Encoding kTf32{8, 10, 0x7f7fffff >> kTf32Padding, true};
    static constexpr Encoding kE2m3{2, 3, 0x1f, false};
    static constexpr Encoding kE3m2{3, 2, 0x1f, false};
    static constexpr Encoding kE2m1{2, 1, 0x7, false};
    switch (format) {
        case Format::kF16:
            return kF16Encoding;
        case Format::kBf16:
            return kBf16Encoding;
        case Format::kTf32:
            return kTf32;
        case Format::kE4m3:
            return kE4m3Encoding;
        case Format::kE5m2:
            return kE5m2Encoding;
        case Format::kE2m3:
            return kE2m3;
        case Format::kE3m2:
            return kE3m2;
        case Format::kE2m1:
            return kE2m1;
        default:
            return kF32;
    }
}

// The format is an exponent alone, with no sign and no zero.
uint64_t to_ue8m0(double value, Rounding rounding, Overflow overflow) {
    if (std::isnan(value)) {
        return kUe8m0Nan;
    }
    int exponent = 0;
    const double fraction = std::frexp(std::clamp(std::fabs(value), 0x1p-127, 0x1p128), &exponent);
    const bool goes_up = rounding == Rounding::kUp && fraction != 0.5;
    const int biased = exponent + kUe8m0Bias - (goes_up ? 0 : 1);
    return std::min(static_cast<uint64_t>(biased), overflow == Overflow::kSaturate ? kUe8m0Nan - 1 : kUe8m0Nan);
}

}  // namespace

uint64_t Encoding::encode(double value, Rounding rounding, Overflow overflow) const {
    if (std::isnan(value)) {
        return all_ones();
    }
    const bool goes_outward = rounding == (std::signbit(value) ? Rounding::kDown : Rounding::kUp);
    const bool is_nearest = rounding == Rounding::kNearestEven || rounding == Rounding::kNearestAway;
    const bool goes_inward = !goes_outward && !is_nearest;
    const double magnitude = std::min(std::fabs(value), 0x1p200);

    uint64_t bits = nearest_magnitude(magnitude);
    if (rounding != Rounding::kNearestEven && bits <= largest + 1) {
        const double nearest = bits <= all_ones() ? decode_finite(bits) : magnitude;
        const bool is_tie = rounding == Rounding::kNearestAway && 2 * magnitude == nearest + decode_finite(bits + 1);
        if (nearest < magnitude && (goes_outward || is_tie)) {
            ++bits;
        } else if (nearest > magnitude && goes_inward) {
            --bits;
        }
    }
    if (bits > largest) {
        const bool is_kept_finite = overflow == Overflow::kSaturate || (goes_inward && !std::isinf(value));
        bits = std::min(is_kept_finite ? largest : largest + 1, all_ones());
    }
    return sign_of(value) | bits;
}

unsigned storage_bits(Format format) {
    switch (format) {
        case Format::kF64:
            return 64;
        case Format::kF32:
        case Format::kTf32:
            return 32;
        case Format::kF16:
        case Format::kBf16:
            return 16;
        case Format::kE2m1:
            return 4;
        default:
            return 8;
    }
}

double from_format(Format format, uint64_t bits) {
    switch (format) {
        case Format::kF64:
            return bit_cast<double>(bits);
        case Format::kF32:
            return bit_cast<float>(static_cast<uint32_t>(bits));
        case Format::kTf32:
            return from_tf32(static_cast<uint32_t>(bits));
        case Format::kUe8m0: {
            const auto biased = static_cast<uint8_t>(bits);
            return biased == kUe8m0Nan ? std::numeric_limits<double>::quiet_NaN() : std::ldexp(1, biased - kUe8m0Bias);
        }
        default:
            return encoding_of(format).decode(bits);
    }
}

uint64_t to_format(Format format, double value, Rounding rounding, Overflow overflow) {
    switch (format) {
        case Format::kF64:
            return bit_cast<uint64_t>(value);
        case Format::kUe8m0:
            return to_ue8m0(value, rounding, overflow);
        case Format::kTf32:
            return encoding_of(format).encode(value, rounding, overflow) << kTf32Padding;
        default:
            return encoding_of(format).encode(value, rounding, overflow);
    }
}

}  // namespace ptxlint
