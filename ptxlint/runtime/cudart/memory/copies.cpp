// Every `cudaMemcpy`.
#include "../work.h"
#include "arrays.h"
#include "transfers.h"

namespace ptxlint::cudart {
namespace {

Copy peer_copy(void* destination, int to_device, const void* source, int from_device, size_t size) {
    require_device(to_device);
    require_device(from_device);
    return linear_copy(destination, source, size, CopyKind::kDeviceToDevice);
}

Copy pitched_copy(void* destination, size_t to_pitch, const void* source, size_t from_pitch, size_t width,
                  size_t height, CopyKind kind) {
    return {pitched_side(source, from_pitch, height),
            pitched_side(destination, to_pitch, height),
            {width, height, 1},
            kind};
}

size_t elements_in(size_t bytes, Array* array) {
    const size_t element_bytes = array_of(array).element_bytes();
    require(bytes % element_bytes == 0);
    return bytes / element_bytes;
}

// The calls for two dimensions count bytes along x.
CopySide array_side(Array* array, size_t x, size_t y) { return {array, {elements_in(x, array), y, 0}, {}}; }

Copy array_copy(const CopySide& to, const CopySide& from, size_t width, size_t height, CopyKind kind) {
    return {from, to, {elements_in(width, from.array != nullptr ? from.array : to.array), height, 1}, kind};
}

// The oldest calls run on from one row into the next, and an array's rows have no padding here.
void* place_in(Array* array, size_t x, size_t y) {
    const PitchedPointer rows = array_of(array).pitched();
    require(x < rows.pitch && y < rows.height);
    return pointer_to(address_of(rows.pointer) + y * rows.pitch + x);
}

}  // namespace

extern "C" {

Error cudaMemcpy(void* destination, const void* source, size_t size, CopyKind kind) {
    return call([&] { perform_copy(linear_copy(destination, source, size, kind)); });
}
ALIAS(cudaMemcpy_ptds, cudaMemcpy);

Error cudaMemcpyAsync(void* destination, const void* source, size_t size, CopyKind kind, Stream* stream) {
    return call([&] { submit(stream, checked(linear_copy(destination, source, size, kind))); });
}
ALIAS(cudaMemcpyAsync_ptsz, cudaMemcpyAsync);

Error cudaMemcpyPeer(void* destination, int to_device, const void* source, int from_device, size_t size) {
    return call([&] { perform_copy(peer_copy(destination, to_device, source, from_device, size)); });
}

Error cudaMemcpyPeerAsync(void* destination, int to_device, const void* source, int from_device, size_t size,
                          Stream* stream) {
    return call([&] { submit(stream, checked(peer_copy(destination, to_device, source, from_device, size))); });
}

Error cudaMemcpyToSymbol(const void* symbol, const void* source, size_t size, size_t offset, CopyKind kind) {
    return call([&] { perform_copy(copy_to_symbol(symbol, source, size, offset, kind)); });
}
ALIAS(cudaMemcpyToSymbol_ptds, cudaMemcpyToSymbol);

Error cudaMemcpyToSymbolAsync(const void* symbol, const void* source, size_t size, size_t offset, CopyKind kind,
                              Stream* stream) {
    return call([&] { submit(stream, checked(copy_to_symbol(symbol, source, size, offset, kind))); });
}
ALIAS(cudaMemcpyToSymbolAsync_ptsz, cudaMemcpyToSymbolAsync);

Error cudaMemcpyFromSymbol(void* destination, const void* symbol, size_t size, size_t offset, CopyKind kind) {
    return call([&] { perform_copy(copy_from_symbol(destination, symbol, size, offset, kind)); });
}
ALIAS(cudaMemcpyFromSymbol_ptds, cudaMemcpyFromSymbol);

Error cudaMemcpyFromSymbolAsync(void* destination, const void* symbol, size_t size, size_t offset, CopyKind kind,
                                Stream* stream) {
    return call([&] { submit(stream, checked(copy_from_symbol(destination, symbol, size, offset, kind))); });
}
ALIAS(cudaMemcpyFromSymbolAsync_ptsz, cudaMemcpyFromSymbolAsync);

Error cudaMemcpy2D(void* destination, size_t to_pitch, const void* source, size_t from_pitch, size_t width,
                   size_t height, CopyKind kind) {
    return call([&] { perform_copy(pitched_copy(destination, to_pitch, source, from_pitch, width, height, kind)); });
}
ALIAS(cudaMemcpy2D_ptds, cudaMemcpy2D);

Error cudaMemcpy2DAsync(void* destination, size_t to_pitch, const void* source, size_t from_pitch, size_t width,
                        size_t height, CopyKind kind, Stream* stream) {
    return call(
        [&] { submit(stream, checked(pitched_copy(destination, to_pitch, source, from_pitch, width, height, kind))); });
}
ALIAS(cudaMemcpy2DAsync_ptsz, cudaMemcpy2DAsync);

Error cudaMemcpy3D(const Copy* copy) {
    return call([&] { perform_copy(at(copy)); });
}
ALIAS(cudaMemcpy3D_ptds, cudaMemcpy3D);

Error cudaMemcpy3DAsync(const Copy* copy, Stream* stream) {
    return call([&] { submit(stream, checked(at(copy))); });
}
ALIAS(cudaMemcpy3DAsync_ptsz, cudaMemcpy3DAsync);

Error cudaMemcpy2DToArray(Array* array, size_t x, size_t y, const void* source, size_t pitch, size_t width,
                          size_t height, CopyKind kind) {
    return call([&] {
        perform_copy(array_copy(array_side(array, x, y), pitched_side(source, pitch, height), width, height, kind));
    });
}
ALIAS(cudaMemcpy2DToArray_ptds, cudaMemcpy2DToArray);

Error cudaMemcpy2DToArrayAsync(Array* array, size_t x, size_t y, const void* source, size_t pitch, size_t width,
                               size_t height, CopyKind kind, Stream* stream) {
    return call([&] {
        submit(stream,
               checked(array_copy(array_side(array, x, y), pitched_side(source, pitch, height), width, height, kind)));
    });
}
ALIAS(cudaMemcpy2DToArrayAsync_ptsz, cudaMemcpy2DToArrayAsync);

Error cudaMemcpy2DFromArray(void* destination, size_t pitch, Array* array, size_t x, size_t y, size_t width,
                            size_t height, CopyKind kind) {
    return call([&] {
        perform_copy(
            array_copy(pitched_side(destination, pitch, height), array_side(array, x, y), width, height, kind));
    });
}
ALIAS(cudaMemcpy2DFromArray_ptds, cudaMemcpy2DFromArray);

Error cudaMemcpy2DFromArrayAsync(void* destination, size_t pitch, Array* array, size_t x, size_t y, size_t width,
                                 size_t height, CopyKind kind, Stream* stream) {
    return call([&] {
        submit(stream, checked(array_copy(pitched_side(destination, pitch, height), array_side(array, x, y), width,
                                          height, kind)));
    });
}
ALIAS(cudaMemcpy2DFromArrayAsync_ptsz, cudaMemcpy2DFromArrayAsync);

Error cudaMemcpyToArray(Array* array, size_t x, size_t y, const void* source, size_t size, CopyKind kind) {
    return call([&] { perform_copy(linear_copy(place_in(array, x, y), source, size, kind)); });
}
ALIAS(cudaMemcpyToArray_ptds, cudaMemcpyToArray);

Error cudaMemcpyToArrayAsync(Array* array, size_t x, size_t y, const void* source, size_t size, CopyKind kind,
                             Stream* stream) {
    return call([&] { submit(stream, checked(linear_copy(place_in(array, x, y), source, size, kind))); });
}
ALIAS(cudaMemcpyToArrayAsync_ptsz, cudaMemcpyToArrayAsync);

Error cudaMemcpyFromArray(void* destination, Array* array, size_t x, size_t y, size_t size, CopyKind kind) {
    return call([&] { perform_copy(linear_copy(destination, place_in(array, x, y), size, kind)); });
}
ALIAS(cudaMemcpyFromArray_ptds, cudaMemcpyFromArray);

Error cudaMemcpyFromArrayAsync(void* destination, Array* array, size_t x, size_t y, size_t size, CopyKind kind,
                               Stream* stream) {
    return call([&] { submit(stream, checked(linear_copy(destination, place_in(array, x, y), size, kind))); });
}
ALIAS(cudaMemcpyFromArrayAsync_ptsz, cudaMemcpyFromArrayAsync);

Error cudaMemcpy2DArrayToArray(Array* destination, size_t to_x, size_t to_y, Array* source, size_t from_x,
                               size_t from_y, size_t width, size_t height, CopyKind kind) {
    return call([&] {
        perform_copy(
            array_copy(array_side(destination, to_x, to_y), array_side(source, from_x, from_y), width, height, kind));
    });
}
ALIAS(cudaMemcpy2DArrayToArray_ptds, cudaMemcpy2DArrayToArray);

Error cudaMemcpyArrayToArray(Array* destination, size_t to_x, size_t to_y, Array* source, size_t from_x, size_t from_y,
                             size_t size, CopyKind kind) {
    return call([&] {
        perform_copy(linear_copy(place_in(destination, to_x, to_y), place_in(source, from_x, from_y), size, kind));
    });
}
ALIAS(cudaMemcpyArrayToArray_ptds, cudaMemcpyArrayToArray);

}  // extern "C"

}  // namespace ptxlint::cudart
