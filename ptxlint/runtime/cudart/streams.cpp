#include "streams.h"

#include <algorithm>

#include "graphs/capture.h"
#include "work.h"

namespace ptxlint::cudart {
namespace {

constexpr uint64_t kLegacyHandle = 1;
constexpr uint64_t kPerThreadHandle = 2;

Handles<Stream>& streams() { return lasting<Handles<Stream>>(); }

Stream* new_stream(unsigned flags, int priority) {
    static uint64_t count = 0;
    require(flags <= Stream::kNonBlocking);
    return streams().add({++count, flags, std::clamp(priority, kGreatestPriority, kLeastPriority)});
}

}  // namespace

Stream& stream_of(Stream* handle) {
    thread_local Stream* default_stream = new_stream(0, kLeastPriority);
    return streams()[address_of(handle) <= kPerThreadHandle ? default_stream : handle];
}

Stream* per_thread_stream() { return static_cast<Stream*>(pointer_to(kPerThreadHandle)); }

bool is_legacy(const Stream* handle) { return address_of(handle) <= kLegacyHandle; }

extern "C" {

Error cudaStreamCreate(Stream** stream) {
    return call([&] { at(stream) = new_stream(0, kLeastPriority); });
}

Error cudaStreamCreateWithFlags(Stream** stream, unsigned flags) {
    return call([&] { at(stream) = new_stream(flags, kLeastPriority); });
}

Error cudaStreamCreateWithPriority(Stream** stream, unsigned flags, int priority) {
    return call([&] { at(stream) = new_stream(flags, priority); });
}

Error cudaStreamDestroy(Stream* stream) {
    return call([&] { streams().remove(stream); });
}

Error cudaStreamSynchronize(Stream* stream) {
    return call([&] { refuse_if_captured(stream_of(stream).point, Error::kStreamCaptureUnsupported); });
}
ALIAS(cudaStreamSynchronize_ptsz, cudaStreamSynchronize);
ALIAS(cudaStreamQuery, cudaStreamSynchronize);
ALIAS(cudaStreamQuery_ptsz, cudaStreamSynchronize);

Error cudaStreamGetFlags(Stream* stream, unsigned* flags) {
    return call([&] { at(flags) = stream_of(stream).flags; });
}
ALIAS(cudaStreamGetFlags_ptsz, cudaStreamGetFlags);

Error cudaStreamGetPriority(Stream* stream, int* priority) {
    return call([&] { at(priority) = stream_of(stream).priority; });
}
ALIAS(cudaStreamGetPriority_ptsz, cudaStreamGetPriority);

Error cudaStreamGetId(Stream* stream, uint64_t* id) {
    return call([&] { at(id) = stream_of(stream).id; });
}
ALIAS(cudaStreamGetId_ptsz, cudaStreamGetId);

Error cudaStreamGetDevice(Stream* stream, int* device) {
    return call([&] {
        stream_of(stream);
        at(device) = 0;
    });
}
ALIAS(cudaStreamGetDevice_ptsz, cudaStreamGetDevice);

Error cudaStreamSetAttribute(Stream* stream, unsigned attribute, const AttributeValue* value) {
    return call([&] { stream_of(stream).attributes[attribute] = at(value); });
}
ALIAS(cudaStreamSetAttribute_ptsz, cudaStreamSetAttribute);

Error cudaStreamGetAttribute(Stream* stream, unsigned attribute, AttributeValue* value) {
    return call([&] { at(value) = stream_of(stream).attributes[attribute]; });
}
ALIAS(cudaStreamGetAttribute_ptsz, cudaStreamGetAttribute);

Error cudaStreamCopyAttributes(Stream* destination, Stream* source) {
    return call([&] { stream_of(destination).attributes = stream_of(source).attributes; });
}
ALIAS(cudaStreamCopyAttributes_ptsz, cudaStreamCopyAttributes);

Error cudaLaunchHostFunc(Stream* stream, void (*function)(void*), void* data) {
    return call([&] {
        require(function != nullptr);
        submit(stream, HostCall{function, data});
    });
}
ALIAS(cudaLaunchHostFunc_ptsz, cudaLaunchHostFunc);
// These add an argument, which says how the waiting thread sleeps.
ALIAS(cudaLaunchHostFunc_v2, cudaLaunchHostFunc);
ALIAS(cudaLaunchHostFunc_v2_ptsz, cudaLaunchHostFunc);

Error cudaStreamAddCallback(Stream* stream, void (*callback)(Stream*, Error, void*), void* data, unsigned flags) {
    return call([&] {
        require(callback != nullptr && flags == 0);
        refuse_if_captured(stream_of(stream).point, Error::kStreamCaptureUnsupported);
        callback(stream, Error::kSuccess, data);
    });
}
ALIAS(cudaStreamAddCallback_ptsz, cudaStreamAddCallback);

}  // extern "C"

}  // namespace ptxlint::cudart
