#include "order.h"

namespace ptxlint {

void Clock::resume(BlockOrder& block) {
    const Time elapsed = tick() - last_turn_;
    last_turn_ = block.resumed = now_;
    if (block.started == 0) {
        block.started = block.synced = now_;
    }
    if (!turns_.empty()) {
        Turns& last = turns_.back();
        if (block.number == last.first_block + last.count && elapsed != 0 &&
            (last.count == 1 || last.period == elapsed)) {
            last.period = elapsed;
            ++last.count;
            return;
        }
    }
    if (!has_run_out()) {
        turns_.push_back({now_, 1, block.number, 1});
    }
}

uint64_t Clock::block_at(Time time) const {
    const auto is_later = [](Time wanted, const Turns& turns) { return wanted < turns.start; };
    const Turns& turns = *std::prev(std::upper_bound(turns_.begin(), turns_.end(), time, is_later));
    return turns.first_block + std::min((time - turns.start) / turns.period, turns.count - 1);
}

bool Clock::is_published(Time time) const {
    const auto found = published_.find(block_at(time));
    return found != published_.end() && time < found->second;
}

void Clock::sync_lanes(WarpOrder& warp, Mask lanes, bool is_whole) {
    warp.any_sync = tick();
    if (is_whole) {
        warp.synced = now_;
        return;
    }
    warp.lanes.resize(kWarpSize);
    Times known{};
    each_lane(lanes, [&](unsigned lane) {
        join(known, warp.lanes[lane]);
        known[lane] = now_;
    });
    each_lane(lanes, [&](unsigned lane) { warp.lanes[lane] = known; });
}

void Clock::fence(BlockOrder& block, WarpOrder& warp, bool reaches_other_blocks) {
    block.fenced = warp.any_sync = tick();
    warp.has_fenced = true;
    if (reaches_other_blocks) {
        published_[block.number] = now_;
    }
}

}  // namespace ptxlint
