// `cvt` from one integer type to another.
#include "integers.h"

namespace ptxlint::integer {
namespace {

template <class T> uint64_t extend(Unsigned<T> a) {
    constexpr uint64_t kSign = std::is_signed_v<T> ? uint64_t{1} << (kBits<T> - 1) : 0;
    return (a ^ kSign) - kSign;
}

Handler extension_handler(Type type) {
    if (type.bits == 8) {
        return type.is_signed ? vectorised<extend<int8_t>>() : vectorised<extend<uint8_t>>();
    }
    return by_type(type, [](auto zero) { return vectorised<extend<decltype(zero)>>(); });
}

struct Conversion {
    Type to;
    Type from;
};

uint64_t wrap(Conversion conversion, uint64_t a) {
    return static_cast<uint64_t>(conversion.to.value_of(static_cast<uint64_t>(conversion.from.value_of(a))));
}

uint64_t saturate(Conversion conversion, uint64_t a) {
    return static_cast<uint64_t>(conversion.to.saturate(conversion.from.value_of(a)));
}

uint32_t pack_under(Type item, int32_t a, int32_t b, uint32_t rest) {
    const auto field = [item](int32_t value) {
        return static_cast<uint64_t>(item.saturate(value)) & low_bits(item.bits);
    };
    return static_cast<uint32_t>((uint64_t{rest} << item.bits | field(a)) << item.bits | field(b));
}

uint32_t pack(Type item, int32_t a, int32_t b) { return pack_under(item, a, b, 0); }

}  // namespace

Decoded decode_conversion(const Form& form) {
    if (form.name() != "cvt") {
        return std::nullopt;
    }
    const std::vector<Type> types = types_of(form);
    if (form.has("pack") && !types.empty() && types[0].bits <= 16) {
        const uint32_t mode = to_mode(types[0]);
        return types[0].bits == 16 ? scalar(form, 3, with_mode<pack>, mode)
                                   : scalar(form, 4, with_mode<pack_under>, mode);
    }
    if (types.size() != 2) {
        return std::nullopt;
    }
    const Type to = types[0];
    const Type from = types[1];
    if (form.has("sat")) {
        return scalar(form, 2, with_mode<saturate>, to_mode(Conversion{to, from}));
    }
    if (to.bits <= from.bits) {
        return scalar(form, 2, extension_handler(to));
    }
    const bool sign_stops_short = from.is_signed && !to.is_signed && to.bits < 64;
    return scalar(form, 2, sign_stops_short ? with_mode<wrap> : extension_handler(from), to_mode(Conversion{to, from}));
}

}  // namespace ptxlint::integer
