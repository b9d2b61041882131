// A program as the machine runs it: flat instructions, each with its handler.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "faults.h"
#include "form.h"
#include "lanes.h"

namespace ptxlint {

// What the machine itself does for an instruction, in place of calling its handler and going on.
enum class Flow : uint8_t { kNext, kBranch, kJumpTable, kCall, kReturn, kExit, kBarrier, kMeeting, kUnsupported };

struct Instruction {
    Handler run = nullptr;
    uint32_t mode = 0;
    uint32_t first_slot = 0;
    uint32_t guard = 0;  // a slot's number
    Mask guard_flip = 0;  // all lanes for `@!p`
    uint32_t target = 0;  // of a branch
    uint32_t used_items = 0;  // of a load: bit n is set if some instruction reads item n of the result
    uint32_t site = 0;
    uint32_t form = 0;
    uint32_t results = 0;  // how many of the first slots it writes
    Flow flow = Flow::kNext;
    Meeting meeting = Meeting::kNone;
    bool is_guarded = false;
    bool is_counted = false;  // false for what the translator added
};

// A frame holds the function's results and arguments, the slots of its own calls, then its local variables. A callee's
// frame starts where that ends.
struct Function {
    uint32_t entry = 0;
    uint32_t end = 0;
    uint32_t registers = 0;
    uint32_t first_local = 0;
    uint32_t local_bytes = 0;
    uint32_t frame_bytes = 0;
    uint32_t outgoing_bytes = 0;  // the most that it passes to a callee
};

struct SharedVariable {
    std::string name;
    uint32_t offset = 0;
    uint32_t size = 0;  // 0 for the dynamic array
};

struct Code {
    std::vector<std::string> opcodes;
    std::vector<Form> forms;
    std::vector<Instruction> instructions;
    std::vector<uint32_t> slots;  // twice a register's number, or twice a constant's and 1
    std::vector<Lanes> constants;
    std::vector<Function> functions;  // the kernel is first
    std::unordered_map<uint64_t, uint32_t> function_at;
    std::vector<SharedVariable> shared;
};

}  // namespace ptxlint
