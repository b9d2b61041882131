#include "calls.h"

#include <algorithm>
#include <cstring>

#include "../addresses.h"
#include "barriers.h"
#include "paths.h"

namespace ptxlint {

namespace {

// A GPU gives each thread 1 KB of stack by default, which holds far fewer frames.
constexpr uint32_t kDeepestCall = 4096;
constexpr uint64_t kMostRegisters = 1U << 18U;

void grow_stacks(Warp& warp, uint32_t bytes) {
    std::vector<uint8_t> stacks(size_t{bytes} * kWarpSize);
    for (unsigned lane = 0; lane < kWarpSize && warp.stack_bytes != 0; ++lane) {
        std::memcpy(stacks.data() + size_t{lane} * bytes, warp.stack(lane), warp.stack_bytes);
    }
    warp.stacks = std::move(stacks);
    warp.stack_bytes = bytes;
}

}  // namespace

void reserve_frame(Warp& warp, const Frame& frame, const Actor& caller) {
    const Function& function = warp.grid->code.functions[frame.function];
    const uint64_t registers = uint64_t{frame.first_register} + function.registers;
    const uint64_t stack_bytes = uint64_t{frame.stack_base} + function.frame_bytes + function.outgoing_bytes;
    if (frame.depth > kDeepestCall || registers > kMostRegisters || stack_bytes > kMostStackBytes) {
        throw Halt{Ending::kStackOverflow, caller, {}};
    }
    if (registers > warp.registers.size()) {
        warp.registers.resize(registers);
    }
    if (stack_bytes > warp.stack_bytes) {
        grow_stacks(warp, std::max(static_cast<uint32_t>(stack_bytes), warp.stack_bytes + warp.stack_bytes / 2));
    }
}

void call(Warp& warp, const Path& path) {
    const Code& code = warp.grid->code;
    const Function& caller = code.functions[path.frame.function];
    const Lanes targets = step_of(warp, path)[0];
    each_value(targets, path.mask, [&](uint64_t target, Mask lanes) {
        const Actor actor = actor_of(warp, path.pc, first_lane(lanes));
        const auto found = code.function_at.find(target);
        if (found == code.function_at.end() || found->second == 0) {
            throw Halt{Ending::kTrapped, actor, "a call through a pointer that leads to no function of this module"};
        }
        const Frame frame{found->second, path.frame.depth + 1, path.frame.first_register + caller.registers,
                          path.frame.stack_base + caller.frame_bytes};
        reserve_frame(warp, frame, actor);
        each_lane(lanes, [&](unsigned lane) { warp.returns[lane].push_back({path.pc + 1, path.frame}); });
        add_path(warp, {code.functions[frame.function].entry, lanes, frame});
    });
}

void return_from_call(Warp& warp, const Path& path) {
    if (path.frame.depth == 0) {
        exit_lanes(warp, path.mask);
        return;
    }
    each_lane(path.mask, [&](unsigned lane) {
        const Return back = warp.returns[lane].back();
        warp.returns[lane].pop_back();
        add_path(warp, {back.pc, lane_bit(lane), back.frame});
    });
}

void exit_lanes(Warp& warp, Mask lanes) {
    warp.live &= ~lanes;
    if (warp.live == 0) {
        warp.block->live_warps &= ~lane_bit(warp.number);
        release_barriers(*warp.block);
    }
}

}  // namespace ptxlint
