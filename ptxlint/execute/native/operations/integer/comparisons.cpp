// `setp` and `set` on integers.
#include <functional>

#include "integers.h"

namespace ptxlint::integer {
namespace {

// Every comparison is `==` or `<`, with its operands swapped or its result inverted.
struct Plain {
    bool swaps;
    bool inverts;
};

template <class T, class Test> void compare(Step& step) {
    const auto plain = from_mode<Plain>(step.mode);
    const Lanes& a = step[plain.swaps ? 2 : 1];
    const Lanes& b = step[plain.swaps ? 1 : 2];
    const T inversion = plain.inverts ? 1 : 0;
    assign(step[0], step.mask, [&](unsigned lane) {
        return static_cast<Unsigned<T>>(T{Test{}(a.get<T>(lane), b.get<T>(lane))} ^ inversion);
    });
}

Operation plain_operation(Type type, uint8_t relations) {
    const bool inverts = count_lanes(relations) == 2;
    const unsigned tested = inverts ? relations ^ (kLess | kEqual | kGreater) : relations;
    const uint32_t mode = to_mode(Plain{tested == kGreater, inverts});
    if (tested == kEqual) {
        return {by_width(type, [](auto zero) { return tuned<compare<decltype(zero), std::equal_to<>>>(); }), mode};
    }
    return {by_type(type, [](auto zero) { return tuned<compare<decltype(zero), std::less<>>>(); }), mode};
}

enum class Combination : uint8_t { kAnd, kOr, kXor, kNone };

// What stands for true in a predicate, an integer, an f32, an f16 and a bf16.
constexpr std::array<uint32_t, 5> kTruths{1, 0xffffffff, 0x3f800000, 0x3c00, 0x3f80};

struct General {
    Type type;
    uint8_t relations : 3;
    uint8_t truth : 3;
    uint8_t destinations : 2;
    Combination combination;
};

bool combine(Combination combination, bool outcome, bool other) {
    switch (combination) {
        case Combination::kAnd:
            return outcome && other;
        case Combination::kOr:
            return outcome || other;
        case Combination::kXor:
            return outcome != other;
        default:
            return outcome;
    }
}

void compare_and_combine(Step& step) {
    const auto general = from_mode<General>(step.mode);
    const unsigned first_source = general.destinations;
    each_lane(step.mask, [&](unsigned lane) {
        const bool outcome = holds(general.relations, general.type.value_of(step[first_source].bits[lane]),
                                   general.type.value_of(step[first_source + 1].bits[lane]));
        const bool other = general.combination != Combination::kNone && step[first_source + 2].get<bool>(lane);
        step[0].set(lane, combine(general.combination, outcome, other) ? kTruths[general.truth] : 0);
        if (general.destinations == 2) {
            step[1].set(lane, combine(general.combination, !outcome, other));
        }
    });
}

}  // namespace

std::optional<uint8_t> relations_of(const Form& form) {
    constexpr std::array<uint8_t, 10> kRelations{kEqual,   kLess | kGreater,  kLess, kLess | kEqual,
                                                 kGreater, kGreater | kEqual, kLess, kLess | kEqual,
                                                 kGreater, kGreater | kEqual};
    const auto chosen = form.choice({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"});
    return chosen ? std::optional(kRelations[*chosen]) : std::nullopt;
}

Decoded decode_comparison(const Form& form) {
    const bool sets_predicate = form.name() == "setp";
    if (!sets_predicate && form.name() != "set") {
        return std::nullopt;
    }
    const auto type = parse_type(form.type());
    const auto relations = relations_of(form);
    if (!type || type->bits < 16 || !relations) {
        return std::nullopt;
    }
    if (sets_predicate && form.has_scalars(3)) {
        return plain_operation(*type, *relations);
    }
    const auto combination = form.choice({"and", "or", "xor"});
    const bool has_pair = sets_predicate && !form.sizes().empty() && form.sizes()[0] == 2;
    std::vector<unsigned> sizes(combination ? 4 : 3, 1);
    sizes[0] = has_pair ? 2 : 1;
    if (!form.has_sizes(sizes)) {
        return std::nullopt;
    }
    const auto float_result = form.choice({"f32", "f16", "bf16"});
    General general{};
    general.type = *type;
    general.relations = *relations;
    general.truth = sets_predicate ? 0 : float_result ? 2 + *float_result : 1;
    general.destinations = sizes[0];
    general.combination = combination ? static_cast<Combination>(*combination) : Combination::kNone;
    return Operation{compare_and_combine, to_mode(general)};
}

}  // namespace ptxlint::integer
