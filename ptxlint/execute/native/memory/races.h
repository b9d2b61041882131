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

// For one instruction's lanes in one area.
class RaceCheck {
public:
    RaceCheck(const Step& step, const Batch& batch, Action action, unsigned size);

    void stamp_as_in_flight();
    [[nodiscard]] bool has_found_any() const { return has_found_any_; }

    void check_reads(Mask lanes, bool is_ordered);
    // Before `stored` is put in place. A store or an atomic that changes nothing counts as a read.
    void check_store(unsigned lane, const uint8_t* stored, bool changes, bool is_ordered);

private:
    // One lane's access.
    struct Touch {
        unsigned lane;
        Stamp stamp;
        const uint8_t* stored;
        bool is_repeat;  // a store of the value that is there
    };

    [[nodiscard]] Stamp stamp_of(unsigned lane, Time time, unsigned kind) const;
    [[nodiscard]] uint64_t first_word(unsigned lane) const { return (batch_.offsets[lane] + skew_) / kWordBytes; }
    [[nodiscard]] bool is_ordered(Stamp earlier, Stamp stamp) const;

    [[nodiscard]] size_t variable() const { return batch_.area.variable - grid_.code.shared.data(); }
    void defer_reads(Mask lanes);
    // Each gives the lanes that need the whole check, having dealt with the commonest cases.
    Mask pass_shared_reads(Mask lanes);
    Mask pass_global_reads(Mask lanes);
    bool pass_write(unsigned lane, Stamp stamp);

    void check(const Touch& touch);
    void compare(Stamp& earlier, const Touch& touch, Stamp& rival) const;
    bool replaces(Stamp& place, Stamp stamp) const;
    [[nodiscard]] bool stands_for(Stamp write, Stamp stamp) const;
    void meet_shared(uint64_t word, const Touch& touch, Stamp& rival);
    void meet_global(uint64_t word, const Touch& touch, Stamp& rival);
    void keep_as_second(History::Entry& entry, uint64_t at, Stamp stamp);
    void report(const Touch& touch, Stamp rival);

    const Step& step_;
    const Batch& batch_;
    Warp& warp_;
    Block& block_;
    Grid& grid_;
    Action action_;
    unsigned size_;
    unsigned words_;
    unsigned low_bytes_;  // a bit for each byte of a word that an access at its start takes
    uint64_t skew_ = 0;  // adopted memory need not start at a word
    Time write_time_;
    uint32_t instruction_ = 0;
    History* history_ = nullptr;
    bool is_on_;
    bool has_found_any_ = false;
};

}  // namespace ptxlint
