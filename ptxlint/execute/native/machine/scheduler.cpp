// Runs a grid. Blocks run one after the other, and a block's warps take turns. Only when a block waits for global
// memory to change, or at a grid sync, do more become resident, up to as many as a GPU would hold.
#include <algorithm>
#include <cfenv>
#include <new>

#include "../addresses.h"
#include "../memory/sparse.h"
#include "../wire.h"
#include "barriers.h"
#include "calls.h"
#include "controls.h"
#include "interpreter.h"
#include "state.h"

namespace ptxlint {

namespace {

constexpr uint32_t kMostThreads = 1024;
constexpr uint64_t kWarpsOfAnSm = 64;
constexpr uint64_t kBlocksOfAnSm = 32;
constexpr uint64_t kStepsBetweenPolls = 1U << 16U;
constexpr uint64_t kWorkspaceBytes = 64;

uint64_t volume(const Extent& extent) { return uint64_t{extent[0]} * extent[1] * extent[2]; }

// The program around the executor may have changed the rounding mode, or may flush subnormal numbers.
class DefaultFloatingPoint {
public:
    DefaultFloatingPoint() {
        std::fegetenv(&saved_);
        std::fesetenv(FE_DFL_ENV);
    }
    DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
    DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
    ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

private:
    std::fenv_t saved_{};
};

class Scheduler {
public:
    Scheduler(Grid& grid, Execution& execution)
        : grid_(grid),
          execution_(execution),
          warps_((grid.threads + kWarpSize - 1) / kWarpSize),
          most_resident_(std::max(grid.device.multiprocessors, 1U) * std::min(kBlocksOfAnSm, kWarpsOfAnSm / warps_)) {}

    void run() {
        if (grid_.shared_bytes > kMostSharedBytes) {
            throw Halt{Ending::kUnsupported, {}, "a block with more shared memory than any GPU has"};
        }
        while (execution_.finished_blocks < grid_.blocks) {
            bool has_run = false;
            const uint64_t finished = execution_.finished_blocks;
            while (started_ < grid_.blocks && grid_.waiting.size() < most_resident_ &&
                   execution_.finished_blocks == finished) {
                has_run = true;
                give_turn(start_block());
            }
            for (size_t count = grid_.waiting.size(); count > 0; --count) {
                std::unique_ptr<Block> block = std::move(grid_.waiting.front());
                grid_.waiting.pop_front();
                has_run |= give_turn(std::move(block));
            }
            if (!has_run) {
                report_deadlock();
            }
        }
    }

private:
    [[nodiscard]] bool has_chosen_blocks() const { return grid_.controls && !grid_.controls->blocks.empty(); }

    // The last of the chosen blocks. Otherwise one block of each equal stretch of the grid, at a place that varies so
    // as not to follow the grid's rows.
    [[nodiscard]] bool is_counted(uint64_t number) const {
        const uint64_t wanted = grid_.launch.counted_blocks;
        if (has_chosen_blocks()) {
            return started_ + wanted > grid_.blocks;
        }
        if (wanted == 0 || grid_.blocks <= wanted) {
            return wanted != 0;
        }
        const uint64_t stretch = (grid_.blocks + wanted - 1) / wanted;
        return number % stretch == ((number / stretch + 1) * 0x9e3779b97f4a7c15U >> 20U) % stretch;
    }

    std::unique_ptr<Block> start_block() {
        std::unique_ptr<Block> block = spare_ ? std::move(spare_) : new_block();
        const uint64_t number = has_chosen_blocks() ? grid_.controls->blocks[started_] : started_;
        ++started_;
        const Extent& extent = grid_.launch.grid;
        block->index = {static_cast<uint32_t>(number % extent[0]),
                        static_cast<uint32_t>(number / extent[0] % extent[1]),
                        static_cast<uint32_t>(number / extent[0] / extent[1])};
        block->order = {number};
        block->suspects.clear();
        block->is_counted = is_counted(number);
        execution_.counted_blocks += block->is_counted ? 1 : 0;
        block->live_warps = kAllLanes >> (kWarpSize - warps_);
        for (Barrier& barrier : block->barriers) {
            if (barrier.arrived != 0) {
                barrier = Barrier();
            }
        }
        std::fill(block->shared.begin(), block->shared.end(), 0);
        block->shared_written_bytes.assign(grid_.code.shared.size(), 0);
        block->shared_stored_at.assign(grid_.code.shared.size(), 0);
        std::fill(block->shared_written.begin(), block->shared_written.end(), 0);
        for (Warp& warp : block->warps) {
            start_warp(warp);
        }
        return block;
    }

