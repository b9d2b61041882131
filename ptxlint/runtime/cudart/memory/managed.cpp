// Hints about where managed memory should lie. It is the host's own memory here, so they are only checked.
#include "../streams.h"
#include "allocations.h"

namespace ptxlint::cudart {
namespace {

void require_managed(const void* pointer, size_t size) {
    require(memory_type(pointer) == MemoryType::kManaged);
    require(size == 0 || runtime::lock()->memory.bytes(address_of(pointer), size) != nullptr);
}

}  // namespace

// The arguments that follow the range differ between CUDA 12 and 13.
extern "C" {

Error cudaMemPrefetchAsync(const void* pointer, size_t size) {
    return call([&] { require_managed(pointer, size); });
}
ALIAS(cudaMemPrefetchAsync_ptsz, cudaMemPrefetchAsync);
ALIAS(cudaMemPrefetchAsync_v2, cudaMemPrefetchAsync);
ALIAS(cudaMemPrefetchAsync_v2_ptsz, cudaMemPrefetchAsync);

Error cudaMemAdvise(const void* pointer, size_t size) {
    return call([&] { require_managed(pointer, size); });
}
ALIAS(cudaMemAdvise_v2, cudaMemAdvise);

Error cudaStreamAttachMemAsync(Stream* stream, const void* pointer, size_t size) {
    return call([&] {
        stream_of(stream);
        require_managed(pointer, size);
    });
}
ALIAS(cudaStreamAttachMemAsync_ptsz, cudaStreamAttachMemAsync);

}  // extern "C"

}  // namespace ptxlint::cudart
