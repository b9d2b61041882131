// Calls, returns and exits. Each takes the lanes of `path`, and adds to the warp the paths on which they go on.
#pragma once

#include "state.h"

namespace ptxlint {

// Makes room for a frame's registers and stack. `caller` is where to report that there is none.
void reserve_frame(Warp& warp, const Frame& frame, const Actor& caller);

void call(Warp& warp, const Path& path);
void return_from_call(Warp& warp, const Path& path);
void exit_lanes(Warp& warp, Mask lanes);

}  // namespace ptxlint
