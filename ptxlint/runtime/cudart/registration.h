// The kernels and variables that nvcc's generated code registers before `main`, by their addresses in the host program.
#pragma once

#include <string>

#include "calls.h"

namespace ptxlint::cudart {

struct Function {
    runtime::Kernel* kernel;
    const char* name;
};

Function function_of(const void* host_function);
const runtime::Layout& layout_of(const void* function);
Image::Variable variable_of(const void* host_variable);
// Gives every variable its first value again.
void reset_variables();

Error error_of(runtime::Status status);
void require_ok(const runtime::Result& result);

}  // namespace ptxlint::cudart
