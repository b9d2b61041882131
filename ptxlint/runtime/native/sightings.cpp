#include "sightings.h"

#include <algorithm>

namespace ptxlint::runtime {
namespace {

bool is_power_of_two(uint64_t number) { return (number & (number - 1)) == 0; }

}  // namespace

Sightings::Sighting Sightings::see(uint64_t configuration, uint64_t integers, bool is_executed) {
    Sighting sighting;
    sighting.number = ++launches_;
    if (configurations_.size() == kMostConfigurations && configurations_.count(configuration) == 0) {
        sighting.is_counted = is_executed && is_power_of_two(++launches_past_limit_);
        sighting.passed = first_time(Limit::kConfigurations);
        return sighting;
    }
    Seen& seen = configurations_[configuration];
    ++seen.launches;
    if (seen.variants.size() < (is_executed ? kMostExecutedVariants : kMostNotedVariants)) {
        sighting.is_new = seen.variants.insert(integers).second;
    } else if (!is_executed && seen.variants.count(integers) == 0) {
        sighting.passed = first_time(Limit::kVariants);
    }
    sighting.is_counted = is_executed && (sighting.is_new || is_power_of_two(seen.launches));
    return sighting;
}

Sightings::Limit Sightings::first_time(Limit limit) { return passed_.insert(limit).second ? limit : Limit::kNone; }

bool Sightings::keep_news(Execution& execution) {
    std::vector<Fault>& faults = execution.faults;
    const auto is_known = [&](const Fault& fault) { return !faults_.insert(fault_key(fault)).second; };
    faults.erase(std::remove_if(faults.begin(), faults.end(), is_known), faults.end());
    bool has_news = !faults.empty() || execution.ending == Ending::kStopped;
    for (const uint32_t site : execution.reached) {
        if (site >= reached_.size()) {
            reached_.resize(site + 1);
        }
        has_news |= !reached_[site];
        reached_[site] = true;
    }
    for (const std::string& limit : execution.limits) {
        has_news |= limits_.insert(limit).second;
    }
    has_news |= endings_.insert({execution.ending, execution.ended_at ? execution.ended_at->site : 0}).second;
    return has_news;
}

}  // namespace ptxlint::runtime
