#include "specials.h"

#include "../machine/state.h"

namespace ptxlint {

namespace {

// A wait on the clock should not take long, so each reading moves it on.
constexpr uint64_t kCyclesOfAReading = 1024;
constexpr uint32_t kWarpsOfAnSm = 64;

// The mode is the axis, or the number of an `%envreg`.
void thread_index(Step& step) {
    const Extent& block = step.warp->grid->launch.block;
    const uint32_t first = step.warp->thread(0);
    Extent index{first % block[0], first / block[0] % block[1], first / block[0] / block[1]};
    Lanes& result = step[0];
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        if (has_lane(step.mask, lane)) {
            result.set(lane, index[step.mode]);
        }
        if (++index[0] == block[0]) {
            index[0] = 0;
            if (++index[1] == block[1]) {
                index[1] = 0;
                ++index[2];
            }
        }
    }
}

template <uint64_t (*Value)(Warp&, uint32_t)> void uniform(Step& step) {
    const uint64_t value = Value(*step.warp, step.mode);
    Lanes& result = step[0];
    each_lane(step.mask, [&](unsigned lane) { result.set(lane, value); });
}

uint64_t block_size(Warp& warp, uint32_t axis) { return warp.grid->launch.block[axis]; }
uint64_t block_index(Warp& warp, uint32_t axis) { return warp.block->index[axis]; }
uint64_t grid_size(Warp& warp, uint32_t axis) { return warp.grid->launch.grid[axis]; }
uint64_t warp_number(Warp& warp, uint32_t /*mode*/) { return warp.number; }
uint64_t multiprocessors(Warp& warp, uint32_t /*mode*/) { return std::max(warp.grid->device.multiprocessors, 1U); }
uint64_t multiprocessor(Warp& warp, uint32_t mode) { return warp.block->order.number % multiprocessors(warp, mode); }
uint64_t dynamic_bytes(Warp& warp, uint32_t /*mode*/) { return warp.grid->launch.shared_bytes; }
uint64_t shared_bytes(Warp& warp, uint32_t /*mode*/) { return warp.grid->shared_bytes; }
template <uint64_t Value> uint64_t constant(Warp& /*warp*/, uint32_t /*mode*/) { return Value; }

template <unsigned Shift> uint64_t time(Warp& warp, uint32_t /*mode*/) {
    Grid& grid = *warp.grid;
    ++grid.changes;
    grid.device.clock += kCyclesOfAReading;
    return (grid.device.clock + grid.steps) >> Shift;
}

// Cooperative groups find their workspace in registers 1 and 2, the high half first.
uint64_t environment(Warp& warp, uint32_t number) {
    return number == 1 ? warp.grid->workspace >> 32U : number == 2 ? warp.grid->workspace & UINT32_MAX : 0;
}

void lane_number(Step& step) {
    Lanes& result = step[0];
    each_lane(step.mask, [&](unsigned lane) { result.set(lane, lane); });
}

template <bool Below, bool Own, bool Above> void lane_mask(Step& step) {
    each_lane(step.mask, [&](unsigned lane) {
        const Mask own = lane_bit(lane);
        step[0].set(lane, (Below ? own - 1 : 0) | (Own ? own : 0) | (Above ? ~(own - 1) & ~own : 0));
    });
}

// Until clusters are modelled, each block is a cluster of its own.
constexpr std::pair<std::string_view, Handler> kSpecials[] = {
    {"tid", thread_index},
    {"ntid", uniform<block_size>},
    {"ctaid", uniform<block_index>},
    {"nctaid", uniform<grid_size>},
    {"laneid", lane_number},
    {"warpid", uniform<warp_number>},
    {"nwarpid", uniform<constant<kWarpsOfAnSm>>},
    {"smid", uniform<multiprocessor>},
    {"nsmid", uniform<multiprocessors>},
    {"gridid", uniform<constant<1>>},
    {"lanemask_eq", lane_mask<false, true, false>},
    {"lanemask_le", lane_mask<true, true, false>},
    {"lanemask_lt", lane_mask<true, false, false>},
    {"lanemask_ge", lane_mask<false, true, true>},
    {"lanemask_gt", lane_mask<false, false, true>},
    {"clock", uniform<time<0>>},
    {"clock64", uniform<time<0>>},
    {"clock_hi", uniform<time<32>>},
    {"globaltimer", uniform<time<0>>},
    {"globaltimer_lo", uniform<time<0>>},
    {"globaltimer_hi", uniform<time<32>>},
    {"dynamic_smem_size", uniform<dynamic_bytes>},
    {"total_smem_size", uniform<shared_bytes>},
    {"clusterid", uniform<block_index>},
    {"nclusterid", uniform<grid_size>},
    {"cluster_ctaid", uniform<constant<0>>},
    {"cluster_ctarank", uniform<constant<0>>},
    {"cluster_nctaid", uniform<constant<1>>},
    {"cluster_nctarank", uniform<constant<1>>},
    {"is_explicit_cluster", uniform<constant<0>>},
};

}  // namespace

Decoded decode_special(const Form& form) {
    if (!form.has_scalars(1) || form.qualifiers().empty()) {
        return std::nullopt;
    }
    const std::string& name = form.qualifiers()[0];
    if (name.rfind("envreg", 0) == 0) {
        return Operation{uniform<environment>, name == "envreg1" ? 1U : name == "envreg2" ? 2U : 0U};
    }
    for (const auto& [known, handler] : kSpecials) {
        if (name == known) {
            return Operation{form.has("w") ? uniform<constant<0>> : handler, form.choice({"x", "y", "z"}).value_or(0)};
        }
    }
    return std::nullopt;
}

}  // namespace ptxlint
