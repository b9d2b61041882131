// The video instructions that work on two halves or four bytes at once.
#include "video.h"

namespace ptxlint::integer {
namespace {

enum Finish : uint8_t { kWrap, kSaturateUnsigned, kSaturateSigned, kAccumulate };

constexpr unsigned kSelectorBits = 3;

// This fills the mode, and so the operation and the number of items are the handler's own.
struct Packed {
    uint32_t a_selectors : 12;  // for each item of the result, which item of a and b together it takes
    uint32_t b_selectors : 12;
    uint32_t written : 4;
    uint32_t is_a_signed : 1;
    uint32_t is_b_signed : 1;
    uint32_t finish : 2;
};

uint32_t compute(Packed packed, VideoOperation operation, uint8_t item_bits, uint64_t sources, uint32_t c) {
    uint32_t result = c;
    for (unsigned item = 0; item < 32U / item_bits; ++item) {
        if (!has_lane(packed.written, item)) {
            continue;
        }
        const auto selected = [&](unsigned selectors, bool is_signed) {
            const unsigned source = (selectors >> (item * kSelectorBits)) & low_bits(kSelectorBits);
            return Type{item_bits, is_signed}.value_of(sources >> (source * item_bits));
        };
        Int128 value = compute_video(operation, selected(packed.a_selectors, packed.is_a_signed),
                                     selected(packed.b_selectors, packed.is_b_signed));
        if (packed.finish == kAccumulate) {
            result += static_cast<uint32_t>(value);
            continue;
        }
        if (packed.finish != kWrap) {
            value = Type{item_bits, packed.finish == kSaturateSigned}.saturate(value);
        }
        const auto field = static_cast<uint32_t>(low_bits(item_bits) << (item * item_bits));
        result = (result & ~field) | ((static_cast<uint32_t>(value) << (item * item_bits)) & field);
    }
    return result;
}

[[gnu::noinline]] void compute_lanes(Step& step, VideoOperation operation, uint8_t item_bits) {
    const auto packed = from_mode<Packed>(step.mode);
    each_lane(step.mask, [&](unsigned lane) {
        const uint64_t sources = step[2].bits[lane] << 32U | step[1].get<uint32_t>(lane);
        step[0].set(lane, compute(packed, operation, item_bits, sources, step[3].get<uint32_t>(lane)));
    });
}

template <uint8_t ItemBits, size_t... Operations>
constexpr std::array<Handler, sizeof...(Operations)> handlers(std::index_sequence<Operations...> /*unused*/) {
    return {[](Step& step) { compute_lanes(step, static_cast<VideoOperation>(Operations), ItemBits); }...};
}

// Shifts have no packed form.
using PackedOperations = std::make_index_sequence<static_cast<size_t>(VideoOperation::kShiftLeft)>;
constexpr auto kHalfHandlers = handlers<16>(PackedOperations{});
constexpr auto kByteHandlers = handlers<8>(PackedOperations{});

// The digits of an operand's selector, the highest item's first, or `fallback`. Empty unless all are below `limit`.
std::string_view digits_of(const Form& form, unsigned operand, std::string_view fallback, unsigned limit) {
    const std::string_view selector = selector_of(form, operand);
    const std::string_view digits = selector.empty() ? fallback : selector.substr(1);
    const auto is_item = [limit](char digit) { return static_cast<unsigned>(digit - '0') < limit; };
    return std::all_of(digits.begin(), digits.end(), is_item) ? digits : std::string_view();
}

uint32_t pack_selectors(std::string_view digits) {
    uint32_t selectors = 0;
    for (const char digit : digits) {
        selectors = selectors << kSelectorBits | static_cast<uint32_t>(digit - '0');
    }
    return selectors;
}

}  // namespace

Decoded decode_packed_video(const Form& form) {
    const std::string_view name = form.name();
    if (name.empty() || (name.back() != '2' && name.back() != '4')) {
        return std::nullopt;
    }
    const auto operation = video_operation(form, name.substr(0, name.size() - 1));
    const std::vector<Type> types = types_of(form);
    if (!operation || *operation >= VideoOperation::kShiftLeft || types.size() < 2) {
        return std::nullopt;
    }
    const unsigned items = name.back() == '2' ? 2 : 4;
    const std::string_view lower = items == 2 ? "10" : "3210";
    const std::string_view written = digits_of(form, 0, lower, items);
    const std::string_view a = digits_of(form, 1, lower, 2 * items);
    const std::string_view b = digits_of(form, 2, items == 2 ? "32" : "7654", 2 * items);
    if (written.empty() || a.size() != items || b.size() != items) {
        return std::nullopt;
    }
    Packed packed{};
    packed.a_selectors = pack_selectors(a);
    packed.b_selectors = pack_selectors(b);
    for (const char digit : written) {
        packed.written |= lane_bit(digit - '0');
    }
    packed.is_a_signed = types[types.size() - 2].is_signed;
    packed.is_b_signed = types.back().is_signed;
    const Finish saturation = types[0].is_signed ? kSaturateSigned : kSaturateUnsigned;
    packed.finish = form.has("add") ? kAccumulate : form.has("sat") ? saturation : kWrap;
    const auto& by_operation = items == 2 ? kHalfHandlers : kByteHandlers;
    return scalar(form, 4, by_operation[static_cast<size_t>(*operation)], to_mode(packed));
}

}  // namespace ptxlint::integer
