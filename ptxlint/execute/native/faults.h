// What can go wrong in a launch. `results.py` has the same records, and says what each field means.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace ptxlint {

enum class Space : uint8_t { kGeneric, kGlobal, kShared, kLocal, kConst, kParam };
enum class Action : uint8_t { kRead, kWrite, kUpdate };

// One thread at one instruction.
struct Actor {
    uint32_t site = 0;
    uint64_t block = 0;  // counted along x, then y, then z
    uint32_t thread = 0;
};

// The allocation or variable that an address is in, or is nearest to.
struct Region {
    std::string name;
    uint64_t address = 0;
    uint64_t size = 0;
    int64_t offset = 0;
};

struct Wrap {
    uint32_t site = 0;
    int32_t left = 0;
    int32_t right = 0;
    int32_t addend = 0;
};

struct BadAccess {
    enum class Kind : uint8_t { kOverrun, kFreed, kNull, kWild, kMisaligned };
    Kind kind = Kind::kOverrun;
    Action action = Action::kRead;
    Space space = Space::kGlobal;
    uint64_t address = 0;
    unsigned size = 0;
    std::optional<Region> region;
    std::vector<Wrap> wraps;
};

struct UnwrittenRead {
    Action action = Action::kRead;
    Space space = Space::kGlobal;
    unsigned size = 0;
    Region region;
};

struct Race {
    Action action = Action::kRead;
    Actor earlier;
    Action earlier_action = Action::kRead;
    Space space = Space::kGlobal;
    unsigned size = 0;
    Region region;
    uint64_t old_bits = 0;
    uint64_t new_bits = 0;
    bool is_in_flight = false;
};

struct Stall {
    enum class Kind : uint8_t { kBarrier, kWarp, kSpin };
    Kind kind = Kind::kBarrier;
    unsigned waiting = 0;
    unsigned expected = 0;
};

struct Inaccuracy {
    enum class Kind : uint8_t { kNan, kInfinity, kError, kFlush };
    Kind kind = Kind::kError;
    unsigned operand_count = 0;
    std::array<double, 3> operands{};
    double result = 0;
    double accurate = 0;
};

// The most that a thread made of a faulty value. `suspects/` finds it out.
enum class Use : uint8_t { kNone, kCopy, kResult };

struct Fault {
    Actor actor;
    uint64_t times = 1;
    std::variant<BadAccess, UnwrittenRead, Race, Stall, Inaccuracy> detail;
    Use use = Use::kNone;
};

}  // namespace ptxlint
