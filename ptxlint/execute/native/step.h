// What a handler is given: one instruction, for the active lanes of one warp.
#pragma once

#include <array>
#include <cstdint>

#include "faults.h"
#include "form.h"
#include "lanes.h"

namespace ptxlint {

class Textures;
class Memory;
struct Warp;

// Up to 256 bits for each lane.
constexpr unsigned kWidestAccess = 32;
using LaneBytes = std::array<std::array<uint8_t, kWidestAccess>, kWarpSize>;

// One warp's request to memory. Each lane moves `size` bytes, a power of two, at an address that is a multiple of it.
struct Request {
    Space space = Space::kGeneric;
    unsigned size = 0;
    Mask mask = 0;
    std::array<uint64_t, kWarpSize> addresses;
    bool is_ordered = false;  // volatile, relaxed, acquire or release
    bool is_volatile = false;
    uint32_t used_bytes = 0xffffffffU;  // of a load: bit n is set if some instruction reads byte n of the result
    bool may_pair = false;  // a plain load, which shared memory serves faster if pairs of lanes want one address
};

// The space that a qualifier of `form` names, such as `shared::cta`.
Space space_of(const Form& form);

class Step {
public:
    // The lanes that run the instruction. It is never empty.
    Mask mask = 0;
    uint32_t mode = 0;

    // A destination may be the same register as a source.
    [[nodiscard]] Lanes& operator[](unsigned slot) const {
        const uint32_t number = slots[slot];
        return files[number & 1U][number >> 1U];
    }

    // The flags of `add.cc` and its like, one bit a lane.
    [[nodiscard]] Mask& carry() const;

    // Both check and count the request, and report its faults. A faulty lane loads zeros, and stores nothing.
    void load(const Request& request, LaneBytes& loaded);
    void store(const Request& request, const LaneBytes& stored);

    // Only the first of each kind at an instruction is kept, and the rest are counted.
    void report(unsigned lane, const Inaccuracy& inaccuracy) const;
    // Ends the launch, as for an opcode that the executor lacks. `what` completes "ptxlint cannot execute ...".
    void give_up(const char* what) const;

    [[nodiscard]] Memory& memory() const;
    [[nodiscard]] const Textures& textures() const;

    // The rest is for the machine.
    Warp* warp = nullptr;
    uint32_t pc = 0;
    const uint32_t* slots = nullptr;
    std::array<Lanes*, 2> files{};  // the frame's registers, and the program's constants
};

}  // namespace ptxlint
