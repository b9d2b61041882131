#include "races.h"

#include <algorithm>
#include <cstring>

#include "sparse.h"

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

void overwrite(Stamp& place, Stamp write) {
    if (place.is_like(write)) {
        place.add_bytes(write);
    } else {
        place = write;
    }
}

void forget_if_covered(Stamp& earlier, Stamp write) {
    if ((earlier.bytes() & ~write.bytes()) == 0) {
        earlier = Stamp();
    }
}

// Threads that store bytes or halves share a word. The write to its other bytes moves to a free place, if there is one.
void keep_neighbouring_write(SharedStamps& stamps, Stamp write, Time synced) {
    auto& [last, oldest, latest] = stamps;
    if ((last.bytes() & write.bytes()) != 0 || last.is_like(write) || last.time() < synced ||
        last.time() == kInFlight) {
        return;
    }
    if (oldest.time() < synced) {
        oldest = last;
    } else if (latest.time() < synced) {
        latest = last;
    }
}

// A thread that looks at what an atomic or a volatile load gave it, as with a ticket, knows that the atomics before
// it on that word are over. So its own access stands for them, and it may go on to reset the word with a plain store.
void forget_if_observed(Stamp& earlier, Stamp stamp, const Step& step) {
    if (earlier.kind() == (Stamp::kWrites | Stamp::kIsOrdered) && (stamp.kind() & Stamp::kIsOrdered) != 0 &&
        instruction_of(step).used_items != 0) {
        forget_if_covered(earlier, stamp);
    }
}

}  // namespace

RaceCheck::RaceCheck(const Step& step, const Batch& batch, Action action, unsigned size)
    : step_(step),
      batch_(batch),
      warp_(*step.warp),
      block_(*warp_.block),
      grid_(*warp_.grid),
      action_(action),
      size_(size),
      words_(std::max(size / kWordBytes, 1U)),
      low_bytes_((1U << std::min(size, kWordBytes)) - 1),
      write_time_(grid_.clock.now()),
      is_on_(batch.area.space == Space::kShared || batch.area.space == Space::kGlobal) {
    if (is_on_) {
        instruction_ = grid_.log.access_number(step.pc);
        is_on_ = instruction_ < Stamp::kMostInstructions && !grid_.clock.has_run_out();
    }
    if (is_on_ && batch.area.allocation != nullptr) {
        Allocation& allocation = *batch.area.allocation;
        history_ = &grid_.histories.of(allocation.sparse != nullptr ? allocation.sparse->store : allocation);
        skew_ = batch.area.address % kWordBytes;
    } else if (is_on_ && action != Action::kRead) {
        grid_.deferred_reads[variable()].stamp(block_.order.synced, block_.shared_stamps.data());
        block_.shared_stored_at[variable()] = std::max(block_.shared_stored_at[variable()], write_time_);
    }
}

void RaceCheck::stamp_as_in_flight() { block_.shared_stored_at[variable()] = write_time_ = kInFlight; }

inline Stamp RaceCheck::stamp_of(unsigned lane, Time time, unsigned kind) const {
    const unsigned bytes = low_bytes_ << ((batch_.offsets[lane] + skew_) % kWordBytes);
    return {time, instruction_, warp_.thread(lane), bytes, kind};
}

inline bool RaceCheck::is_ordered(Stamp earlier, Stamp stamp) const {
    return grid_.clock.orders(earlier.time(), earlier.thread(), block_.order, warp_.order, stamp.thread());
}

// Sets `rival` if the two race.
inline void RaceCheck::compare(Stamp& earlier, const Touch& touch, Stamp& rival) const {
    if (!earlier.conflicts_with(touch.stamp) || is_ordered(earlier, touch.stamp)) {
        return;
    }
    if (touch.is_repeat) {
        // Several threads store one value, so each may go on to read it.
        earlier.make_a_read();
    } else if (rival.time() == 0) {
        rival = earlier;
    }
}

// Puts a read or an atomic in `place` if nothing is lost by that.
inline bool RaceCheck::replaces(Stamp& place, Stamp stamp) const {
    if (place.is_like(stamp)) {
        place.add_bytes(stamp);
    } else if (place.time() == 0 || (place.kind() == stamp.kind() && is_ordered(place, stamp))) {
        place = stamp;
    } else {
        return false;
    }
    return true;
}

// Whatever races with `stamp` races with the same thread's write too, if nothing has synchronised in between.
inline bool RaceCheck::stands_for(Stamp write, Stamp stamp) const {
    return write.kind() == Stamp::kWrites && write.thread() == stamp.thread() &&
           write.time() >= std::max(warp_.order.any_sync, block_.order.resumed);
}

