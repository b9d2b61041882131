#include "options.h"

namespace ptxlint::floats {

std::optional<FloatType> float_type(std::string_view name) {
    // In the order of `Format`.
    static constexpr std::array<std::string_view, 11> kNames{"f16",  "bf16", "f32",  "f64",  "tf32", "e4m3",
                                                             "e5m2", "e2m3", "e3m2", "e2m1", "ue8m0"};
    const bool is_pair = name.size() > 2 && name.substr(name.size() - 2) == "x2";
    name.remove_suffix(is_pair ? 2 : 0);
    const auto* found = std::find(kNames.begin(), kNames.end(), name);
    if (found == kNames.end() || (is_pair && name == "f64")) {
        return std::nullopt;
    }
    return FloatType{static_cast<Format>(found - kNames.begin()), is_pair};
}

std::vector<FloatType> float_types(const Form& form) {
    std::vector<FloatType> types;
    for (const std::string& qualifier : form.qualifiers()) {
        if (const auto type = float_type(qualifier)) {
            types.push_back(*type);
        }
    }
    return types;
}

Options Options::of(const Form& form) {
    const std::vector<FloatType> types = float_types(form);
    const auto to_integer = form.choice({"rni", "rzi", "rmi", "rpi"});
    Options options{};
    options.format = types.front().format;
    options.source = types.back().format;
    options.rounding =
        static_cast<Rounding>(form.choice({"rn", "rz", "rm", "rp", "rna"}).value_or(to_integer.value_or(0)));
    options.is_pair = types.front().is_pair;
    options.flushes = form.has("ftz");
    options.saturates = form.has("sat");
    options.rectifies = form.has("relu");
    options.stays_finite = form.has("satfinite");
    options.source_count = static_cast<uint8_t>(form.slots() - 1);
    return options;
}

double Options::limited(double value) const {
    if (saturates) {
        return value > 0 ? std::min(value, 1.0) : 0;
    }
    return rectifies && value <= 0 ? 0 : value;
}

Operands read_operands(const Step& step, Options options, unsigned lane, unsigned element, unsigned first_slot) {
    const unsigned shift = element * storage_bits(options.source);
    Operands operands;
    operands.count = options.source_count;
    for (unsigned position = 0; position < operands.count; ++position) {
        operands.values[position] = from_format(options.source, step[first_slot + position].bits[lane] >> shift);
    }
    return operands;
}

double smallest_normal(Format format) {
    return format == Format::kF16 ? 0x1p-14 : format == Format::kF64 ? 0x1p-1022 : 0x1p-126;
}

double flushed(Format format, double value) {
    return std::fabs(value) < smallest_normal(format) ? std::copysign(0.0, value) : value;
}

Operands flushed(Format format, Operands operands) {
    for (double& value : operands.values) {
        value = flushed(format, value);
    }
    return operands;
}

void report(const Step& step, unsigned lane, Inaccuracy::Kind kind, const Operands& operands, double result,
            double accurate) {
    step.report(lane, Inaccuracy{kind, operands.count, operands.values, result, accurate});
}

void report_flush(const Step& step, unsigned lane, const Operands& operands, double result, double unflushed) {
    const bool is_lost =
        std::isnan(result) ? !std::isnan(unflushed) : (result == 0 || std::isinf(result)) && result != unflushed;
    if (is_lost) {
        report(step, lane, Inaccuracy::Kind::kFlush, operands, result, unflushed);
    }
}

void each_element(Step& step, ElementFunction function) {
    const Options options = Options::of(step);
    for (Mask rest = step.mask; rest != 0; rest &= rest - 1) {
        const unsigned lane = first_lane(rest);
        uint64_t bits = function(step, options, lane, 0);
        if (options.is_pair) {
            bits |= function(step, options, lane, 1) << storage_bits(options.format);
        }
        step[0].bits[lane] = bits;
    }
}

}  // namespace ptxlint::floats
