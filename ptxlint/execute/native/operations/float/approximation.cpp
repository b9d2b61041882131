// The `.approx` instructions and `div.full`, and the reports of where they go wrong.
#include "families.h"
#include "fast.h"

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

double accurate(Function function, double a, double b) {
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

uint64_t general_element(const Step& step, Options options, unsigned lane, unsigned element) {
    const auto function = static_cast<Function>(options.variant);
    Operands operands = read_operands(step, options, lane, element);
    operands = options.flushes ? flushed(options.format, operands) : operands;
    double result = accurate(function, operands[0], operands[1]);
    if (function == Function::kDivide && std::fabs(operands[1]) > 0x1p126) {
        result = operands[0] * std::copysign(0.0, operands[1]);
    }
    return to_format(options.format, options.flushes ? flushed(options.format, result) : result);
}

void general(Step& step) { each_element(step, general_element); }
void watch_power(Step& /*step*/) {}

}  // namespace

Decoded decode_approximation(const Form& form) {
    static constexpr std::array<std::string_view, 10> kNames{"div", "div", "rcp", "sqrt", "rsqrt",
                                                             "ex2", "lg2", "sin", "cos",  "tanh"};
    if (form.name() == "watch") {
        return form.has("pow") && form.has_scalars(2) ? Decoded{Operation{watch_power}} : std::nullopt;
    }
    const auto* found = std::find(kNames.begin(), kNames.end(), form.name());
    if (found == kNames.end() || !form.has_scalars(form.name() == "div" ? 3 : 2)) {
        return std::nullopt;
    }
    Options options = Options::of(form);
    options.variant = form.has("full") ? 1 : found - kNames.begin();
    return options.with(general);
}

}  // namespace ptxlint::floats
