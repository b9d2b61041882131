#include "deferred_reads.h"

namespace ptxlint {

void DeferredReads::stamp(Time synced, SharedStamps* stamps) {
    for (size_t number = 0; number < size_ && synced == synced_; ++number) {
        const Read& read = reads_[number];
        const unsigned low_bytes = (1U << std::min(read.size, kWordBytes)) - 1;
        for (Mask rest = read.lanes; rest != 0; rest &= rest - 1) {
            const unsigned lane = first_lane(rest);
            const uint32_t offset = read.offsets[lane];
            const Stamp stamp(read.time, read.instruction, read.first_thread + lane, low_bytes << offset % kWordBytes,
                              0);
            for (uint32_t word = offset / kWordBytes; word * kWordBytes < offset + read.size; ++word) {
                auto& [write, oldest, latest] = stamps[word];
                (oldest.time() < synced || oldest.thread() == stamp.thread() ? oldest : latest) = stamp;
            }
        }
    }
    size_ = 0;
    synced_ = synced;
}

}  // namespace ptxlint
