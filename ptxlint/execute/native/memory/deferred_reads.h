// Reads of shared memory that are not yet in its stamps.
//
// Most arrays are only read between two barriers. Such reads can race only with a write that comes before the next
// barrier, so they are merely listed, and are stamped if one does.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "history.h"

namespace ptxlint {

// Of one shared variable, in the block that is running.
class DeferredReads {
public:
    struct Read {
        Time time;
        uint32_t instruction;
        uint32_t first_thread;
        Mask lanes;
        unsigned size;
        std::array<uint32_t, kWarpSize> offsets;
    };

    // `synced` is the time of the block's last barrier, and `stamps` are those of all its shared memory.
    Read& add(Time synced, SharedStamps* stamps) {
        if (size_ == kMostReads || synced != synced_) {
            stamp(synced, stamps);
        }
        if (size_ == reads_.size()) {
            reads_.emplace_back();
        }
        return reads_[size_++];
    }

    // Empties the list.
    void stamp(Time synced, SharedStamps* stamps);

private:
    static constexpr size_t kMostReads = 1U << 14U;

    std::vector<Read> reads_;
    size_t size_ = 0;
    Time synced_ = 0;
};

}  // namespace ptxlint
