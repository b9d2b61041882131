// Streams and events. All work is done by the time its call returns, so they order nothing unless they are captured.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "calls.h"

namespace ptxlint::cudart {

struct Capture;

// A place in a graph that is being captured.
struct CapturePoint {
    std::weak_ptr<Capture> capture;
    std::vector<Node*> dependencies;
};

struct Stream {
    static constexpr unsigned kNonBlocking = 1;
    uint64_t id = 0;
    unsigned flags = 0;
    int priority = 0;
    std::map<unsigned, AttributeValue> attributes{};
    CapturePoint point{};
};

struct Event {
    bool is_timed = true;
    std::optional<uint64_t> nanoseconds{};
    CapturePoint point{};
};

constexpr int kLeastPriority = 0;
constexpr int kGreatestPriority = -5;

// The handles 0, `cudaStreamLegacy` and `cudaStreamPerThread` all stand for the calling thread's default stream.
Stream& stream_of(Stream* handle);
Stream* per_thread_stream();
bool is_legacy(const Stream* handle);

Event& event_of(Event* handle);
void record_time(Event& event);
// Copies and fills take time too.
void count_transferred(uint64_t bytes);

}  // namespace ptxlint::cudart
