// Copies and fills of any shape. One that a GPU would refuse is refused whole, and the report says why.
#pragma once

#include "../calls.h"

namespace ptxlint::cudart {

// Each gives its argument, or fails.
Copy checked(const Copy& copy);
Fill checked(const Fill& fill);

void perform_copy(const Copy& copy);
void perform_fill(const Fill& fill);

// These are not yet checked.
CopySide pitched_side(const void* pointer, size_t pitch, size_t height);
Copy linear_copy(void* destination, const void* source, size_t size, CopyKind kind);
Copy copy_to_symbol(const void* symbol, const void* source, size_t size, size_t offset, CopyKind kind);
Copy copy_from_symbol(void* destination, const void* symbol, size_t size, size_t offset, CopyKind kind);

}  // namespace ptxlint::cudart
