// Runs one warp for one turn.
#pragma once

#include "state.h"

namespace ptxlint {

// Until its lanes all wait or have exited, or its time slice ends. False if it could do nothing.
bool take_turn(Warp& warp);

}  // namespace ptxlint
