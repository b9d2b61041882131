// The decoders, one for each family of instructions. `decode` asks each in turn.
#pragma once

#include "../form.h"

namespace ptxlint {

Decoded decode(const Form& form);

Decoded decode_integer(const Form& form);
Decoded decode_float(const Form& form);
Decoded decode_matrix(const Form& form);
Decoded decode_texture(const Form& form);
Decoded decode_access(const Form& form);
Decoded decode_atomic(const Form& form);
Decoded decode_collective(const Form& form);
Decoded decode_machine(const Form& form);
Decoded decode_builtin(const Form& form);

}  // namespace ptxlint
