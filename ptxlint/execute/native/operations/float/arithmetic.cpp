// The correctly rounded instructions: add, sub, mul, fma, mad, div, rcp and sqrt.
#include <cfenv>

#include "families.h"
#include "fast.h"

namespace ptxlint::floats {
namespace {

enum class Function : uint8_t { kAdd, kSubtract, kMultiply, kFma, kDivide, kReciprocal, kSquareRoot };

constexpr unsigned arity(Function function) {
    return function == Function::kFma ? 3 : function >= Function::kReciprocal ? 1 : 2;
}

template <class T> inline T evaluate(Function function, T a, T b, T c) {
    switch (function) {
        case Function::kAdd:
            return a + b;
        case Function::kSubtract:
            return a - b;
        case Function::kMultiply:
            return a * b;
        case Function::kFma:
            return std::fma(a, b, c);
        case Function::kDivide:
            return a / b;
        case Function::kReciprocal:
            return 1 / a;
        default:
            return std::sqrt(a);
    }
}

// For operands of 16 bits. Their product is exact in a double, and only a fused sum is harmed by rounding twice.
inline double evaluate_halves(Function function, double a, double b, double c) {
    return function == Function::kFma ? sum_to_odd(a * b, c) : evaluate(function, a, b, c);
}

// A NaN among doubles keeps its payload. The hardware prefers the second operand, and the routine that divides the
// first.
double double_nan(Function function, const Operands& operands) {
    for (const unsigned position : {function == Function::kDivide ? 0U : 1U, 1U, 2U, 0U}) {
        if (std::isnan(operands[position])) {
            return quieted(operands[position]);
        }
    }
    return bit_cast<double>(kInvalidDouble);
}

double rounded_result(Options options, const Operands& operands) {
    const auto function = static_cast<Function>(options.variant);
    const auto [a, b, c] = operands.values;
    if (options.format == Format::kF64) {
        const double result = evaluate(function, a, b, c);
        return std::isnan(result) ? double_nan(function, operands) : result;
    }
    if (options.format == Format::kF32) {
        return evaluate(function, static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
    }
    return from_format(options.format, to_format(options.format, evaluate_halves(function, a, b, c)));
}

// The GPU rounds as if exponents had no lower limit, and then flushes. So it also flushes some results that IEEE 754's
// coarser subnormals round up to the smallest normal. Doubling the result brings those into view.
double flushed_result(Options options, Operands operands) {
    const double result = rounded_result(options, operands);
    const auto function = static_cast<Function>(options.variant);
    if (std::fabs(result) == smallest_normal(options.format) && function >= Function::kMultiply) {
        operands.values[0] *= function == Function::kReciprocal ? 0.5 : 2;
        operands.values[2] *= 2;
        if (std::fabs(rounded_result(options, operands)) < 2 * std::fabs(result)) {
            return std::copysign(0.0, result);
        }
    }
    return flushed(options.format, result);
}

uint64_t general_element(const Step& step, Options options, unsigned lane, unsigned element) {
    Operands operands = read_operands(step, options, lane, element);
    if (options.source != options.format) {
        // In mixed precision, the last operand has the result's type.
        operands.values[operands.count - 1] = from_format(options.format, step[operands.count].bits[lane]);
    }
    double result = options.limited(rounded_result(options, operands));
    if (options.flushes) {
        const double unflushed = result;
        result = options.limited(flushed_result(options, flushed(options.format, operands)));
        report_flush(step, lane, operands, result, unflushed);
    }
    return to_format(options.format, result);
}

void general(Step& step) { each_element(step, general_element); }

Handler nearest_handler(Options options);

// The host rounds as the instruction says, for one warp's operation. The handler is called through a pointer, and takes
// its operands from memory, so no compiler can move its arithmetic out.
[[gnu::noinline]] void directed(Step& step) {
    static constexpr std::array<int, 4> kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    const Options options = Options::of(step);
    const Handler handler = nearest_handler(options);
    std::fesetround(kModes[static_cast<unsigned>(options.rounding)]);
    handler(step);
    std::fesetround(FE_TONEAREST);
}

// The sources of a lane. Where there are fewer than three, the last is repeated.
template <class T, Function kFunction> struct Sources {
    const Lanes& first;
    const Lanes& second;
    const Lanes& third;

    explicit Sources(const Step& step)
        : first(step[1]), second(step[std::min(2U, arity(kFunction))]), third(step[arity(kFunction)]) {}
    [[nodiscard]] T result(unsigned lane) const {
        return evaluate(kFunction, first.get<T>(lane), second.get<T>(lane), third.get<T>(lane));
    }
    [[nodiscard]] bool escape_flush(unsigned lane) const {
        return all(escapes_flush(first.get<T>(lane)), escapes_flush(second.get<T>(lane)),
                   escapes_flush(third.get<T>(lane)));
    }
};

template <Function kFunction> void fast_singles(Step& step) {
    const Sources<float, kFunction> sources(step);
    assign(step[0], step.mask, [&](unsigned lane) {
        const float result = sources.result(lane);
        return std::isnan(result) ? kSingleNan : bit_cast<uint32_t>(result);
    });
}

template <Function kFunction> void fast_flushing(Step& step) {
    const Sources<float, kFunction> sources(step);
    assign_or(general, step, [&](unsigned lane) {
        const float result = sources.result(lane);
        return Attempt<float>{result, all(sources.escape_flush(lane), escapes_flush(result))};
    });
}

template <Function kFunction> void fast_doubles(Step& step) {
    const Sources<double, kFunction> sources(step);
    assign_or(general, step, [&](unsigned lane) {
        const double result = sources.result(lane);
        return Attempt<double>{result, is_number(result)};
    });
}

// `expf` and `roundf` use these. The result is rounded to odd in a double, and then cut to a float's fraction.
template <Function kFunction> void fast_directed(Step& step) {
    constexpr uint64_t kBeyondFloat = (uint64_t{1} << 29U) - 1;
    const Sources<float, kFunction> sources(step);
    const Rounding rounding = Options::of(step).rounding;
    const uint64_t if_negative = rounding == Rounding::kDown ? kBeyondFloat : 0;
    const uint64_t if_positive = rounding == Rounding::kUp ? kBeyondFloat : 0;
    assign_or(directed, step, [&](unsigned lane) {
        const double a = sources.first.template get<float>(lane);
        const double b = sources.second.template get<float>(lane);
        const double odd = sum_to_odd(kFunction == Function::kFma ? a * b : a, sources.third.template get<float>(lane));
        const uint64_t bits = (bit_cast<uint64_t>(odd) + (odd < 0 ? if_negative : if_positive)) & ~kBeyondFloat;
        const auto result = static_cast<float>(bit_cast<double>(bits));
        return Attempt<float>{
            result, all(sources.escape_flush(lane), std::fabs(result) > 0x1p-126F, std::fabs(result) < 0x1p127F)};
    });
}

// It computes both halves of a pair. The upper one of a lone value is dropped.
template <const Encoding& kEncoding, Function kFunction> void fast_halves(Step& step) {
    const Lanes& first = step[1];
    const Lanes& second = step[2];
    const Lanes& third = step[arity(kFunction)];
    const uint64_t kept = Options::of(step).is_pair ? 0xffffffff : 0xffff;
    const auto half = [](uint64_t a, uint64_t b, uint64_t c) {
        const double result = evaluate_halves(kFunction, kEncoding.decode_finite(a), kEncoding.decode_finite(b),
                                              kEncoding.decode_finite(c));
        auto [bits, is_in_range] = nearest<kEncoding>(result);
        const bool is_finite = all(kEncoding.is_finite(a), kEncoding.is_finite(b), kEncoding.is_finite(c));
        return Attempt<uint64_t>{bits, all(is_finite, is_in_range)};
    };
    assign_or(general, step, [&](unsigned lane) {
        const uint64_t a = first.bits[lane] & kept;
        const uint64_t b = second.bits[lane] & kept;
        const uint64_t c = third.bits[lane] & kept;
        auto low = half(a, b, c);
        auto high = half(a >> 16U, b >> 16U, c >> 16U);
        return Attempt<uint64_t>{low.value | high.value << 16U, all(low.is_usual, high.is_usual)};
    });
}

template <Function kFunction> Handler nearest_handler(Options options) {
    if (options.limits_result() || options.source != options.format) {
        return general;
    }
    if (options.format == Format::kF64) {
        return tuned<fast_doubles<kFunction>>();
    }
    if (options.format == Format::kF32 && !options.is_pair) {
        return options.flushes ? tuned<fast_flushing<kFunction>>() : tuned<fast_singles<kFunction>>();
    }
    if constexpr (kFunction <= Function::kFma) {
        if (options.format == Format::kF16 && !options.flushes) {
            return tuned<fast_halves<kF16Encoding, kFunction>>();
        }
        if (options.format == Format::kBf16 && !options.flushes) {
            return tuned<fast_halves<kBf16Encoding, kFunction>>();
        }
    }
    return general;
}

Handler nearest_handler(Options options) {
    static constexpr std::array<Handler (*)(Options), 7> kChoosers{
        nearest_handler<Function::kAdd>,       nearest_handler<Function::kSubtract>,
        nearest_handler<Function::kMultiply>,  nearest_handler<Function::kFma>,
        nearest_handler<Function::kDivide>,    nearest_handler<Function::kReciprocal>,
        nearest_handler<Function::kSquareRoot>};
    return kChoosers[options.variant](options);
}

Handler directed_handler(Options options) {
    const auto function = static_cast<Function>(options.variant);
    if (options.format != Format::kF32 || options.source != Format::kF32 || options.is_pair ||
        options.limits_result()) {
        return directed;
    }
    if (function == Function::kFma) {
        return tuned<fast_directed<Function::kFma>>();
    }
    return function == Function::kAdd ? tuned<fast_directed<Function::kAdd>>() : directed;
}

std::optional<Function> function_named(std::string_view name) {
    static constexpr std::array<std::string_view, 7> kNames{"add", "sub", "mul", "fma", "div", "rcp", "sqrt"};
    const auto* found = std::find(kNames.begin(), kNames.end(), name == "mad" ? "fma" : name);
    return found == kNames.end() ? std::nullopt : std::optional{static_cast<Function>(found - kNames.begin())};
}

}  // namespace

Decoded decode_arithmetic(const Form& form) {
    const auto function = function_named(form.name());
    if (!function || !form.has_scalars(arity(*function) + 1) || form.has("oob") || form.has("rna")) {
        return std::nullopt;
    }
    Options options = Options::of(form);
    options.variant = static_cast<uint8_t>(*function);
    const bool is_mixed = options.source != options.format;
    if (options.format > Format::kF64 ||
        (is_mixed && (options.format != Format::kF32 || options.source > Format::kBf16))) {
        return std::nullopt;
    }
    if (options.rounding == Rounding::kNearestEven) {
        return options.with(nearest_handler(options));
    }
    return options.format >= Format::kF32 ? Decoded{options.with(directed_handler(options))} : std::nullopt;
}

}  // namespace ptxlint::floats
