// Where marks begin, how registers hold them, and what their faults learn.
#include <algorithm>

#include "../machine/state.h"
#include "../memory/areas.h"
#include "../memory/written.h"
#include "suspects.h"

namespace ptxlint {

namespace {

// In one block. Later suspects are not followed.
constexpr size_t kMostWitnesses = 1U << 18U;

bool is_constant(uint32_t slot) { return (slot & 1U) != 0; }
size_t register_of(const Step& step, uint32_t slot) { return size_t{step.warp->frame.first_register} + (slot >> 1U); }

}  // namespace

void Suspects::clear() {
    if (witnesses_.empty()) {
        return;
    }
    for (WarpMarks& warp : warps_) {
        for (Register& marks : warp.registers) {
            marks.lanes = 0;
        }
        for (std::vector<Mark>& stack : warp.stacks) {
            stack.clear();
        }
        warp.controlled = 0;
    }
    witnesses_.clear();
    open_faults_.clear();
    shared_.clear();
    awaiting_power_ = 0;
    is_active_ = false;
    has_marks_in_memory_ = false;
}

Suspects::Mark Suspects::new_mark(const Step& step, const Witness& witness) {
    Log& log = step.warp->grid->log;
    if (log.at(witness.position).use == Use::kResult) {
        return {};
    }
    if (witnesses_.size() == kMostWitnesses) {
        log.has_unfollowed_suspects = true;
        return {};
    }
    if (std::find(open_faults_.begin(), open_faults_.end(), witness.position) == open_faults_.end()) {
        open_faults_.push_back(witness.position);
    }
    warps_.resize(step.warp->block->warps.size());
    witnesses_.push_back(witness);
    is_active_ = true;
    return {static_cast<uint32_t>(witnesses_.size() - 1), static_cast<uint32_t>(State::kCopied)};
}

void Suspects::add_loaded(const Step& step, unsigned lane, size_t position, Space space, uint64_t address,
                          uint32_t bytes) {
    const Instruction& instruction = instruction_of(step);
    const Roles::Description& description = roles_.of(step.warp->grid->code, instruction);
    const Witness witness{position, step.warp->thread(lane), space, address, {}};
    const unsigned size = description.item_bytes;
    if (description.role == Role::kLoads) {
        for (unsigned item = 0; item < instruction.results; ++item) {
            const uint32_t own = bits_of_access(uint64_t{item} * size, size);
            if ((bytes & own) == own) {
                Witness of_item = witness;
                of_item.address += uint64_t{item} * size;
                if (const Mark mark = new_mark(step, of_item)) {
                    set_mark(step, step.slots[item], lane, mark);
                }
            }
        }
    } else if (description.role == Role::kCopiesMemory) {
        const Mark mark = new_mark(step, witness);
        const auto copied = step[4].get<uint32_t>(0);
        Mark* marks =
            mark ? cells(step, lane, Space::kShared, step[0].bits[lane] + step[1].bits[lane], copied) : nullptr;
        for (unsigned at = 0; marks != nullptr && at < copied; ++at) {
            marks[at] = has_lane(bytes, at) ? mark : Mark{};
        }
    } else if (const Mark mark = description.role == Role::kUpdates ? new_mark(step, witness) : Mark{}) {
        mark_results(step, lane, mark);
        if (step.warp->grid->code.forms[instruction.form].has("exch")) {
            return;
        }
        if (Mark* marks = cells(step, lane, space, address, size)) {
            std::fill_n(marks, size, mark.as(State::kComputed));
        } else {
            confirm(step, mark, Use::kResult);
        }
    }
}

// Only a plain load can be harmless.
void Suspects::add_bad_access(const Step& step, unsigned lane, size_t position) {
    Grid& grid = *step.warp->grid;
    if (roles_.of(grid.code, instruction_of(step)).role != Role::kLoads) {
        grid.log.at(position).use = Use::kResult;
    } else if (const Mark mark = new_mark(step, {position, step.warp->thread(lane), Space::kGeneric, 0, {}})) {
        mark_results(step, lane, mark);
    }
}

void Suspects::add_computed(const Step& step, unsigned lane, size_t position, const Inaccuracy& inaccuracy) {
    const Mark mark = new_mark(step, {position, step.warp->thread(lane), Space::kGeneric, 0, inaccuracy});
    if (mark && instruction_of(step).results == 0) {
        awaiting_power_ |= lane_bit(lane);
        powers_[lane] = mark.as(State::kComputed);
    } else if (mark) {
        mark_results(step, lane, mark.as(State::kComputed));
    }
}

Mask Suspects::marked_lanes(const Step& step, uint32_t slot) const {
    const std::vector<Register>& registers = warps_[step.warp->number].registers;
    const size_t number = register_of(step, slot);
    return is_constant(slot) || number >= registers.size() ? 0 : registers[number].lanes;
}

Suspects::Mark Suspects::mark_of(const Step& step, uint32_t slot, unsigned lane) const {
    if (!has_lane(marked_lanes(step, slot), lane)) {
        return {};
    }
    return warps_[step.warp->number].registers[register_of(step, slot)].marks[lane];
}

void Suspects::set_mark(const Step& step, uint32_t slot, unsigned lane, Mark mark) {
    if (is_constant(slot) || (!mark && marked_lanes(step, slot) == 0)) {
        return;
    }
    std::vector<Register>& registers = warps_[step.warp->number].registers;
    registers.resize(std::max(registers.size(), register_of(step, slot) + 1));
    Register& own = registers[register_of(step, slot)];
    own.lanes = mark ? own.lanes | lane_bit(lane) : own.lanes & ~lane_bit(lane);
    own.marks[lane] = mark;
}

void Suspects::clear_results(const Step& step) {
    for (unsigned result = 0; result < instruction_of(step).results; ++result) {
        if (marked_lanes(step, step.slots[result]) != 0) {
            warps_[step.warp->number].registers[register_of(step, step.slots[result])].lanes &= ~step.mask;
        }
    }
}

void Suspects::mark_results(const Step& step, unsigned lane, Mark mark) {
    for (unsigned result = 0; result < instruction_of(step).results; ++result) {
        set_mark(step, step.slots[result], lane, mark);
    }
}

Fault& Suspects::fault_of(const Step& step, Mark mark) const {
    return step.warp->grid->log.at(witnesses_[mark.witness].position);
}

// The thread whose value was used becomes the fault's witness. A bad access keeps its own, which has the wraps.
void Suspects::confirm(const Step& step, Mark mark, Use use) {
    if (!mark || fault_of(step, mark).use >= use) {
        return;
    }
    const Witness& witness = witnesses_[mark.witness];
    Fault& fault = fault_of(step, mark);
    fault.use = use;
    if (use == Use::kResult) {
        open_faults_.erase(std::remove(open_faults_.begin(), open_faults_.end(), witness.position), open_faults_.end());
    }
    if (std::holds_alternative<BadAccess>(fault.detail)) {
        return;
    }
    Warp& warp = *step.warp;
    fault.actor = {fault.actor.site, warp.block->order.number, witness.thread};
    if (auto* read = std::get_if<UnwrittenRead>(&fault.detail)) {
        read->region = region_of(warp, area_near(warp, witness.space, witness.address), witness.address);
    } else {
        fault.detail = witness.inaccuracy;
    }
}

}  // namespace ptxlint
