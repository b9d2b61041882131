// How a matrix is spread over a warp's registers. `wmma` leaves that open, and gets what ptxas does for sm_90.
//
// Each group of four lanes holds one of eight lines, and each of its lanes a short run of that line. Lines are the rows
// of A, and the columns of B, so both run along k. Such a block of eight lines by four runs repeats over the matrix.
#pragma once

#include "../elementwise.h"

namespace ptxlint::matrix {

constexpr unsigned kGroups = 8;
constexpr unsigned kGroupLanes = 4;

// A `b1` element is a word of 32 bits, which is how it is both loaded and multiplied.
enum class Element : uint8_t { kF16, kBf16, kTf32, kF32, kF64, kE4m3, kE5m2, kS32, kS8, kU8, kS4, kU4, kB1 };

unsigned bits_of(Element element);
// The form's qualifiers that are elements, in order.
std::vector<Element> elements_of(const Form& form);

// Each extent is a power of two, and is kept as its logarithm so that it fits in a mode.
struct Shape {
    uint8_t m_log : 2;  // of m / 8
    uint8_t n_log : 2;
    uint8_t k_log : 4;

    [[nodiscard]] unsigned m() const { return kGroups << m_log; }
    [[nodiscard]] unsigned n() const { return kGroups << n_log; }
    [[nodiscard]] unsigned k() const { return 1U << k_log; }
    // The hardware's A has 16 rows and its B has 8 columns, so it computes a wide product transposed.
    [[nodiscard]] bool is_transposed() const { return n() > m(); }
};

// From a qualifier such as `m16n8k16`. For `b1`, k counts words.
std::optional<Shape> shape_of(const Form& form);

// The bits of each element, line after line.
constexpr unsigned kMostCells = 1024;
using Cells = std::array<uint64_t, kMostCells>;

struct Fragment {
    unsigned lines;
    unsigned length;
    unsigned bits;
    unsigned run;
    bool pairs_bands;  // the registers alternate between two bands of eight lines

    static Fragment a(Shape shape, Element element);
    static Fragment b(Shape shape, Element element);
    static Fragment accumulator(Shape shape, Element element);

    // False if it does not fill whole blocks, or is too large for `Cells`.
    [[nodiscard]] bool is_valid() const;
    [[nodiscard]] unsigned registers() const;

    // Both use `registers()` slots. Only the active lanes are written.
    void read(const Step& step, unsigned first_slot, Cells& cells) const;
    void write(const Step& step, unsigned first_slot, const Cells& cells) const;
};

// `wmma` has eight registers for any factor of f16, and repeats the fragment to fill them.
constexpr unsigned kHalfFactorRegisters = 8;

Decoded decode_rows(const Form& form);
Decoded decode_tile(const Form& form);
Decoded decode_product(const Form& form);
Decoded decode_quad_product(const Form& form, Element c, Element d);

}  // namespace ptxlint::matrix
