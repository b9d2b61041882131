// Handlers for instructions whose lanes are independent: `d = function(a, b, ...)`, one slot for each operand.
//
// The function's own signature says how many sources there are, and as which types they are read:
//     uint32_t add(uint32_t a, uint32_t b);      Operation{elementwise<add>}
#pragma once

#include <utility>

#include "../step.h"
#include "../tuned.h"

// A destination is either a source itself or apart from it, so no lane depends on another.
#if defined(__clang__)
#define PTXLINT_INDEPENDENT_LANES _Pragma("clang loop vectorize(assume_safety)")
#else
#define PTXLINT_INDEPENDENT_LANES _Pragma("GCC ivdep")
#endif

namespace ptxlint {

// Copies the lanes of `mask`.
void blend(Lanes& destination, const Lanes& source, Mask mask);

// Sets the lanes of `mask` to `value_of(lane)`. It calls that for all 32 lanes, in a loop that can be vectorised, so
// `value_of` must be cheap, have no effect, read no other lane of the destination, and be defined for any bits.
template <class ValueOf> inline void assign(Lanes& destination, Mask mask, ValueOf value_of) {
    Lanes scratch;
    Lanes& results = mask == kAllLanes ? destination : scratch;
    PTXLINT_INDEPENDENT_LANES
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        results.set(lane, value_of(lane));
    }
    if (mask != kAllLanes) {
        blend(destination, scratch, mask);
    }
}

// A decoder's settings, in a small struct, travel to its handler as `Step::mode`.
template <class Settings> uint32_t to_mode(const Settings& settings) {
    static_assert(sizeof settings <= sizeof(uint32_t) && std::is_trivially_copyable_v<Settings>);
    uint32_t mode = 0;
    std::memcpy(&mode, &settings, sizeof settings);
    return mode;
}

template <class Settings> Settings from_mode(uint32_t mode) {
    Settings settings;
    std::memcpy(static_cast<void*>(&settings), &mode, sizeof settings);
    return settings;
}

namespace detail {

template <class... Sources> struct SourceList {
    template <class Function, size_t... Positions>
    static auto bind(const Step& step, Function function, std::index_sequence<Positions...> /*unused*/) {
        const std::array<const Lanes*, sizeof...(Sources)> sources{&step[Positions + 1]...};
        return [=](unsigned lane) { return function(sources[Positions]->template get<Sources>(lane)...); };
    }

    // Gives a function of the lane, which calls `function` with that lane of slots 1, 2 and so on.
    template <class Function> static auto bind(const Step& step, Function function) {
        return bind(step, function, std::index_sequence_for<Sources...>{});
    }
};

template <class Result, class... Sources> SourceList<Sources...> sources_of(Result (*)(Sources...));
template <class Result, class Mode, class... Sources>
std::pair<Mode, SourceList<Sources...>> mode_and_sources_of(Result (*)(Mode, Sources...));

template <class ValueOf> inline void assign_active(const Step& step, ValueOf value_of) {
    Lanes& destination = step[0];
    for (Mask rest = step.mask; rest != 0; rest &= rest - 1) {
        const unsigned lane = first_lane(rest);
        destination.set(lane, value_of(lane));
    }
}

}  // namespace detail

// For a cheap function, which `assign` may call for inactive lanes too.
template <auto Function> void elementwise(Step& step) {
    using Sources = decltype(detail::sources_of(Function));
    assign(step[0], step.mask, Sources::bind(step, [](auto... values) { return Function(values...); }));
}

template <auto Function> Handler vectorised() { return tuned<elementwise<Function>>(); }

// For a costly function, which is called for the active lanes alone.
template <auto Function> void lane_by_lane(Step& step) {
    using Sources = decltype(detail::sources_of(Function));
    detail::assign_active(step, Sources::bind(step, [](auto... values) { return Function(values...); }));
}

// As `lane_by_lane`, for a function whose first parameter comes from `Step::mode`. One instance serves many rare forms.
template <auto Function> void with_mode(Step& step) {
    using Signature = decltype(detail::mode_and_sources_of(Function));
    using Sources = typename Signature::second_type;
    const auto mode = from_mode<typename Signature::first_type>(step.mode);
    detail::assign_active(step, Sources::bind(step, [mode](auto... values) { return Function(mode, values...); }));
}

}  // namespace ptxlint
