// The paths of a warp whose lanes have diverged.
//
// The deepest call runs first, and within a function the lowest instruction. Since the translator orders the code so
// that every edge leads forward unless it closes a loop, lanes meet again as early as they can.
#pragma once

#include <algorithm>

#include "state.h"

namespace ptxlint {

// Joins the lanes to a path that can run from the same place, or gives them one of their own.
inline void add_path(Warp& warp, const Path& path) {
    if (path.mask == 0) {
        return;
    }
    for (Path& other : warp.paths) {
        if (other.pc == path.pc && other.wait == Wait::kNone && path.wait == Wait::kNone && other.frame == path.frame) {
            other.mask |= path.mask;
            other.fingerprint = 0;
            return;
        }
    }
    warp.paths.push_back(path);
}

// Lets each path that `is_over` go on, `distance` instructions further.
template <class IsOver> void end_waits(Warp& warp, uint32_t distance, IsOver is_over) {
    for (auto path = warp.paths.begin(); (path = std::find_if(path, warp.paths.end(), is_over)) != warp.paths.end();) {
        Path going_on = *path;
        going_on.pc += distance;
        going_on.wait = Wait::kNone;
        warp.paths.erase(path);
        add_path(warp, going_on);
        path = warp.paths.begin();
    }
}

// Calls `visit(value, lanes)` for each value that some lanes of `mask` hold.
template <class Visit> void each_value(const Lanes& values, Mask mask, Visit visit, uint64_t bits = UINT64_MAX) {
    while (mask != 0) {
        const uint64_t value = values.bits[first_lane(mask)] & bits;
        Mask lanes = 0;
        for (unsigned lane = 0; lane < kWarpSize; ++lane) {
            lanes |= (values.bits[lane] & bits) == value ? lane_bit(lane) : 0;
        }
        visit(value, lanes & mask);
        mask &= ~lanes;
    }
}

}  // namespace ptxlint
