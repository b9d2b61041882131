#include "races.h"

#include <algorithm>
#include <cstring>

namespace ptxlint {

namespace {

Action action_of(const Form& form, Space space) {
    const std::string& name = form.name();
    if (name == "atom" || name == "red") {
        return Action::kUpdate;
    }
    const bool writes =
        name == "st" || name == "stmatrix" || form.has("store") || (name == "cp" && space == Space::kShared);
    return writes ? Action::kWrite : Action::kRead;
}

uint64_t leading_bits(const uint8_t* bytes, unsigned size) {
    uint64_t bits = 0;
    std::memcpy(&bits, bytes, std::min<size_t>(size, sizeof bits));
    return bits;
}

}  // namespace

void RaceCheck::keep_as_second(History::Entry& entry, uint64_t at, Stamp stamp) {
    if (entry.second == nullptr) {
        entry.second = grid_.histories.second_page();
    }
    if (entry.second != nullptr) {
        Stamp& second = (*entry.second)[at];
        if (!replaces(second, stamp) && second.kind() != stamp.kind()) {
            second = stamp;
        }
    }
}

void RaceCheck::report(const Area& area, const Touch& touch, Stamp rival) {
    if (reported_at_ == touch.lane) {
        return;
    }
    reported_at_ = touch.lane;
    const Instruction& earlier = grid_.code.instructions[grid_.log.pc_of_access(rival.instruction())];
    const uint64_t block = area.space == Space::kShared ? block_.order.number : grid_.clock.block_at(rival.time());
    Fault fault{actor_of(warp_, step_.pc, touch.lane), 1, Race()};
    auto& race = std::get<Race>(fault.detail);
    race.earlier = {earlier.site, block, rival.thread()};
    race.space = area.space;
    race.is_in_flight = rival.time() == kInFlight;
    if (grid_.log.add_again(fault)) {
        return;
    }
    race.action = action_;
    race.earlier_action = action_of(grid_.code.forms[earlier.form], area.space);
    race.size = size_;
    race.region = region_of(warp_, area, touch.address);
    race.old_bits = leading_bits(touch.old_bytes, size_);
    race.new_bits = leading_bits(touch.new_bytes, size_);
    grid_.log.add(std::move(fault));
}

}  // namespace ptxlint
