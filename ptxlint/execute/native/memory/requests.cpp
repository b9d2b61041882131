#include "requests.h"

#include <algorithm>

namespace ptxlint {

namespace {

constexpr unsigned kSectorBytes = 32;
constexpr unsigned kBankBytes = 4;
constexpr unsigned kRowOfBanks = 128;
constexpr unsigned kLinesInAWavefront = 4;
constexpr unsigned kRecentSectorsLog = 13;

// The distinct values of `address / unit` among some lanes, in order.
class Distinct {
public:
    Distinct(const Sample& request, Mask lanes, unsigned unit) {
        const auto shift = static_cast<unsigned>(__builtin_ctz(unit));
        uint64_t* last = values_.data();
        each_lane(lanes, [&](unsigned lane) { *last++ = request.addresses[lane] >> shift; });
        if (!std::is_sorted(values_.data(), last)) {
            std::sort(values_.data(), last);
        }
        size_ = static_cast<unsigned>(std::unique(values_.data(), last) - values_.data());
    }

    [[nodiscard]] unsigned size() const { return size_; }
    [[nodiscard]] const uint64_t* begin() const { return values_.data(); }
    [[nodiscard]] const uint64_t* end() const { return values_.data() + size_; }

private:
    std::array<uint64_t, kWarpSize> values_;
    unsigned size_;
};

bool is_paired(const Sample& request, unsigned distance) {
    bool is_paired = true;
    each_lane(request.mask, [&](unsigned lane) {
        const unsigned partner = lane ^ distance;
        is_paired &= !has_lane(request.mask, partner) || request.addresses[lane] == request.addresses[partner];
    });
    return is_paired;
}

// The usual request of words needs no sorting.
bool has_a_bank_for_each_word(const Sample& request) {
    std::array<uint64_t, kWarpSize> word_in_bank;
    each_lane(request.mask, [&](unsigned lane) {
        const uint64_t word = request.addresses[lane] / kBankBytes;
        word_in_bank[word % kWarpSize] = word;
    });
    uint64_t differences = 0;
    each_lane(request.mask, [&](unsigned lane) {
        const uint64_t word = request.addresses[lane] / kBankBytes;
        differences |= word_in_bank[word % kWarpSize] ^ word;
    });
    return differences == 0;
}

unsigned divided_up(unsigned number, unsigned divisor) { return (number + divisor - 1) / divisor; }

}  // namespace

Served sectors(const Sample& request, unsigned size) {
    const Distinct elements(request, request.mask, size);
    const auto shift = static_cast<unsigned>(__builtin_ctz(kSectorBytes / size));
    unsigned taken = 0;
    uint64_t last = UINT64_MAX;
    for (const uint64_t element : elements) {
        taken += element >> shift != last ? 1 : 0;
        last = element >> shift;
    }
    return {taken, std::min(taken, divided_up(elements.size() * size, kSectorBytes))};
}

Served wavefronts(const Sample& request, unsigned size, bool may_pair) {
    if (size <= kBankBytes && has_a_bank_for_each_word(request)) {
        return {1, 1};
    }
    const unsigned cell_bytes = std::clamp(size, kBankBytes, 16U);
    const unsigned banks = kRowOfBanks / cell_bytes;
    const bool pairs = may_pair && banks < kWarpSize && (is_paired(request, 1) || is_paired(request, 2));
    const unsigned lanes_at_once = pairs ? 2 * banks : banks;
    Served served;
    for (unsigned first = 0; first < kWarpSize; first += lanes_at_once) {
        const Mask lanes = request.mask & (kAllLanes >> (kWarpSize - lanes_at_once)) << first;
        std::array<unsigned, kWarpSize> wanted{};
        unsigned turns = 0;
        for (const uint64_t cell : Distinct(request, lanes, cell_bytes)) {
            turns = std::max(turns, ++wanted[cell & (banks - 1)]);
        }
        served.taken += turns;
        served.ideal += turns != 0 ? 1 : 0;
    }
    served.ideal = std::min(served.ideal, divided_up(count_lanes(request.mask), lanes_at_once));
    return served;
}

unsigned global_wavefronts(const Sample& request, unsigned size, bool may_pair) {
    const unsigned lines = Distinct(request, request.mask, kRowOfBanks).size();
    return std::max(wavefronts(request, size, may_pair).taken, divided_up(lines, kLinesInAWavefront));
}

unsigned RecentSectors::add(const Sample& request, bool is_read) {
    tags_.resize(size_t{1} << kRecentSectorsLog, UINT64_MAX);
    unsigned added = 0;
    for (const uint64_t sector : Distinct(request, request.mask, kSectorBytes)) {
        const uint64_t tag = sector << 1U | (is_read ? 1U : 0U);
        // The hash is not linear, so that no stride puts a warp's sectors in one place.
        const uint64_t mixed = tag * 0x9e3779b97f4a7c15U;
        uint64_t& kept = tags_[(mixed ^ mixed >> 32U) * 0xd6e8feb86659fd93U >> (64 - kRecentSectorsLog)];
        added += kept != tag ? 1 : 0;
        kept = tag;
    }
    return added;
}

}  // namespace ptxlint
