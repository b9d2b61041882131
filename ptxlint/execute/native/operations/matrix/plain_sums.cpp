// The products that need no model of a tensor core: of integers and bits, which are exact, and of doubles.
#include <cfenv>

#include "../float/options.h"
#include "tensor_core.h"

namespace ptxlint::matrix {
namespace {

// Of several NaNs, the GPU passes on the first in this order.
double fused(double a, double b, double c) {
    const double result = std::fma(a, b, c);
    if (std::isnan(result)) {
        for (const double operand : {b, c, a}) {
            if (std::isnan(operand)) {
                return floats::quieted(operand);
            }
        }
    }
    return result;
}

int32_t integer_of(Element element, uint64_t bits) {
    const bool is_signed = element == Element::kS8 || element == Element::kS4;
    const int32_t sign = is_signed ? 1 << (bits_of(element) - 1) : 0;
    return (static_cast<int32_t>(bits) ^ sign) - sign;
}

// Calls `accumulate(sum, a_cell, b_line)` with the first cells of the row and the column of each sum.
template <class Accumulate> void each_sum(Product& product, Accumulate accumulate) {
    for (unsigned row = 0; row < product.m; ++row) {
        for (unsigned column = 0; column < product.n; ++column) {
            accumulate(product.sums[row * product.n + column], row * product.terms, column * product.k);
        }
    }
}

}  // namespace

void accumulate_doubles(Product& product, Rounding rounding) {
    constexpr std::array<int, 4> kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    std::fesetround(kModes[static_cast<size_t>(rounding)]);
    each_sum(product, [&](uint64_t& sum, unsigned a_line, unsigned b_line) {
        auto value = bit_cast<double>(sum);
        for (unsigned term = 0; term < product.terms; ++term) {
            value =
                fused(bit_cast<double>(product.a[a_line + term]), bit_cast<double>(product.b[b_line + term]), value);
        }
        sum = bit_cast<uint64_t>(value);
    });
    std::fesetround(FE_TONEAREST);
}

void accumulate_integers(Product& product, bool saturates) {
    std::array<int32_t, kMostCells> a;
    std::array<int32_t, kMostCells> b;
    for (unsigned cell = 0; cell < product.m * product.terms; ++cell) {
        a[cell] = integer_of(product.a_element, product.a[cell]);
    }
    for (unsigned cell = 0; cell < product.n * product.k; ++cell) {
        b[cell] = integer_of(product.b_element, product.b[cell]);
    }
    each_sum(product, [&](uint64_t& sum, unsigned a_line, unsigned b_line) {
        int32_t dot = 0;
        for (unsigned cell = a_line; cell < a_line + product.terms; ++cell) {
            dot += a[cell] * b[b_line + product.columns[cell]];
        }
        const int64_t value = int64_t{static_cast<int32_t>(sum)} + dot;
        sum = static_cast<uint32_t>(saturates ? std::clamp<int64_t>(value, INT32_MIN, INT32_MAX) : value);
    });
}

void accumulate_bits(Product& product, bool uses_xor) {
    each_sum(product, [&](uint64_t& sum, unsigned a_line, unsigned b_line) {
        for (unsigned term = 0; term < product.terms; ++term) {
            const uint64_t a = product.a[a_line + term];
            const uint64_t b = product.b[b_line + term];
            sum = static_cast<uint32_t>(sum + __builtin_popcountll(uses_xor ? a ^ b : a & b));
        }
    });
}

}  // namespace ptxlint::matrix
