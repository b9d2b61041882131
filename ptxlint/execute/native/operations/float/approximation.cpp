// The `.approx` instructions and `div.full`, and the reports of where they go wrong.
#include "families.h"
#include "fast.h"
#include "special_functions.h"

namespace ptxlint::floats {
namespace {

enum class Function : uint8_t {
    kDivide,
    kDivideFull,
    kReciprocal,
    kSquareRoot,
    kReciprocalRoot,
    kExp2,
    kLog2,
    kSine,
    kCosine,
    kTanh
};

constexpr float kSmallestNormal = std::numeric_limits<float>::min();
constexpr float kLargest = std::numeric_limits<float>::max();
// The unit flushes the reciprocal of anything larger.
constexpr float kLargestDivisor = 0x1p126F;

// What counts as a large error. They agree with the limits of the rules for fast math.
constexpr float kLargeAngle = 4096;
constexpr double kLargeWaveError = 1e-4;
constexpr float kNearOne = 1e-3F;
constexpr double kLargeRelativeError = 1e-3;
constexpr double kNegligibleQuotient = 0x1p-26;

constexpr bool divides(Function function) { return function <= Function::kDivideFull; }

double accurate(Function function, double a, double b = 0) {
    switch (function) {
        case Function::kDivide:
        case Function::kDivideFull:
            return a / b;
        case Function::kReciprocal:
            return 1 / a;
        case Function::kSquareRoot:
            return std::sqrt(a);
        case Function::kReciprocalRoot:
            return 1 / std::sqrt(a);
        case Function::kExp2:
            return std::exp2(a);
        case Function::kLog2:
            return std::log2(a);
        case Function::kSine:
            return std::sin(a);
        case Function::kCosine:
            return std::cos(a);
        default:
            return std::tanh(a);
    }
}

inline bool is_within(float value, float low, float high) { return all(value >= low, value <= high); }

// The result is usual if it needs no scaling, no flush and no report.
inline Attempt<float> attempt(Function function, float a, float b) {
    const float magnitude = std::fabs(a);
    const bool is_positive_normal = is_within(a, kSmallestNormal, kLargest);
    const bool is_small_angle = all(magnitude <= kLargeAngle, escapes_flush(a));
    switch (function) {
        case Function::kDivide:
        case Function::kDivideFull: {
            const float quotient = a * (1 / b);
            const bool has_reciprocal = is_within(std::fabs(b), kSmallestNormal, kLargestDivisor);
            return {quotient, all(has_reciprocal, escapes_flush(a), escapes_flush(quotient))};
        }
        case Function::kReciprocal:
            return {1 / a, is_within(magnitude, kSmallestNormal, kLargestDivisor)};
        case Function::kSquareRoot:
            return {std::sqrt(a), any(a >= kSmallestNormal, a == 0)};
        case Function::kReciprocalRoot:
            return {static_cast<float>(1 / std::sqrt(double{a})), is_positive_normal};
        case Function::kExp2: {
            const bool vanishes = a < -150;
            const uint32_t bits = bit_cast<uint32_t>(static_cast<float>(power_of_two(a))) & (vanishes ? 0 : ~0U);
            return {bit_cast<float>(bits), any(vanishes, all(a >= -126, a < 128))};
        }
        case Function::kLog2:
            return {logarithm(a), all(is_positive_normal, any(std::fabs(a - 1) > kNearOne, a == 1))};
        case Function::kSine:
            return {sine(a), is_small_angle};
        case Function::kCosine:
            return {cosine(a), is_small_angle};
        default:
            return {hyperbolic_tangent(a), magnitude < 100};
    }
}

float flushed_if(bool flushes, float value) {
    return flushes ? static_cast<float>(flushed(Format::kF32, value)) : value;
}

// ptxas scales the operands where it must, and multiplies by the unit's reciprocal.
float quotient(bool has_full_range, bool flushes, float dividend, float divisor) {
    const bool is_large = std::fabs(divisor) > kLargestDivisor;
    const float scale = std::fabs(divisor) < kSmallestNormal ? 0x1p24F : has_full_range && is_large ? 0.25F : 1;
    const float reciprocal = is_large && !has_full_range ? std::copysign(0.0F, divisor) : 1 / (divisor * scale);
    const double product = double{flushed_if(flushes, dividend * scale)} * reciprocal;
    // As in `mul`, a product is flushed if it is small after rounding to a full fraction.
    const bool is_flushed = flushes && std::fabs(static_cast<float>(2 * product)) < 2 * kSmallestNormal;
    return static_cast<float>(is_flushed ? std::copysign(0.0, product) : product);
}

float approximate(Function function, bool flushes, float a, float b) {
    a = flushed_if(flushes, a);
    b = flushed_if(flushes, b);
    auto [result, is_usual] = attempt(function, a, b);
    const bool is_wave = function == Function::kSine || function == Function::kCosine;
    if (divides(function)) {
        result = quotient(function == Function::kDivideFull, flushes, a, b);
    } else if (function == Function::kLog2 && std::fabs(a - 1) <= kNearOne) {
        result = logarithm_near_one(a);
    } else if (!is_usual && !is_wave) {
        result = static_cast<float>(accurate(function, a));
    }
    return flushed_if(flushes, result);
}

std::optional<Inaccuracy::Kind> fault_of(Function function, const Operands& operands, double result, double exact) {
    const double error = std::fabs(result - exact);
    bool is_wrong = false;
    if (divides(function)) {
        if (std::isnan(result) && is_number(operands[0]) && is_number(operands[1])) {
            return Inaccuracy::Kind::kNan;
        }
        is_wrong = result == 0 && std::fabs(exact) > kNegligibleQuotient;
    } else if (function == Function::kExp2 && std::isinf(result) && std::isfinite(operands[0])) {
        return Inaccuracy::Kind::kInfinity;
    } else if (function == Function::kLog2) {
        is_wrong = error > kLargeRelativeError * std::fabs(exact);
    } else if (function == Function::kSine || function == Function::kCosine) {
        is_wrong = std::fabs(operands[0]) > kLargeAngle && error > kLargeWaveError;
    }
    return is_wrong ? std::optional{Inaccuracy::Kind::kError} : std::nullopt;
}

uint64_t single_element(const Step& step, Options options, unsigned lane, unsigned element) {
    const auto function = static_cast<Function>(options.variant);
    const Operands operands = read_operands(step, options, lane, element);
    const auto a = static_cast<float>(operands[0]);
    const auto b = static_cast<float>(operands[1]);
    const float unflushed = approximate(function, false, a, b);
    const float result = options.flushes ? approximate(function, true, a, b) : unflushed;
    report_flush(step, lane, operands, result, unflushed);
    const double exact = accurate(function, a, b);
    if (const auto kind = fault_of(function, operands, unflushed, exact)) {
        report(step, lane, *kind, operands, result, exact);
    }
    return to_format(Format::kF32, result);
}

uint64_t half_element(const Step& step, Options options, unsigned lane, unsigned element) {
    const auto function = static_cast<Function>(options.variant);
    const Operands operands = read_operands(step, options, lane, element);
    const double exact = accurate(function, operands[0]);
    const uint64_t bits = to_format(options.format, options.flushes ? flushed(options.format, exact) : exact);
    const double result = from_format(options.format, bits);
    if (const auto kind = fault_of(function, operands, result, exact)) {
        report(step, lane, *kind, operands, result, exact);
    }
    return bits;
}

void singles(Step& step) { each_element(step, single_element); }
void halves(Step& step) { each_element(step, half_element); }

template <Function kFunction> void fast(Step& step) {
    const Lanes& first = step[1];
    const Lanes& second = step[divides(kFunction) ? 2 : 1];
    assign_or(singles, step,
              [&](unsigned lane) { return attempt(kFunction, first.get<float>(lane), second.get<float>(lane)); });
}

// The unit reads and writes only the upper word of a double, to give the first guess of an iteration.
template <Function kFunction> uint64_t upper_word_estimate(uint64_t bits) {
    constexpr uint64_t kUpperWord = ~uint64_t{0xffffffff};
    const double estimate = accurate(kFunction, flushed(Format::kF64, bit_cast<double>(bits & kUpperWord)));
    return std::isnan(estimate) ? kUpperWord & ~Encoding::kDoubleSign
                                : bit_cast<uint64_t>(flushed(Format::kF64, estimate)) & kUpperWord;
}

double reciprocal_root(double value) {
    return std::isnan(value) ? quieted(value) : value < 0 ? bit_cast<double>(kInvalidDouble) : 1 / std::sqrt(value);
}

// The translator puts this before the product in `ex2(lg2(x) * y)`, since no one of the three is at fault.
void watch_power(Step& step) {
    each_lane(step.mask, [&step](unsigned lane) {
        const double base = step[0].get<float>(lane);
        const double exponent = step[1].get<float>(lane);
        if (base > 0 && std::isfinite(base * exponent)) {
            return;
        }
        const double product = std::log2(base) * exponent;
        const double power = std::pow(base, exponent);
        if (std::isnan(product) && is_number(power)) {
            report(step, lane, Inaccuracy::Kind::kNan, Operands{{base, exponent, 0}, 2}, product, power);
        }
    });
}

Handler single_handler(Function function) {
    switch (function) {
        case Function::kDivide:
        case Function::kDivideFull:
            return tuned<fast<Function::kDivide>>();
        case Function::kReciprocal:
            return tuned<fast<Function::kReciprocal>>();
        case Function::kSquareRoot:
            return tuned<fast<Function::kSquareRoot>>();
        case Function::kReciprocalRoot:
            return tuned<fast<Function::kReciprocalRoot>>();
        case Function::kExp2:
            return tuned<fast<Function::kExp2>>();
        case Function::kLog2:
            return tuned<fast<Function::kLog2>>();
        case Function::kSine:
            return tuned<fast<Function::kSine>>();
        case Function::kCosine:
            return tuned<fast<Function::kCosine>>();
        default:
            return tuned<fast<Function::kTanh>>();
    }
}

Handler handler_of(Function function, Options options) {
    if (options.format == Format::kF32 && !options.is_pair) {
        return single_handler(function);
    }
    if (options.format <= Format::kBf16 && (function == Function::kExp2 || function == Function::kTanh)) {
        return halves;
    }
    if (options.format == Format::kF64 && function == Function::kReciprocal) {
        return lane_by_lane<upper_word_estimate<Function::kReciprocal>>;
    }
    if (options.format == Format::kF64 && function == Function::kReciprocalRoot) {
        return options.flushes ? lane_by_lane<upper_word_estimate<Function::kReciprocalRoot>>
                               : lane_by_lane<reciprocal_root>;
    }
    return nullptr;
}

}  // namespace

Decoded decode_approximation(const Form& form) {
    if (form.name() == "watch") {
        return form.has("pow") && form.has_scalars(2) ? Decoded{Operation{watch_power}} : std::nullopt;
    }
    // In the order of `Function`.
    static constexpr std::array<std::string_view, 10> kNames{"div.approx",   "div.full",   "rcp.approx", "sqrt.approx",
                                                             "rsqrt.approx", "ex2.approx", "lg2.approx", "sin.approx",
                                                             "cos.approx",   "tanh.approx"};
    const auto* found = std::find(kNames.begin(), kNames.end(), form.name() + (form.has("full") ? ".full" : ".approx"));
    if (found == kNames.end()) {
        return std::nullopt;
    }
    const auto function = static_cast<Function>(found - kNames.begin());
    Options options = Options::of(form);
    options.variant = static_cast<uint8_t>(function);
    const Handler handler = handler_of(function, options);
    if (handler == nullptr || options.source != options.format || !form.has_scalars(divides(function) ? 3 : 2)) {
        return std::nullopt;
    }
    return options.with(handler);
}

}  // namespace ptxlint::floats
