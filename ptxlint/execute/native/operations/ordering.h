// What the qualifiers of a load, a store or an atomic say of its space and its order.
#pragma once

#include "../form.h"
#include "../machine/state.h"
#include "../step.h"

namespace ptxlint {

// These fill the low byte of a mode.
struct AccessMode {
    static constexpr uint32_t kSpace = 7;
    static constexpr uint32_t kIsOrdered = 8;
    static constexpr uint32_t kIsVolatile = 16;
    static constexpr uint32_t kReleases = 32;
    static constexpr uint32_t kIsForBlock = 64;
    static constexpr unsigned kBits = 8;

    static uint32_t of(const Form& form) {
        const bool is_ordered = form.choice({"volatile", "relaxed", "acquire", "release", "acq_rel"}).has_value();
        return static_cast<uint32_t>(space_of(form)) | (is_ordered ? kIsOrdered : 0) |
               (form.has("volatile") ? kIsVolatile : 0) | (form.choice({"release", "acq_rel"}) ? kReleases : 0) |
               (form.has("cta") ? kIsForBlock : 0);
    }
};

// The request at the address whose base is in `slot`. One that releases makes its fence here.
inline Request request_at(const Step& step, unsigned slot, unsigned size) {
    Request request;
    request.space = static_cast<Space>(step.mode & AccessMode::kSpace);
    request.size = size;
    request.mask = step.mask;
    request.is_ordered = (step.mode & AccessMode::kIsOrdered) != 0;
    request.is_volatile = (step.mode & AccessMode::kIsVolatile) != 0;
    const Lanes& base = step[slot];
    const uint64_t offset = step[slot + 1].bits[0];
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        request.addresses[lane] = base.bits[lane] + offset;
    }
    if ((step.mode & AccessMode::kReleases) != 0) {
        Warp& warp = *step.warp;
        warp.grid->clock.fence(warp.block->order, warp.order, (step.mode & AccessMode::kIsForBlock) == 0);
    }
    return request;
}

}  // namespace ptxlint
