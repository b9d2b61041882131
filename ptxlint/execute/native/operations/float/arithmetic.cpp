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

// A NaN among doubles keeps its payload.
double double_nan(const Operands& operands) {
    for (const unsigned position : {1U, 2U, 0U}) {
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
        return std::isnan(result) ? double_nan(operands) : result;
    }
    if (options.format == Format::kF32) {
        return evaluate(function, static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
    }
    return from_format(options.format, to_format(options.format, evaluate_halves(function, a, b, c)));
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
        result = options.limited(flushed(options.format, rounded_result(options, flushed(options.format, operands))));
        report_flush(step, lane, operands, result, unflushed);
    }
    return to_format(options.format, result);
}

void general(Step& step) { each_element(step, general_element); }

template <class T, Function kFunction, bool kFlushes> void fast(Step& step) {
    const Lanes& first = step[1];
    const Lanes& second = step[std::min(2U, arity(kFunction))];
    const Lanes& third = step[arity(kFunction)];
    assign_or(general, step, [&](unsigned lane) {
        const T a = first.get<T>(lane);
        const T b = second.get<T>(lane);
        const T c = third.get<T>(lane);
        const T result = evaluate(kFunction, a, b, c);
        if constexpr (kFlushes) {
            return Attempt<T>{result, all(escapes_flush(a), escapes_flush(b), escapes_flush(c), escapes_flush(result))};
        } else {
            return Attempt<T>{result, is_number(result)};
        }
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
        const uint64_t magnitude = kEncoding.nearest_magnitude(std::fabs(result));
        const bool is_finite = all(kEncoding.is_finite(a), kEncoding.is_finite(b), kEncoding.is_finite(c));
        return Attempt<uint64_t>{kEncoding.sign_of(result) | magnitude, all(is_finite, magnitude <= kEncoding.largest)};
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

template <Function kFunction> Handler handler_of(Options options) {
    if (options.limits_result() || options.source != options.format) {
        return general;
    }
    if (options.format == Format::kF64) {
        return tuned<fast<double, kFunction, false>>();
    }
    if (options.format == Format::kF32 && !options.is_pair) {
        return options.flushes ? tuned<fast<float, kFunction, true>>() : tuned<fast<float, kFunction, false>>();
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

Handler handler_of(Options options) {
    static constexpr std::array<Handler (*)(Options), 7> kChoosers{
        handler_of<Function::kAdd>,       handler_of<Function::kSubtract>, handler_of<Function::kMultiply>,
        handler_of<Function::kFma>,       handler_of<Function::kDivide>,   handler_of<Function::kReciprocal>,
        handler_of<Function::kSquareRoot>};
    return kChoosers[options.variant](options);
}

// The host rounds as the instruction says, for one warp's operation. The handler is called through a pointer, and takes
// its operands from memory, so no compiler can move its arithmetic out.
void directed(Step& step) {
    static constexpr std::array<int, 4> kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    const Options options = Options::of(step);
    const Handler handler = handler_of(options);
    std::fesetround(kModes[static_cast<unsigned>(options.rounding)]);
    handler(step);
    std::fesetround(FE_TONEAREST);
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
        return options.with(handler_of(options));
    }
    return options.format >= Format::kF32 ? Decoded{options.with(directed)} : std::nullopt;
}

}  // namespace ptxlint::floats
