// Barriers of a block, or of part of one, and of the whole grid.
//
// A warp arrives once all the lanes that it has left are at one barrier, and counts as 32 threads. A barrier opens when
// enough have arrived, or when only warps that have exited are missing.
#pragma once

#include <optional>

#include "state.h"

namespace ptxlint {

// The mode of a barrier instruction. `bar.grid` is the translator's, for Numba's grid sync.
std::optional<uint32_t> decode_barrier(const Form& form);

// Adds `path` to its warp, waiting at its barrier.
void wait_at_barrier(Warp& warp, Path path);

// For a warp of which no lane can run. False unless it arrives.
bool arrive_at_barrier(Warp& warp);

void release_barriers(Block& block);

// Of a path that waits at a barrier.
Stall stall_at_barrier(const Warp& warp, const Path& path);

}  // namespace ptxlint
