#include "interpreter.h"

#include "barriers.h"
#include "calls.h"
#include "controls.h"
#include "meetings.h"
#include "paths.h"

namespace ptxlint {

namespace {

constexpr uint64_t kTimeSlice = 1U << 15U;
// A loop gives way after 16 iterations that poll in vain, or 1,024 in which it changes memory too.
constexpr uint32_t kImpatienceOfIdleIteration = 64;
constexpr uint32_t kPatience = 1024;

uint64_t fingerprint(const Warp& warp, const Path& path) {
    const Lanes* registers = warp.registers.data() + path.frame.first_register;
    uint64_t hash = uint64_t{path.pc} << 32U | path.mask;
    for (uint32_t number = 0; number < warp.grid->code.functions[path.frame.function].registers; ++number) {
        uint64_t row = 0;
        each_lane(path.mask, [&](unsigned lane) { row = (row << 7U | row >> 57U) + 3 * registers[number].bits[lane]; });
        hash = (hash ^ hash >> 29U ^ row) * 0xbf58476d1ce4e5b9U;
    }
    return hash | 1U;
}

class Interpreter {
public:
    explicit Interpreter(Warp& warp)
        : warp_(warp),
          grid_(*warp.grid),
          code_(grid_.code),
          tallies_(grid_.log.tallies(warp.block->is_counted)),
          end_of_turn_(grid_.steps + kTimeSlice) {}

    bool take_turn() {
        end_waits(warp_, 0, [&](const Path& path) {
            return path.wait == Wait::kYielded || (path.wait == Wait::kStuck && path.changes != grid_.changes);
        });
        bool has_run = false;
        while (!warp_.paths.empty() && grid_.steps < end_of_turn_) {
            if (!run_next_path() && !arrive_at_barrier(warp_) && !meet_across_paths(warp_) && !break_meeting(warp_)) {
                break;
            }
            has_run = true;
        }
        return has_run;
    }

private:
    bool run_next_path() {
        auto next = warp_.paths.end();
        uint32_t limit = UINT32_MAX;
        for (auto path = warp_.paths.begin(); path != warp_.paths.end(); ++path) {
            if (path->wait != Wait::kNone) {
                continue;
            }
            if (next == warp_.paths.end() || path->frame.depth > next->frame.depth) {
                next = path;
                limit = UINT32_MAX;
            } else if (path->frame.depth == next->frame.depth) {
                limit = std::min(limit, std::max(path->pc, next->pc));
                next = path->pc < next->pc ? path : next;
            }
        }
        if (next == warp_.paths.end()) {
            return false;
        }
        const Path path = *next;
        warp_.paths.erase(next);
        run(path, limit);
        return true;
    }

    // Until the path splits or waits, or comes to `limit`, where other lanes are.
    void run(Path path, uint32_t limit) {
        warp_.frame = path.frame;
        Step step = step_of(warp_, path);
        const Instruction* instructions = code_.instructions.data();
        const uint32_t* slots = code_.slots.data();
        const unsigned lanes = count_lanes(path.mask);
        Suspects& suspects = warp_.block->suspects;
        const uint8_t* controlled = grid_.controls ? grid_.controls->marks() : nullptr;
        do {
            const Instruction& instruction = instructions[path.pc];
            ++grid_.steps;
            ++tallies_[path.pc].runs;
            tallies_[path.pc].lanes += lanes;
            step.pc = path.pc;
            step.mask = path.mask;
            step.mode = instruction.mode;
            step.slots = slots + instruction.first_slot;
            if (instruction.is_guarded) {
                const Lanes& guard = step.files[instruction.guard & 1U][instruction.guard >> 1U];
                step.mask &= guard.as_mask() ^ instruction.guard_flip;
            }
            if (suspects.is_active()) {
                suspects.follow(step, path.mask);
            }
            if (controlled != nullptr && controlled[path.pc] != 0 && grid_.controls->apply(step, path.mask)) {
                ++path.pc;
            } else if (instruction.flow == Flow::kNext) {
                if (step.mask != 0) {
                    instruction.run(step);
                }
                ++path.pc;
            } else if (instruction.flow == Flow::kBranch) {
                if (!branch(path, instruction, step.mask)) {
                    return;
                }
            } else if (step.mask == 0 || (instruction.flow == Flow::kMeeting && meet_at_once(step))) {
                count_exit(path, instruction, step.mask);
                ++path.pc;
            } else {
                leave(path, instruction, step);
                return;
            }
        } while (path.pc < limit);
        add_path(warp_, path);
    }

