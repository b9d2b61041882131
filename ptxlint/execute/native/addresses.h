// Where each space lies among the generic addresses. All of these are above any pointer of the host's.
#pragma once

#include <cstdint>

namespace ptxlint {

// A window is so wide that no 32-bit index leaves it. Its space's address 0 is in its middle.
constexpr unsigned kWindowBits = 40;
constexpr uint64_t window(uint64_t number) {
    return (uint64_t{1} << 48U) + (number << kWindowBits) + (uint64_t{1} << (kWindowBits - 1));
}
constexpr uint64_t kSharedWindow = window(0);
constexpr uint64_t kLocalWindow = window(1);
constexpr uint64_t kParameterWindow = window(2);
constexpr uint64_t kFunctionWindow = window(3);
constexpr bool is_in_window(uint64_t address, uint64_t middle) {
    return address >> kWindowBits == middle >> kWindowBits;
}

constexpr uint64_t kFirstAllocation = uint64_t{1} << 49U;

// A shared address is a variable's number and, in the low bits, the offset that it has where all are packed together.
// So an overrun is seen, and banks and alignments are as on a GPU.
constexpr unsigned kSharedSlotBits = 21;
constexpr uint32_t kMostSharedBytes = 1U << 19U;
constexpr uint32_t kMostSharedVariables = 1023;
constexpr uint64_t shared_address(uint32_t variable, uint32_t offset) {
    return (uint64_t{variable + 1} << kSharedSlotBits) + offset;
}
constexpr uint64_t shared_variable_near(uint64_t address) {
    return ((address + (1U << (kSharedSlotBits - 1))) >> kSharedSlotBits) - 1;
}

// The local address of the bottom of a thread's stack.
constexpr uint64_t kStackBottom = 1U << 24U;
constexpr uint32_t kMostStackBytes = 512U << 10U;

constexpr uint64_t kFunctionSpacing = 16;
constexpr uint64_t kFunctionsOfAnImage = 1U << 20U;

}  // namespace ptxlint
