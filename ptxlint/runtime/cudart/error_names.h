// The names and texts of the errors that this runtime gives, and of the others that programs commonly make themselves.
#pragma once

#include "abi.h"

namespace ptxlint::cudart {

const char* error_name(Error error);
const char* error_text(Error error);

}  // namespace ptxlint::cudart
