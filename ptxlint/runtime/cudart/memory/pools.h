// Allocation in a stream's order. A pool only counts: it reuses no memory, so that a use after free is seen.
#pragma once

namespace ptxlint::cudart {

// It does nothing for memory that came from no pool.
void return_to_pool(void* pointer);

}  // namespace ptxlint::cudart
