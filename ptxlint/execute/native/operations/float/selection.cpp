// The instructions that give one of their operands, perhaps with another sign: min, max, abs, neg and copysign.
#include "families.h"
#include "fast.h"

namespace ptxlint::floats {
namespace {

enum class Function : uint8_t { kMinimum, kMaximum, kAbsolute, kNegate };

// `Options::variant` has the function, and these flags.
constexpr uint32_t kFunctionBits = 7;
constexpr uint32_t kPropagatesNan = 8;
constexpr uint32_t kOfMagnitudes = 16;
constexpr uint32_t kXorsSigns = 32;

// Neither is a NaN, and -0 is less than +0.
template <class T> inline T extreme(bool is_maximum, T a, T b) {
    using Bits = std::conditional_t<std::is_same_v<T, float>, uint32_t, uint64_t>;
    // These differ only for two zeros.
    const auto first = bit_cast<Bits>(is_maximum ? std::max(a, b) : std::min(a, b));
    const auto second = bit_cast<Bits>(is_maximum ? std::max(b, a) : std::min(b, a));
    return bit_cast<T>(is_maximum ? first & second : first | second);
}

template <class T> inline T evaluate(Function function, T a, T b) {
    switch (function) {
        case Function::kAbsolute:
            return std::fabs(a);
        case Function::kNegate:
            return -a;
        default:
            return extreme(function == Function::kMaximum, a, b);
    }
}

double select(Options options, const Operands& operands) {
    const auto function = static_cast<Function>(options.variant & kFunctionBits);
    if (operands.count == 1) {
        return std::isnan(operands[0]) ? quieted(operands[0]) : evaluate(function, operands[0], 0.0);
    }
    const auto operand = [&](unsigned position) {
        return (options.variant & kOfMagnitudes) != 0 ? std::fabs(operands[position]) : operands[position];
    };
    double result = operand(0);
    for (unsigned position = 1; position < operands.count; ++position) {
        const double next = operand(position);
        if (is_number(result) && is_number(next)) {
            result = evaluate(function, result, next);
        } else if ((options.variant & kPropagatesNan) != 0) {
            return std::numeric_limits<double>::quiet_NaN();
        } else if (std::isnan(result)) {
            result = std::isnan(next) ? quieted(next) : next;
        }
    }
    const bool signs_differ = std::signbit(operands[0]) != std::signbit(operands[1]);
    return (options.variant & kXorsSigns) != 0 && signs_differ ? -result : result;
}

uint64_t general_element(const Step& step, Options options, unsigned lane, unsigned element) {
    const Operands operands = read_operands(step, options, lane, element);
    const double unflushed = select(options, operands);
    if (!options.flushes) {
        return to_format(options.format, unflushed);
    }
    const double result = select(options, flushed(options.format, operands));
    report_flush(step, lane, operands, result, unflushed);
    return to_format(options.format, result);
}

void general(Step& step) { each_element(step, general_element); }

template <class T, Function kFunction> void fast(Step& step) {
    const Lanes& first = step[1];
    const Lanes& second = step[kFunction <= Function::kMaximum ? 2 : 1];
    const T smallest = Options::of(step).flushes ? std::numeric_limits<T>::min() : 0;
    assign_or(general, step, [&](unsigned lane) {
        const T a = first.get<T>(lane);
        const T b = second.get<T>(lane);
        const bool is_usual = all(any(std::fabs(a) >= smallest, a == 0), any(std::fabs(b) >= smallest, b == 0));
        return Attempt<T>{evaluate(kFunction, a, b), is_usual};
    });
}

template <Function kFunction> Handler handler_of(Options options) {
    if (options.is_pair || options.format < Format::kF32 || options.source_count > 2 ||
        (options.variant & (kOfMagnitudes | kXorsSigns)) != 0) {
        return general;
    }
    return options.format == Format::kF32 ? tuned<fast<float, kFunction>>() : tuned<fast<double, kFunction>>();
}

template <class Bits> Bits copy_sign(Bits sign, Bits magnitude) {
    constexpr Bits kMagnitude = ~Bits{0} >> 1U;
    return (sign & ~kMagnitude) | (magnitude & kMagnitude);
}

}  // namespace

Decoded decode_selection(const Form& form) {
    Options options = Options::of(form);
    if (options.format > Format::kF64 || options.source != options.format) {
        return std::nullopt;
    }
    const std::string& name = form.name();
    if (name == "copysign" && form.has_scalars(3) && options.format >= Format::kF32) {
        return Operation{options.format == Format::kF32 ? elementwise<copy_sign<uint32_t>>
                                                        : elementwise<copy_sign<uint64_t>>};
    }
    if ((name == "abs" || name == "neg") && form.has_scalars(2)) {
        options.variant = static_cast<uint8_t>(name == "abs" ? Function::kAbsolute : Function::kNegate);
        return options.with(name == "abs" ? handler_of<Function::kAbsolute>(options)
                                          : handler_of<Function::kNegate>(options));
    }
    if ((name == "min" || name == "max") && (form.has_scalars(3) || form.has_scalars(4))) {
        options.variant = static_cast<uint8_t>(name == "min" ? Function::kMinimum : Function::kMaximum) |
                          (form.has("NaN") ? kPropagatesNan : 0) | (form.has("abs") ? kOfMagnitudes : 0) |
                          (form.has("xorsign") ? kXorsSigns : 0);
        return options.with(name == "min" ? handler_of<Function::kMinimum>(options)
                                          : handler_of<Function::kMaximum>(options));
    }
    return std::nullopt;
}

}  // namespace ptxlint::floats
