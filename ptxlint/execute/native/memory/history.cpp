#include "history.h"

#include <new>

namespace ptxlint {

namespace {

// The data, its written bits and the first pages take up to 3.125 times the device's memory. With these, under 4.
constexpr double kShareForSecondPages = 0.8;
constexpr uint64_t kLeastForSecondPages = uint64_t{256} << 20U;
constexpr size_t kPagesOfAChunk = 512;
constexpr size_t kChunkBytes = kPagesOfAChunk * sizeof(History::Page);

}  // namespace

Histories::~Histories() {
    for (const auto& history : histories_) {
        if (Allocation* allocation = memory_.nearest(history->address)) {
            allocation->history = nullptr;
        }
    }
    chunks_.resize(std::min<size_t>(chunks_.size(), 2 * memory_.live_bytes() / kChunkBytes + 4));
}

History& Histories::open(Allocation& allocation) {
    auto history = std::make_unique<History>();
    history->address = allocation.address;
    history->table = Pages((allocation.size / kWordBytes / History::kPageWords + 2) * sizeof(History::Entry));
    allocation.history = histories_.emplace_back(std::move(history)).get();
    return *allocation.history;
}

History::Page* Histories::first_page() {
    const size_t chunk = pages_ / kPagesOfAChunk;
    if (chunk == chunks_.size()) {
        chunks_.emplace_back(kChunkBytes);
    }
    return new (chunks_[chunk].data() + pages_++ % kPagesOfAChunk * sizeof(History::Page)) History::Page();
}

History::Page* Histories::second_page() {
    const auto share = static_cast<uint64_t>(kShareForSecondPages * static_cast<double>(memory_.live_bytes()));
    if (second_bytes_ > share + kLeastForSecondPages) {
        has_dropped_any_ = true;
        return nullptr;
    }
    second_bytes_ += sizeof(History::Page);
    return first_page();
}

}  // namespace ptxlint
