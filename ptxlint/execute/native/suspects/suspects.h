// Follows suspect values through one block, to learn whether a thread makes any use of them.
//
// A value is suspect if a load took it from unwritten memory or from outside its array, or if an approximate
// instruction got it wrong. Much correct code makes such values and drops them: idle threads sum a tile's unused part,
// and compilers run a load or a `__powf` ahead of its condition. So each suspect carries a mark through registers,
// shuffles, shared memory and the stack, lane by lane, and its fault learns of its `Use` when it reaches global memory.
//
// In doubt a mark is dropped, so a use can be missed. A block that has no suspect pays one test for each instruction.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "../faults.h"
#include "../step.h"
#include "roles.h"

namespace ptxlint {

class Suspects {
public:
    // Called before each instruction, while `is_active`. `lanes` includes those whose guard is false.
    void follow(const Step& step, Mask lanes);
    [[nodiscard]] bool is_active() const { return is_active_; }
    // For a new block.
    void clear();

    // Each is for the instruction that is running, whose fault is at `position` in the log.
    // Bit n of `bytes` is set if byte n of what `lane` reads at `address` is suspect.
    void add_loaded(const Step& step, unsigned lane, size_t position, Space space, uint64_t address, uint32_t bytes);
    void add_bad_access(const Step& step, unsigned lane, size_t position);
    void add_computed(const Step& step, unsigned lane, size_t position, const Inaccuracy& inaccuracy);

private:
    enum class State : uint8_t { kNone, kCopied, kMasked, kComputed };

    struct Mark {
        uint32_t witness : 30;
        uint32_t state : 2;

        explicit operator bool() const { return state != 0; }
        [[nodiscard]] bool is(State wanted) const { return state == static_cast<uint32_t>(wanted); }
        [[nodiscard]] Mark as(State next) const { return *this ? Mark{witness, static_cast<uint32_t>(next)} : *this; }
    };

    // Where one suspect began.
    struct Witness {
        size_t position = 0;
        uint32_t thread = 0;
        Space space = Space::kGeneric;
        uint64_t address = 0;
        Inaccuracy inaccuracy;
    };

    struct Register {
        Mask lanes = 0;
        std::array<Mark, kWarpSize> marks{};
    };

    // What a lane computes under a branch on a suspect is suspect too.
    struct Control {
        Mark mark{};
        uint32_t end = 0;
        uint32_t depth = 0;
    };

    struct WarpMarks {
        std::vector<Register> registers;
        std::array<std::vector<Mark>, kWarpSize> stacks;
        Mask controlled = 0;
        std::array<Control, kWarpSize> controls;
    };

    struct Unwritten {
        uint32_t* word = nullptr;
        uint32_t bits = 0;
    };

    // marks.cpp
    Mark new_mark(const Step& step, const Witness& witness);
    [[nodiscard]] Mask marked_lanes(const Step& step, uint32_t slot) const;
    [[nodiscard]] Mark mark_of(const Step& step, uint32_t slot, unsigned lane) const;
    void set_mark(const Step& step, uint32_t slot, unsigned lane, Mark mark);
    void clear_results(const Step& step);
    void mark_results(const Step& step, unsigned lane, Mark mark);
    [[nodiscard]] Fault& fault_of(const Step& step, Mark mark) const;
    void confirm(const Step& step, Mark mark, Use use);

    // flow.cpp
    void follow_guard(const Step& step, Mask lanes);
    void follow_control(const Step& step);
    void follow_arithmetic(const Step& step, const Roles::Description& description);
    void follow_collective(const Step& step, Role role);
    [[nodiscard]] Mark first_among(const Step& step, unsigned lane, unsigned first, unsigned end) const;
    [[nodiscard]] Mark result_of(const Step& step, const Roles::Description& description, unsigned lane) const;

    // accesses.cpp
    Mark* cells(const Step& step, unsigned lane, Space space, uint64_t address, unsigned size);
    Mark* stack_cells(const Step& step, unsigned lane, uint64_t offset, unsigned size);
    void follow_load(const Step& step, const Roles::Description& description);
    void follow_store(const Step& step, const Roles::Description& description);
    void follow_update(const Step& step, const Roles::Description& description);
    void follow_copy(const Step& step);
    void follow_frame_copy(const Step& step);
    void store_in_global_memory(const Step& step, const Roles::Description& description, unsigned lane, unsigned items);

    bool is_active_ = false;
    bool has_marks_in_memory_ = false;
    Roles roles_;
    std::vector<Witness> witnesses_;
    std::vector<size_t> open_faults_;  // those of the witnesses that are not yet known to reach a result
    std::vector<WarpMarks> warps_;
    std::vector<Mark> shared_;
    std::vector<Unwritten> copied_;  // global bytes that the last instruction filled with unwritten ones
    Mask awaiting_power_ = 0;  // the lanes whose next result is the NaN that `watch.pow` foresaw
    std::array<Mark, kWarpSize> powers_{};
};

}  // namespace ptxlint