inline void RaceCheck::meet_shared(uint64_t word, const Touch& touch, Stamp& rival) {
    SharedStamps& stamps = block_.shared_stamps[word];
    const Time synced = block_.order.synced;
    for (Stamp& earlier : stamps) {
        if (earlier.time() >= synced) {
            compare(earlier, touch, rival);
            forget_if_observed(earlier, touch.stamp, step_);
        }
    }
    if (touch.stamp.kind() == Stamp::kWrites) {
        keep_neighbouring_write(stamps, touch.stamp, synced);
        overwrite(stamps[0], touch.stamp);
        forget_if_covered(stamps[1], touch.stamp);
        forget_if_covered(stamps[2], touch.stamp);
    } else if (stamps[1].time() < synced) {
        stamps[1] = touch.stamp;
    } else if (!replaces(stamps[1], touch.stamp)) {
        stamps[2] = touch.stamp;
    }
}

inline void RaceCheck::meet_global(uint64_t word, const Touch& touch, Stamp& rival) {
    History::Entry& entry = history_->entry(word);
    if (entry.first == nullptr) {
        entry.first = grid_.histories.first_page();
    }
    const Stamp stamp = touch.stamp;
    const uint64_t at = word % History::kPageWords;
    Stamp& first = (*entry.first)[at];
    compare(first, touch, rival);
    forget_if_observed(first, stamp, step_);
    if (entry.second != nullptr) {
        compare((*entry.second)[at], touch, rival);
        forget_if_observed((*entry.second)[at], stamp, step_);
    }
    if (stamp.kind() == Stamp::kWrites) {
        overwrite(first, stamp);
        if (entry.second != nullptr) {
            forget_if_covered((*entry.second)[at], stamp);
        }
    } else if (first.kind() == 0 && stamp.kind() == 0 && first.is_of_request(stamp) && first.bytes() == stamp.bytes()) {
        first = stamp;  // as in `pass_global_reads`
    } else if (!replaces(first, stamp) && first.kind() != stamp.kind() && !stands_for(first, stamp)) {
        keep_as_second(entry, at, stamp);
    }
}

inline void RaceCheck::check(const Touch& touch) {
    Stamp rival;
    for (uint64_t word = first_word(touch.lane), end = word + words_; word < end; ++word) {
        if (history_ != nullptr) {
            meet_global(word, touch, rival);
        } else {
            meet_shared(word, touch, rival);
        }
    }
    if (rival.time() != 0) {
        report(touch, rival);
    }
}

void RaceCheck::defer_reads(Mask lanes) {
    DeferredReads::Read& read = grid_.deferred_reads[variable()].add(block_.order.synced, block_.shared_stamps.data());
    read.time = grid_.clock.now();
    read.instruction = instruction_;
    read.first_thread = warp_.thread(0);
    read.lanes = lanes;
    read.size = size_;
    std::copy(batch_.offsets.begin(), batch_.offsets.end(), read.offsets.begin());
}

// Whatever wrote the word is behind a barrier or a sync of the whole warp, or is the thread itself.
Mask RaceCheck::pass_shared_reads(Mask lanes) {
    SharedStamps* all = block_.shared_stamps.data();
    const Time synced = block_.order.synced;
    const Time warp_synced = warp_.order.synced;
    const Time now = grid_.clock.now();
    const uint32_t first_thread = warp_.thread(0);
    const unsigned words = words_;
    Mask rest = 0;
    for (; lanes != 0; lanes &= lanes - 1) {
        const unsigned lane = first_lane(lanes);
        const auto is_behind = [&](Stamp earlier) {
            const uint32_t its_lane = earlier.thread() - first_thread;
            return earlier.time() < synced ||
                   (its_lane < kWarpSize && earlier.time() < (its_lane == lane ? kInFlight : warp_synced));
        };
        const Stamp stamp = stamp_of(lane, now, 0);
        SharedStamps* stamps = all + batch_.offsets[lane] / kWordBytes;
        for (const SharedStamps* end = stamps + words; stamps != end; ++stamps) {
            auto& [write, oldest, latest] = *stamps;
            if (!is_behind(write) || oldest.writes() || (latest.writes() && latest.time() >= synced)) {
                rest |= lane_bit(lane);
                break;
            }
            (is_behind(oldest) ? oldest : latest) = stamp;
        }
    }
    return rest;
}

