// The video instructions that work on one byte, half or word of each operand, as the ISA defines them.
//
// GPUs no longer have them, and what ptxas puts in their place departs from the ISA where a result is saturated to a
// part of a register or to 32 unsigned bits, overflows before `.min` or `.max`, or comes from a `vmad` of over 31 bits.
#include "video.h"

namespace ptxlint::integer {
namespace {

// The parts that a selector can name. An operand without one is whole.
constexpr std::array<std::string_view, 7> kSelectors{"", "b0", "b1", "b2", "b3", "h0", "h1"};
constexpr std::array<uint8_t, 7> kPartBits{32, 8, 8, 8, 8, 16, 16};
constexpr std::array<uint8_t, 7> kPartPositions{0, 0, 8, 16, 24, 0, 16};

struct Part {
    uint8_t selector : 3;
    bool is_signed : 1;

    [[nodiscard]] Type type() const { return Type{kPartBits[selector], is_signed}; }
    [[nodiscard]] Int128 value_in(uint32_t word) const { return type().value_of(word >> kPartPositions[selector]); }
};

std::optional<Part> part_of(const Form& form, unsigned operand, Type type) {
    const auto* const found = std::find(kSelectors.begin(), kSelectors.end(), selector_of(form, operand));
    if (found == kSelectors.end()) {
        return std::nullopt;
    }
    return Part{static_cast<uint8_t>(found - kSelectors.begin()), type.is_signed};
}

constexpr Type kIntermediate{34, true};

enum Secondary : uint8_t { kAdd, kMinimum, kMaximum, kMerge };

struct Scalar {
    Part result;
    Part a;
    Part b;
    uint8_t operation : 4;
    uint8_t secondary : 2;
    bool saturates : 1;
    bool clamps : 1;
};

uint32_t compute_with(Scalar scalar, uint32_t a, uint32_t b, uint32_t c) {
    const auto operation = static_cast<VideoOperation>(scalar.operation);
    Int128 right = scalar.b.value_in(b);
    if (operation >= VideoOperation::kShiftLeft) {
        right = scalar.clamps ? std::clamp<Int128>(right, 0, 32) : right & 31;
    }
    Int128 value = compute_video(operation, scalar.a.value_in(a), right);
    if (scalar.saturates) {
        value = scalar.result.type().saturate(kIntermediate.value_of(static_cast<uint64_t>(value)));
    }
    // An unsigned comparison takes a negative value for a large one.
    value = Type{64, scalar.result.is_signed}.value_of(static_cast<uint64_t>(value));
    const Int128 other = Type{32, scalar.result.is_signed}.value_of(c);
    switch (scalar.secondary) {
        case kAdd:
            return static_cast<uint32_t>(value + other);
        case kMinimum:
            return static_cast<uint32_t>(std::min(value, other));
        case kMaximum:
            return static_cast<uint32_t>(std::max(value, other));
        default:
            const unsigned position = kPartPositions[scalar.result.selector];
            const auto field = static_cast<uint32_t>(low_bits(kPartBits[scalar.result.selector]) << position);
            return (c & ~field) | ((static_cast<uint32_t>(value) << position) & field);
    }
}

uint32_t compute(Scalar scalar, uint32_t a, uint32_t b) { return compute_with(scalar, a, b, 0); }

struct MultiplyAdd {
    Part a;
    Part b;
    uint8_t shift;
    bool negates_product : 1;
    bool negates_addend : 1;
    bool adds_one : 1;
    bool saturates : 1;
};

uint32_t multiply_add(MultiplyAdd settings, uint32_t a, uint32_t b, uint32_t c) {
    const Type result{
        32, settings.a.is_signed || settings.b.is_signed || settings.negates_product || settings.negates_addend};
    const Int128 product = settings.a.value_in(a) * settings.b.value_in(b);
    const Int128 addend = result.value_of(settings.negates_addend ? ~c : c);
    const bool adds_one = settings.adds_one || settings.negates_addend;
    const Int128 sum =
        ((settings.negates_product ? -product : product) + addend + (adds_one ? 1 : 0)) >> settings.shift;
    return static_cast<uint32_t>(settings.saturates ? result.saturate(sum) : sum);
}

Decoded decode_multiply_add(const Form& form, Part a, Part b) {
    const uint8_t shift = form.has("shr7") ? 7 : form.has("shr15") ? 15 : 0;
    const bool negates_product = form.has("1=-") != form.has("2=-");
    const MultiplyAdd settings{a, b, shift, negates_product, form.has("3=-"), form.has("po"), form.has("sat")};
    return scalar(form, 4, with_mode<multiply_add>, to_mode(settings));
}

}  // namespace

Decoded decode_scalar_video(const Form& form) {
    const auto operation = video_operation(form, form.name());
    if (!operation && form.name() != "vmad") {
        return std::nullopt;
    }
    std::vector<Type> types = types_of(form);
    if (form.name() == "vset" && !types.empty()) {
        types.insert(types.begin(), Type{32, types[0].is_signed});
    }
    if (types.size() != 3) {
        return std::nullopt;
    }
    const auto result = part_of(form, 0, types[0]);
    const auto a = part_of(form, 1, types[1]);
    const auto b = part_of(form, 2, types[2]);
    if (!result || !a || !b) {
        return std::nullopt;
    }
    if (!operation) {
        return decode_multiply_add(form, *a, *b);
    }
    const auto secondary = static_cast<uint8_t>(form.choice({"add", "min", "max"}).value_or(kMerge));
    const Scalar settings{*result,          *a, *b, static_cast<uint8_t>(*operation), secondary, form.has("sat"),
                          form.has("clamp")};
    if (secondary == kMerge && result->selector == 0) {
        return scalar(form, 3, with_mode<compute>, to_mode(settings));
    }
    return scalar(form, 4, with_mode<compute_with>, to_mode(settings));
}

}  // namespace ptxlint::integer
