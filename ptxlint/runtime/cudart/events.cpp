// Events. Their times count the work that was done, so they are the same in every run.
#include "graphs/capture.h"
#include "streams.h"
#include "work.h"

namespace ptxlint::cudart {
namespace {

// About the executor's own pace, so that a benchmark that repeats itself for a second ends in about a second.
constexpr uint64_t kNanosecondsPerInstruction = 20;
constexpr uint64_t kBytesPerNanosecond = 4;
constexpr uint64_t kNanosecondsPerRecord = 2000;

constexpr unsigned kDisableTiming = 2;
constexpr unsigned kAllEventFlags = 7;
// In a capture, it asks for a node of the graph and not for an edge.
constexpr unsigned kExternal = 1;

uint64_t transferred_bytes = 0;
uint64_t record_count = 0;

Handles<Event>& events() { return lasting<Handles<Event>>(); }

void record(Event* handle, Stream* stream, unsigned flags) {
    Event& event = event_of(handle);
    if (is_capturing(stream) && flags != kExternal) {
        event.point = stream_of(stream).point;
    } else {
        submit(stream, EventRecord{handle});
    }
}

}  // namespace

Event& event_of(Event* handle) { return events()[handle]; }

void record_time(Event& event) {
    event.point = {};
    event.nanoseconds = runtime::lock()->clock * kNanosecondsPerInstruction + transferred_bytes / kBytesPerNanosecond +
                        ++record_count * kNanosecondsPerRecord;
}

void count_transferred(uint64_t bytes) { transferred_bytes += bytes; }

extern "C" {

Error cudaEventCreate(Event** event) {
    return call([&] { at(event) = events().add({}); });
}

Error cudaEventCreateWithFlags(Event** event, unsigned flags) {
    return call([&] {
        require(flags <= kAllEventFlags);
        at(event) = events().add({(flags & kDisableTiming) == 0});
    });
}

Error cudaEventDestroy(Event* event) {
    return call([&] { events().remove(event); });
}

Error cudaEventRecord(Event* event, Stream* stream) {
    return call([&] { record(event, stream, 0); });
}
ALIAS(cudaEventRecord_ptsz, cudaEventRecord);

Error cudaEventRecordWithFlags(Event* event, Stream* stream, unsigned flags) {
    return call([&] { record(event, stream, flags); });
}
ALIAS(cudaEventRecordWithFlags_ptsz, cudaEventRecordWithFlags);

Error cudaEventSynchronize(Event* event) {
    return call([&] { refuse_if_captured(event_of(event).point, Error::kCapturedEvent); });
}
ALIAS(cudaEventQuery, cudaEventSynchronize);

Error cudaEventElapsedTime(float* milliseconds, Event* start, Event* end) {
    return call([&] {
        const auto time_of = [](const Event& event) {
            require(event.is_timed && event.nanoseconds, Error::kInvalidResourceHandle);
            return static_cast<double>(event.nanoseconds.value_or(0)) / 1e6;
        };
        at(milliseconds) = static_cast<float>(time_of(event_of(end)) - time_of(event_of(start)));
    });
}
ALIAS(cudaEventElapsedTime_v2, cudaEventElapsedTime);

Error cudaStreamWaitEvent(Stream* stream, Event* event, unsigned flags) {
    return call([&] {
        const CapturePoint& point = event_of(event).point;
        if (flags == kExternal) {
            submit(stream, EventWait{event});
        } else {
            join_capture(stream_of(stream), point);
        }
    });
}
ALIAS(cudaStreamWaitEvent_ptsz, cudaStreamWaitEvent);

}  // extern "C"

}  // namespace ptxlint::cudart
