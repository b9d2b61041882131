// Which earlier accesses happen before a thread's next one.
//
// A launch has one clock, which ticks at each synchronisation, and an access is stamped with its time. Barriers and
// warp syncs are exact: each leaves a time before which its threads' accesses are ordered. Fences and atomics are
// approximate, and err towards order: a fence publishes all that its block has done, and an atomic or volatile load
// acquires all that has been published, whatever its address.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "../lanes.h"

namespace ptxlint {

using Time = uint32_t;
constexpr unsigned kTimeBits = 30;
// The stamp of an asynchronous copy that has not been waited for.
constexpr Time kInFlight = (1U << kTimeBits) - 1;

// For each warp of a block, or each lane of a warp, the time before which its accesses are known.
using Times = std::array<Time, kWarpSize>;

inline void join(Times& into, const Times& other) {
    for (unsigned at = 0; at < kWarpSize; ++at) {
        into[at] = std::max(into[at], other[at]);
    }
}

struct WarpOrder {
    Time synced = 0;  // by the whole warp
    Time any_sync = 0;  // the latest synchronisation of any kind that a lane took part in
    Time acquired = 0;
    bool has_fenced = false;  // since its last barrier
    Times warps{};  // from barriers for part of the block
    std::vector<Times> lanes;  // from syncs of part of the warp; empty until there is one
};

struct BlockOrder {
    uint64_t number = 0;
    Time started = 0;
    Time resumed = 0;
    Time synced = 0;  // its last barrier, or its start
    Time fenced = 0;  // by a fence of any scope
};

class Clock {
public:
    [[nodiscard]] Time now() const { return now_; }
    [[nodiscard]] bool has_run_out() const { return now_ == kInFlight - 1; }
    Time tick() { return now_ = std::min(now_ + 1, kInFlight - 1); }

    // From now on `block` runs.
    void resume(BlockOrder& block);
    [[nodiscard]] uint64_t block_at(Time time) const;

    // `is_whole` says that `lanes` are all that the warp has left.
    void sync_lanes(WarpOrder& warp, Mask lanes, bool is_whole);
    void fence(BlockOrder& block, WarpOrder& warp, bool reaches_other_blocks);
    void sync_grid() { grid_synced_ = tick(); }

    // True once something may order one block's accesses before another's.
    [[nodiscard]] bool is_any_published() const { return grid_synced_ != 0 || !published_.empty(); }

    // True if what `earlier_thread` did at `time` happens before the next access of `thread`, in the running block.
    [[nodiscard]] bool orders(Time time, uint32_t earlier_thread, const BlockOrder& block, const WarpOrder& warp,
                              uint32_t thread) const {
        if (time < block.resumed && (time < block.started || block_at(time) != block.number)) {
            return time < grid_synced_ || (time < warp.acquired && !published_.empty() && is_published(time));
        }
        if (time < block.synced || (earlier_thread == thread && time != kInFlight)) {
            return true;
        }
        if (time < std::min(block.fenced, warp.acquired) || time < warp.warps[earlier_thread / kWarpSize]) {
            return true;
        }
        if (earlier_thread / kWarpSize != thread / kWarpSize) {
            return false;
        }
        return time < warp.synced ||
               (!warp.lanes.empty() && time < warp.lanes[thread % kWarpSize][earlier_thread % kWarpSize]);
    }

private:
    [[nodiscard]] bool is_published(Time time) const;

    // Blocks that run one after the other, each for `period` ticks, take one entry.
    struct Turns {
        Time start;
        Time period;
        uint64_t first_block;
        uint32_t count;
    };

    Time now_ = 0;
    Time grid_synced_ = 0;
    Time last_turn_ = 0;
    std::vector<Turns> turns_;
    std::unordered_map<uint64_t, Time> published_;
};

}  // namespace ptxlint
