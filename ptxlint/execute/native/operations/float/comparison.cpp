// setp, set and testp.
#include "families.h"
#include "fast.h"

namespace ptxlint::floats {
namespace {

// The low bits of `Options::variant` are the set of orders in which a comparison is true.
constexpr uint32_t kLess = 1;
constexpr uint32_t kEqual = 2;
constexpr uint32_t kGreater = 4;
constexpr uint32_t kUnordered = 8;

// The next two bits say how the outcome is combined with a predicate.
enum class Combination : uint8_t { kNone, kAnd, kOr, kXor };
constexpr unsigned kCombinationShift = 4;
// `setp` has a second destination, or `set` has an integer one.
constexpr uint32_t kHasTwoResults = 64;
constexpr uint32_t kGivesInteger = 128;

template <class T> inline bool holds(uint32_t orders, T a, T b) {
    const uint32_t order = (a < b ? kLess : 0) | (a == b ? kEqual : 0) | (a > b ? kGreater : 0) |
                           (std::isunordered(a, b) ? kUnordered : 0);
    return (orders & order) != 0;
}

bool compare(const Step& step, Options options, unsigned lane, unsigned element, unsigned first_slot) {
    const Operands operands = read_operands(step, options, lane, element, first_slot);
    const Operands compared = options.flushes ? flushed(options.source, operands) : operands;
    return holds(options.variant, compared[0], compared[1]);
}

Combination combination_of(Options options) {
    return static_cast<Combination>((options.variant >> kCombinationShift) & 3U);
}

bool combined(const Step& step, Options options, unsigned lane, unsigned slot, bool outcome) {
    switch (combination_of(options)) {
        case Combination::kAnd:
            return outcome && step[slot].get<bool>(lane);
        case Combination::kOr:
            return outcome || step[slot].get<bool>(lane);
        case Combination::kXor:
            return outcome != step[slot].get<bool>(lane);
        default:
            return outcome;
    }
}

[[gnu::noinline]] void set_predicates(Step& step) {
    const Options options = Options::of(step);
    const bool has_two_results = (options.variant & kHasTwoResults) != 0;
    const unsigned first_slot = has_two_results ? 2 : 1;
    for (Mask rest = step.mask; rest != 0; rest &= rest - 1) {
        const unsigned lane = first_lane(rest);
        const bool outcome = compare(step, options, lane, 0, first_slot);
        const bool first = combined(step, options, lane, first_slot + 2, outcome);
        if (has_two_results) {
            const bool second = options.is_pair ? compare(step, options, lane, 1, first_slot) : !outcome;
            step[1].set(lane, combined(step, options, lane, first_slot + 2, second));
        }
        step[0].set(lane, first);
    }
}

template <class T, bool kFlushes> void fast_set_predicate(Step& step) {
    using Bits = std::conditional_t<std::is_same_v<T, float>, uint32_t, uint64_t>;
    const Lanes& first = step[1];
    const Lanes& second = step[2];
    const uint32_t orders = Options::of(step).variant;
    const auto outcome_if = [orders](uint32_t order) -> Bits { return (orders & order) != 0 ? 1 : 0; };
    const Bits if_less = outcome_if(kLess);
    const Bits if_equal = outcome_if(kEqual);
    const Bits if_greater = outcome_if(kGreater);
    assign_or(set_predicates, step, [&](unsigned lane) {
        const T a = first.get<T>(lane);
        const T b = second.get<T>(lane);
        const Bits outcome = (a < b ? if_less : 0) | (a == b ? if_equal : 0) | (a > b ? if_greater : 0);
        if constexpr (kFlushes) {
            return Attempt<Bits>{outcome, all(escapes_flush(a), escapes_flush(b))};
        } else {
            return Attempt<Bits>{outcome, !std::isunordered(a, b)};
        }
    });
}

uint64_t set_element(const Step& step, Options options, unsigned lane, unsigned element) {
    if (!combined(step, options, lane, 3, compare(step, options, lane, element, 1))) {
        return 0;
    }
    if ((options.variant & kGivesInteger) != 0) {
        return options.is_pair ? 0xffff : ~uint64_t{0};
    }
    return to_format(options.format, 1);
}

void set_value(Step& step) { each_element(step, set_element); }

// The mode has a bit for each class of value that passes.
constexpr uint32_t kZeroOrNormal = 1;
constexpr uint32_t kSubnormal = 2;
constexpr uint32_t kInfinite = 4;
constexpr uint32_t kNan = 8;

template <class T> bool is_in_class(uint32_t classes, T value) {
    switch (std::fpclassify(value)) {
        case FP_NAN:
            return (classes & kNan) != 0;
        case FP_INFINITE:
            return (classes & kInfinite) != 0;
        case FP_SUBNORMAL:
            return (classes & kSubnormal) != 0;
        default:
            return (classes & kZeroOrNormal) != 0;
    }
}

Decoded decode_test(const Form& form) {
    static constexpr std::array<uint32_t, 6> kClasses{
        kZeroOrNormal | kSubnormal, kInfinite, kZeroOrNormal | kSubnormal | kInfinite, kNan, kZeroOrNormal, kSubnormal};
    const auto test = form.choice({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
    if (!test || !form.has_scalars(2) || !(form.has("f32") || form.has("f64"))) {
        return std::nullopt;
    }
    return Operation{form.has("f32") ? with_mode<is_in_class<float>> : with_mode<is_in_class<double>>, kClasses[*test]};
}

Handler predicate_handler(Options options) {
    if (options.variant >> kCombinationShift != 0 || options.source < Format::kF32) {
        return set_predicates;
    }
    if (options.source == Format::kF64) {
        return tuned<fast_set_predicate<double, false>>();
    }
    return options.flushes ? tuned<fast_set_predicate<float, true>>() : tuned<fast_set_predicate<float, false>>();
}

}  // namespace

Decoded decode_comparison(const Form& form) {
    if (form.name() == "testp") {
        return decode_test(form);
    }
    // Each is at the position that its set of orders gives, less one.
    const auto relation =
        form.choice({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
    // A `set` that compares integers is not of this family, whatever it gives.
    if ((form.name() != "setp" && form.name() != "set") || !relation || !float_type(form.type())) {
        return std::nullopt;
    }
    const auto combination = form.choice({"and", "or", "xor"});
    const unsigned operand_count = combination ? 4 : 3;
    Options options = Options::of(form);
    options.source_count = 2;
    options.variant = (*relation + 1) | (combination ? *combination + 1 : 0) << kCombinationShift;
    if (options.source > Format::kF64 || options.format > Format::kF64) {
        return std::nullopt;
    }
    if (form.name() == "set") {
        options.variant |= float_types(form).size() == 1 ? kGivesInteger : 0;
        const bool has_matching_pairs = !options.is_pair || options.source <= Format::kBf16;
        return form.has_scalars(operand_count) && has_matching_pairs ? Decoded{options.with(set_value)} : std::nullopt;
    }
    if (form.has_sizes({2, 1, 1}) || form.has_sizes({2, 1, 1, 1})) {
        options.variant |= kHasTwoResults;
    } else if (!form.has_scalars(operand_count)) {
        return std::nullopt;
    }
    const bool is_well_formed = form.sizes().size() == operand_count && options.source == options.format;
    return is_well_formed ? Decoded{options.with(predicate_handler(options))} : std::nullopt;
}

}  // namespace ptxlint::floats
