#include "integers.h"

#include "../decoders.h"

namespace ptxlint {
namespace integer {

std::optional<Type> parse_type(std::string_view name) {
    if (name.empty() || (name[0] != 's' && name[0] != 'u' && name[0] != 'b')) {
        return std::nullopt;
    }
    uint8_t bits = 2;
    for (const std::string_view digits : {"2", "4", "8", "16", "32", "64"}) {
        if (name.substr(1) == digits) {
            return Type{bits, name[0] == 's'};
        }
        bits *= 2;
    }
    return std::nullopt;
}

std::vector<Type> types_of(const Form& form) {
    std::vector<Type> types;
    for (const std::string& qualifier : form.qualifiers()) {
        if (const auto type = parse_type(qualifier)) {
            types.push_back(*type);
        }
    }
    return types;
}

Decoded scalar(const Form& form, unsigned operands, Handler run, uint32_t mode) {
    if (run == nullptr || !form.has_scalars(operands)) {
        return std::nullopt;
    }
    return Operation{run, mode};
}

}  // namespace integer

Decoded decode_integer(const Form& form) {
    using namespace integer;
    // A carry goes before the sum or product of the same name.
    for (const auto decoder :
         {decode_move, decode_logic, decode_carry, decode_arithmetic, decode_product, decode_comparison,
          decode_conversion, decode_bit_field, decode_scalar_video, decode_packed_video}) {
        if (const Decoded operation = decoder(form)) {
            return operation;
        }
    }
    return std::nullopt;
}

}  // namespace ptxlint
