// Collective instructions, which wait for the lanes that take part and order their accesses.
#pragma once

#include "state.h"

namespace ptxlint {

// Runs the step if all the lanes that it waits for are its own.
bool meet_at_once(Step& step);

// For a warp of which no lane can run: runs one instruction whose lanes have all arrived, on whichever paths.
bool meet_across_paths(Warp& warp);

// Reports lanes that wait for others which can never come, and runs their instruction without those.
bool break_meeting(Warp& warp);

}  // namespace ptxlint
