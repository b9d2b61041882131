// Decides which of a kernel's launches the host hears of. A time loop may make millions, and few show anything new.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "executor.h"

namespace ptxlint::runtime {

class Sightings {
public:
    static constexpr size_t kMostConfigurations = 256;
    // Of the launches of one configuration that differ in their integers. Executed ones are all checked as they run.
    static constexpr size_t kMostExecutedVariants = 4;
    static constexpr size_t kMostNotedVariants = 24;

    enum class Limit : uint8_t { kNone, kConfigurations, kVariants };

    struct Sighting {
        uint64_t number = 0;  // among the kernel's launches, from 1
        bool is_new = false;
        bool is_counted = false;  // true of the launches 1, 2, 4, 8... of a configuration
        Limit passed = Limit::kNone;  // given only for the first launch past it
    };

    // `configuration` and `integers` are hashes.
    Sighting see(uint64_t configuration, uint64_t integers, bool is_executed);
    // Removes the faults that an earlier launch had. True if a fault, some code, a limit or the ending is new.
    bool keep_news(Execution& execution);
    // True once, so that no limit hides that a kernel's launch was refused.
    bool is_first_refusal() { return !std::exchange(was_refused_, true); }

private:
    struct Seen {
        uint64_t launches = 0;
        std::unordered_set<uint64_t> variants;
    };

    Limit first_time(Limit limit);

    bool was_refused_ = false;
    uint64_t launches_ = 0;
    uint64_t launches_past_limit_ = 0;
    std::unordered_map<uint64_t, Seen> configurations_;
    std::set<Limit> passed_;
    std::unordered_set<uint64_t> faults_;
    std::vector<bool> reached_;
    std::set<std::string> limits_;
    std::set<std::pair<Ending, uint32_t>> endings_;
};

}  // namespace ptxlint::runtime
