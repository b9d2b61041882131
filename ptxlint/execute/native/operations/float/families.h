// The families of floating-point instructions. Each is given only forms that have a floating-point type.
#pragma once

#include "../../form.h"

namespace ptxlint::floats {

Decoded decode_arithmetic(const Form& form);
Decoded decode_approximation(const Form& form);
Decoded decode_comparison(const Form& form);
Decoded decode_conversion(const Form& form);
Decoded decode_selection(const Form& form);

}  // namespace ptxlint::floats
