// Volta's `mma.m8n8k4` of f16. Lanes 4n to 4n + 3, with those 16 above them, compute one of four separate products.
#include "../float/formats.h"
#include "fragments.h"

namespace ptxlint::matrix {
namespace {

constexpr unsigned kSums = 8;
constexpr unsigned kTerms = 4;
constexpr unsigned kUpperLanes = 16;

struct Quads {
    Element c;
    Element d;
    bool is_a_row_major;
    bool is_b_row_major;
};

unsigned accumulator_slots(Element element) { return element == Element::kF16 ? kSums / 2 : kSums; }

// A lane of the product that `lane` takes part in. Its upper quad has lines 4 to 7.
unsigned holder(unsigned lane, unsigned line, unsigned member) {
    return line / 4 * kUpperLanes + lane % kUpperLanes / 4 * 4 + member;
}

float half_at(const Step& step, unsigned first_slot, unsigned lane, unsigned index) {
    return from_f16(static_cast<uint16_t>(step[first_slot + index / 2].bits[lane] >> (index % 2 * 16)));
}

// A lane has either one line of a factor, or one term of four lines.
float factor_at(const Step& step, unsigned first_slot, bool holds_line, unsigned lane, unsigned line, unsigned term) {
    return half_at(step, first_slot, holder(lane, line, holds_line ? line % 4 : term), holds_line ? term : line % 4);
}

struct Cell {
    unsigned row;
    unsigned column;
};

Cell cell_of(Element element, unsigned lane, unsigned index) {
    const unsigned band = lane / kUpperLanes * 4;
    if (element == Element::kF16) {
        return {band + lane % 4, index};
    }
    return {band + (lane & 1U) + (index & 2U), (index & 5U) + (lane & 2U)};
}

float accumulator_at(const Step& step, unsigned first_slot, Element element, unsigned lane, Cell cell) {
    if (element == Element::kF16) {
        return half_at(step, first_slot, holder(lane, cell.row, cell.row % 4), cell.column);
    }
    const unsigned member = (cell.row & 1U) + (cell.column & 2U);
    return step[first_slot + (cell.row & 2U) + (cell.column & 5U)].get<float>(holder(lane, cell.row, member));
}

// In the order of the code that ptxas puts in the instruction's place for sm_90.
float sum_of(const std::array<float, kTerms>& terms, float addend, Element result) {
    if (result == Element::kF16) {
        return (addend + (terms[0] + terms[1])) + (terms[2] + terms[3]);
    }
    return 0.0F + terms[0] + terms[1] + terms[2] + terms[3] + addend;
}

void multiply_add(Step& step) {
    const auto quads = from_mode<Quads>(step.mode);
    const unsigned a_slot = accumulator_slots(quads.d);
    std::array<Lanes, kSums> results{};
    each_lane(step.mask, [&](unsigned lane) {
        for (unsigned index = 0; index < kSums; ++index) {
            const Cell cell = cell_of(quads.d, lane, index);
            std::array<float, kTerms> terms;
            for (unsigned term = 0; term < kTerms; ++term) {
                terms[term] = factor_at(step, a_slot, quads.is_a_row_major, lane, cell.row, term) *
                              factor_at(step, a_slot + 2, !quads.is_b_row_major, lane, cell.column, term);
            }
            const float sum = sum_of(terms, accumulator_at(step, a_slot + 4, quads.c, lane, cell), quads.d);
            if (quads.d == Element::kF16) {
                results[index / 2].bits[lane] |= uint32_t{to_f16(sum)} << (index % 2 * 16);
            } else {
                results[index].bits[lane] = to_format(Format::kF32, sum);
            }
        }
    });
    for (unsigned slot = 0; slot < a_slot; ++slot) {
        blend(step[slot], results[slot], step.mask);
    }
}

}  // namespace

Decoded decode_quad_product(const Form& form, Element c, Element d) {
    std::vector<bool> is_row_major;
    for (const std::string& qualifier : form.qualifiers()) {
        if (qualifier == "row" || qualifier == "col") {
            is_row_major.push_back(qualifier == "row");
        }
    }
    if (is_row_major.size() != 2 || !form.has_sizes({accumulator_slots(d), 2, 2, accumulator_slots(c)})) {
        return std::nullopt;
    }
    return Operation{multiply_add, to_mode(Quads{c, d, is_row_major[0], is_row_major[1]}), Meeting::kWholeWarp};
}

}  // namespace ptxlint::matrix
