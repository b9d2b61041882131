// The qualifiers that floating-point instructions share, and what they do to operands and results.
#pragma once

#include <initializer_list>
#include <optional>

#include "../../step.h"
#include "formats.h"

namespace ptxlint::floats {

// A type such as "f32", or "f16x2", whose first element is in the low bits.
struct FloatType {
    Format format;
    bool is_pair;
};

std::optional<FloatType> float_type(std::string_view name);
// The floating-point types among the qualifiers, in order.
std::vector<FloatType> float_types(const Form& form);

// It fits in `Step::mode`.
struct Options {
    uint32_t variant : 8;  // each family of instructions has its own meaning for it
    Format format : 4;  // of the result
    Format source : 4;
    Rounding rounding : 3;
    bool is_pair : 1;
    bool flushes : 1;  // .ftz
    bool saturates : 1;  // .sat
    bool rectifies : 1;  // .relu
    bool stays_finite : 1;  // .satfinite
    uint32_t source_count : 8;

    // The first type of `form` is taken for the result's, and the last for the sources'. There must be one.
    static Options of(const Form& form);
    static Options of(const Step& step) { return bit_cast<Options>(step.mode); }
    [[nodiscard]] Operation with(Handler handler) const { return {handler, bit_cast<uint32_t>(*this)}; }

    [[nodiscard]] unsigned elements() const { return is_pair ? 2 : 1; }
    [[nodiscard]] bool limits_result() const { return saturates || rectifies || stays_finite; }
    // Applies `.sat` and `.relu`.
    [[nodiscard]] double limited(double value) const;
};

// The sources of one element of one lane.
struct Operands {
    std::array<double, 3> values{};
    unsigned count = 0;

    double operator[](unsigned position) const { return values[position]; }
};

// Reads slots from `first_slot` on.
Operands read_operands(const Step& step, Options options, unsigned lane, unsigned element, unsigned first_slot = 1);

// Of a format that `.ftz` applies to.
double smallest_normal(Format format);
// A subnormal of `format` becomes a zero of its sign.
double flushed(Format format, double value);
Operands flushed(Format format, Operands operands);

void report(const Step& step, unsigned lane, Inaccuracy::Kind kind, const Operands& operands, double result,
            double accurate);
// Reports it if flushing gave `result` in place of a different `unflushed`, and that is a zero, an infinity or a NaN.
void report_flush(const Step& step, unsigned lane, const Operands& operands, double result, double unflushed);

// Gives the bits of one element of the result.
using ElementFunction = uint64_t (*)(const Step& step, Options options, unsigned lane, unsigned element);
// The general way to run an instruction: one element of one active lane at a time.
void each_element(Step& step, ElementFunction function);

constexpr uint32_t kSingleNan = 0x7fffffff;
constexpr uint64_t kQuietBit = uint64_t{1} << 51U;
// What an invalid operation on doubles gives.
constexpr uint64_t kInvalidDouble = 0xfff8000000000000;

inline double quieted(double nan) { return bit_cast<double>(bit_cast<uint64_t>(nan) | kQuietBit); }

}  // namespace ptxlint::floats
