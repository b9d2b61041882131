// From an address that a kernel computed to the bytes that it may touch.
#pragma once

#include <cstdint>

#include "../faults.h"
#include "../machine/state.h"

namespace ptxlint {

// An allocation, a shared variable, a stack or the kernel's parameters. It is empty where there is none.
struct Area {
    Space space = Space::kGlobal;
    uint64_t address = 0;  // of its first byte, as the instruction would give it
    uint64_t size = 0;
    uint8_t* data = nullptr;  // of all the shared memory, or of lane 0's stack
    uint64_t start = 0;  // of its bytes in `data`
    uint64_t lane_stride = 0;
    uint32_t* written = nullptr;  // a bit for each byte of `data`
    Allocation* allocation = nullptr;
    const SharedVariable* variable = nullptr;

    [[nodiscard]] bool holds(uint64_t at, unsigned bytes) const {
        return at - address < size && at - address + bytes <= size;
    }
    [[nodiscard]] bool is_sparse() const { return allocation != nullptr && allocation->sparse != nullptr; }
    [[nodiscard]] uint64_t offset_of(uint64_t at) const;
    [[nodiscard]] uint8_t* bytes(uint64_t offset, unsigned lane) const { return data + offset + lane * lane_stride; }
};

// An address of shared or local memory has 32 bits, and its register may hold anything above those.
constexpr uint64_t address_bits(Space space) {
    return space == Space::kShared || space == Space::kLocal ? UINT32_MAX : UINT64_MAX;
}

// The lanes of a request whose accesses are aligned and lie in one area.
struct Batch {
    Batch(const Area& area, const Request& request, Mask among);

    [[nodiscard]] uint64_t address(unsigned lane) const {
        return request.addresses[lane] & address_bits(request.space);
    }

    Area area;
    const Request& request;
    Mask lanes = 0;
    bool is_broadcast = false;  // all 32 lanes hold one address
    std::array<uint64_t, kWarpSize> offsets;  // in the area's `data`
};

// The one that `address` is in or near.
Area area_near(Warp& warp, Space space, uint64_t address);

Region region_of(const Warp& warp, const Area& area, uint64_t address);

// For an access that is misaligned, or that `area` does not hold. Gives its fault's position in the log.
size_t report_bad_access(const Step& step, unsigned lane, Action action, const Area& area, uint64_t address,
                         unsigned size);

// Unchecked for races and unwritten bytes, for the arguments of `printf` and its like. Null if they are not there.
const uint8_t* peek(Warp& warp, unsigned lane, uint64_t generic_address, unsigned size);

}  // namespace ptxlint
