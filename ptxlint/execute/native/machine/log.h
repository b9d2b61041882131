// Collects a launch's faults and counts.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "../code.h"
#include "../executor.h"
#include "../memory/requests.h"

namespace ptxlint {

// Races of one pair of instructions are told apart by how far apart their threads are.
enum class Distance : uint8_t { kSameWarp, kSameBlock, kOtherBlock };
Distance distance(const Actor& one, const Actor& other);

// `detail` is the fault's position in `Fault::detail`, and `kind` whatever else sets it apart.
constexpr uint64_t fault_key(size_t detail, unsigned kind, uint32_t site, uint32_t other_site = 0) {
    return uint64_t{site} << 36U ^ uint64_t { other_site } << 8U ^ kind << 3U ^ detail;
}

struct Tally {
    uint64_t runs = 0;
    uint64_t lanes = 0;
};

class Log {
public:
    explicit Log(const Code& code);

    // Keeps the first fault with its key, and counts the others. Gives the position of that first one.
    size_t add(Fault fault);
    // Counts one more of a fault that is known, and gives its position. Nothing if it is not, and must be added.
    std::optional<size_t> add_again(const Fault& fault);
    Fault& at(size_t position) { return faults_[position]; }

    // One for each instruction. Those of the blocks that are not counted only show what was reached.
    Tally* tallies(bool is_counted) { return is_counted ? counted_.data() : others_.data(); }
    void count_branch(uint32_t pc, Mask active, Mask taken);
    void count_request(uint32_t pc, Space space, unsigned size, bool may_pair, bool is_read, const Sample& request);

    // A small number for an instruction that accesses memory, to go in a stamp, and the way back.
    uint32_t access_number(uint32_t pc) { return access_numbers_[pc] != 0 ? access_numbers_[pc] : number_access(pc); }
    [[nodiscard]] uint32_t pc_of_access(uint32_t number) const { return accesses_[number]; }
    [[nodiscard]] size_t accesses() const { return accesses_.size(); }

    void finish(Execution& execution);

    bool has_unfollowed_suspects = false;

private:
    uint32_t number_access(uint32_t pc);

    const Code& code_;
    std::vector<Fault> faults_;
    std::unordered_map<uint64_t, size_t> fault_positions_;
    std::vector<Tally> counted_;
    std::vector<Tally> others_;
    std::unordered_map<uint32_t, Count> branches_;
    std::unordered_map<uint64_t, Traffic> traffic_;
    RecentSectors recent_sectors_;
    std::vector<uint32_t> access_numbers_;
    std::vector<uint32_t> accesses_{0};
};

}  // namespace ptxlint
