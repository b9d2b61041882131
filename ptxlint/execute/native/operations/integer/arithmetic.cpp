// Sums, quotients, extremes and signs.
#include "integers.h"

namespace ptxlint::integer {
namespace {

template <class T> T add(T a, T b) { return static_cast<T>(a + b); }
template <class T> T subtract(T a, T b) { return static_cast<T>(a - b); }
template <class T> Unsigned<T> negate(T a) { return subtract<Unsigned<T>>(0, a); }
template <class T> Unsigned<T> absolute(T a) { return std::make_signed_t<T>(a) < 0 ? negate(a) : a; }
template <class T> Unsigned<T> minimum(T a, T b) { return a < b ? a : b; }
template <class T> Unsigned<T> maximum(T a, T b) { return a > b ? a : b; }

// The GPU does not trap: a divisor of zero gives all ones, and the one quotient that overflows wraps.
template <class T> Unsigned<T> quotient(T a, T b) {
    if (b == 0) {
        return static_cast<Unsigned<T>>(-1);
    }
    return std::is_signed_v<T> && b == static_cast<T>(-1) ? negate(a) : static_cast<Unsigned<T>>(a / b);
}

template <class T> Unsigned<T> remainder(T a, T b) {
    if (b == 0) {
        return static_cast<Unsigned<T>>(-1);
    }
    return std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 : static_cast<Unsigned<T>>(a % b);
}

uint64_t add_distance(Type type, uint64_t a, uint64_t b, uint64_t c) {
    return (c + (type.value_of(a) < type.value_of(b) ? b - a : a - b)) & low_bits(type.bits);
}

// An instruction with `.sat` or `.relu`, or on a pair of 16-bit numbers. All have 32 bits.
struct Variant {
    enum class Kind : uint8_t { kAdd, kSubtract, kMinimum, kMaximum };
    enum class Limit : uint8_t { kNone, kSaturate, kRelu };
    Kind kind;
    Limit limit;
    Type item;
};

Int128 combine(Variant::Kind kind, Int128 a, Int128 b) {
    switch (kind) {
        case Variant::Kind::kAdd:
            return a + b;
        case Variant::Kind::kSubtract:
            return a - b;
        case Variant::Kind::kMinimum:
            return std::min(a, b);
        default:
            return std::max(a, b);
    }
}

uint32_t compute_variant(Variant variant, uint32_t a, uint32_t b) {
    const Type item = variant.item;
    uint32_t result = 0;
    for (unsigned position = 0; position < 32; position += item.bits) {
        Int128 value = combine(variant.kind, item.value_of(a >> position), item.value_of(b >> position));
        if (variant.limit == Variant::Limit::kSaturate) {
            value = item.saturate(value);
        } else if (variant.limit == Variant::Limit::kRelu) {
            value = std::max<Int128>(value, 0);
        }
        result |= static_cast<uint32_t>(value & low_bits(item.bits)) << position;
    }
    return result;
}

Decoded decode_variant(const Form& form, Type item) {
    constexpr std::array<std::string_view, 4> kNames{"add", "sub", "min", "max"};
    const auto* const name = std::find(kNames.begin(), kNames.end(), form.name());
    if (name == kNames.end() || item.bits > 32) {
        return std::nullopt;
    }
    const auto limit = form.choice({"sat", "relu"});
    const Variant variant{static_cast<Variant::Kind>(name - kNames.begin()),
                          limit ? static_cast<Variant::Limit>(*limit + 1) : Variant::Limit::kNone, item};
    return scalar(form, 3, with_mode<compute_variant>, to_mode(variant));
}

Handler binary_handler(const std::string& name, Type type) {
    if (name == "add") {
        return by_width(type, [](auto zero) { return vectorised<add<decltype(zero)>>(); });
    }
    if (name == "sub") {
        return by_width(type, [](auto zero) { return vectorised<subtract<decltype(zero)>>(); });
    }
    if (name == "min") {
        return by_type(type, [](auto zero) { return vectorised<minimum<decltype(zero)>>(); });
    }
    if (name == "max") {
        return by_type(type, [](auto zero) { return vectorised<maximum<decltype(zero)>>(); });
    }
    if (name == "div") {
        return by_type(type, [](auto zero) { return &lane_by_lane<quotient<decltype(zero)>>; });
    }
    if (name == "rem") {
        return by_type(type, [](auto zero) { return &lane_by_lane<remainder<decltype(zero)>>; });
    }
    return nullptr;
}

}  // namespace

Decoded decode_arithmetic(const Form& form) {
    if (const auto pair = form.choice({"u16x2", "s16x2"})) {
        return decode_variant(form, Type{16, *pair == 1});
    }
    const auto type = parse_type(form.type());
    if (!type) {
        return std::nullopt;
    }
    if (form.choice({"sat", "relu"})) {
        return decode_variant(form, *type);
    }
    if (form.name() == "neg") {
        return scalar(form, 2, by_width(*type, [](auto zero) { return vectorised<negate<decltype(zero)>>(); }));
    }
    if (form.name() == "abs") {
        return scalar(form, 2, by_width(*type, [](auto zero) { return vectorised<absolute<decltype(zero)>>(); }));
    }
    if (form.name() == "sad") {
        return scalar(form, 4, with_mode<add_distance>, to_mode(*type));
    }
    return scalar(form, 3, binary_handler(form.name(), *type));
}

}  // namespace ptxlint::integer
