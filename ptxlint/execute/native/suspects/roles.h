// What an instruction does with a suspect value among its operands, and what a branch on one decides.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "../code.h"

namespace ptxlint {

enum class Role : uint8_t {
    kComputes,
    kCopies,
    kMasks,  // `and`: a zero hides the other operand
    kCombines,  // `or`
    kEither,  // `or` of predicates: a true one hides the other
    kMultiplies,  // integers, of which a zero hides the other factor
    kPacks,  // several operands go into one register, and may be taken apart again
    kSelects,
    kCompares,
    kClassifies,  // tests for NaN
    kShuffles,
    kReduces,  // every lane's operand goes into every lane's result
    kLoads,
    kStores,
    kUpdates,
    kCopiesMemory,
    kCopiesFrame,
    kDrops,  // it is not followed, as into a matrix instruction
};

// The instructions whose running a branch decides.
struct Span {
    uint32_t start = 0;
    uint32_t end = 0;
    bool has_effect = false;  // something other than the thread's own registers and stack may change there
};

// Each answer is worked out when it is first asked for.
class Roles {
public:
    struct Description {
        Role role = Role::kComputes;
        Space space = Space::kGeneric;
        unsigned item_bytes = 0;
        unsigned slots = 0;
    };

    const Description& of(const Code& code, const Instruction& instruction);
    // For a guarded instruction that is no branch, that instruction alone.
    const Span& decided_by(const Code& code, uint32_t pc);

private:
    bool has_effect(const Code& code, const Instruction& instruction);

    std::vector<std::optional<Description>> descriptions_;
    std::unordered_map<uint32_t, Span> spans_;
};

}  // namespace ptxlint
