// The arithmetic of a matrix product, as an H100 does it.
#pragma once

#include "../float/formats.h"
#include "fragments.h"

namespace ptxlint::matrix {

// D = A B + C. A is m lines of `terms` elements, B is n lines of k, and C and D are m lines of n.
struct Product {
    unsigned m;
    unsigned n;
    unsigned k;
    unsigned terms;  // k, or half of it if A is sparse
    Element a_element;
    Element b_element;
    Element c_element;
    Element d_element;
    Cells a;
    Cells b;
    Cells sums;  // C, which becomes D
    std::array<uint8_t, kMostCells> columns;  // for each cell of A, its place along k
};

// For f16, bf16, tf32 and the 8-bit floats.
void accumulate_floats(Product& product);
void accumulate_doubles(Product& product, Rounding rounding);
void accumulate_integers(Product& product, bool saturates);
void accumulate_bits(Product& product, bool uses_xor);

}  // namespace ptxlint::matrix
