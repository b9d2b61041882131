// A tensor core adds a block of exact products and the accumulator at once. It aligns each to the largest exponent
// among them, cuts off what lies over 25 bits below that, and rounds the sum once. A product's exponent is the sum of
// its factors', so its significand may reach 4.
#include "tensor_core.h"

namespace ptxlint::matrix {
namespace {

constexpr int kAlignedBits = 25;
constexpr int16_t kLeastAlignment = -133;
constexpr int16_t kZeroExponent = -1024;

// 8-bit floats are widened to f16 first.
int least_exponent(Element element) { return bits_of(element) == 8 || element == Element::kF16 ? -14 : -126; }

double value_of(Element element, uint64_t bits) {
    switch (element) {
        case Element::kF16:
            return kF16Encoding.decode(bits);
        case Element::kBf16:
            return from_bf16(static_cast<uint16_t>(bits));
        case Element::kTf32:
            return from_tf32(static_cast<uint32_t>(bits));
        case Element::kE4m3:
            return kE4m3Encoding.decode(bits);
        case Element::kE5m2:
            return kE5m2Encoding.decode(bits);
        default:
            return bit_cast<float>(static_cast<uint32_t>(bits));
    }
}

uint64_t nearest(Element element, double value) {
    return to_format(element == Element::kF16 ? Format::kF16 : Format::kF32, value);
}

double power_of_two(int exponent) { return bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52U); }

template <size_t Size> struct Numbers {
    std::array<double, Size> values;
    std::array<double, Size> finite_values;  // 0 for the others
    std::array<int16_t, Size> exponents;
    bool is_finite = true;

    void set(size_t cell, double value, int least) {
        values[cell] = value;
        finite_values[cell] = std::isfinite(value) ? value : 0;
        is_finite = is_finite && std::isfinite(value);
        const int exponent = static_cast<int>((bit_cast<uint64_t>(value) >> 52U) & 0x7ffU) - 1023;
        exponents[cell] = finite_values[cell] == 0 ? kZeroExponent : static_cast<int16_t>(std::max(exponent, least));
    }
};

struct Factors {
    Numbers<kMostCells> a;
    Numbers<kMostCells> b;  // k lines of n
};

// Eight neighbours in one row of the result, and the terms that are added to them at once.
struct Block {
    const Product& product;
    const Factors& factors;
    size_t row;
    size_t column;
    Mask terms;

