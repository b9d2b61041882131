#include "log.h"

#include <algorithm>

namespace ptxlint {

namespace {

constexpr size_t kSamples = 8;

unsigned kind_of(const Actor& /*actor*/, const BadAccess& access) { return static_cast<unsigned>(access.kind); }
unsigned kind_of(const Actor& /*actor*/, const UnwrittenRead& read) { return static_cast<unsigned>(read.space); }
unsigned kind_of(const Actor& /*actor*/, const Stall& stall) { return static_cast<unsigned>(stall.kind); }
unsigned kind_of(const Actor& /*actor*/, const Inaccuracy& result) { return static_cast<unsigned>(result.kind); }
unsigned kind_of(const Actor& actor, const Race& race) {
    return static_cast<unsigned>(distance(actor, race.earlier)) << 2U | (race.space == Space::kShared ? 2U : 0U) |
           (race.is_in_flight ? 1U : 0U);
}

unsigned minority(Mask active, Mask taken) { return std::min(count_lanes(taken), count_lanes(active & ~taken)); }

// A fixed scrambling, so that the samples are the same in every run.
uint64_t scrambled(uint64_t number) {
    number *= 0x9e3779b97f4a7c15U;
    return (number ^ number >> 32U) * 0xd6e8feb86659fd93U >> 16U;
}

}  // namespace

Distance distance(const Actor& one, const Actor& other) {
    if (one.block != other.block) {
        return Distance::kOtherBlock;
    }
    return one.thread / kWarpSize == other.thread / kWarpSize ? Distance::kSameWarp : Distance::kSameBlock;
}

uint64_t fault_key(const Fault& fault) {
    const unsigned kind = std::visit([&](const auto& detail) { return kind_of(fault.actor, detail); }, fault.detail);
    const Race* race = std::get_if<Race>(&fault.detail);
    // A later launch that uses a value tells more than one that dropped it. A race has no use.
    const unsigned use = static_cast<unsigned>(fault.use) << 3U;
    return fault_key(fault.detail.index(), kind | use, fault.actor.site, race != nullptr ? race->earlier.site : 0);
}

Log::Log(const Code& code)
    : code_(code),
      counted_(code.instructions.size()),
      others_(code.instructions.size()),
      access_numbers_(code.instructions.size()) {}

std::optional<size_t> Log::add_again(const Fault& fault) {
    const auto found = fault_positions_.find(fault_key(fault));
    if (found == fault_positions_.end()) {
        return std::nullopt;
    }
    ++faults_[found->second].times;
    return found->second;
}

size_t Log::add(Fault fault) {
    if (const std::optional<size_t> position = add_again(fault)) {
        return *position;
    }
    fault_positions_[fault_key(fault)] = faults_.size();
    faults_.push_back(std::move(fault));
    return faults_.size() - 1;
}

uint32_t Log::number_access(uint32_t pc) {
    accesses_.push_back(pc);
    return access_numbers_[pc] = static_cast<uint32_t>(accesses_.size() - 1);
}

void Log::count_branch(uint32_t pc, Mask active, Mask taken) {
    Count& count = branches_[pc];
    count.taken_runs += taken != 0 ? 1 : 0;
    count.taken_lanes += count_lanes(taken);
    if (taken != 0 && taken != active) {
        ++count.splits;
        count.split_lanes += count_lanes(active);
        count.split_taken_lanes += count_lanes(taken);
        if (minority(active, taken) > minority(count.example_active, count.example_taken)) {
            count.example_active = active;
            count.example_taken = taken;
        }
    }
}

void Log::count_request(uint32_t pc, Space space, unsigned size, bool may_pair, bool is_read, const Sample& request) {
    const Served served = space == Space::kShared ? wavefronts(request, size, may_pair) : sectors(request, size);
    Traffic& traffic = traffic_[uint64_t{pc} << 8U | static_cast<unsigned>(space)];
    if (traffic.requests++ == 0 || served.taken - served.ideal > traffic.worst_excess) {
        traffic.site = code_.instructions[pc].site;
        traffic.space = space;
        traffic.size = size;
        traffic.worst = request;
        traffic.worst_excess = served.taken - served.ideal;
    }
    traffic.taken += served.taken;
    traffic.ideal += served.ideal;
    if (space == Space::kShared) {
        traffic.wavefronts += served.taken;
    } else {
        traffic.wavefronts += global_wavefronts(request, size, may_pair);
        traffic.new_sectors += recent_sectors_.add(request, is_read);
    }
    if (traffic.samples.size() < kSamples) {
        traffic.samples.push_back(request);
    } else if (const uint64_t place = scrambled(traffic.requests) % traffic.requests; place < kSamples) {
        traffic.samples[place] = request;
    }
}

void Log::finish(Execution& execution) {
    execution.faults = std::move(faults_);
    for (uint32_t pc = 0; pc < code_.instructions.size(); ++pc) {
        const Instruction& instruction = code_.instructions[pc];
        if (!instruction.is_counted || counted_[pc].runs + others_[pc].runs == 0) {
            continue;
        }
        execution.reached.push_back(instruction.site);
        if (counted_[pc].runs != 0) {
            const auto branch = branches_.find(pc);
            Count& count = execution.counts.emplace_back(branch != branches_.end() ? branch->second : Count());
            count.site = instruction.site;
            count.runs = counted_[pc].runs;
            count.lanes = counted_[pc].lanes;
        }
    }
    for (auto& [key, traffic] : traffic_) {
        execution.traffic.push_back(std::move(traffic));
    }
    std::sort(execution.traffic.begin(), execution.traffic.end(), [](const Traffic& one, const Traffic& other) {
        return std::pair(one.site, one.space) < std::pair(other.site, other.space);
    });
}

}  // namespace ptxlint
