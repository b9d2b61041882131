// `special.tid.x d`: the translator's instruction for reading a special register.
#pragma once

#include "../form.h"

namespace ptxlint {

Decoded decode_special(const Form& form);

}  // namespace ptxlint