    std::unique_ptr<Block> new_block() {
        auto block = std::make_unique<Block>();
        block->shared.resize(grid_.shared_bytes);
        block->shared_written.resize(grid_.shared_bytes / 32 + 1);
        block->shared_stamps.resize(grid_.shared_bytes / kWordBytes + 1);
        block->warps.resize(warps_);
        for (uint32_t number = 0; number < warps_; ++number) {
            Warp& warp = block->warps[number];
            warp.grid = &grid_;
            warp.block = block.get();
            warp.number = number;
            reserve_frame(warp, Frame(), {grid_.code.instructions[0].site, started_, 0});
        }
        return block;
    }

    // What its order holds from an earlier block is older than all of this block's accesses, and so says nothing.
    void start_warp(Warp& warp) const {
        warp.live = kAllLanes >> (kWarpSize - std::min(kWarpSize, grid_.threads - warp.thread(0)));
        warp.paths = {{0, warp.live, Frame()}};
        warp.order.acquired = 0;
        warp.order.has_fenced = false;
        warp.polls = Polls();
        warp.wraps.clear();
        warp.iterations.clear();
        for (std::vector<Return>& returns : warp.returns) {
            returns.clear();
        }
        if (!warp.copies.empty()) {
            std::fill(warp.block->shared_stamps.begin(), warp.block->shared_stamps.end(), SharedStamps());
            warp.copies.clear();
        }
    }

    // False if no warp of the block could run.
    bool give_turn(std::unique_ptr<Block> block) {
        grid_.clock.resume(block->order);
        block->polls_global_memory = false;
        bool has_run = false;
        for (bool goes_on = true; goes_on && !block->polls_global_memory;) {
            goes_on = false;
            each_lane(block->live_warps, [&](unsigned number) {
                stop_if_told(block->warps[number]);
                goes_on |= take_turn(block->warps[number]);
            });
            has_run |= goes_on;
        }
        if (block->live_warps == 0) {
            ++execution_.finished_blocks;
            spare_ = std::move(block);
        } else {
            for (DeferredReads& reads : grid_.deferred_reads) {
                reads.stamp(block->order.synced, block->shared_stamps.data());
            }
            grid_.waiting.push_back(std::move(block));
        }
        return has_run;
    }

    void stop_if_told(const Warp& warp) {
        const Launch& launch = grid_.launch;
        bool stops = grid_.steps >= launch.most_steps;
        if (launch.go_on && grid_.steps >= next_poll_) {
            next_poll_ = grid_.steps + kStepsBetweenPolls;
            stops |= !launch.go_on(execution_.finished_blocks);
        }
        if (stops) {
            const Path& path = warp.paths[0];
            throw Halt{Ending::kStopped, actor_of(warp, path.pc, first_lane(path.mask)), {}};
        }
    }

    // A loop that can never end explains the barriers and meetings that wait for its lanes.
    void report_deadlock() {
        std::optional<Actor> first;
        for (const bool wants_spins : {true, false}) {
            for (const auto& block : grid_.waiting) {
                for (const Warp& warp : block->warps) {
                    report_stalls(warp, wants_spins, first);
                }
            }
            if (first) {
                throw Halt{Ending::kDeadlocked, *first, {}};
            }
        }
        throw Halt{Ending::kDeadlocked, {}, {}};
    }

