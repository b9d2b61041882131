// `mov`, `selp` and `slct`, which copy bits whatever their type.
#include <cmath>
#include <limits>

#include "integers.h"

namespace ptxlint::integer {
namespace {

constexpr unsigned kMostItems = 4;
constexpr unsigned kRegisterBits = 64;

uint64_t copy(uint64_t a) { return a; }

// The mode is the number of items.
void move_vector(Step& step) {
    std::array<Lanes, kMostItems> items;
    for (unsigned item = 0; item < step.mode; ++item) {
        items[item] = step[step.mode + item];
    }
    for (unsigned item = 0; item < step.mode; ++item) {
        blend(step[item], items[item], step.mask);
    }
}

// One or two registers that hold `items` fields of `item_bits` each, the first one lowest.
struct Packing {
    uint8_t registers;
    uint8_t items;
    uint8_t item_bits;
};

void pack(Step& step) {
    const auto packing = from_mode<Packing>(step.mode);
    const uint64_t field = low_bits(packing.item_bits);
    std::array<Lanes, 2> packed;
    std::fill_n(packed.begin(), packing.registers, Lanes{});
    for (unsigned item = 0; item < packing.items; ++item) {
        const Lanes& source = step[packing.registers + item];
        const unsigned position = item * packing.item_bits;
        for (unsigned lane = 0; lane < kWarpSize; ++lane) {
            packed[position / kRegisterBits].bits[lane] |= (source.bits[lane] & field) << (position % kRegisterBits);
        }
    }
    for (unsigned half = 0; half < packing.registers; ++half) {
        blend(step[half], packed[half], step.mask);
    }
}

template <class Half> uint64_t pack_halves(Half low, Half high) { return uint64_t{high} << kBits<Half> | low; }

void unpack(Step& step) {
    const auto packing = from_mode<Packing>(step.mode);
    const uint64_t field = low_bits(packing.item_bits);
    std::array<Lanes, 2> packed;
    for (unsigned half = 0; half < packing.registers; ++half) {
        packed[half] = step[packing.items + half];
    }
    for (unsigned item = 0; item < packing.items; ++item) {
        const unsigned position = item * packing.item_bits;
        const Lanes& source = packed[position / kRegisterBits];
        assign(step[item], step.mask,
               [&](unsigned lane) { return (source.bits[lane] >> (position % kRegisterBits)) & field; });
    }
}

uint64_t select(uint64_t a, uint64_t b, uint64_t predicate) { return b ^ ((a ^ b) & (0 - (predicate & 1U))); }

uint64_t select_by_integer(uint64_t a, uint64_t b, int32_t sign) { return sign >= 0 ? a : b; }

uint64_t select_by_float(bool flushes, uint64_t a, uint64_t b, float sign) {
    const bool is_flushed = flushes && std::fabs(sign) < std::numeric_limits<float>::min();
    return is_flushed || sign >= 0 ? a : b;
}

Decoded decode_mov(const Form& form) {
    if (form.sizes().size() != 2) {
        return std::nullopt;
    }
    const unsigned written = form.sizes()[0];
    const unsigned read = form.sizes()[1];
    const unsigned items = std::max(written, read);
    if (items != 1 && items != 2 && items != kMostItems) {
        return std::nullopt;
    }
    if (written == read) {
        return Operation{items == 1 ? vectorised<copy>() : move_vector, items};
    }
    const unsigned bits = type_bits(form.type());
    const unsigned registers = std::min(written, read);
    if (bits < 16 || bits > 2 * kRegisterBits || registers != (bits + kRegisterBits - 1) / kRegisterBits) {
        return std::nullopt;
    }
    if (written == 1 && read == 2 && bits >= 32) {
        return Operation{bits == 32 ? vectorised<pack_halves<uint16_t>>() : vectorised<pack_halves<uint32_t>>()};
    }
    const Packing packing{static_cast<uint8_t>(registers), static_cast<uint8_t>(items),
                          static_cast<uint8_t>(bits / items)};
    return Operation{written < read ? pack : unpack, to_mode(packing)};
}

}  // namespace

Decoded decode_move(const Form& form) {
    if (form.name() == "mov") {
        return decode_mov(form);
    }
    if (form.name() == "selp") {
        return scalar(form, 4, vectorised<select>());
    }
    if (form.name() == "slct" && form.type() == "s32") {
        return scalar(form, 4, lane_by_lane<select_by_integer>);
    }
    if (form.name() == "slct" && form.type() == "f32") {
        return scalar(form, 4, with_mode<select_by_float>, to_mode(form.has("ftz")));
    }
    return std::nullopt;
}

}  // namespace ptxlint::integer
