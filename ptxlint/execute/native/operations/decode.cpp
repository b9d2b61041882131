#include "decoders.h"

namespace ptxlint {

Decoded decode(const Form& form) {
    for (const auto decoder : {decode_access, decode_atomic, decode_collective, decode_machine, decode_builtin,
                               decode_integer, decode_float, decode_matrix, decode_texture}) {
        if (Decoded operation = decoder(form)) {
            return operation;
        }
    }
    return std::nullopt;
}

}  // namespace ptxlint
