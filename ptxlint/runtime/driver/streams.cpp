// The driver's streams and events. A stream is only a number, and an event is the time at which it was recorded.

#include <atomic>
#include <chrono>
#include <optional>

#include "driver.h"

namespace ptxlint::driver {
namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned kDisableTiming = 2;
// The default streams have the handles below it.
constexpr uintptr_t kFirstStream = 0x1000;

struct Event {
    bool is_timed = true;
    std::optional<Clock::time_point> recorded;
};

Code create_stream(uintptr_t* stream) {
    static std::atomic<uintptr_t> next{kFirstStream};
    return give(stream, next++);
}

Code get_context(void* /*stream*/, void** context) { return give(context, primary_context()); }

Code get_both_contexts(void* stream, void** context, void** green_context) {
    give<void*>(green_context, nullptr);
    return get_context(stream, context);
}

Code get_zero(void* /*stream*/, int* value) { return give_zero(value); }

Code call_back(void* stream, void (*callback)(void*, Code, void*), void* data) {
    callback(stream, Code::kSuccess, data);
    return Code::kSuccess;
}

Code call_on_host(void* /*stream*/, void (*function)(void*), void* data) {
    function(data);
    return Code::kSuccess;
}

Code create_event(Event** event, unsigned flags) { return give(event, new Event{(flags & kDisableTiming) == 0, {}}); }

Code destroy_event(Event* event) {
    delete event;
    return Code::kSuccess;
}

Code record(Event* event) {
    event->recorded = Clock::now();
    return Code::kSuccess;
}

Code get_elapsed_time(float* milliseconds, const Event* start, const Event* end) {
    if (!start->is_timed || !end->is_timed || !start->recorded || !end->recorded) {
        return Code::kInvalidHandle;
    }
    return give(milliseconds, std::chrono::duration<float, std::milli>(*end->recorded - *start->recorded).count());
}

}  // namespace

std::vector<Function> stream_functions() {
    return {
        {"cuStreamCreate", create_stream},
        {"cuStreamCreateWithPriority", create_stream},
        {"cuStreamDestroy", succeed},
        {"cuStreamSynchronize", succeed},
        {"cuStreamQuery", succeed},
        {"cuStreamWaitEvent", succeed},
        {"cuStreamGetCtx", get_both_contexts, 12050},
        {"cuStreamGetCtx", get_context},
        {"cuStreamGetDevice", get_zero},
        {"cuStreamGetFlags", get_zero},
        {"cuStreamGetPriority", get_zero},
        {"cuStreamIsCapturing", get_zero},
        {"cuStreamAddCallback", call_back},
        {"cuLaunchHostFunc", call_on_host},
        {"cuEventCreate", create_event},
        {"cuEventDestroy", destroy_event},
        {"cuEventRecord", record},
        {"cuEventQuery", succeed},
        {"cuEventSynchronize", succeed},
        {"cuEventElapsedTime", get_elapsed_time},
    };
}

}  // namespace ptxlint::driver
