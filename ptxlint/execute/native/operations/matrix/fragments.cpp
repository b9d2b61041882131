#include "fragments.h"

#include <algorithm>

#include "../decoders.h"

namespace ptxlint {
namespace matrix {
namespace {

struct ElementType {
    std::string_view name;
    unsigned bits;
};

// In the order of `Element`.
constexpr std::array<ElementType, 13> kElementTypes{{{"f16", 16},
                                                     {"bf16", 16},
                                                     {"tf32", 32},
                                                     {"f32", 32},
                                                     {"f64", 64},
                                                     {"e4m3", 8},
                                                     {"e5m2", 8},
                                                     {"s32", 32},
                                                     {"s8", 8},
                                                     {"u8", 8},
                                                     {"s4", 4},
                                                     {"u4", 4},
                                                     {"b1", 32}}};

constexpr unsigned kWordBits = 32;
constexpr uint8_t kWordBitsLog = 5;

unsigned per_register(unsigned bits) { return std::max(kWordBits / bits, 1U); }

// Takes a letter and a power of two from 4 to 256 off the front of `text`, and gives the logarithm.
std::optional<uint8_t> take_extent(std::string_view& text, char letter) {
    for (uint8_t log = 2; log <= 8; ++log) {
        const std::string extent = letter + std::to_string(1U << log);
        if (text.substr(0, extent.size()) == extent) {
            text.remove_prefix(extent.size());
            return log;
        }
    }
    return std::nullopt;
}

// The cell of lane 0's element `index`.
unsigned first_cell(const Fragment& fragment, unsigned index) {
    const unsigned block = index / fragment.run;
    const unsigned stretches = fragment.length / (kGroupLanes * fragment.run);
    const unsigned together = fragment.pairs_bands && fragment.lines > kGroups ? 2 : 1;
    const unsigned band = block / (together * stretches) * together + block % together;
    const unsigned stretch = block / together % stretches;
    return band * kGroups * fragment.length + stretch * kGroupLanes * fragment.run + index % fragment.run;
}

unsigned lane_cell(const Fragment& fragment, unsigned lane) {
    return lane / kGroupLanes * fragment.length + lane % kGroupLanes * fragment.run;
}

}  // namespace

unsigned bits_of(Element element) { return kElementTypes[static_cast<size_t>(element)].bits; }

std::vector<Element> elements_of(const Form& form) {
    std::vector<Element> elements;
    for (const std::string& qualifier : form.qualifiers()) {
        for (size_t element = 0; element < kElementTypes.size(); ++element) {
            if (qualifier == kElementTypes[element].name) {
                elements.push_back(static_cast<Element>(element));
            }
        }
    }
    return elements;
}

std::optional<Shape> shape_of(const Form& form) {
    const uint8_t packing = form.has("b1") ? kWordBitsLog : 0;
    const auto is_side = [](std::optional<uint8_t> log) { return log >= 3 && log <= 5; };
    for (std::string_view rest : form.qualifiers()) {
        const auto m = take_extent(rest, 'm');
        const auto n = take_extent(rest, 'n');
        const auto k = take_extent(rest, 'k');
        if (m && n && k && rest.empty() && is_side(m) && is_side(n) && *k >= packing) {
            return Shape{static_cast<uint8_t>(*m - 3), static_cast<uint8_t>(*n - 3),
                         static_cast<uint8_t>(*k - packing)};
        }
    }
    return std::nullopt;
}

Fragment Fragment::a(Shape shape, Element element) {
    const unsigned bits = bits_of(element);
    return {shape.m(), shape.k(), bits, per_register(bits), true};
}

Fragment Fragment::b(Shape shape, Element element) {
    const unsigned bits = bits_of(element);
    return {shape.n(), shape.k(), bits, per_register(bits), shape.is_transposed()};
}

Fragment Fragment::accumulator(Shape shape, Element element) {
    return {std::max(shape.m(), shape.n()), std::min(shape.m(), shape.n()), bits_of(element), 2, true};
}

bool Fragment::is_valid() const {
    return length >= kGroupLanes * run && run >= per_register(bits) && lines * length <= kMostCells;
}

unsigned Fragment::registers() const { return lines * length / kWarpSize / per_register(bits); }

void Fragment::read(const Step& step, unsigned first_slot, Cells& cells) const {
    const uint64_t field = UINT64_MAX >> (64 - bits);
    const unsigned packed = per_register(bits);
    for (unsigned index = 0; index < lines * length / kWarpSize; ++index) {
        const Lanes& source = step[first_slot + index / packed];
        const unsigned position = index % packed * bits;
        const unsigned first = first_cell(*this, index);
        for (unsigned lane = 0; lane < kWarpSize; ++lane) {
            cells[first + lane_cell(*this, lane)] = (source.bits[lane] >> position) & field;
        }
    }
}

void Fragment::write(const Step& step, unsigned first_slot, const Cells& cells) const {
    const unsigned packed = per_register(bits);
    for (unsigned slot = 0; slot < registers(); ++slot) {
        const unsigned first = first_cell(*this, slot * packed);
        Lanes words{};
        for (unsigned item = 0; item < packed; ++item) {
            for (unsigned lane = 0; lane < kWarpSize; ++lane) {
                words.bits[lane] |= cells[first + item + lane_cell(*this, lane)] << (item * bits);
            }
        }
        blend(step[first_slot + slot], words, step.mask);
    }
}

}  // namespace matrix

Decoded decode_matrix(const Form& form) {
    const std::string& name = form.name();
    if (name == "ldmatrix" || name == "stmatrix" || name == "movmatrix") {
        return matrix::decode_rows(form);
    }
    if (name == "mma" || (name == "wmma" && form.has("mma"))) {
        return matrix::decode_product(form);
    }
    return name == "wmma" ? matrix::decode_tile(form) : std::nullopt;
}

}  // namespace ptxlint
