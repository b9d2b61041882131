// Fast paths. One vectorised loop computes all 32 lanes and notes those that meet a NaN, a flush or another rare case.
// The general handler then runs for those lanes alone.
#pragma once

#include "../elementwise.h"
#include "options.h"

namespace ptxlint::floats {

template <class T> struct Attempt {
    T value;
    bool is_usual;
};

// `&&` would be a branch, which keeps a loop from being vectorised.
template <class... Conditions> constexpr bool all(Conditions... conditions) {
    return (unsigned{conditions} & ...) != 0;
}
template <class... Conditions> constexpr bool any(Conditions... conditions) {
    return (unsigned{conditions} | ...) != 0;
}

// False for a NaN too. The smallest normal may have been rounded up from a value that the GPU flushes.
inline bool escapes_flush(float value) { return any(std::fabs(value) > 0x1p-126F, value == 0); }
template <class T> bool is_number(T value) { return !std::isnan(value); }

// It is usual unless it may overflow.
template <const Encoding& kEncoding> inline Attempt<uint64_t> nearest(double value) {
    const uint64_t bits = kEncoding.sign_of(value) | kEncoding.nearest_magnitude(std::fabs(value));
    return {bits, std::fabs(value) <= kEncoding.decode_finite(kEncoding.largest)};
}

// `attempt(lane)` gives an Attempt, and must be defined for any bits.
template <class Function> inline void assign_or(Handler general, Step& step, Function attempt) {
    using Value = decltype(attempt(0).value);
    using Word = std::conditional_t<sizeof(Value) == sizeof(uint64_t), uint64_t, uint32_t>;
    alignas(Lanes) std::array<Value, kWarpSize> values;
    Word usual = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        auto [value, is_usual] = attempt(lane);  // if it is const, GCC keeps it in memory and does not vectorise
        values[lane] = value;
        usual |= kLaneBits<Word>[lane] & (is_usual ? ~Word{0} : Word{0});
    }
    const Mask active = step.mask;
    assign(step[0], active & static_cast<Mask>(usual), [&values](unsigned lane) { return values[lane]; });
    if (const Mask unusual = active & ~static_cast<Mask>(usual)) {
        step.mask = unusual;
        general(step);
        step.mask = active;
    }
}

}  // namespace ptxlint::floats
