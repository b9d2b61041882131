// An instruction as a decoder sees it, and the operation that the decoder picks for it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ptxlint {

class Step;

// An opcode with its qualifiers, and the shape of its operands.
//
// Operands are flattened into slots, in the order of the PTX, and every slot is a register or a constant:
//     %r1, 7, a variable's address, %tid.x, !%p, _     one slot
//     {a, b, c}                                        one for each item
//     d|p and {a, b}|p                                 those of the left side, then one more
//     [base+8] and [texture, {x, y}]                   the base, the offset, then one for each coordinate
//     a register of 128 bits                           its low half, then its high half
// A video instruction's selectors become qualifiers that name the operand's position: `%r2.b0` gives `1=b0`, and
// `-%r2` gives `1=-`.
class Form {
public:
    Form(std::string_view opcode, std::vector<unsigned> sizes);

    [[nodiscard]] const std::string& name() const { return name_; }
    // In order, with the types among them.
    [[nodiscard]] const std::vector<std::string>& qualifiers() const { return qualifiers_; }
    [[nodiscard]] bool has(std::string_view qualifier) const;
    // The position in `choices` of the first qualifier that is among them.
    [[nodiscard]] std::optional<unsigned> choice(std::initializer_list<std::string_view> choices) const;

    // The qualifiers that are types, such as "s32", "f16x2" and "e4m3", in order.
    [[nodiscard]] const std::vector<std::string>& types() const { return types_; }
    // The last of them, or an empty string.
    [[nodiscard]] std::string_view type() const;

    // How many slots each operand takes.
    [[nodiscard]] const std::vector<unsigned>& sizes() const { return sizes_; }
    [[nodiscard]] unsigned slots() const;
    // True if there are `count` operands, each of one slot.
    [[nodiscard]] bool has_scalars(unsigned count) const { return sizes_.size() == count && slots() == count; }
    [[nodiscard]] bool has_sizes(const std::vector<unsigned>& sizes) const { return sizes_ == sizes; }

private:
    std::string name_;
    std::vector<std::string> qualifiers_;
    std::vector<std::string> types_;
    std::vector<unsigned> sizes_;
};

// The width of a type such as "u32" or "f16x2". It is 0 for "pred", and for what is no type.
unsigned type_bits(std::string_view type);

// Which lanes must have arrived before an operation runs.
enum class Meeting : uint8_t {
    kNone,
    kWholeWarp,  // `.sync.aligned`: every lane that has not exited
    kMembers,  // the lanes that the last slot names, which may arrive at other instructions of the same opcode
};

using Handler = void (*)(Step&);

struct Operation {
    Handler run = nullptr;
    uint32_t mode = 0;  // the decoder's own word, which the handler finds in `Step::mode`
    Meeting meeting = Meeting::kNone;
};

// A decoder gives nothing for a form that is not its own, or is malformed. It must check the operands' sizes, since a
// handler reads its slots unchecked.
using Decoded = std::optional<Operation>;

}  // namespace ptxlint