    void report_stalls(const Warp& warp, bool wants_spins, std::optional<Actor>& first) {
        for (const Path& path : warp.paths) {
            if (path.wait != Wait::kMeeting && (path.wait == Wait::kStuck) == wants_spins) {
                const Actor actor = actor_of(warp, path.pc, first_lane(path.mask));
                const Stall spin{Stall::Kind::kSpin, count_lanes(path.mask), 0};
                grid_.log.add({actor, 1, wants_spins ? spin : stall_at_barrier(warp, path)});
                first = first.value_or(actor);
            }
        }
    }

    Grid& grid_;
    Execution& execution_;
    uint32_t warps_;
    uint64_t most_resident_;
    uint64_t started_ = 0;
    uint64_t next_poll_ = kStepsBetweenPolls;
    std::unique_ptr<Block> spare_;
};

void name_limits(const Grid& grid, Execution& execution) {
    if (grid.clock.has_run_out()) {
        execution.limits.emplace_back("races were looked for only up to the launch's billionth synchronisation");
    }
    if (grid.log.accesses() > Stamp::kMostInstructions) {
        execution.limits.emplace_back("races were looked for only at the first 262,144 instructions that use memory");
    }
    if (grid.log.has_unfollowed_suspects) {
        execution.limits.emplace_back(
            "only a block's first 262,144 unwritten or wrong values were followed to their use");
    }
    if (grid.histories.has_dropped_any()) {
        execution.limits.emplace_back(
            "to bound memory, reads of what the same launch wrote were not all kept, so a later store that races "
            "with one may be missed");
    }
}

}  // namespace

Grid::Grid(Device& device, const Program& program, const Launch& launch)
    : device(device),
      program(program),
      code(*program.code),
      launch(launch),
      parameters(launch.parameters),
      blocks(volume(launch.grid)),
      threads(static_cast<uint32_t>(volume(launch.block))),
      histories(device.memory, device.history_chunks),
      deferred_reads(code.shared.size()),
      log(code) {
    parameters.resize(program.parameter_bytes);
    if (!launch.controls.empty()) {
        controls = std::make_shared<Controls>(code, launch.controls);
        const std::vector<uint64_t>& chosen = controls->blocks;
        require(std::all_of(chosen.begin(), chosen.end(), [&](uint64_t number) { return number < blocks; }),
                "a chosen block is not in the grid");
        blocks = chosen.empty() ? blocks : chosen.size();
    }
    for (const SharedVariable& variable : code.shared) {
        const uint64_t size = variable.size != 0 ? variable.size : launch.shared_bytes;
        shared_bytes = std::max(shared_bytes, variable.offset + size);
    }
}

Execution execute(Device& device, const Program& program, const Launch& launch) {
    const auto is_legal = [](uint32_t size) { return size != 0 && size <= kMostThreads; };
    require(std::all_of(launch.block.begin(), launch.block.end(), is_legal) && volume(launch.block) <= kMostThreads,
            "a block has 1 to 1,024 threads");
    require(volume(launch.grid) != 0, "the grid is empty");
    const DefaultFloatingPoint floating_point;
    Execution execution;
    Grid grid(device, program, launch);
    grid.workspace = launch.is_cooperative ? device.memory.allocate(kWorkspaceBytes, Placement::kZeroed) : 0;
    try {
        Scheduler(grid, execution).run();
    } catch (Halt& halt) {
        execution.ending = halt.ending;
        execution.ended_at = halt.actor;
        execution.reason = std::move(halt.reason);
    } catch (const SparseMemoryFull& error) {
        execution.ending = Ending::kStopped;
        execution.reason = error.what();
    } catch (const std::bad_alloc&) {
        execution.ending = Ending::kUnsupported;
        execution.reason = "a launch that needs more memory than this machine has left";
    }
    device.memory.free(grid.workspace);
    device.clock += grid.steps;
    execution.steps = grid.steps;
    grid.log.finish(execution);
    if (grid.controls) {
        grid.controls->finish(execution);
    }
    name_limits(grid, execution);
    return execution;
}

}  // namespace ptxlint
