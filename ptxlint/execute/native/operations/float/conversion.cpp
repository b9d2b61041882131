// cvt, where either type is a floating-point one.
#include "families.h"
#include "fast.h"

namespace ptxlint::floats {
namespace {

// Between an integer and a float, `Options::variant` has the integer's width, and this flag.
constexpr uint32_t kSigned = 1;
// Between floats it has these.
constexpr uint32_t kRoundsToInteger = 1;
constexpr uint32_t kJoinsTwoSources = 2;

unsigned integer_bits(Options options) { return options.variant & ~kSigned; }
bool is_signed(Options options) { return (options.variant & kSigned) != 0; }

template <class T> inline T integral(Rounding rounding, T value) {
    switch (rounding) {
        case Rounding::kTowardZero:
            return std::trunc(value);
        case Rounding::kDown:
            return std::floor(value);
        case Rounding::kUp:
            return std::ceil(value);
        default:
            return std::rint(value);
    }
}

// `.ftz` concerns f32 alone.
double flushed_if_f32(Format format, double value) { return format == Format::kF32 ? flushed(format, value) : value; }

uint64_t to_integer_element(const Step& step, Options options, unsigned lane, unsigned element) {
    const Operands operands = read_operands(step, options, lane, element);
    const unsigned width = integer_bits(options);
    const uint64_t top_bit = uint64_t{1} << (width - 1);
    const uint64_t lowest = is_signed(options) ? 0 - top_bit : 0;
    if (std::isnan(operands[0])) {
        return options.source == Format::kF64 || width == 64 ? lowest | top_bit : 0;
    }
    const double value =
        integral(options.rounding, options.flushes ? flushed_if_f32(options.source, operands[0]) : operands[0]);
    const double limit = static_cast<double>(top_bit) * (is_signed(options) ? 1 : 2);
    if (value >= limit) {
        return is_signed(options) ? top_bit - 1 : top_bit | (top_bit - 1);
    }
    if (value < 0) {
        return is_signed(options) && value > -limit ? static_cast<uint64_t>(static_cast<int64_t>(value)) : lowest;
    }
    return static_cast<uint64_t>(value);
}

uint64_t from_integer_element(const Step& step, Options options, unsigned lane, unsigned /*element*/) {
    const unsigned padding = 64 - integer_bits(options);
    const uint64_t aligned = step[1].bits[lane] << padding;
    const bool is_negative = is_signed(options) && (aligned >> 63U) != 0;
    const uint64_t magnitude = (is_negative ? 0 - aligned : aligned) >> padding;
    // Both parts are exact.
    const auto high = static_cast<double>(magnitude & ~uint64_t{0xffffffff});
    const auto low = static_cast<double>(magnitude & 0xffffffffU);
    double value = options.format == Format::kF64 ? high + low : sum_to_odd(high, low);
    if (options.format == Format::kF64 && options.rounding != Rounding::kNearestEven) {
        const bool goes_outward = options.rounding == (is_negative ? Rounding::kDown : Rounding::kUp);
        const double error = low - (value - high);
        if (goes_outward ? error > 0 : error < 0) {
            value = std::nextafter(value, goes_outward ? 0x1p65 : 0);
        }
    }
    return to_format(options.format, options.limited(is_negative ? -value : value), options.rounding);
}

uint64_t converted(Options options, double value) {
    if ((options.variant & kRoundsToInteger) != 0) {
        value = integral(options.rounding, value);
    }
    const Overflow overflow = options.stays_finite ? Overflow::kSaturate : Overflow::kInfinity;
    return to_format(options.format, options.limited(value), options.rounding, overflow);
}

// A NaN keeps its payload where ptxas only moves bits, and in the unit that converts doubles.
std::optional<uint64_t> kept_nan(Options options, uint64_t bits) {
    if (options.source > Format::kF64 || (options.flushes && options.source != Format::kF64)) {
        return std::nullopt;
    }
    const bool only_moves = options.format == options.source
                                ? options.format >= Format::kF32
                                : options.format == Format::kF32 && options.source == Format::kBf16;
    if (only_moves && options.variant == 0) {
        return options.source == Format::kBf16 ? (bits & 0xffffU) << 16U : bits;
    }
    if (options.rounding == Rounding::kNearestAway) {
        constexpr uint64_t kLastPlaceOfTf32 = 0x2000;
        return (bits & ~(kLastPlaceOfTf32 - 1)) - (options.stays_finite ? kLastPlaceOfTf32 : 0);
    }
    if (options.format > Format::kF64 || (options.format != Format::kF64 && options.source != Format::kF64)) {
        return std::nullopt;
    }
    // In the order of `Format`.
    static constexpr std::array<unsigned, 4> kFractionBits{10, 7, 23, 52};
    const unsigned fraction_bits = kFractionBits[static_cast<unsigned>(options.format)];
    const uint64_t payload =
        bits << (64 - kFractionBits[static_cast<unsigned>(options.source)]) | Encoding::kDoubleSign;
    const bool is_negative = ((bits >> (storage_bits(options.source) - 1)) & 1U) != 0;
    return to_format(options.format, is_negative ? -HUGE_VAL : HUGE_VAL) | payload >> (64 - fraction_bits);
}

uint64_t between_floats_element(const Step& step, Options options, unsigned lane, unsigned element) {
    options.source_count = 1;
    // The first of two sources gives the upper element.
    const Operands operands = (options.variant & kJoinsTwoSources) != 0
                                  ? read_operands(step, options, lane, 0, 2 - element)
                                  : read_operands(step, options, lane, element);
    if (std::isnan(operands[0]) && !options.saturates) {
        const auto kept = options.is_pair ? std::nullopt : kept_nan(options, step[1].bits[lane]);
        return kept.value_or(to_format(options.format, bit_cast<float>(kSingleNan)));
    }
    const uint64_t bits = converted(options, operands[0]);
    if (!options.flushes) {
        return bits;
    }
    const double operand = flushed_if_f32(options.source, operands[0]);
    // As in `mul`, a result is flushed if it is small after rounding to a full fraction.
    const bool is_flushed =
        options.format == Format::kF32 && options.variant == 0 &&
        std::fabs(from_format(Format::kF32, converted(options, 2 * operand))) < 2 * smallest_normal(Format::kF32);
    const uint64_t result = converted(options, is_flushed ? std::copysign(0.0, operand) : operand);
    report_flush(step, lane, operands, from_format(options.format, result), from_format(options.format, bits));
    return result;
}

void to_integer(Step& step) { each_element(step, to_integer_element); }
void from_integer(Step& step) { each_element(step, from_integer_element); }
void between_floats(Step& step) { each_element(step, between_floats_element); }

// True if `.ftz` would leave the value alone, and it is no NaN.
template <class T> struct IsUnflushed {
    T smallest;

    explicit IsUnflushed(const Step& step) : smallest(Options::of(step).flushes ? T{0x1.000002p-126F} : 0) {}
    bool operator()(T value) const { return any(std::fabs(value) >= smallest, value == 0); }
};

// It serves every integer of 32 or 64 bits, as long as the value is in the range of an s32 too.
template <class T, Rounding kRounding> void fast_to_integer(Step& step) {
    const Lanes& source = step[1];
    const IsUnflushed<T> is_unflushed(step);
    const T lowest = is_signed(Options::of(step)) ? -0x1p30F : 0;
    assign_or(to_integer, step, [&](unsigned lane) {
        const T value = source.get<T>(lane);
        const T safe = std::max(lowest, std::min(T{0x1p30F}, value));
        const T whole = kRounding == Rounding::kTowardZero ? safe : std::rint(safe);
        int32_t result = static_cast<int32_t>(whole);
        result -= kRounding == Rounding::kDown && whole > safe ? 1 : 0;
        result += kRounding == Rounding::kUp && whole < safe ? 1 : 0;
        return Attempt<int32_t>{result, all(safe == value, is_unflushed(value))};
    });
}

template <class T, Rounding kRounding> void fast_to_integral(Step& step) {
    const Lanes& source = step[1];
    const IsUnflushed<T> is_unflushed(step);
    assign_or(between_floats, step, [&](unsigned lane) {
        const T value = source.get<T>(lane);
        return Attempt<T>{integral(kRounding, value), is_unflushed(value)};
    });
}

template <class To, class From> void fast_resize(Step& step) {
    const Lanes& source = step[1];
    const IsUnflushed<double> is_unflushed(step);
    assign_or(between_floats, step, [&](unsigned lane) {
        const From value = source.get<From>(lane);
        return Attempt<To>{static_cast<To>(value), is_unflushed(value)};
    });
}

void fast_saturate(Step& step) {
    const Lanes& source = step[1];
    const IsUnflushed<float> is_unflushed(step);
    assign_or(between_floats, step, [&](unsigned lane) {
        const auto value = source.get<float>(lane);
        return Attempt<float>{std::max(0.0F, std::min(value, 1.0F)), is_unflushed(value)};
    });
}

template <const Encoding& kEncoding> void fast_from_half(Step& step) {
    const Lanes& source = step[1];
    assign_or(between_floats, step, [&](unsigned lane) {
        const uint64_t bits = source.bits[lane];
        const auto value = static_cast<float>(kEncoding.decode_finite(bits));
        return Attempt<uint64_t>{bit_cast<uint32_t>(value), kEncoding.is_finite(bits)};
    });
}

template <const Encoding& kEncoding> void fast_to_half(Step& step) {
    const Lanes& source = step[1];
    assign_or(between_floats, step, [&](unsigned lane) { return nearest<kEncoding>(source.get<float>(lane)); });
}

template <const Encoding& kEncoding> void fast_to_pair(Step& step) {
    const Lanes& upper = step[1];
    const Lanes& lower = step[2];
    assign_or(between_floats, step, [&](unsigned lane) {
        auto high = nearest<kEncoding>(upper.get<float>(lane));
        auto low = nearest<kEncoding>(lower.get<float>(lane));
        return Attempt<uint64_t>{high.value << 16U | low.value, all(high.is_usual, low.is_usual)};
    });
}

template <class To, class From> To cast(From value) { return static_cast<To>(value); }

template <class To> Handler from_integer_handler(Options options) {
    if (integer_bits(options) == 64) {
        return is_signed(options) ? elementwise<cast<To, int64_t>> : elementwise<cast<To, uint64_t>>;
    }
    if (integer_bits(options) == 32) {
        return is_signed(options) ? elementwise<cast<To, int32_t>> : elementwise<cast<To, uint32_t>>;
    }
    if (integer_bits(options) == 16) {
        return is_signed(options) ? elementwise<cast<To, int16_t>> : elementwise<cast<To, uint16_t>>;
    }
    return from_integer;
}

Handler from_integer_handler(Options options) {
    if (options.rounding != Rounding::kNearestEven || options.limits_result() || options.format < Format::kF32) {
        return from_integer;
    }
    return options.format == Format::kF32 ? from_integer_handler<float>(options)
                                          : from_integer_handler<double>(options);
}

template <class T, Rounding kRounding> Handler rounding_handler(bool gives_integer) {
    return gives_integer ? tuned<fast_to_integer<T, kRounding>>() : tuned<fast_to_integral<T, kRounding>>();
}

template <class T> Handler rounding_handler(Rounding rounding, bool gives_integer) {
    switch (rounding) {
        case Rounding::kTowardZero:
            return rounding_handler<T, Rounding::kTowardZero>(gives_integer);
        case Rounding::kDown:
            return rounding_handler<T, Rounding::kDown>(gives_integer);
        case Rounding::kUp:
            return rounding_handler<T, Rounding::kUp>(gives_integer);
        default:
            return rounding_handler<T, Rounding::kNearestEven>(gives_integer);
    }
}

Handler rounding_handler(Options options, bool gives_integer) {
    return options.source == Format::kF32 ? rounding_handler<float>(options.rounding, gives_integer)
                                          : rounding_handler<double>(options.rounding, gives_integer);
}

// One of the formats is that of `kEncoding`, and the other is f32.
template <const Encoding& kEncoding> Handler half_handler(Options options) {
    if (options.rounding != Rounding::kNearestEven || options.limits_result() || options.flushes) {
        return between_floats;
    }
    if (options.variant == kJoinsTwoSources && options.source == Format::kF32) {
        return tuned<fast_to_pair<kEncoding>>();
    }
    if (options.variant != 0 || options.is_pair) {
        return between_floats;
    }
    return options.source == Format::kF32 ? tuned<fast_to_half<kEncoding>>() : tuned<fast_from_half<kEncoding>>();
}

Handler between_floats_handler(Options options) {
    const auto converts = [options](Format to, Format from) { return options.format == to && options.source == from; };
    if (converts(Format::kF16, Format::kF32) || converts(Format::kF32, Format::kF16)) {
        return half_handler<kF16Encoding>(options);
    }
    if (converts(Format::kBf16, Format::kF32) || converts(Format::kF32, Format::kBf16)) {
        return half_handler<kBf16Encoding>(options);
    }
    const bool keeps_format = converts(Format::kF32, Format::kF32) || converts(Format::kF64, Format::kF64);
    if (options.variant == kRoundsToInteger && keeps_format && !options.limits_result()) {
        return rounding_handler(options, false);
    }
    if (options.variant != 0 || options.is_pair || options.rounding != Rounding::kNearestEven) {
        return between_floats;
    }
    if (options.limits_result()) {
        return options.saturates && converts(Format::kF32, Format::kF32) ? tuned<fast_saturate>() : between_floats;
    }
    if (converts(Format::kF64, Format::kF32)) {
        return tuned<fast_resize<double, float>>();
    }
    if (converts(Format::kF32, Format::kF64)) {
        return tuned<fast_resize<float, double>>();
    }
    return between_floats;
}

Decoded decode_between_floats(const Form& form, Options options) {
    const bool joins_two_sources = options.is_pair && !float_types(form).back().is_pair;
    if (!form.has_scalars(joins_two_sources ? 3 : 2)) {
        return std::nullopt;
    }
    options.variant =
        (form.choice({"rni", "rzi", "rmi", "rpi"}) ? kRoundsToInteger : 0) | (joins_two_sources ? kJoinsTwoSources : 0);
    // ptxas drops `.ftz` here.
    options.flushes = options.flushes && options.format != Format::kF16;
    return options.with(between_floats_handler(options));
}

}  // namespace

Decoded decode_conversion(const Form& form) {
    if (form.name() != "cvt" || form.has("rs")) {
        return std::nullopt;
    }
    Options options = Options::of(form);
    if (float_types(form).size() == 2) {
        return decode_between_floats(form, options);
    }
    const auto integer = form.choice({"u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64"});
    if (!integer || !form.has_scalars(2) || options.is_pair || options.format > Format::kF64 ||
        options.source != options.format) {
        return std::nullopt;
    }
    options.variant = (8U << (*integer / 2)) | (*integer % 2 == 1 ? kSigned : 0);
    if (!float_type(form.type())) {
        return options.with(from_integer_handler(options));
    }
    const bool is_common = options.source >= Format::kF32 && integer_bits(options) >= 32;
    return options.with(is_common ? rounding_handler(options, true) : to_integer);
}

}  // namespace ptxlint::floats