    template <class Visit> void each_term(Visit visit) const {
        for (Mask rest = terms; rest != 0; rest &= rest - 1) {
            const size_t cell = row * product.terms + first_lane(rest);
            visit(cell, size_t{product.columns[cell]} * product.n + column);
        }
    }
};

using Sums = std::array<double, kGroups>;

// It is right for those sums that meet an infinity or a NaN.
Sums plain_sums(const Block& block, Sums sums) {
    block.each_term([&](size_t a_cell, size_t b_cell) {
        for (size_t place = 0; place < kGroups; ++place) {
            sums[place] += block.factors.a.values[a_cell] * block.factors.b.values[b_cell + place];
        }
    });
    return sums;
}

// It is right for the others.
Sums aligned_sums(const Block& block, const Numbers<kGroups>& addends) {
    const Factors& factors = block.factors;
    std::array<int16_t, kGroups> largest = addends.exponents;
    block.each_term([&](size_t a_cell, size_t b_cell) {
        for (size_t place = 0; place < kGroups; ++place) {
            const auto exponent =
                static_cast<int16_t>(factors.a.exponents[a_cell] + factors.b.exponents[b_cell + place]);
            largest[place] = exponent > largest[place] ? exponent : largest[place];
        }
    });
    Sums scales;
    Sums sums;
    for (size_t place = 0; place < kGroups; ++place) {
        scales[place] = power_of_two(kAlignedBits - std::max(largest[place], kLeastAlignment));
        sums[place] = static_cast<int32_t>(addends.finite_values[place] * scales[place]);
    }
    block.each_term([&](size_t a_cell, size_t b_cell) {
        for (size_t place = 0; place < kGroups; ++place) {
            const double term = factors.a.finite_values[a_cell] * factors.b.finite_values[b_cell + place];
            sums[place] += static_cast<int32_t>(term * scales[place]);
        }
    });
    for (size_t place = 0; place < kGroups; ++place) {
        sums[place] /= scales[place];
    }
    return sums;
}

// An f16 is rounded to the nearest, and an f32 towards zero unless it overflows. No zero is negative.
double rounded(double sum, Element element) {
    if (element == Element::kF16 || !(std::fabs(sum) < 0x1p128)) {
        return value_of(element, nearest(element, sum)) + 0.0;
    }
    const auto near = static_cast<float>(sum);
    return bit_cast<float>(bit_cast<uint32_t>(near) - (std::fabs(near) > std::fabs(sum) ? 1 : 0)) + 0.0;
}

Sums accumulate(const Block& block, Element element, Sums sums) {
    Numbers<kGroups> addends;
    const int least = least_exponent(element);
    for (size_t place = 0; place < kGroups; ++place) {
        addends.set(place, sums[place], least);
    }
    const Sums aligned = aligned_sums(block, addends);
    const bool is_finite = addends.is_finite && block.factors.a.is_finite && block.factors.b.is_finite;
    const Sums plain = is_finite ? aligned : plain_sums(block, sums);
    for (size_t place = 0; place < kGroups; ++place) {
        sums[place] = rounded(std::isfinite(plain[place]) ? aligned[place] : plain[place], element);
    }
    return sums;
}

// The terms of each instruction that ptxas makes of the product.
std::array<Mask, 2> passes_of(const Product& product) {
    const Mask all = kAllLanes >> (kWarpSize - product.terms);
    if (bits_of(product.a_element) == 8) {
        return {all & 0x33333333U, all & 0xccccccccU};  // the lower half of each register, then the upper
    }
    const bool is_tf32_wmma = product.a_element == Element::kTf32 && product.n > kGroups;
    return is_tf32_wmma ? std::array{all & 0xfU, all & ~0xfU} : std::array{all, Mask{0}};
}

void accumulate_neighbours(Product& product, const Factors& factors, size_t row, size_t column) {
    uint64_t* const cells = &product.sums[row * product.n + column];
    const Element element = product.c_element == product.d_element ? product.d_element : Element::kF32;
    // For 8-bit floats the tensor core starts from zero, and an ordinary addition follows.
    const bool adds_afterwards = bits_of(product.a_element) == 8;
    Sums addends;
    for (size_t place = 0; place < kGroups; ++place) {
        addends[place] = value_of(product.c_element, cells[place]);
    }
    Sums sums = adds_afterwards ? Sums{} : addends;
    for (const Mask terms : passes_of(product)) {
        if (terms != 0) {
            sums = accumulate(Block{product, factors, row, column, terms}, element, sums);
        }
    }
    for (size_t place = 0; place < kGroups; ++place) {
        cells[place] = nearest(product.d_element, adds_afterwards ? sums[place] + addends[place] : sums[place]);
    }
}

}  // namespace

void accumulate_floats(Product& product) {
    Factors factors;
    const int least = least_exponent(product.a_element);
    for (size_t cell = 0; cell < size_t{product.m} * product.terms; ++cell) {
        factors.a.set(cell, value_of(product.a_element, product.a[cell]), least);
    }
    for (size_t column = 0; column < product.n; ++column) {
        for (size_t place = 0; place < product.k; ++place) {
            const double value = value_of(product.b_element, product.b[column * product.k + place]);
            factors.b.set(place * product.n + column, value, least);
        }
    }
    for (size_t row = 0; row < product.m; ++row) {
        for (size_t column = 0; column < product.n; column += kGroups) {
            accumulate_neighbours(product, factors, row, column);
        }
    }
}

}  // namespace ptxlint::matrix
