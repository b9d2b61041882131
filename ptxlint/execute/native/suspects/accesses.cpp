// How marks pass through shared memory and the stack, and end in global memory.
#include <algorithm>

#include "../machine/state.h"
#include "../memory/areas.h"
#include "../memory/written.h"
#include "suspects.h"

namespace ptxlint {

namespace {

uint64_t address_at(const Step& step, unsigned slot, unsigned lane) {
    return step[slot].bits[lane] + step[slot + 1].bits[lane];
}

}  // namespace

// One mark for each byte. Null unless the bytes are in shared memory or on the stack.
Suspects::Mark* Suspects::cells(const Step& step, unsigned lane, Space space, uint64_t address, unsigned size) {
    if (space == Space::kGlobal || space == Space::kConst) {
        return nullptr;
    }
    address &= address_bits(space);
    const Area area = area_near(*step.warp, space, address);
    if (!area.holds(address, size) || (area.space != Space::kShared && area.space != Space::kLocal)) {
        return nullptr;
    }
    if (area.space == Space::kLocal) {
        return stack_cells(step, lane, area.offset_of(address), size);
    }
    has_marks_in_memory_ = true;
    shared_.resize(step.warp->block->shared.size());
    return &shared_[area.offset_of(address)];
}

Suspects::Mark* Suspects::stack_cells(const Step& step, unsigned lane, uint64_t offset, unsigned size) {
    if (offset + size > step.warp->stack_bytes) {
        return nullptr;
    }
    has_marks_in_memory_ = true;
    std::vector<Mark>& stack = warps_[step.warp->number].stacks[lane];
    stack.resize(step.warp->stack_bytes);
    return stack.data() + offset;
}

// What a thread loads from a suspect address is suspect.
void Suspects::follow_load(const Step& step, const Roles::Description& description) {
    const unsigned items = instruction_of(step).results;
    const unsigned size = description.item_bytes;
    const bool may_be_marked = has_marks_in_memory_ && description.space != Space::kGlobal;
    const Mask lanes = step.mask & (may_be_marked ? kAllLanes : marked_lanes(step, step.slots[items]));
    if (lanes == 0) {
        return clear_results(step);
    }
    each_lane(step.mask, [&](unsigned lane) {
        const Mark by_address = mark_of(step, step.slots[items], lane).as(State::kComputed);
        const uint64_t address = address_at(step, items, lane);
        const Mark* marks = may_be_marked ? cells(step, lane, description.space, address, items * size) : nullptr;
        for (unsigned item = 0; item < items; ++item) {
            const Mark* own = marks == nullptr ? nullptr : marks + size_t{item} * size;
            const bool is_marked =
                own != nullptr && std::all_of(own, own + size, [](Mark mark) { return static_cast<bool>(mark); });
            set_mark(step, step.slots[item], lane, is_marked ? *own : by_address);
        }
    });
}

void Suspects::follow_store(const Step& step, const Roles::Description& description) {
    const unsigned items = step.warp->grid->code.forms[instruction_of(step).form].sizes()[1];
    const unsigned size = description.item_bytes;
    Mask marked = 0;
    for (unsigned slot = 0; slot < 2 + items; ++slot) {
        marked |= marked_lanes(step, step.slots[slot]);
    }
    const bool may_unmark = has_marks_in_memory_ && description.space != Space::kGlobal;
    each_lane(step.mask & (may_unmark ? kAllLanes : marked), [&](unsigned lane) {
        const Mark by_address = mark_of(step, step.slots[0], lane).as(State::kComputed);
        Mark* marks = cells(step, lane, description.space, address_at(step, 0, lane), items * size);
        if (marks == nullptr) {
            confirm(step, by_address, Use::kResult);
            return store_in_global_memory(step, description, lane, items);
        }
        for (unsigned item = 0; item < items; ++item) {
            const Mark own = mark_of(step, step.slots[2 + item], lane);
            std::fill_n(marks + size_t{item} * size, size, own ? own : by_address);
        }
    });
}

// Unwritten bytes stay so where they are copied to. Beside written ones in one store, they are a struct's padding.
void Suspects::store_in_global_memory(const Step& step, const Roles::Description& description, unsigned lane,
                                      unsigned items) {
    const auto is_marked = [&](uint32_t slot) { return has_lane(marked_lanes(step, slot), lane); };
    const bool is_whole = std::all_of(step.slots + 2, step.slots + 2 + items, is_marked);
    for (unsigned item = 0; item < items; ++item) {
        const Mark mark = mark_of(step, step.slots[2 + item], lane);
        const auto* read = mark ? std::get_if<UnwrittenRead>(&fault_of(step, mark).detail) : nullptr;
        if (read == nullptr || mark.is(State::kComputed)) {
            confirm(step, mark, Use::kResult);
            continue;
        }
        const unsigned size = description.item_bytes;
        const uint64_t address = address_at(step, 0, lane) + uint64_t{item} * size;
        const Area area = area_near(*step.warp, description.space, address);
        if (read->space == Space::kGlobal && area.allocation != nullptr && area.written != nullptr &&
            area.holds(address, size)) {
            const uint64_t offset = area.offset_of(address);
            copied_.push_back({area.written + offset / 32, bits_of_access(offset, size)});
        }
        confirm(step, mark, is_whole ? Use::kCopy : Use::kNone);
    }
}

void Suspects::follow_update(const Step& step, const Roles::Description& description) {
    const unsigned first = instruction_of(step).results;
    const unsigned size = description.item_bytes;
    each_lane(step.mask, [&](unsigned lane) {
        const Mark given = first_among(step, lane, first, description.slots).as(State::kComputed);
        const bool needs_cells = given || has_marks_in_memory_;
        Mark* marks = needs_cells ? cells(step, lane, description.space, address_at(step, first, lane), size) : nullptr;
        mark_results(step, lane, marks != nullptr ? *marks : Mark{});
        if (marks == nullptr) {
            confirm(step, given, Use::kResult);
        } else if (given || step.warp->grid->code.forms[instruction_of(step).form].has("exch")) {
            std::fill_n(marks, size, given);
        }
    });
}

// The copy's own fault, if it has one, marks the bytes again.
void Suspects::follow_copy(const Step& step) {
    const auto size = step[4].get<uint32_t>(0);
    each_lane(has_marks_in_memory_ ? step.mask : 0, [&](unsigned lane) {
        if (Mark* marks = cells(step, lane, Space::kShared, address_at(step, 0, lane), size)) {
            std::fill_n(marks, size, Mark{});
        }
    });
}

void Suspects::follow_frame_copy(const Step& step) {
    const uint64_t base = step.warp->frame.stack_base;
    const auto size = step[2].get<uint32_t>(0);
    each_lane(has_marks_in_memory_ ? step.mask : 0, [&](unsigned lane) {
        Mark* to = stack_cells(step, lane, base + step[0].get<uint32_t>(0), size);
        const Mark* from = stack_cells(step, lane, base + step[1].get<uint32_t>(0), size);
        if (to != nullptr && from != nullptr) {
            std::memmove(to, from, size * sizeof(Mark));
        }
    });
}

}  // namespace ptxlint
