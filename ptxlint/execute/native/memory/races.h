// Compares each access with the earlier ones to its word, and remembers it for the later ones.
//
// Two accesses race if they overlap, one changes the memory, at most one is atomic or volatile, and nothing orders
// them. A word cannot keep every access. It keeps the last plain write, and of the others the oldest that is still
// unordered, so a race can be missed, and none is made up.
#pragma once

#include <cstdint>

#include "areas.h"
#include "history.h"

namespace ptxlint {

// One lane's access.
struct Touch {
    unsigned lane = 0;
    uint64_t address = 0;
    const uint8_t* old_bytes = nullptr;
    const uint8_t* new_bytes = nullptr;
};

// For the lanes of one instruction.
class RaceCheck {
public:
    RaceCheck(const Step& step, Action action, unsigned size)
        : step_(step),
          warp_(*step.warp),
          block_(*warp_.block),
          grid_(*warp_.grid),
          action_(action),
          size_(size),
          time_(grid_.clock.now()),
          instruction_(grid_.log.access_number(step.pc)),
          is_on_(instruction_ < Stamp::kMostInstructions && !grid_.clock.has_run_out()) {}

    void stamp_as_in_flight() { time_ = kInFlight; }

    // `kind` is a stamp's. A store of the value that is there is a read, with `is_repeat`.
    void check(const Area& area, const Touch& touch, unsigned kind, bool is_repeat = false) {
        if (!is_on_ || (area.space != Space::kShared && area.space != Space::kGlobal)) {
            return;
        }
        // Adopted memory need not start at a word.
        const uint64_t offset = area.offset_of(touch.address) + (area.allocation != nullptr ? area.address % 4 : 0);
        const unsigned bytes = size_ >= kWordBytes ? 15U : ((1U << size_) - 1) << (offset % kWordBytes);
        const Stamp stamp(is_repeat ? grid_.clock.now() : time_, instruction_, warp_.thread(touch.lane), bytes, kind);
        for (uint64_t word = offset / kWordBytes; word <= (offset + size_ - 1) / kWordBytes; ++word) {
            const Stamp rival = area.space == Space::kShared ? meet_shared(word, stamp, is_repeat)
                                                             : meet_global(*area.allocation, word, stamp, is_repeat);
            if (rival.time() != 0) {
                report(area, touch, rival);
            }
        }
    }

private:
    [[nodiscard]] bool is_ordered(Stamp earlier, Stamp stamp) const {
        return grid_.clock.orders(earlier.time(), earlier.thread(), block_.order, warp_.order, stamp.thread());
    }

    // Sets `rival` if the two race.
    void compare(Stamp& earlier, Stamp stamp, bool is_repeat, Stamp& rival) const {
        if (!earlier.conflicts_with(stamp) || is_ordered(earlier, stamp)) {
            return;
        }
        if (is_repeat) {
            // Several threads store one value, so each may go on to read it.
            earlier.make_a_read();
        } else if (rival.time() == 0) {
            rival = earlier;
        }
    }

    // Puts a read or an atomic in `place` if nothing is lost by that.
    bool replaces(Stamp& place, Stamp stamp) const {
        if (place.is_like(stamp)) {
            place.add_bytes(stamp);
        } else if (place.time() == 0 || (place.kind() == stamp.kind() && is_ordered(place, stamp))) {
            place = stamp;
        } else {
            return false;
        }
        return true;
    }

    static void overwrite(Stamp& first, Stamp stamp) {
        if (first.is_like(stamp)) {
            first.add_bytes(stamp);
        } else {
            first = stamp;
        }
    }

    static void forget_if_covered(Stamp& earlier, Stamp write) {
        if ((earlier.bytes() & ~write.bytes()) == 0) {
            earlier = Stamp();
        }
    }

    Stamp meet_shared(uint64_t word, Stamp stamp, bool is_repeat) {
        SharedStamps& stamps = block_.shared_stamps[word];
        Stamp rival;
        for (Stamp& earlier : stamps) {
            if (earlier.time() < block_.order.started) {
                earlier = Stamp();
            }
            compare(earlier, stamp, is_repeat, rival);
        }
        if (stamp.kind() == Stamp::kWrites) {
            overwrite(stamps[0], stamp);
            forget_if_covered(stamps[1], stamp);
            forget_if_covered(stamps[2], stamp);
        } else if (stamps[1].time() < block_.order.synced) {
            stamps[1] = stamp;
        } else if (!replaces(stamps[1], stamp)) {
            stamps[2] = stamp;
        }
        return rival;
    }

    Stamp meet_global(Allocation& allocation, uint64_t word, Stamp stamp, bool is_repeat) {
        History::Entry& entry = grid_.histories.of(allocation).entry(word);
        if (entry.first == nullptr) {
            entry.first = grid_.histories.first_page();
        }
        const uint64_t at = word % History::kPageWords;
        Stamp& first = (*entry.first)[at];
        Stamp rival;
        compare(first, stamp, is_repeat, rival);
        if (entry.second != nullptr) {
            compare((*entry.second)[at], stamp, is_repeat, rival);
        }
        if (stamp.kind() == Stamp::kWrites) {
            overwrite(first, stamp);
            if (entry.second != nullptr) {
                forget_if_covered((*entry.second)[at], stamp);
            }
        } else if (!replaces(first, stamp) && first.kind() != stamp.kind() && !stands_for(first, stamp)) {
            keep_as_second(entry, at, stamp);
        }
        return rival;
    }

    // Whatever races with `stamp` races with the same thread's write too, if nothing has synchronised in between.
    [[nodiscard]] bool stands_for(Stamp write, Stamp stamp) const {
        return write.kind() == Stamp::kWrites && write.thread() == stamp.thread() &&
               write.time() >= std::max(warp_.order.any_sync, block_.order.resumed);
    }

    void keep_as_second(History::Entry& entry, uint64_t at, Stamp stamp);
    void report(const Area& area, const Touch& touch, Stamp rival);

    const Step& step_;
    Warp& warp_;
    Block& block_;
    Grid& grid_;
    Action action_;
    unsigned size_;
    Time time_;
    uint32_t instruction_;
    bool is_on_;
    uint64_t reported_at_ = kWarpSize;  // the lane, so that a wide access counts once
};

}  // namespace ptxlint
