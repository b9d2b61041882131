// Logic on bits and predicates, and shifts.
#include "integers.h"

namespace ptxlint::integer {
namespace {

uint64_t bit_and(uint64_t a, uint64_t b) { return a & b; }
uint64_t bit_or(uint64_t a, uint64_t b) { return a | b; }
uint64_t bit_xor(uint64_t a, uint64_t b) { return a ^ b; }
template <class T> T bit_not(T a) { return static_cast<T>(~a); }
uint64_t predicate_not(uint64_t a) { return ~a & 1U; }
bool is_zero(Type type, uint64_t a) { return type.value_of(a) == 0; }

// Bit n of `table` is the result where a, b and c are the three bits of n.
uint32_t look_up(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
    const auto choose = [](uint32_t chooser, uint32_t one, uint32_t zero) { return zero ^ ((zero ^ one) & chooser); };
    const auto entry = [table](unsigned row) { return 0U - ((table >> row) & 1U); };
    const auto by_c = [&](unsigned row) { return choose(c, entry(row + 1), entry(row)); };
    return choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)));
}

// `lop3.or d|p, a, b, c, table, q`. The mode is true for `.or`, and false for `.and`.
void look_up_and_test(Step& step) {
    each_lane(step.mask, [&](unsigned lane) {
        const auto word = [&](unsigned slot) { return step[slot].get<uint32_t>(lane); };
        const uint32_t result = look_up(word(2), word(3), word(4), word(5));
        const bool other = step[6].get<bool>(lane);
        step[0].set(lane, result);
        step[1].set(lane, from_mode<bool>(step.mode) ? result != 0 || other : result != 0 && other);
    });
}

template <class T> T shift_left(T a, uint32_t amount) {
    return amount < kBits<T> ? static_cast<T>(uint64_t{a} << amount) : T{0};
}

template <class T> Unsigned<T> shift_right(T a, uint32_t amount) {
    if constexpr (std::is_signed_v<T>) {
        return static_cast<Unsigned<T>>(a >> std::min(amount, kBits<T> - 1));
    } else {
        return amount < kBits<T> ? static_cast<T>(a >> amount) : T{0};
    }
}

template <bool IsLeft, bool Clamps> uint32_t funnel_shift(uint32_t low, uint32_t high, uint32_t amount) {
    const uint64_t both = uint64_t{high} << 32U | low;
    const uint32_t distance = Clamps ? std::min(amount, 32U) : amount % 32;
    return static_cast<uint32_t>(both >> (IsLeft ? 32 - distance : distance));
}

Decoded decode_funnel_shift(const Form& form) {
    const auto direction = form.choice({"l", "r"});
    const auto limit = form.choice({"clamp", "wrap"});
    if (!direction || !limit) {
        return std::nullopt;
    }
    const std::array<Handler, 4> handlers{
        vectorised<funnel_shift<true, true>>(), vectorised<funnel_shift<true, false>>(),
        vectorised<funnel_shift<false, true>>(), vectorised<funnel_shift<false, false>>()};
    return scalar(form, 4, handlers[*direction * 2 + *limit]);
}

}  // namespace

Decoded decode_logic(const Form& form) {
    const std::string& name = form.name();
    if (name == "and" || name == "or" || name == "xor") {
        return scalar(form, 3,
                      name == "and"  ? vectorised<bit_and>()
                      : name == "or" ? vectorised<bit_or>()
                                     : vectorised<bit_xor>());
    }
    if (name == "not" && form.has("pred")) {
        return scalar(form, 2, vectorised<predicate_not>());
    }
    const auto type = parse_type(form.type());
    if (!type) {
        return std::nullopt;
    }
    if (name == "not") {
        return scalar(form, 2, by_width(*type, [](auto zero) { return vectorised<bit_not<decltype(zero)>>(); }));
    }
    if (name == "cnot") {
        return scalar(form, 2, with_mode<is_zero>, to_mode(*type));
    }
    if (name == "shl") {
        return scalar(form, 3, by_width(*type, [](auto zero) { return vectorised<shift_left<decltype(zero)>>(); }));
    }
    if (name == "shr") {
        return scalar(form, 3, by_type(*type, [](auto zero) { return vectorised<shift_right<decltype(zero)>>(); }));
    }
    if (name == "shf") {
        return decode_funnel_shift(form);
    }
    if (name == "lop3" && form.has_sizes({2, 1, 1, 1, 1, 1})) {
        return Operation{look_up_and_test, to_mode(form.has("or"))};
    }
    if (name == "lop3") {
        return scalar(form, 5, vectorised<look_up>());
    }
    return std::nullopt;
}

}  // namespace ptxlint::integer
