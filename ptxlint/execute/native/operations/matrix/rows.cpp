// `ldmatrix`, `stmatrix` and `movmatrix`: matrices of 8 by 8 halves, one in each register.
#include "fragments.h"

namespace ptxlint::matrix {
namespace {

constexpr unsigned kRowBytes = 16;
constexpr unsigned kHalfBytes = 2;

struct Rows {
    Space space;
    uint8_t matrices;
    bool transposes;
};

// Lane 8n + r gives the address of row r of matrix n.
Request request_of(const Step& step, Rows rows, unsigned base_slot) {
    Request request;
    request.space = rows.space;
    request.size = kRowBytes;
    request.mask = step.mask & (kAllLanes >> (kWarpSize - kGroups * rows.matrices));
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        request.addresses[lane] = step[base_slot].bits[lane] + step[base_slot + 1].bits[lane];
    }
    return request;
}

// Where the rows hold one of a lane's two halves.
uint8_t* half_in(LaneBytes& rows, bool transposes, unsigned matrix, unsigned lane, unsigned half) {
    const size_t line = lane / kGroupLanes;
    const size_t place = lane % kGroupLanes * 2 + half;
    return &rows[size_t{matrix} * kGroups + (transposes ? place : line)][(transposes ? line : place) * kHalfBytes];
}

void rows_to_register(LaneBytes& rows, bool transposes, unsigned matrix, Lanes& destination, Mask mask) {
    each_lane(mask, [&](unsigned lane) {
        std::array<uint16_t, 2> halves;
        for (unsigned half = 0; half < halves.size(); ++half) {
            std::memcpy(&halves[half], half_in(rows, transposes, matrix, lane, half), kHalfBytes);
        }
        destination.set(lane, bit_cast<uint32_t>(halves));
    });
}

void register_to_rows(const Lanes& source, bool transposes, unsigned matrix, LaneBytes& rows) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        const auto halves = bit_cast<std::array<uint16_t, 2>>(source.get<uint32_t>(lane));
        for (unsigned half = 0; half < halves.size(); ++half) {
            std::memcpy(half_in(rows, transposes, matrix, lane, half), &halves[half], kHalfBytes);
        }
    }
}

void load(Step& step) {
    const auto rows = from_mode<Rows>(step.mode);
    LaneBytes loaded{};
    const Request request = request_of(step, rows, rows.matrices);
    if (request.mask != 0) {
        step.load(request, loaded);
    }
    for (unsigned matrix = 0; matrix < rows.matrices; ++matrix) {
        rows_to_register(loaded, rows.transposes, matrix, step[matrix], step.mask);
    }
}

void store(Step& step) {
    const auto rows = from_mode<Rows>(step.mode);
    LaneBytes stored{};
    for (unsigned matrix = 0; matrix < rows.matrices; ++matrix) {
        register_to_rows(step[2 + matrix], rows.transposes, matrix, stored);
    }
    const Request request = request_of(step, rows, 0);
    if (request.mask != 0) {
        step.store(request, stored);
    }
}

void transpose(Step& step) {
    LaneBytes rows;
    register_to_rows(step[1], false, 0, rows);
    rows_to_register(rows, true, 0, step[0], step.mask);
}

}  // namespace

Decoded decode_rows(const Form& form) {
    if (!form.has("m8n8") || !form.has("b16")) {
        return std::nullopt;
    }
    if (form.name() == "movmatrix") {
        return form.has_scalars(2) ? Decoded({transpose, 0, Meeting::kWholeWarp}) : std::nullopt;
    }
    const uint8_t matrices = 1U << form.choice({"x1", "x2", "x4"}).value_or(0);
    const bool loads = form.name() == "ldmatrix";
    if (!(loads ? form.has_sizes({matrices, 2}) : form.has_sizes({2, matrices}))) {
        return std::nullopt;
    }
    const Rows rows{space_of(form), matrices, form.has("trans")};
    return Operation{loads ? load : store, to_mode(rows), Meeting::kWholeWarp};
}

}  // namespace ptxlint::matrix