// Nothing has written the word in this launch, or only the thread itself since it last synchronised.
Mask RaceCheck::pass_global_reads(Mask lanes) {
    const History& history = *history_;
    // An earlier block's read is kept, and so is one of this block's that no barrier or sync has put behind us.
    const Time kept_before = grid_.clock.is_any_published() ? 0 : block_.order.started;
    const Time resumed = block_.order.resumed;
    const Time synced = block_.order.synced;
    const Time kept_from = std::max({warp_.order.any_sync, synced, resumed});
    const Stamp first(grid_.clock.now(), instruction_, warp_.thread(0), low_bytes_, 0);
    const unsigned words = words_;
    Mask rest = 0;
    for (; lanes != 0; lanes &= lanes - 1) {
        const unsigned lane = first_lane(lanes);
        for (uint64_t word = batch_.offsets[lane] / kWordBytes, end = word + words; word < end; ++word) {
            const History::Entry& entry = history.entry(word);
            if (entry.first == nullptr || entry.second != nullptr) {
                rest |= lane_bit(lane);
                break;
            }
            Stamp& place = (*entry.first)[word % History::kPageWords];
            const Time time = place.time();
            const bool is_a_read = place.kind() == 0;
            if (is_a_read && time != 0 && time < kept_before) {
                continue;
            }
            const Stamp own = first.for_lane(lane, batch_.offsets[lane] % kWordBytes);
            // Lanes store from the lowest up, so of those that load one word, the last shows that an update is lost.
            if (is_a_read && (time == 0 || (time >= resumed && time < synced) || place.is_of_request(own))) {
                place = own;
            } else if (is_a_read ? time >= kept_before && time < kept_from : !stands_for(place, own)) {
                rest |= lane_bit(lane);
                break;
            }
        }
    }
    return rest;
}

void RaceCheck::check_reads(Mask lanes, bool is_ordered) {
    if (!is_on_) {
        return;
    }
    if (lanes == kAllLanes && batch_.is_broadcast && warp_.order.lanes.empty()) {
        // Whichever thread races with these reads races with one of the two.
        lanes = lane_bit(0) | lane_bit(kWarpSize - 1);
    }
    if (history_ == nullptr && !is_ordered && block_.shared_stored_at[variable()] < block_.order.synced) {
        defer_reads(lanes);
        return;
    }
    if (!is_ordered && skew_ == 0) {
        lanes = history_ != nullptr ? pass_global_reads(lanes) : pass_shared_reads(lanes);
    }
    for (; lanes != 0; lanes &= lanes - 1) {
        const unsigned lane = first_lane(lanes);
        check({lane, stamp_of(lane, grid_.clock.now(), is_ordered ? Stamp::kIsOrdered : 0), nullptr, false});
    }
}

// True if nothing that could race with a write has used the lane's word, which then takes the stamp.
inline bool RaceCheck::pass_write(unsigned lane, Stamp stamp) {
    const uint64_t word = first_word(lane);
    if (history_ == nullptr) {
        auto& [write, oldest, latest] = block_.shared_stamps[word];
        const bool is_fresh = std::max({write.time(), oldest.time(), latest.time()}) < block_.order.synced;
        write = is_fresh ? stamp : write;
        return is_fresh;
    }
    const History::Entry& entry = history_->entry(word);
    if (entry.first == nullptr || entry.second != nullptr) {
        return false;
    }
    Stamp& place = (*entry.first)[word % History::kPageWords];
    const bool is_own = place.time() == 0 || (place.thread() == stamp.thread() && place.time() >= block_.order.resumed);
    place = is_own ? stamp : place;
    return is_own;
}

void RaceCheck::check_store(unsigned lane, const uint8_t* stored, bool changes, bool is_ordered) {
    if (!is_on_) {
        return;
    }
    const unsigned kind = (changes ? Stamp::kWrites : 0) | (is_ordered ? Stamp::kIsOrdered : 0);
    const Stamp stamp = stamp_of(lane, changes ? write_time_ : grid_.clock.now(), kind);
    if (kind != Stamp::kWrites || size_ != kWordBytes || !pass_write(lane, stamp)) {
        check({lane, stamp, stored, !changes && action_ == Action::kWrite});
    }
}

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

void RaceCheck::report(const Touch& touch, Stamp rival) {
    has_found_any_ = true;
    const Area& area = batch_.area;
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
    race.region = region_of(warp_, area, batch_.address(touch.lane));
    race.old_bits = leading_bits(area.bytes(batch_.offsets[touch.lane], touch.lane), size_);
    race.new_bits = touch.stored != nullptr ? leading_bits(touch.stored, size_) : race.old_bits;
    grid_.log.add(std::move(fault));
}

}  // namespace ptxlint
