// How marks pass from an instruction's operands to its results.
#include <cmath>
#include <utility>

#include "../machine/state.h"
#include "../memory/written.h"
#include "../operations/shuffles.h"
#include "suspects.h"

namespace ptxlint {

void Suspects::follow(const Step& step, Mask lanes) {
    for (const Unwritten& copy : copied_) {
        *copy.word &= ~copy.bits;
    }
    copied_.clear();
    if (open_faults_.empty()) {
        clear();
        return;
    }
    const Instruction& instruction = instruction_of(step);
    const Roles::Description& description = roles_.of(step.warp->grid->code, instruction);
    if (instruction.is_guarded) {
        follow_guard(step, lanes);
    }
    switch (description.role) {
        case Role::kLoads:
            follow_load(step, description);
            break;
        case Role::kStores:
            return follow_store(step, description);
        case Role::kUpdates:
            follow_update(step, description);
            break;
        case Role::kCopiesMemory:
            return follow_copy(step);
        case Role::kCopiesFrame:
            return follow_frame_copy(step);
        case Role::kShuffles:
        case Role::kReduces:
            follow_collective(step, description.role);
            break;
        default:
            follow_arithmetic(step, description);
    }
    follow_control(step);
    each_lane(std::exchange(awaiting_power_, 0), [&](unsigned lane) { mark_results(step, lane, powers_[lane]); });
}

// A branch that only chooses between registers is no use yet, so that an idle thread may run `sqrtf` on garbage.
void Suspects::follow_guard(const Step& step, Mask lanes) {
    const Code& code = step.warp->grid->code;
    const uint32_t guard = instruction_of(step).guard;
    WarpMarks& warp = warps_[step.warp->number];
    each_lane(lanes & marked_lanes(step, guard), [&](unsigned lane) {
        const Mark mark = mark_of(step, guard, lane).as(State::kComputed);
        const Span& span = roles_.decided_by(code, step.pc);
        if (span.has_effect) {
            return confirm(step, mark, Use::kResult);
        }
        const uint32_t depth = step.warp->frame.depth;
        Control& control = warp.controls[lane];
        if (has_lane(warp.controlled, lane) && control.depth == depth && span.end <= control.end) {
            return;
        }
        warp.controlled |= lane_bit(lane);
        control = {mark, span.end, depth};
        // The side that is not taken would have written these.
        for (uint32_t pc = span.start; pc < span.end; ++pc) {
            const Instruction& decided = code.instructions[pc];
            for (unsigned result = 0; result < decided.results; ++result) {
                set_mark(step, code.slots[decided.first_slot + result], lane, mark);
            }
        }
    });
}

void Suspects::follow_control(const Step& step) {
    WarpMarks& warp = warps_[step.warp->number];
    const uint32_t depth = step.warp->frame.depth;
    each_lane(step.mask & warp.controlled, [&](unsigned lane) {
        const Control& control = warp.controls[lane];
        if (depth < control.depth || (depth == control.depth && step.pc >= control.end)) {
            warp.controlled &= ~lane_bit(lane);
        } else {
            mark_results(step, lane, control.mark);
        }
    });
}

void Suspects::follow_arithmetic(const Step& step, const Roles::Description& description) {
    const unsigned results = instruction_of(step).results;
    Mask marked = 0;
    for (unsigned slot = results; slot < description.slots; ++slot) {
        marked |= marked_lanes(step, step.slots[slot]);
    }
    marked &= results == 0 || description.role == Role::kDrops ? 0 : step.mask;
    std::array<Mark, kWarpSize> marks;
    each_lane(marked, [&](unsigned lane) { marks[lane] = result_of(step, description, lane); });
    clear_results(step);
    each_lane(marked, [&](unsigned lane) { mark_results(step, lane, marks[lane]); });
}

// One whose fault has nothing more to learn gives way to any other.
Suspects::Mark Suspects::first_among(const Step& step, unsigned lane, unsigned first, unsigned end) const {
    for (unsigned slot = first; slot < end; ++slot) {
        if (const Mark mark = mark_of(step, step.slots[slot], lane); mark && fault_of(step, mark).use != Use::kResult) {
            return mark;
        }
    }
    return {};
}

Suspects::Mark Suspects::result_of(const Step& step, const Roles::Description& description, unsigned lane) const {
    const unsigned first = instruction_of(step).results;
    const unsigned end = description.slots;
    const Mark mark = first_among(step, lane, first, end);
    const auto is_sound = [&](unsigned slot) { return slot < end && !mark_of(step, step.slots[slot], lane); };
    const auto either = [&](auto holds) {
        return (is_sound(first) && holds(step[first])) || (is_sound(first + 1) && holds(step[first + 1]));
    };
    const uint64_t width = description.item_bytes == 0 ? 1 : UINT64_MAX >> (64 - 8 * description.item_bytes);
    const auto is_zero = [&](const Lanes& operand) { return (operand.bits[lane] & width) == 0; };
    const auto is_infinite = [&](const Lanes& operand) { return std::isinf(operand.get<float>(lane)); };
    // Code that tests for a NaN or an infinity expects it.
    const bool may_be_expected = mark && std::holds_alternative<Inaccuracy>(fault_of(step, mark).detail);
    switch (description.role) {
        case Role::kCopies:
            return mark;
        case Role::kMasks:
            return either(is_zero) ? Mark{} : mark.as(mark.is(State::kCopied) ? State::kMasked : State::kComputed);
        case Role::kCombines:
            // A bit-field is written by masking what was there and adding the new bits.
            return mark.is(State::kMasked) ? Mark{} : mark.as(State::kComputed);
        case Role::kEither:
            return either([&](const Lanes& operand) { return !is_zero(operand); }) ? Mark{} : mark.as(State::kComputed);
        case Role::kMultiplies:
            return (either(is_zero) ? first_among(step, lane, first + 2, end) : mark).as(State::kComputed);
        case Role::kPacks:
            return either([](const Lanes& /*operand*/) { return true; }) ? Mark{} : mark;
        case Role::kSelects:
            if (first + 3 != end || !is_sound(first + 2)) {
                return mark.as(State::kComputed);
            }
            return mark_of(step, step.slots[step[first + 2].get<bool>(lane) ? first : first + 1], lane);
        case Role::kCompares:
            return may_be_expected && either(is_infinite) ? Mark{} : mark.as(State::kComputed);
        case Role::kClassifies:
            return may_be_expected ? Mark{} : mark.as(State::kComputed);
        default:
            return mark.as(State::kComputed);
    }
}

void Suspects::follow_collective(const Step& step, Role role) {
    const uint32_t operand = step.slots[role == Role::kShuffles ? 2 : 1];
    const Mask marked = marked_lanes(step, operand) & step.mask;
    std::array<Mark, kWarpSize> marks{};
    each_lane(marked == 0 ? 0 : step.mask, [&](unsigned lane) {
        const Mask sources = role == Role::kShuffles
                                 ? lane_bit(shuffle_source(static_cast<Shuffle>(step.mode), step, lane).value_or(lane))
                                 : step[2].get<Mask>(lane);
        if ((sources & marked) != 0) {
            const Mark mark = mark_of(step, operand, first_lane(sources & marked));
            marks[lane] = role == Role::kShuffles ? mark : mark.as(State::kComputed);
        }
    });
    clear_results(step);
    each_lane(marked == 0 ? 0 : step.mask, [&](unsigned lane) { set_mark(step, step.slots[0], lane, marks[lane]); });
}

}  // namespace ptxlint
