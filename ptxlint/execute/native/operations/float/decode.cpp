#include "../decoders.h"
#include "families.h"
#include "options.h"

namespace ptxlint {

Decoded decode_float(const Form& form) {
    using namespace floats;
    if (float_types(form).empty()) {
        return std::nullopt;
    }
    if (form.has("approx") || form.has("full") || form.name() == "watch") {
        return decode_approximation(form);
    }
    for (const auto decoder : {decode_arithmetic, decode_comparison, decode_conversion, decode_selection}) {
        if (const Decoded decoded = decoder(form)) {
            return decoded;
        }
    }
    return std::nullopt;
}

}  // namespace ptxlint
