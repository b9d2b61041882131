#include "barriers.h"

#include "paths.h"

namespace ptxlint {

namespace {

// The low bits of a mode.
enum class Manner : uint8_t { kSync, kArrive, kCount, kAll, kAny, kGrid };
constexpr uint32_t kHasCount = 8;

Manner manner_of(const Step& step) { return static_cast<Manner>(step.mode % kHasCount); }
bool reduces(Manner manner) { return manner == Manner::kCount || manner == Manner::kAll || manner == Manner::kAny; }
unsigned slot_of_number(const Step& step) { return reduces(manner_of(step)) ? 1 : 0; }

void write_reduction(const Step& step, const Barrier& barrier) {
    const Manner manner = manner_of(step);
    const bool holds = manner == Manner::kAll ? barrier.votes == barrier.voters : barrier.votes != 0;
    const uint32_t result = manner == Manner::kCount ? barrier.votes : static_cast<uint32_t>(holds);
    each_lane(step.mask, [&](unsigned lane) { step[0].set(lane, result); });
}

void release(Block& block, uint32_t number) {
    Barrier& barrier = block.barriers[number];
    Grid& grid = *block.warps[0].grid;
    const Time now = grid.clock.tick();
    const auto is_here = [&](const Path& path) { return path.wait == Wait::kBarrier && path.barrier == number; };
    Mask released = 0;
    each_lane(barrier.arrived, [&](unsigned warp_number) {
        Warp& warp = block.warps[warp_number];
        if (warp.paths.empty() || !is_here(warp.paths[0])) {
            return;
        }
        released |= lane_bit(warp_number);
        for (const Path& path : warp.paths) {
            if (const Step step = step_of(warp, path); reduces(manner_of(step))) {
                write_reduction(step, barrier);
            }
        }
        end_waits(warp, 1, is_here);
        if (barrier.expected != 0) {
            join(warp.order.warps, barrier.known);
        }
        warp.order.acquired = std::max(warp.order.acquired, barrier.acquired);
        warp.order.any_sync = now;
        warp.order.has_fenced = false;
    });
    if (released == block.live_warps) {
        block.order.synced = now;
    }
    barrier = Barrier();
    ++grid.changes;
}

void arrive_for_block(Grid& grid, Block& block) {
    if (++grid.blocks_at_barrier < grid.blocks) {
        return;
    }
    grid.blocks_at_barrier = 0;
    grid.clock.sync_grid();
    release(block, kGridBarrier);
    for (const auto& other : grid.waiting) {
        release(*other, kGridBarrier);
    }
}

void release_if_complete(Block& block, uint32_t number) {
    const Barrier& barrier = block.barriers[number];
    Mask waiting = 0;
    each_lane(barrier.arrived & block.live_warps, [&](unsigned warp_number) {
        const std::vector<Path>& paths = block.warps[warp_number].paths;
        const bool waits = !paths.empty() && paths[0].wait == Wait::kBarrier && paths[0].barrier == number;
        waiting |= waits ? lane_bit(warp_number) : 0;
    });
    const bool has_all = waiting != 0 && waiting == block.live_warps;
    if (number == kGridBarrier) {
        if (has_all) {
            arrive_for_block(*block.warps[0].grid, block);
        }
    } else if (has_all || (barrier.expected != 0 && barrier.arrivals >= barrier.expected)) {
        release(block, number);
    }
}

bool may_be_complete(const Block& block, const Barrier& barrier) {
    return barrier.arrived != 0 && (barrier.expected != 0 || (block.live_warps & ~barrier.arrived) == 0);
}

}  // namespace

std::optional<uint32_t> decode_barrier(const Form& form) {
    if ((form.name() != "bar" && form.name() != "barrier") || form.has("warp") || form.has("cluster")) {
        return std::nullopt;
    }
    const std::optional<unsigned> chosen = form.choice({"sync", "arrive", "popc", "and", "or", "grid"});
    if (!chosen) {
        return std::nullopt;
    }
    const auto manner = static_cast<Manner>(*chosen);
    const unsigned fewest = reduces(manner) ? 3 : 1;
    if (form.has_scalars(fewest + 1)) {
        return *chosen | kHasCount;
    }
    return form.has_scalars(fewest) && manner != Manner::kArrive ? chosen : std::nullopt;
}

void wait_at_barrier(Warp& warp, Path path) {
    const Step step = step_of(warp, path);
    const unsigned lane = first_lane(path.mask);
    const bool is_for_grid = manner_of(step) == Manner::kGrid;
    if (is_for_grid && !warp.grid->launch.is_cooperative) {
        throw Halt{Ending::kTrapped, actor_of(warp, path.pc, lane), "a grid sync in a launch that is not cooperative"};
    }
    path.wait = Wait::kWarpAtBarrier;
    path.barrier = is_for_grid ? kGridBarrier : step[slot_of_number(step)].get<uint32_t>(lane) % kNamedBarriers;
    warp.paths.push_back(path);
}

bool arrive_at_barrier(Warp& warp) {
    const uint32_t number = warp.paths[0].barrier;
    const auto is_here = [&](const Path& path) { return path.wait == Wait::kWarpAtBarrier && path.barrier == number; };
    if (!std::all_of(warp.paths.begin(), warp.paths.end(), is_here)) {
        return false;
    }
    Barrier& barrier = warp.block->barriers[number];
    bool waits = false;
    for (Path& path : warp.paths) {
        const Step step = step_of(warp, path);
        const bool has_count = (step.mode & kHasCount) != 0;
        barrier.expected = has_count ? step[slot_of_number(step) + 1].get<uint32_t>(first_lane(path.mask)) : 0;
        if (reduces(manner_of(step))) {
            barrier.voters += count_lanes(path.mask);
            barrier.votes += count_lanes(step[has_count ? 3 : 2].as_mask() & path.mask);
        }
        waits |= manner_of(step) != Manner::kArrive;
        path.wait = Wait::kBarrier;
    }
    warp.grid->clock.sync_lanes(warp.order, warp.live, true);
    if (barrier.expected != 0) {
        join(barrier.known, warp.order.warps);
        barrier.known[warp.number] = warp.order.synced;
    }
    barrier.acquired = std::max(barrier.acquired, warp.order.acquired);
    barrier.arrived |= lane_bit(warp.number);
    barrier.arrivals += kWarpSize;
    if (!waits) {
        end_waits(warp, 1, [](const Path& path) { return path.wait == Wait::kBarrier; });
        ++warp.grid->changes;
    }
    if (may_be_complete(*warp.block, barrier)) {
        release_if_complete(*warp.block, number);
    }
    return true;
}

void release_barriers(Block& block) {
    for (uint32_t number = 0; number < block.barriers.size(); ++number) {
        if (may_be_complete(block, block.barriers[number])) {
            release_if_complete(block, number);
        }
    }
}

Stall stall_at_barrier(const Warp& warp, const Path& path) {
    if (path.wait == Wait::kWarpAtBarrier) {
        return {Stall::Kind::kBarrier, count_lanes(path.mask), count_lanes(warp.live)};
    }
    const Grid& grid = *warp.grid;
    const Barrier& barrier = warp.block->barriers[path.barrier];
    if (path.barrier == kGridBarrier) {
        const auto threads_of = [&](uint64_t blocks) { return static_cast<unsigned>(blocks * grid.threads); };
        return {Stall::Kind::kBarrier, std::max(threads_of(grid.blocks_at_barrier), barrier.arrivals),
                threads_of(grid.blocks)};
    }
    const unsigned whole_block = std::min(count_lanes(warp.block->live_warps) * kWarpSize, grid.threads);
    return {Stall::Kind::kBarrier, barrier.arrivals, barrier.expected != 0 ? barrier.expected : whole_block};
}

}  // namespace ptxlint
