// A model of the GPU's special function unit, without branches. It has the unit's large errors, which come from how it
// reduces an argument, but not the last bits of its tables. Each function is defined, if not right, for any operand.
#pragma once

#include <array>

#include "formats.h"

namespace ptxlint::floats {

constexpr double kLn2 = 0.6931471805599453;
constexpr double kTurn = 6.283185307179586;

// The coefficients go from the constant term up.
template <class... Rest> inline double polynomial(double x, double first, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
        return first;
    } else {
        return first + x * polynomial(x, rest...);
    }
}

// The operand's magnitude must be below 1,000.
inline double power_of_two(double x) {
    constexpr double kShifter = 0x1.8p52;
    const double shifted = x + kShifter;
    const double rest = (x - (shifted - kShifter)) * kLn2;
    const double scale = Encoding::with_exponent(bit_cast<uint64_t>(shifted) + Encoding::kDoubleBias);
    return scale * polynomial(rest, 1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320);
}

// The operand's magnitude must be below 100.
inline float hyperbolic_tangent(float x) {
    const double growth = power_of_two(2 / kLn2 * x);
    const auto ratio = static_cast<float>(std::fabs((growth - 1) / (growth + 1)));
    // The difference loses the digits of a tiny operand, which is its own tangent.
    return std::copysign(std::min(std::max(ratio, 1e-4F), std::fabs(x)), x);
}

// The operand must be positive and normal.
inline float logarithm(float x) {
    constexpr uint32_t kRootOfHalf = 0x3f3504f3;
    constexpr uint32_t kFraction = 0x7fffff;
    const uint32_t offset = bit_cast<uint32_t>(x) - kRootOfHalf;
    const int32_t exponent = static_cast<int32_t>(offset) >> 23;
    const double significand = bit_cast<float>((offset & kFraction) + kRootOfHalf);
    const double ratio = (significand - 1) / (significand + 1);
    const double series = 2 / kLn2 * ratio * polynomial(ratio * ratio, 1, 1. / 3, 1. / 5, 1. / 7, 1. / 9);
    return static_cast<float>(exponent + series);
}

// The unit works in fixed point, so its error does not shrink with the result. These are an H100's, on each side of 1.
inline float logarithm_near_one(float x) { return logarithm(x) + (x > 1 ? 1.0734e-7F : x < 1 ? 7.3e-8F : 0); }

// The angle becomes a float that counts turns, rounded toward zero, and only 25 bits of its fraction are used.
inline double fraction_of_turn(float angle) {
    constexpr uint64_t kBeyondFloat = (uint64_t{1} << 29U) - 1;
    const double product = double{std::fabs(angle)} * static_cast<float>(1 / kTurn);
    const auto turns = bit_cast<double>(bit_cast<uint64_t>(product) & ~kBeyondFloat);
    const double steps = (turns - std::rint(turns)) * 0x1p25;
    // No float below a whole number is this close to it, so this rounds down. Compilers do not vectorise `floor`.
    return std::rint(steps - (0.5 - 0x1p-27)) * 0x1p-25;
}

// For up to a quarter of a turn, either way.
inline float sine_of_turns(double turns) {
    const double x = turns * kTurn;
    return static_cast<float>(
        x * polynomial(x * x, 1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800, 1. / 6227020800));
}

inline float sine(float angle) {
    const double turns = fraction_of_turn(angle);
    const float magnitude = sine_of_turns(0.25 - std::fabs(0.25 - std::fabs(turns)));
    return std::copysign(magnitude, static_cast<float>(turns)) * std::copysign(1.0F, angle);
}

inline float cosine(float angle) { return sine_of_turns(0.25 - std::fabs(fraction_of_turn(angle))); }

}  // namespace ptxlint::floats
