// A tensor core adds a block of exact products and the accumulator at once. It aligns each to the largest exponent
// among them, cuts off what lies over 25 bits below that, and rounds the sum once. A product's exponent is the sum of
// its factors', so its significand may reach 4.
#include "tensor_core.h"

#include <cfenv>

namespace ptxlint::matrix {
namespace {

constexpr int kAlignedBits = 25;
constexpr int16_t kZeroExponent = -1024;
constexpr int16_t kLeastAlignment = -133;

Format format_of(Element element) {
    constexpr std::array<Format, 7> kFormats{Format::kF16, Format::kBf16, Format::kTf32, Format::kF32,
                                             Format::kF64, Format::kE4m3, Format::kE5m2};
    return kFormats[static_cast<size_t>(element)];
}

// 8-bit floats are widened to f16 first.
int least_exponent(Element element) { return bits_of(element) == 8 || element == Element::kF16 ? -14 : -126; }

int16_t exponent_of(double value, int least) {
    const int exponent = static_cast<int>((bit_cast<uint64_t>(value) >> 52U) & 0x7ffU) - 1023;
    return value == 0 ? kZeroExponent : static_cast<int16_t>(std::max(exponent, least));
}

double power_of_two(int exponent) { return bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52U); }

struct Numbers {
    std::array<double, kMostCells> values;
    std::array<int16_t, kMostCells> exponents;
    bool is_finite = true;

    void set(unsigned cell, Element element, uint64_t bits) {
        const double value =
            element == Element::kF16 ? kF16Encoding.decode(bits) : from_format(format_of(element), bits);
        values[cell] = value;
        exponents[cell] = exponent_of(value, least_exponent(element));
        is_finite = is_finite && std::isfinite(value);
    }
};

// Eight neighbours in one row of the result, and the terms that go into them.
struct Block {
    const Product& product;
    const Numbers& a;
    const Numbers& b;  // k lines of n
    unsigned row;
    unsigned column;
    unsigned first_term;
    unsigned terms;

    template <class Visit> void each_term(Visit visit) const {
        const unsigned first = row * product.terms + first_term;
        for (unsigned cell = first; cell < first + terms; ++cell) {
            visit(cell, product.columns[cell] * product.n + column);
        }
    }
};

using Sums = std::array<double, kGroups>;

// It is right for those sums that meet an infinity or a NaN.
Sums plain_sums(const Block& block, Sums sums) {
    block.each_term([&](unsigned a_cell, unsigned b_cell) {
        for (unsigned place = 0; place < kGroups; ++place) {
            sums[place] += block.a.values[a_cell] * block.b.values[b_cell + place];
        }
    });
    return sums;
}

// It is right for the others.
Sums aligned_sums(const Block& block, Sums sums, Element accumulator) {
    std::array<int16_t, kGroups> largest;
    for (unsigned place = 0; place < kGroups; ++place) {
        largest[place] = std::max(exponent_of(sums[place], least_exponent(accumulator)), kLeastAlignment);
    }
    block.each_term([&](unsigned a_cell, size_t b_cell) {
        for (size_t place = 0; place < kGroups; ++place) {
            const auto exponent = static_cast<int16_t>(block.a.exponents[a_cell] + block.b.exponents[b_cell + place]);
            largest[place] = exponent > largest[place] ? exponent : largest[place];
        }
    });
    Sums scales;
    for (unsigned place = 0; place < kGroups; ++place) {
        scales[place] = power_of_two(kAlignedBits - std::min<int>(largest[place], 512));
        sums[place] = std::trunc(sums[place] * scales[place]);
    }
    block.each_term([&](unsigned a_cell, size_t b_cell) {
        for (size_t place = 0; place < kGroups; ++place) {
            sums[place] += std::trunc(block.a.values[a_cell] * block.b.values[b_cell + place] * scales[place]);
        }
    });
    for (unsigned place = 0; place < kGroups; ++place) {
        sums[place] /= scales[place];
    }
    return sums;
}

uint64_t rounded(double sum, Element element) {
    if (element == Element::kF16) {
        return to_f16(sum + 0.0);
    }
    return std::fabs(sum) >= 0x1p128 ? to_format(Format::kF32, sum)
                                     : to_format(Format::kF32, sum + 0.0, Rounding::kTowardZero);
}

void accumulate_block(const Block& block, Element from, Element to, uint64_t* cells) {
    Sums sums;
    bool is_finite = block.a.is_finite && block.b.is_finite;
    for (unsigned place = 0; place < kGroups; ++place) {
        sums[place] = from_format(format_of(from), cells[place]);
        is_finite = is_finite && std::isfinite(sums[place]);
    }
    const Sums aligned = aligned_sums(block, sums, from);
    const Sums plain = is_finite ? aligned : plain_sums(block, sums);
    for (unsigned place = 0; place < kGroups; ++place) {
        cells[place] = rounded(std::isfinite(plain[place]) ? aligned[place] : plain[place], to);
    }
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

void accumulate_floats(Product& product) {
    Numbers a;
    Numbers b;
    for (unsigned cell = 0; cell < product.m * product.terms; ++cell) {
        a.set(cell, product.a_element, product.a[cell]);
    }
    for (unsigned column = 0; column < product.n; ++column) {
        for (unsigned place = 0; place < product.k; ++place) {
            b.set(place * product.n + column, product.b_element, product.b[column * product.k + place]);
        }
    }
    const unsigned terms = std::min(product.terms, product.a_element == Element::kTf32 ? 8U : 16U);
    for (unsigned first_term = 0; first_term < product.terms; first_term += terms) {
        const Element from = first_term == 0 ? product.c_element : product.d_element;
        for (unsigned row = 0; row < product.m; ++row) {
            for (unsigned column = 0; column < product.n; column += kGroups) {
                const Block block{product, a, b, row, column, first_term, terms};
                accumulate_block(block, from, product.d_element, &product.sums[row * product.n + column]);
            }
        }
    }
}

void accumulate_doubles(Product& product, Rounding rounding) {
    constexpr std::array<int, 4> kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    std::fesetround(kModes[static_cast<size_t>(rounding)]);
    each_sum(product, [&](uint64_t& sum, unsigned a_line, unsigned b_line) {
        auto value = bit_cast<double>(sum);
        for (unsigned term = 0; term < product.terms; ++term) {
            value =
                std::fma(bit_cast<double>(product.a[a_line + term]), bit_cast<double>(product.b[b_line + term]), value);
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
