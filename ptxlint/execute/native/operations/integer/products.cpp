// `mul` and `mad`, their 24-bit forms, and dot products.
#include "integers.h"

namespace ptxlint::integer {
namespace {

// The unsigned type of twice T's width.
template <class T>
using Double = std::conditional_t<sizeof(T) == 2, uint32_t, std::conditional_t<sizeof(T) == 4, uint64_t, Uint128>>;

template <class T> Double<T> wide_product(T a, T b) { return static_cast<Double<T>>(a) * static_cast<Double<T>>(b); }
template <class T> T low_product(T a, T b) { return static_cast<T>(uint64_t{a} * b); }
template <class T> Unsigned<T> high_product(T a, T b) {
    return static_cast<Unsigned<T>>(wide_product(a, b) >> kBits<T>);
}

template <class T, class Sum> Sum product_type(Sum (*)(T, T));

template <auto Product, class T, class Sum = decltype(product_type(Product))> Sum add_product(T a, T b, Sum c) {
    return static_cast<Sum>(Product(a, b) + c);
}

template <auto Product, class T> Handler product_handler(bool adds) {
    return adds ? vectorised<add_product<Product, T>>() : vectorised<Product>();
}

// The forms that are rare: on 24 bits, or with `.sat`. All give 32 bits.
struct Partial {
    Type factor;
    uint8_t dropped_bits;
    bool saturates;
};

uint32_t add_partial_product(Partial partial, uint32_t a, uint32_t b, int32_t c) {
    const Int128 product = partial.factor.value_of(a) * partial.factor.value_of(b);
    const Int128 sum = (product >> partial.dropped_bits) + c;
    return static_cast<uint32_t>(partial.saturates ? kS32.saturate(sum) : sum);
}

uint32_t partial_product(Partial partial, uint32_t a, uint32_t b) { return add_partial_product(partial, a, b, 0); }

// The items of `a` are of type A, and are multiplied by as many bytes of `b`, from bit `FirstBit`.
template <class A, class B, unsigned FirstBit> uint32_t dot_product(uint32_t a, uint32_t b, uint32_t c) {
    const auto term = [&](unsigned item) {
        return static_cast<uint32_t>(static_cast<A>(a >> (item * kBits<A>)) *
                                     static_cast<B>(b >> (FirstBit + item * 8)));
    };
    if constexpr (sizeof(A) == 1) {
        c += term(2) + term(3);
    }
    return c + term(0) + term(1);
}

template <class A, class B> Handler dot_handler(const Form& form) {
    using WideA = std::conditional_t<std::is_signed_v<A>, int16_t, uint16_t>;
    if (form.name() == "dp4a") {
        return vectorised<dot_product<A, B, 0>>();
    }
    return form.has("hi") ? lane_by_lane<dot_product<WideA, B, 16>> : lane_by_lane<dot_product<WideA, B, 0>>;
}

Decoded decode_dot(const Form& form) {
    const std::vector<Type> types = types_of(form);
    if (types.size() != 2) {
        return std::nullopt;
    }
    constexpr std::array kPickers{dot_handler<uint8_t, uint8_t>, dot_handler<uint8_t, int8_t>,
                                  dot_handler<int8_t, uint8_t>, dot_handler<int8_t, int8_t>};
    return scalar(form, 4, kPickers[2 * types[0].is_signed + types[1].is_signed](form));
}

Handler full_handler(const Form& form, Type type, bool adds) {
    if (form.has("lo")) {
        return by_width(type, [adds](auto zero) {
            using T = decltype(zero);
            return product_handler<low_product<T>, T>(adds);
        });
    }
    const bool is_high = form.has("hi");
    const bool is_wide = form.has("wide");
    return by_type(type, [=](auto zero) -> Handler {
        using T = decltype(zero);
        if constexpr (sizeof(T) < sizeof(uint64_t)) {
            if (is_wide) {
                return product_handler<wide_product<T>, T>(adds);
            }
        }
        return is_high ? product_handler<high_product<T>, T>(adds) : nullptr;
    });
}

}  // namespace

Decoded decode_product(const Form& form) {
    const std::string& name = form.name();
    if (name == "dp4a" || name == "dp2a") {
        return decode_dot(form);
    }
    const bool adds = name == "mad" || name == "mad24";
    const auto type = parse_type(form.type());
    if (!type || !(adds || name == "mul" || name == "mul24")) {
        return std::nullopt;
    }
    const unsigned operands = adds ? 4 : 3;
    const bool has_24_bits = name.back() == '4';
    if (!has_24_bits && !form.has("sat")) {
        return scalar(form, operands, full_handler(form, *type, adds));
    }
    const uint8_t factor_bits = has_24_bits ? 24 : 32;
    const uint8_t dropped_bits = form.has("hi") ? 2 * factor_bits - 32 : 0;
    const Partial partial{Type{factor_bits, type->is_signed}, dropped_bits, form.has("sat")};
    return scalar(form, operands, adds ? with_mode<add_partial_product> : with_mode<partial_product>, to_mode(partial));
}

}  // namespace ptxlint::integer
