// What the scalar and the packed video instructions share.
#pragma once

#include "integers.h"

namespace ptxlint::integer {

// A comparison is the set of its `Relation`s, from 1 to 6.
enum class VideoOperation : uint8_t {
    kAdd = 8,
    kSubtract,
    kDistance,
    kMinimum,
    kMaximum,
    kAverage,
    kShiftLeft,
    kShiftRight,
};

// `name` has no digit at its end.
inline std::optional<VideoOperation> video_operation(const Form& form, std::string_view name) {
    if (name == "vset") {
        const auto relations = relations_of(form);
        return relations ? std::optional(static_cast<VideoOperation>(*relations)) : std::nullopt;
    }
    auto operation = static_cast<uint8_t>(VideoOperation::kAdd);
    for (const std::string_view known : {"vadd", "vsub", "vabsdiff", "vmin", "vmax", "vavrg", "vshl", "vshr"}) {
        if (name == known) {
            return static_cast<VideoOperation>(operation);
        }
        ++operation;
    }
    return std::nullopt;
}

// The operands have at most 33 bits, and a shift is by at most 32.
inline Int128 compute_video(VideoOperation operation, Int128 a, Int128 b) {
    switch (operation) {
        case VideoOperation::kAdd:
            return a + b;
        case VideoOperation::kSubtract:
            return a - b;
        case VideoOperation::kDistance:
            return a < b ? b - a : a - b;
        case VideoOperation::kMinimum:
            return std::min(a, b);
        case VideoOperation::kMaximum:
            return std::max(a, b);
        case VideoOperation::kAverage:
            return (a + b + (a + b >= 0 ? 1 : 0)) >> 1U;
        case VideoOperation::kShiftLeft:
            return a * (Int128{1} << b);
        case VideoOperation::kShiftRight:
            return a >> b;
        default:
            return holds(static_cast<unsigned>(operation), a, b) ? 1 : 0;
    }
}

// The selector of an operand, such as "b0" or "h10". It is empty if there is none.
inline std::string_view selector_of(const Form& form, unsigned operand) {
    for (const std::string_view qualifier : form.qualifiers()) {
        if (qualifier.size() > 3 && qualifier[0] == static_cast<char>('0' + operand) && qualifier[1] == '=') {
            return qualifier.substr(2);
        }
    }
    return {};
}

}  // namespace ptxlint::integer
