// Every `cudaMemset`.
#include "../work.h"
#include "allocations.h"
#include "transfers.h"

namespace ptxlint::cudart {
namespace {

void fill_rows(void* destination, size_t pitch, int value, size_t width, size_t height, Stream* stream) {
    submit(stream, checked(Fill{destination, pitch, static_cast<unsigned>(value) & 0xFFU, 1, width, height}));
}

void fill_slices(const PitchedPointer& pitched, int value, Size3 extent, Stream* stream) {
    if (extent.y == pitched.height || extent.z == 1) {
        fill_rows(pitched.pointer, pitched.pitch, value, extent.x, times(extent.y, extent.z), stream);
        return;
    }
    for (size_t z = 0; z < extent.z && extent.x > 0 && extent.y > 0; ++z) {
        void* slice = pointer_to(address_of(pitched.pointer) + times(z, times(pitched.pitch, pitched.height)));
        fill_rows(slice, pitched.pitch, value, extent.x, extent.y, stream);
    }
}

}  // namespace

extern "C" {

Error cudaMemset(void* destination, int value, size_t size) {
    return call([&] { fill_rows(destination, size, value, size, 1, nullptr); });
}
ALIAS(cudaMemset_ptds, cudaMemset);

Error cudaMemsetAsync(void* destination, int value, size_t size, Stream* stream) {
    return call([&] { fill_rows(destination, size, value, size, 1, stream); });
}
ALIAS(cudaMemsetAsync_ptsz, cudaMemsetAsync);

Error cudaMemset2D(void* destination, size_t pitch, int value, size_t width, size_t height) {
    return call([&] { fill_rows(destination, pitch, value, width, height, nullptr); });
}
ALIAS(cudaMemset2D_ptds, cudaMemset2D);

Error cudaMemset2DAsync(void* destination, size_t pitch, int value, size_t width, size_t height, Stream* stream) {
    return call([&] { fill_rows(destination, pitch, value, width, height, stream); });
}
ALIAS(cudaMemset2DAsync_ptsz, cudaMemset2DAsync);

Error cudaMemset3D(PitchedPointer pitched, int value, Size3 extent) {
    return call([&] { fill_slices(pitched, value, extent, nullptr); });
}
ALIAS(cudaMemset3D_ptds, cudaMemset3D);

Error cudaMemset3DAsync(PitchedPointer pitched, int value, Size3 extent, Stream* stream) {
    return call([&] { fill_slices(pitched, value, extent, stream); });
}
ALIAS(cudaMemset3DAsync_ptsz, cudaMemset3DAsync);

}  // extern "C"

}  // namespace ptxlint::cudart
