// Instructions that count, find, extract or rearrange bits and bytes.
#include "integers.h"

namespace ptxlint::integer {
namespace {

constexpr uint32_t kNotFound = 0xffffffff;

// The number of bits up to the highest one that is set.
unsigned bit_length(uint64_t a) { return a == 0 ? 0 : 64 - static_cast<unsigned>(__builtin_clzll(a)); }

uint32_t count_ones(Type type, uint64_t a) { return __builtin_popcountll(a & low_bits(type.bits)); }
uint32_t count_leading_zeros(Type type, uint64_t a) { return type.bits - bit_length(a & low_bits(type.bits)); }

uint32_t find_top_bit(Type type, uint64_t a) {
    const Int128 value = type.value_of(a);
    return bit_length(static_cast<uint64_t>(value < 0 ? ~value : value)) - 1;
}

uint32_t find_shift_amount(Type type, uint64_t a) {
    const uint32_t position = find_top_bit(type, a);
    return position == kNotFound ? kNotFound : type.bits - 1 - position;
}

// The position of the `offset`th set bit from `base`, upwards or downwards.
uint32_t find_nth_set(uint32_t mask, uint32_t base, int32_t offset) {
    if (offset == 0) {
        return base < 32 && has_lane(mask, base) ? base : kNotFound;
    }
    const int32_t direction = offset > 0 ? 1 : -1;
    for (uint32_t position = base; position < 32; position += direction) {
        offset -= has_lane(mask, position) ? direction : 0;
        if (offset == 0) {
            return position;
        }
    }
    return kNotFound;
}

uint64_t reverse(Type type, uint64_t a) {
    a = (a & 0x5555555555555555U) << 1U | ((a >> 1U) & 0x5555555555555555U);
    a = (a & 0x3333333333333333U) << 2U | ((a >> 2U) & 0x3333333333333333U);
    a = (a & 0x0f0f0f0f0f0f0f0fU) << 4U | ((a >> 4U) & 0x0f0f0f0f0f0f0f0fU);
    return __builtin_bswap64(a) >> (64U - type.bits);
}

// A position or a length. Only the 32-bit forms ignore all but its low byte.
uint8_t amount_of(Type type, uint32_t operand) {
    return std::min<uint32_t>(type.bits == 64 ? operand : operand % 256, type.bits);
}

uint64_t extract(Type type, uint64_t a, uint32_t position, uint32_t length_operand) {
    const uint8_t length = amount_of(type, length_operand);
    if (length == 0) {
        return 0;
    }
    const auto shifted = static_cast<uint64_t>(type.value_of(a) >> amount_of(type, position));
    const Type field{length, type.is_signed};
    return static_cast<uint64_t>(field.value_of(shifted)) & low_bits(type.bits);
}

uint64_t insert(Type type, uint64_t field, uint64_t base, uint32_t position_operand, uint32_t length) {
    const uint8_t position = amount_of(type, position_operand);
    if (position < type.bits) {
        base ^= (base ^ (field << position)) & (low_bits(amount_of(type, length)) << position);
    }
    return base & low_bits(type.bits);
}

uint32_t limited(bool clamps, uint32_t amount) { return clamps ? std::min(amount, 32U) : amount % 32; }

uint32_t field_mask(bool clamps, uint32_t position, uint32_t length) {
    return static_cast<uint32_t>(low_bits(limited(clamps, length)) << limited(clamps, position));
}

struct Extension {
    bool is_signed;
    bool clamps;
};

uint32_t extend_field(Extension extension, uint32_t a, uint32_t length) {
    return static_cast<uint32_t>(extract(Type{32, extension.is_signed}, a, 0, limited(extension.clamps, length)));
}

// Each nibble of `selectors` picks one of the eight bytes, and its top bit asks for that byte's sign in its place.
uint32_t permute(uint32_t a, uint32_t b, uint32_t selectors) {
    const auto pick = [&](unsigned position) {
        const uint32_t selector = selectors >> (4 * position);
        const uint32_t byte = (((selector & 4U) != 0 ? b : a) >> (8 * (selector & 3U))) & 0xffU;
        return ((selector & 8U) != 0 ? (byte >> 7U) * 0xffU : byte) << (8 * position);
    };
    return pick(0) | pick(1) | pick(2) | pick(3);
}

// The selectors of `.f4e`, `.b4e`, `.rc8`, `.ecl`, `.ecr` and `.rc16`, by the low two bits of the third operand.
constexpr std::array<std::array<uint16_t, 4>, 6> kPatterns{{
    {0x3210, 0x4321, 0x5432, 0x6543},
    {0x5670, 0x6701, 0x7012, 0x0123},
    {0x0000, 0x1111, 0x2222, 0x3333},
    {0x3210, 0x3211, 0x3222, 0x3333},
    {0x0000, 0x1110, 0x2210, 0x3210},
    {0x1010, 0x3232, 0x1010, 0x3232},
}};

uint32_t permute_by_pattern(uint32_t pattern, uint32_t a, uint32_t b, uint32_t c) {
    return permute(a, b, kPatterns[pattern][c % 4]);
}

}  // namespace

Decoded decode_bit_field(const Form& form) {
    const auto type = parse_type(form.type());
    if (!type) {
        return std::nullopt;
    }
    const std::string& name = form.name();
    if (name == "popc") {
        return scalar(form, 2, tuned<with_mode<count_ones>>(), to_mode(*type));
    }
    if (name == "clz") {
        return scalar(form, 2, with_mode<count_leading_zeros>, to_mode(*type));
    }
    if (name == "bfind") {
        const Handler run = form.has("shiftamt") ? with_mode<find_shift_amount> : with_mode<find_top_bit>;
        return scalar(form, 2, run, to_mode(*type));
    }
    if (name == "fns") {
        return scalar(form, 4, lane_by_lane<find_nth_set>);
    }
    if (name == "brev") {
        return scalar(form, 2, with_mode<reverse>, to_mode(*type));
    }
    if (name == "bfe") {
        return scalar(form, 4, tuned<with_mode<extract>>(), to_mode(*type));
    }
    if (name == "bfi") {
        return scalar(form, 5, with_mode<insert>, to_mode(*type));
    }
    if (name == "bmsk") {
        return scalar(form, 3, with_mode<field_mask>, to_mode(form.has("clamp")));
    }
    if (name == "szext") {
        return scalar(form, 3, with_mode<extend_field>, to_mode(Extension{type->is_signed, form.has("clamp")}));
    }
    if (name == "prmt") {
        const auto pattern = form.choice({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
        return pattern ? scalar(form, 4, with_mode<permute_by_pattern>, *pattern)
                       : scalar(form, 4, vectorised<permute>());
    }
    return std::nullopt;
}

}  // namespace ptxlint::integer
