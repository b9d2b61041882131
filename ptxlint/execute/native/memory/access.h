// The requests that `Step` does not offer: the commonest load, atomics, and the two halves of an asynchronous copy.
#pragma once

#include <cstdint>

#include "../step.h"

namespace ptxlint {

// As `Step::load`, for an unsigned number of 32 or 64 bits.
void load_register(Step& step, const Request& request, Lanes& result);

// Turns the bytes that a lane found into those that it leaves.
using Update = void (*)(const Step& step, unsigned lane, Space space, uint8_t* bytes);

// For one lane after the other. `found` gets what each of them found.
void update(Step& step, const Request& request, Update change, LaneBytes& found);

// A store to shared memory that races with every access until `land_copies`.
void store_in_flight(Step& step, const Request& request, const LaneBytes& stored);
// Each active lane's copies land, but for those of its `pending` newest groups.
void land_copies(Step& step, uint32_t pending);

}  // namespace ptxlint
