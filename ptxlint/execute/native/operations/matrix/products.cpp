// `mma`, `mma.sp` and `wmma.mma`: gathering their operands from the warp's registers.
#include <numeric>

#include "tensor_core.h"

namespace ptxlint::matrix {
namespace {

struct Multiply {
    Shape shape;
    Element a : 4;
    Element b : 4;
    Element c : 4;
    Element d : 4;
    Rounding rounding : 3;
    bool saturates : 1;
    bool uses_xor : 1;
    bool is_sparse : 1;
    bool repeats_factors : 1;

    // A sparse A has the layout of a dense one of half the length.
    [[nodiscard]] Fragment a_fragment() const {
        Fragment fragment = Fragment::a(shape, a);
        fragment.length /= is_sparse ? 2 : 1;
        return fragment;
    }

    // The slots of D, A, B and C.
    [[nodiscard]] std::array<unsigned, 4> sizes() const {
        return {Fragment::accumulator(shape, d).registers(),
                repeats_factors ? kHalfFactorRegisters : a_fragment().registers(),
                repeats_factors ? kHalfFactorRegisters : Fragment::b(shape, b).registers(),
                Fragment::accumulator(shape, c).registers()};
    }
};

// The metadata has two bits for each unit that A keeps: its place among four. A unit is an element, but at most 16 bits
// and at least 8. One, two or all four lanes of each group hold it, and the selector says which.
void find_sparse_columns(Product& product, const Lanes& metadata, uint32_t selector) {
    const unsigned bits = bits_of(product.a_element);
    const unsigned unit_bits = std::clamp(bits, 8U, 16U);
    const unsigned row_units = product.terms * bits / unit_bits;
    const unsigned holders = row_units / 8;
    const unsigned first_holder = selector * holders % kGroupLanes;
    for (unsigned row = 0; row < product.m; ++row) {
        const unsigned band = row / kGroups;
        for (unsigned term = 0; term < product.terms; ++term) {
            const unsigned unit = term * bits / unit_bits;
            // Two bands share a lane's word if their elements are wide, and else each has a lane of its own.
            const unsigned holder = unit_bits == 16 ? unit / 8 : unit / 16 * 2 + band;
            const unsigned field = unit_bits == 16 ? band * 8 + unit % 8 : unit % 16;
            const auto word = metadata.get<uint32_t>(row % kGroups * kGroupLanes + first_holder + holder);
            const unsigned place = unit / 2 * 4 + (word >> (2 * field) & 3U);
            product.columns[row * product.terms + term] = (place * unit_bits + term * bits % unit_bits) / bits;
        }
    }
}

void accumulate(Product& product, Multiply multiply) {
    if (multiply.a == Element::kB1) {
        accumulate_bits(product, multiply.uses_xor);
    } else if (multiply.d == Element::kS32) {
        accumulate_integers(product, multiply.saturates);
    } else if (multiply.d == Element::kF64) {
        accumulate_doubles(product, multiply.rounding);
    } else {
        accumulate_floats(product);
    }
}

void multiply_add(Step& step) {
    const auto multiply = from_mode<Multiply>(step.mode);
    const Shape shape = multiply.shape;
    const Fragment a = multiply.a_fragment();
    const Fragment c = Fragment::accumulator(shape, multiply.c);
    std::array<unsigned, 4> ends = multiply.sizes();
    std::partial_sum(ends.begin(), ends.end(), ends.begin());

    Product product;
    product.m = c.lines;
    product.n = c.length;
    product.k = shape.k();
    product.terms = a.length;
    product.a_element = shape.is_transposed() ? multiply.b : multiply.a;
    product.b_element = shape.is_transposed() ? multiply.a : multiply.b;
    product.c_element = multiply.c;
    product.d_element = multiply.d;
    a.read(step, ends[0], shape.is_transposed() ? product.b : product.a);
    Fragment::b(shape, multiply.b).read(step, ends[1], shape.is_transposed() ? product.a : product.b);
    c.read(step, ends[2], product.sums);
    if (multiply.is_sparse) {
        find_sparse_columns(product, step[ends[3]], step[ends[3] + 1].get<uint32_t>(0));
    } else {
        for (unsigned cell = 0; cell < product.m * product.terms; ++cell) {
            product.columns[cell] = cell & (product.terms - 1);
        }
    }
    accumulate(product, multiply);
    Fragment::accumulator(shape, multiply.d).write(step, 0, product.sums);
}

// True if the accumulators are of a type that these factors can be summed in.
bool has_matching_types(Multiply multiply) {
    const auto sums_of = [](Element factor) {
        return factor >= Element::kS32 ? Element::kS32 : factor == Element::kF64 ? Element::kF64 : Element::kF32;
    };
    const Element sums = sums_of(multiply.a);
    const auto holds_sums = [sums](Element element) {
        return element == sums || (sums == Element::kF32 && element == Element::kF16);
    };
    return multiply.a != Element::kS32 && multiply.b != Element::kS32 && sums_of(multiply.b) == sums &&
           bits_of(multiply.a) == bits_of(multiply.b) && holds_sums(multiply.c) && holds_sums(multiply.d);
}

bool is_valid(Multiply multiply) {
    const Fragment a = multiply.a_fragment();
    const Fragment b = Fragment::b(multiply.shape, multiply.b);
    const std::array<unsigned, 4> sizes = multiply.sizes();
    const bool has_metadata = multiply.shape.m() == 16 && multiply.shape.n() == 8 && (sizes[1] == 2 || sizes[1] == 4) &&
                              multiply.a != Element::kF64 && multiply.a != Element::kB1;
    const bool fits_mask = multiply.a >= Element::kS32 || a.length <= kWarpSize;
    return has_matching_types(multiply) && fits_mask && a.is_valid() && b.is_valid() && a.registers() <= sizes[1] &&
           b.registers() <= sizes[2] && (!multiply.is_sparse || has_metadata);
}

}  // namespace

Decoded decode_product(const Form& form) {
    const auto shape = shape_of(form);
    std::vector<Element> elements = elements_of(form);
    const bool is_half_wmma = form.name() == "wmma" && elements.size() == 2;
    if (is_half_wmma) {
        elements.insert(elements.begin() + 1, 2, Element::kF16);
    }
    if (!shape || elements.size() != 4 || form.has("block_scale") || form.has("kind::f8f6f4")) {
        return std::nullopt;
    }
    if (form.has("m8n8k4") && elements[1] == Element::kF16) {
        return decode_quad_product(form, elements[3], elements[0]);
    }
    const auto rounding = static_cast<Rounding>(form.choice({"rn", "rz", "rm", "rp"}).value_or(0));
    const bool is_sparse = form.has("sp") || form.has("sp::ordered_metadata");
    const Multiply multiply{*shape,   elements[1],           elements[2],     elements[3], elements[0],
                            rounding, form.has("satfinite"), form.has("xor"), is_sparse,   is_half_wmma};
    const std::array<unsigned, 4> matrices = multiply.sizes();
    std::vector<unsigned> sizes(matrices.begin(), matrices.end());
    sizes.resize(is_sparse ? 6 : 4, 1);
    if (!is_valid(multiply) || !form.has_sizes(sizes)) {
        return std::nullopt;
    }
    return Operation{multiply_add, to_mode(multiply), Meeting::kWholeWarp};
}

}  // namespace ptxlint::matrix
