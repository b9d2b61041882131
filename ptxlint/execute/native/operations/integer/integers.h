// The integer types of PTX, and the decoders of each group of integer instructions.
#pragma once

#include <algorithm>

#include "../elementwise.h"

namespace ptxlint::integer {

// Wide enough for any sum or signed product of two operands.
using Int128 = __int128;
using Uint128 = unsigned __int128;

constexpr uint64_t low_bits(unsigned count) { return count >= 64 ? UINT64_MAX : (uint64_t{1} << count) - 1; }

// A bit type such as `b32` counts as unsigned.
struct Type {
    uint8_t bits;
    bool is_signed;

    // The number that the low bits of `word` stand for.
    [[nodiscard]] constexpr Int128 value_of(uint64_t word) const {
        const unsigned unused = 64 - bits;
        const uint64_t raised = word << unused;
        return is_signed ? Int128{static_cast<int64_t>(raised) >> unused} : Int128{raised >> unused};
    }
    [[nodiscard]] constexpr Int128 largest() const { return low_bits(is_signed ? bits - 1 : bits); }
    [[nodiscard]] constexpr Int128 smallest() const { return is_signed ? -largest() - 1 : 0; }
    [[nodiscard]] constexpr Int128 saturate(Int128 value) const { return std::clamp(value, smallest(), largest()); }
};

constexpr Type kS32{32, true};

// Gives nothing for a float, a predicate, a packed pair and `b128`.
std::optional<Type> parse_type(std::string_view name);
// The form's qualifiers that `parse_type` knows, in order.
std::vector<Type> types_of(const Form& form);

// `run`, if there is one and the form has `operands` operands of one slot each.
Decoded scalar(const Form& form, unsigned operands, Handler run, uint32_t mode = 0);

// Gives `pick(T{})`, where T is the unsigned type of 16, 32 or 64 bits. Null for another width.
template <class Pick> Handler by_width(Type type, Pick pick) {
    switch (type.bits) {
        case 16:
            return pick(uint16_t{});
        case 32:
            return pick(uint32_t{});
        case 64:
            return pick(uint64_t{});
        default:
            return nullptr;
    }
}

// The same, with a signed T for a signed type.
template <class Pick> Handler by_type(Type type, Pick pick) {
    return by_width(type, [&](auto zero) -> Handler {
        return type.is_signed ? pick(std::make_signed_t<decltype(zero)>{}) : pick(zero);
    });
}

template <class T> using Unsigned = std::make_unsigned_t<T>;
template <class T> constexpr unsigned kBits = 8 * sizeof(T);

// The comparisons, each as the set of outcomes that it accepts.
enum Relation : uint8_t { kLess = 1, kEqual = 2, kGreater = 4 };
std::optional<uint8_t> relations_of(const Form& form);
constexpr bool holds(unsigned relations, Int128 a, Int128 b) {
    return (relations & (a < b ? kLess : a == b ? kEqual : kGreater)) != 0;
}

Decoded decode_move(const Form& form);
Decoded decode_logic(const Form& form);
Decoded decode_arithmetic(const Form& form);
Decoded decode_product(const Form& form);
Decoded decode_carry(const Form& form);
Decoded decode_comparison(const Form& form);
Decoded decode_conversion(const Form& form);
Decoded decode_bit_field(const Form& form);
Decoded decode_scalar_video(const Form& form);
Decoded decode_packed_video(const Form& form);

}  // namespace ptxlint::integer