    // False if the lanes do not simply go on as `path`.
    bool branch(Path& path, const Instruction& instruction, Mask taken) {
        if (warp_.block->is_counted && instruction.is_guarded) {
            grid_.log.count_branch(path.pc, path.mask, taken);
        }
        if (taken == 0) {
            ++path.pc;
            return true;
        }
        const bool splits = taken != path.mask;
        const bool loops = instruction.target <= path.pc;
        if (splits) {
            add_path(warp_, {path.pc + 1, path.mask & ~taken, path.frame});
        }
        path.pc = instruction.target;
        path.mask = taken;
        const bool pauses = loops && pause_in_loop(path);
        if (splits || pauses) {
            add_path(warp_, path);
        }
        return !splits && !pauses;
    }

    // At the end of an iteration. True if other lanes or warps should have a turn.
    bool pause_in_loop(Path& path) {
        const bool yields = warp_.polls.addresses != 0 && is_spinning();
        if (!yields && grid_.steps < end_of_turn_) {
            return false;
        }
        const uint64_t now = path.changes == grid_.changes ? fingerprint(warp_, path) : 0;
        if (now != 0 && now == path.fingerprint) {
            path.wait = Wait::kStuck;
        } else if (yields) {
            path.wait = Wait::kYielded;
        }
        path.fingerprint = now;
        path.changes = grid_.changes;
        return true;
    }

    bool is_spinning() {
        Polls& polls = warp_.polls;
        const uint32_t growth = polls.changes == grid_.changes ? kImpatienceOfIdleIteration : 1;
        const uint32_t impatience = polls.addresses == polls.previous ? polls.impatience + growth : 0;
        const bool spins = impatience >= kPatience;
        warp_.block->polls_global_memory |= spins && polls.is_global;
        polls = {0, polls.addresses, grid_.changes, spins ? 0 : impatience, false};
        return spins;
    }

    // A guarded `ret` or `exit` is a branch too.
    void count_exit(const Path& path, const Instruction& instruction, Mask leaving) {
        const bool is_exit = instruction.flow == Flow::kExit || instruction.flow == Flow::kReturn;
        if (is_exit && instruction.is_guarded && warp_.block->is_counted) {
            grid_.log.count_branch(path.pc, path.mask, leaving);
        }
    }

    void leave(Path path, const Instruction& instruction, const Step& step) {
        count_exit(path, instruction, step.mask);
        add_path(warp_, {path.pc + 1, path.mask & ~step.mask, path.frame});
        path.mask = step.mask;
        switch (instruction.flow) {
            case Flow::kJumpTable:
                return jump_through_table(path, instruction, step);
            case Flow::kCall:
                return call(warp_, path);
            case Flow::kReturn:
                return return_from_call(warp_, path);
            case Flow::kExit:
                return exit_lanes(warp_, path.mask);
            case Flow::kBarrier:
                return wait_at_barrier(warp_, path);
            case Flow::kMeeting:
                path.wait = Wait::kMeeting;
                return add_path(warp_, path);
            default:
                step.give_up(("`" + code_.opcodes[instruction.form] + "`").c_str());
        }
    }

    // The slots after the index hold the targets, counted from the function's entry.
    void jump_through_table(const Path& path, const Instruction& instruction, const Step& step) {
        const Function& function = code_.functions[path.frame.function];
        const unsigned targets = code_.forms[instruction.form].slots() - 1;
        Mask first_way = 0;
        uint64_t first_target = 0;
        const auto jump = [&](uint64_t index, Mask lanes) {
            const uint64_t target = index < targets ? step[static_cast<unsigned>(index) + 1].bits[0] : UINT64_MAX;
            if (target >= function.end - function.entry) {
                throw Halt{Ending::kTrapped, actor_of(warp_, path.pc, first_lane(lanes)), "a jump past its table"};
            }
            if (first_way == 0 || target == first_target) {
                first_way |= lanes;
                first_target = target;
            }
            add_path(warp_, {function.entry + static_cast<uint32_t>(target), lanes, path.frame});
        };
        each_value(step[0], path.mask, jump, UINT32_MAX);
        if (warp_.block->is_counted) {
            grid_.log.count_branch(path.pc, path.mask, first_way);
        }
    }

    Warp& warp_;
    Grid& grid_;
    const Code& code_;
    Tally* tallies_;
    uint64_t end_of_turn_;
};

}  // namespace

bool take_turn(Warp& warp) { return Interpreter(warp).take_turn(); }

}  // namespace ptxlint
