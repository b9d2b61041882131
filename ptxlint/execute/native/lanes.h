// A warp's 32 lanes: their masks, and one register's values.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace ptxlint {

constexpr unsigned kWarpSize = 32;

// Bit n stands for lane n.
using Mask = uint32_t;
constexpr Mask kAllLanes = 0xffffffffU;

constexpr Mask lane_bit(unsigned lane) { return Mask{1} << lane; }
constexpr bool has_lane(Mask mask, unsigned lane) { return ((mask >> lane) & 1U) != 0; }
// The mask must not be empty.
inline unsigned first_lane(Mask mask) { return static_cast<unsigned>(__builtin_ctz(mask)); }
inline unsigned count_lanes(Mask mask) { return static_cast<unsigned>(__builtin_popcount(mask)); }

// Unlike a shift by the lane, this table lets a loop that builds a mask be vectorised on any processor.
template <class T>
inline constexpr std::array<T, kWarpSize> kLaneBits = [] {
    std::array<T, kWarpSize> bits{};
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        bits[lane] = lane_bit(lane);
    }
    return bits;
}();

template <class To, class From> To bit_cast(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}

// Every register has 64 bits, whatever its type. A reader looks only at the low bits that its own type has. A writer
// extends its result as the type says, since `ld` and `cvt` may write to a register that is wider than their type.
struct alignas(64) Lanes {
    std::array<uint64_t, kWarpSize> bits;

    template <class T> [[nodiscard]] T get(unsigned lane) const {
        if constexpr (std::is_same_v<T, float>) {
            return bit_cast<float>(static_cast<uint32_t>(bits[lane]));
        } else if constexpr (std::is_same_v<T, double>) {
            return bit_cast<double>(bits[lane]);
        } else if constexpr (std::is_same_v<T, bool>) {
            return (bits[lane] & 1U) != 0;
        } else {
            return static_cast<T>(bits[lane]);
        }
    }

    template <class T> void set(unsigned lane, T value) {
        if constexpr (std::is_same_v<T, float>) {
            bits[lane] = bit_cast<uint32_t>(value);
        } else if constexpr (std::is_same_v<T, double>) {
            bits[lane] = bit_cast<uint64_t>(value);
        } else {
            bits[lane] = static_cast<uint64_t>(value);  // NOLINT(bugprone-signed-char-misuse): `s8` is a number
        }
    }

    // The lanes in which this predicate is true.
    [[nodiscard]] Mask as_mask() const {
        uint64_t mask = 0;
        for (unsigned lane = 0; lane < kWarpSize; ++lane) {
            mask |= kLaneBits<uint64_t>[lane] & (0 - (bits[lane] & 1U));
        }
        return static_cast<Mask>(mask);
    }
};

// Calls `visit(lane)` for each lane of `mask`, the lowest first.
template <class Visit> inline void each_lane(Mask mask, Visit visit) {
    if (mask == kAllLanes) {
        for (unsigned lane = 0; lane < kWarpSize; ++lane) {
            visit(lane);
        }
    } else {
        for (; mask != 0; mask &= mask - 1) {
            visit(first_lane(mask));
        }
    }
}

}  // namespace ptxlint
