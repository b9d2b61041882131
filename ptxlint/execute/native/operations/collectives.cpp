// Instructions whose result depends on other lanes. The last slot names the lanes that take part.
#include <algorithm>
#include <cmath>

#include "../step.h"
#include "decoders.h"
#include "shuffles.h"

namespace ptxlint {

namespace {

Mask members(const Step& step, unsigned slot, unsigned lane) {
    return (step[slot].get<Mask>(lane) | lane_bit(lane)) & step.mask;
}

template <Shuffle Way> void shuffle(Step& step) {
    const Lanes values = step[2];
    Lanes& result = step[0];
    Lanes& is_in_range = step[1];
    each_lane(step.mask, [&](unsigned lane) {
        const std::optional<unsigned> source = shuffle_source(Way, step, lane);
        const unsigned from = source.value_or(lane);
        // What a lane that takes no part gives is undefined.
        result.set(lane, has_lane(step.mask, from) ? values.get<uint32_t>(from) : 0);
        is_in_range.set(lane, source.has_value());
    });
}

enum class Vote : uint8_t { kAll, kAny, kUniform, kBallot };

void vote(Step& step) {
    const Mask votes = step[1].as_mask();
    const auto kind = static_cast<Vote>(step.mode);
    each_lane(step.mask, [&](unsigned lane) {
        const Mask voters = members(step, 2, lane);
        const Mask ayes = votes & voters;
        const bool holds = kind == Vote::kAny ? ayes != 0 : ayes == voters || (kind == Vote::kUniform && ayes == 0);
        step[0].set(lane, kind == Vote::kBallot ? ayes : static_cast<Mask>(holds));
    });
}

template <class T, bool NeedsAll> void match(Step& step) {
    const Lanes values = step[2];
    each_lane(step.mask, [&](unsigned lane) {
        const Mask party = members(step, 3, lane);
        Mask equal = 0;
        each_lane(party,
                  [&](unsigned other) { equal |= values.get<T>(other) == values.get<T>(lane) ? lane_bit(other) : 0; });
        step[0].set(lane, NeedsAll && equal != party ? 0 : equal);
        step[1].set(lane, equal == party);
    });
}

enum class Reduction : uint8_t { kAdd, kAnd, kOr, kXor, kMin, kMax };

template <class T> T reduced(Reduction kind, T left, T right) {
    switch (kind) {
        case Reduction::kAdd:
            return static_cast<T>(static_cast<uint32_t>(left) + static_cast<uint32_t>(right));
        case Reduction::kAnd:
            return left & right;
        case Reduction::kOr:
            return left | right;
        case Reduction::kXor:
            return left ^ right;
        case Reduction::kMin:
            return std::min(left, right);
        default:
            return std::max(left, right);
    }
}

template <class T> void reduce(Step& step) {
    const Lanes values = step[1];
    Mask last_party = 0;
    T result = 0;
    each_lane(step.mask, [&](unsigned lane) {
        if (const Mask party = members(step, 2, lane); party != last_party) {
            last_party = party;
            result = values.get<T>(first_lane(party));
            each_lane(party & (party - 1), [&](unsigned other) {
                result = reduced(static_cast<Reduction>(step.mode), result, values.get<T>(other));
            });
        }
        step[0].set(lane, result);
    });
}

void elect(Step& step) {
    each_lane(step.mask, [&](unsigned lane) {
        const unsigned leader = first_lane(members(step, 2, lane));
        step[0].set(lane, leader);
        step[1].set(lane, leader == lane);
    });
}

void active_mask(Step& step) {
    each_lane(step.mask, [&](unsigned lane) { step[0].set(lane, step.mask); });
}

void only_meet(Step& /*step*/) {}

// The translator gives every `shfl`, `match` and `elect` its second result, and one without `.sync` a full mask.
Decoded decode_exchange(const Form& form) {
    const std::string& name = form.name();
    const Meeting meeting = form.has("sync") ? Meeting::kMembers : Meeting::kNone;
    if (const auto way = form.choice({"up", "down", "bfly", "idx"});
        name == "shfl" && way && form.has_sizes({2, 1, 1, 1, 1})) {
        constexpr Handler kShuffles[] = {shuffle<Shuffle::kUp>, shuffle<Shuffle::kDown>, shuffle<Shuffle::kButterfly>,
                                         shuffle<Shuffle::kIndex>};
        return Operation{kShuffles[*way], *way, meeting};
    }
    if (const auto kind = form.choice({"all", "any", "uni", "ballot"}); name == "vote" && kind && form.has_scalars(3)) {
        return Operation{vote, *kind, meeting};
    }
    if (name == "match" && form.has_sizes({2, 1, 1})) {
        constexpr Handler kMatches[2][2] = {{match<uint32_t, false>, match<uint32_t, true>},
                                            {match<uint64_t, false>, match<uint64_t, true>}};
        return Operation{kMatches[form.has("b64") ? 1 : 0][form.has("all") ? 1 : 0], 0, meeting};
    }
    const auto kind = form.choice({"add", "and", "or", "xor", "min", "max"});
    if (name == "redux" && kind && form.has_scalars(3) && !form.has("f32")) {
        return Operation{form.has("s32") ? reduce<int32_t> : reduce<uint32_t>, *kind, meeting};
    }
    return name == "elect" && form.has_sizes({2, 1}) ? Decoded(Operation{elect, 0, meeting}) : std::nullopt;
}

}  // namespace

Decoded decode_collective(const Form& form) {
    if (form.name() == "activemask" && form.has_scalars(1)) {
        return Operation{active_mask};
    }
    if (form.name() == "bar" && form.has("warp") && form.has_scalars(1)) {
        return Operation{only_meet, 0, Meeting::kMembers};
    }
    return decode_exchange(form);
}

}  // namespace ptxlint
