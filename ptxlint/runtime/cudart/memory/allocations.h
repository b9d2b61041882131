// Which call made each allocation, since only the matching call may free it.
#pragma once

#include <memory>

#include "../calls.h"

namespace ptxlint::cudart {

enum class Origin : uint8_t { kDevice, kManaged, kPinned, kRegistered, kArray, kGraph };

// Null for no bytes.
void* allocate(size_t size, Origin origin, unsigned flags = 0);
// As `cudaFree` does.
void free_device(void* pointer);
void free_array_memory(void* pointer);
void free_everything();

// Memory that keeps its address while the result lives, however often it is freed and revived.
std::shared_ptr<void> reserve_for_graph(size_t size);
void revive(void* pointer);
size_t live_bytes(Origin origin);

// The live allocation or variable that holds this byte, or null.
const Allocation* allocation_holding(const void* pointer);
MemoryType memory_type(const void* pointer);

// The product, which must not wrap.
size_t times(size_t left, size_t right);
size_t pitch_for(size_t width);

}  // namespace ptxlint::cudart
