#include "elementwise.h"

namespace ptxlint {
namespace {

constexpr unsigned kGroup = 4;
using GroupMask = std::array<uint64_t, kGroup>;

// For each mask of four lanes, a word of ones or of zeros for each lane.
constexpr std::array<GroupMask, 1U << kGroup> group_masks() {
    std::array<GroupMask, 1U << kGroup> masks{};
    for (Mask mask = 0; mask < masks.size(); ++mask) {
        for (unsigned lane = 0; lane < kGroup; ++lane) {
            masks[mask][lane] = has_lane(mask, lane) ? UINT64_MAX : 0;
        }
    }
    return masks;
}

constexpr auto kGroupMasks = group_masks();

}  // namespace

void blend(Lanes& destination, const Lanes& source, Mask mask) {
    for (unsigned first = 0; mask != 0; first += kGroup, mask >>= kGroup) {
        const GroupMask& chosen = kGroupMasks[mask % kGroupMasks.size()];
        GroupMask blended;
        for (unsigned lane = 0; lane < kGroup; ++lane) {
            const uint64_t kept = destination.bits[first + lane];
            blended[lane] = kept ^ ((kept ^ source.bits[first + lane]) & chosen[lane]);
        }
        std::memcpy(&destination.bits[first], blended.data(), sizeof blended);
    }
}

}  // namespace ptxlint
