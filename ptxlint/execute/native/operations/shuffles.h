// Which lane a `shfl` reads. Its slots are the two results, the value, the distance and the clamp.
#pragma once

#include <cstdint>
#include <optional>

#include "../step.h"

namespace ptxlint {

// It is the step's mode.
enum class Shuffle : uint8_t { kUp, kDown, kButterfly, kIndex };

// Nothing where that lane is out of range, so that `lane` keeps its own value.
inline std::optional<unsigned> shuffle_source(Shuffle way, const Step& step, unsigned lane) {
    const auto own = static_cast<int>(lane);
    const int distance = step[3].get<int32_t>(lane) & 31;
    const auto clamp = step[4].get<int32_t>(lane);
    const int segment = clamp >> 8 & 31;
    const int bound = (own & segment) | (clamp & 31 & ~segment);
    int source = (own & segment) | (distance & ~segment);
    if (way != Shuffle::kIndex) {
        source = way == Shuffle::kUp ? own - distance : way == Shuffle::kDown ? own + distance : own ^ distance;
    }
    const bool is_in_range = way == Shuffle::kUp ? source >= bound : source <= bound;
    return is_in_range ? std::optional(static_cast<unsigned>(source)) : std::nullopt;
}

}  // namespace ptxlint
