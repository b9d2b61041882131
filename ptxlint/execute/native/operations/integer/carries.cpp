// Sums that read or write the carry flag.
//
// The GPU subtracts by adding the complement and a carry, so after `sub.cc` the flag is set if there was no borrow.
// Only code that mixes `sub.cc` with `addc` can tell.
#include "integers.h"

namespace ptxlint::integer {
namespace {

enum class Kind : uint8_t { kAdd, kSubtract, kLowProduct, kHighProduct };

struct Chain {
    Type type;
    Kind kind;
    bool reads : 1;
    bool writes : 1;
};

// The two numbers that the instruction adds.
std::array<uint64_t, 2> terms(const Step& step, Chain chain, unsigned lane) {
    const uint64_t a = step[1].bits[lane];
    const uint64_t b = step[2].bits[lane];
    switch (chain.kind) {
        case Kind::kAdd:
            return {a, b};
        case Kind::kSubtract:
            return {a, ~b};
        case Kind::kLowProduct:
            return {a * b, step[3].bits[lane]};
        default:
            const Uint128 product = Uint128(chain.type.value_of(a)) * Uint128(chain.type.value_of(b));
            return {static_cast<uint64_t>(product >> chain.type.bits), step[3].bits[lane]};
    }
}

void add_with_carry(Step& step) {
    const auto chain = from_mode<Chain>(step.mode);
    const uint64_t width = low_bits(chain.type.bits);
    Mask& flags = step.carry();
    const Mask carried_in = chain.reads ? flags : chain.kind == Kind::kSubtract ? kAllLanes : 0;
    Mask carried_out = 0;
    each_lane(step.mask, [&](unsigned lane) {
        const auto [left, right] = terms(step, chain, lane);
        const Uint128 sum = Uint128{left & width} + (right & width) + (has_lane(carried_in, lane) ? 1 : 0);
        step[0].set(lane, static_cast<uint64_t>(sum) & width);
        carried_out |= sum > width ? lane_bit(lane) : 0;
    });
    if (chain.writes) {
        flags = (flags & ~step.mask) | carried_out;
    }
}

}  // namespace

Decoded decode_carry(const Form& form) {
    const std::string& name = form.name();
    const bool reads = name == "addc" || name == "subc" || name == "madc";
    const bool writes = form.has("cc");
    const auto type = parse_type(form.type());
    if (!type || !(reads || (writes && (name == "add" || name == "sub" || name == "mad")))) {
        return std::nullopt;
    }
    const bool multiplies = name[0] == 'm';
    const Kind product = form.has("hi") ? Kind::kHighProduct : Kind::kLowProduct;
    const Kind sum = name[0] == 's' ? Kind::kSubtract : Kind::kAdd;
    const Chain chain{*type, multiplies ? product : sum, reads, writes};
    return scalar(form, multiplies ? 4 : 3, add_with_carry, to_mode(chain));
}

}  // namespace ptxlint::integer
