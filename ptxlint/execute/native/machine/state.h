// The state of one launch: its grid, the blocks that are resident, and their warps.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "../code.h"
#include "../executor.h"
#include "../memory/deferred_reads.h"
#include "../memory/history.h"
#include "../memory/order.h"
#include "../step.h"
#include "../suspects/suspects.h"
#include "log.h"

namespace ptxlint {

struct Block;
class Controls;
struct Grid;

// Each lane has its own column of the registers and its own stack, so lanes may be in different frames.
struct Frame {
    uint32_t function = 0;
    uint32_t depth = 0;
    uint32_t first_register = 0;
    uint32_t stack_base = 0;

    bool operator==(const Frame& other) const {
        return function == other.function && depth == other.depth && first_register == other.first_register &&
               stack_base == other.stack_base;
    }
};

enum class Wait : uint8_t {
    kNone,
    kMeeting,  // for other lanes, at a collective instruction
    kWarpAtBarrier,  // for the rest of its warp
    kBarrier,  // for other warps
    kYielded,  // for the warp's next turn
    kStuck,  // for memory to change, since its loop gives the same state again and again
};

// Lanes of one warp that run together.
struct Path {
    uint32_t pc = 0;
    Mask mask = 0;
    Frame frame;
    Wait wait = Wait::kNone;
    uint32_t barrier = 0;
    uint64_t fingerprint = 0;  // of its registers when it last paused in a loop, or 0
    uint64_t changes = 0;  // the grid's at that time
};

struct Return {
    uint32_t pc = 0;
    Frame frame;
};

// Tells a loop that waits for another thread: each iteration polls the same addresses.
struct Polls {
    uint64_t addresses = 0;  // their sum in this iteration, or 0
    uint64_t previous = 0;
    uint64_t changes = 0;
    uint32_t impatience = 0;
    bool is_global = false;

    void add(uint64_t address, bool is_in_global_memory) {
        addresses += address;
        is_global |= is_in_global_memory;
    }
};

// The latest operands with which one instruction wrapped, in each lane.
struct WrapsAt {
    uint32_t site = 0;
    Mask lanes = 0;
    std::array<Wrap, kWarpSize> latest;
};

// An asynchronous copy that some lanes have not waited for.
struct PendingCopy {
    Mask lanes = 0;
    unsigned size = 0;
    std::array<uint32_t, kWarpSize> offsets{};  // in shared memory
    std::array<uint32_t, kWarpSize> groups{};
};

struct Warp {
    Grid* grid = nullptr;
    Block* block = nullptr;
    uint32_t number = 0;
    Mask live = 0;  // the lanes that have not exited
    std::vector<Path> paths;  // all but the one that is running
    Frame frame;  // of that one
    std::vector<Lanes> registers;
    std::vector<uint8_t> stacks;
    uint32_t stack_bytes = 0;  // of each lane
    std::array<std::vector<Return>, kWarpSize> returns;
    Mask carry = 0;
    WarpOrder order;
    Polls polls;
    std::vector<WrapsAt> wraps;
    std::vector<PendingCopy> copies;
    std::array<uint32_t, kWarpSize> committed_groups{};
    std::vector<std::array<uint32_t, kWarpSize>> iterations;  // of each loop that the controls bound

    [[nodiscard]] uint32_t thread(unsigned lane) const { return number * kWarpSize + lane; }
    [[nodiscard]] uint8_t* stack(unsigned lane) { return stacks.data() + size_t{lane} * stack_bytes; }
};

struct Barrier {
    Mask arrived = 0;  // a bit for each warp
    uint32_t arrivals = 0;  // in threads, 32 for each warp
    uint32_t expected = 0;  // 0 for the whole block
    uint32_t voters = 0;
    uint32_t votes = 0;
    Times known{};
    Time acquired = 0;
};

constexpr uint32_t kNamedBarriers = 16;
constexpr uint32_t kGridBarrier = kNamedBarriers;

struct Block {
    Extent index{};
    bool is_counted = false;
    bool polls_global_memory = false;
    Mask live_warps = 0;
    std::vector<Warp> warps;
    std::array<Barrier, kNamedBarriers + 1> barriers;
    std::vector<uint8_t> shared;
    std::vector<uint32_t> shared_written;
    std::vector<uint64_t> shared_written_bytes;  // for each variable, how many of its first bytes are known to be
    std::vector<SharedStamps> shared_stamps;  // an earlier block's are older than `order.synced`
    std::vector<Time> shared_stored_at;  // for each variable; kInFlight once a copy has gone to it
    BlockOrder order;
    Suspects suspects;
};

struct Grid {
    Grid(Device& device, const Program& program, const Launch& launch);

    Device& device;
    const Program& program;
    Code& code;
    const Launch& launch;
    std::string parameters;
    std::shared_ptr<Controls> controls;  // null for a program's own launch
    uint64_t blocks = 0;  // that are run
    uint32_t threads = 0;  // of a block
    uint64_t shared_bytes = 0;
    uint64_t workspace = 0;  // through which cooperative groups synchronise the grid
    std::deque<std::unique_ptr<Block>> waiting;
    uint64_t blocks_at_barrier = 0;
    // Counts what could end a wait: stores that change memory, barriers, and readings of the time.
    uint64_t changes = 1;
    uint64_t steps = 0;
    Clock clock;
    Histories histories;
    std::vector<DeferredReads> deferred_reads;  // for each shared variable
    Log log;
};

// Thrown to end the launch.
struct Halt {
    Ending ending;
    Actor actor;
    std::string reason;
};

inline Actor actor_of(const Warp& warp, uint32_t pc, unsigned lane) {
    return {warp.grid->code.instructions[pc].site, warp.block->order.number, warp.thread(lane)};
}

// A step for the instruction at which `path` stands.
inline Step step_of(Warp& warp, const Path& path) {
    Code& code = warp.grid->code;
    Step step;
    step.warp = &warp;
    step.pc = path.pc;
    step.mask = path.mask;
    step.mode = code.instructions[path.pc].mode;
    step.slots = code.slots.data() + code.instructions[path.pc].first_slot;
    step.files = {warp.registers.data() + path.frame.first_register, code.constants.data()};
    return step;
}

inline const Instruction& instruction_of(const Step& step) { return step.warp->grid->code.instructions[step.pc]; }

}  // namespace ptxlint
