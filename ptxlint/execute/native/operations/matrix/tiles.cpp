// `wmma.load` and `wmma.store`, as the accesses that ptxas makes of them for sm_90.
#include <algorithm>

#include "fragments.h"

namespace ptxlint::matrix {
namespace {

constexpr unsigned kMatrixRowBytes = 16;

enum class Role : uint8_t { kA, kB, kAccumulator };

struct Transfer {
    Shape shape;
    Element element;
    Space space;
    Role role : 2;
    bool is_row_major : 1;
    bool has_stride : 1;

    [[nodiscard]] Fragment fragment() const {
        if (role == Role::kAccumulator) {
            return Fragment::accumulator(shape, element);
        }
        return role == Role::kA ? Fragment::a(shape, element) : Fragment::b(shape, element);
    }

    [[nodiscard]] unsigned slots() const {
        const bool is_half_factor = role != Role::kAccumulator && element == Element::kF16;
        return is_half_factor ? kHalfFactorRegisters : fragment().registers();
    }

    // True if memory has the fragment's lines as its own.
    [[nodiscard]] bool shares_lines() const {
        const bool has_rows = role == Role::kA || (role == Role::kAccumulator && !shape.is_transposed());
        return has_rows == is_row_major;
    }
};

// Where one lane's access starts.
struct Place {
    unsigned line;
    unsigned byte;
};

// The matrix as it lies in memory, without the gaps between its lines.
class Tile {
public:
    explicit Tile(Transfer transfer) : transfer_(transfer), fragment_(transfer.fragment()) {
        const bool shares_lines = transfer.shares_lines();
        lines_ = shares_lines ? fragment_.lines : fragment_.length;
        line_bytes_ = (shares_lines ? fragment_.length : fragment_.lines) * fragment_.bits / 8;
        // A warp can transpose 16-bit elements in its registers, so it always fetches them along the lines.
        runs_along_lines_ = shares_lines || fragment_.bits == 16;
        uses_ldmatrix_ = runs_along_lines_ && transfer.role != Role::kAccumulator && transfer.space == Space::kShared &&
                         (fragment_.bits <= 16 || transfer.element == Element::kB1);
        size_ = uses_ldmatrix_ ? kMatrixRowBytes : fragment_.bits * (runs_along_lines_ ? fragment_.run : 1) / 8;
    }

    void load(Step& step, unsigned base_slot, unsigned stride_slot) {
        each_request(step, base_slot, stride_slot, [&](const Request& request, const Offsets& offsets) {
            LaneBytes loaded;
            step.load(request, loaded);
            each_lane(request.mask, [&](unsigned lane) { std::memcpy(&bytes_[offsets[lane]], &loaded[lane], size_); });
        });
    }

    void store(Step& step, unsigned base_slot, unsigned stride_slot) const {
        each_request(step, base_slot, stride_slot, [&](const Request& request, const Offsets& offsets) {
            LaneBytes stored;
            each_lane(request.mask, [&](unsigned lane) { std::memcpy(&stored[lane], &bytes_[offsets[lane]], size_); });
            step.store(request, stored);
        });
    }

    void read(Cells& cells) const {
        const uint64_t field = UINT64_MAX >> (64 - fragment_.bits);
        each_cell([&](unsigned cell, unsigned bit) {
            uint64_t word = 0;
            std::memcpy(&word, &bytes_[bit / 8], sizeof word);
            cells[cell] = (word >> (bit % 8)) & field;
        });
    }

    // Only accumulators are stored, and their elements are whole bytes.
    void write(const Cells& cells) {
        each_cell(
            [&](unsigned cell, unsigned bit) { std::memcpy(&bytes_[bit / 8], &cells[cell], fragment_.bits / 8); });
    }

    static constexpr unsigned kMostBytes = 1024;

private:
    using Offsets = std::array<unsigned, kWarpSize>;

    template <class Visit> void each_cell(Visit visit) const {
        const bool shares_lines = transfer_.shares_lines();
        const unsigned line_step = shares_lines ? line_bytes_ * 8 : fragment_.bits;
        const unsigned place_step = shares_lines ? fragment_.bits : line_bytes_ * 8;
        for (unsigned line = 0; line < fragment_.lines; ++line) {
            for (unsigned place = 0; place < fragment_.length; ++place) {
                visit(line * fragment_.length + place, line * line_step + place * place_step);
            }
        }
    }

    // Accesses are numbered through the lanes of each request in turn.
    [[nodiscard]] Place place_of(unsigned request, unsigned lane) const {
        const unsigned group = lane / kGroupLanes;
        const unsigned member = lane % kGroupLanes;
        if (uses_ldmatrix_) {
            const unsigned row = request * kWarpSize + lane;
            return {row & (lines_ - 1), (row >> first_lane(lines_)) * size_};
        }
        const unsigned bands = lines_ / (runs_along_lines_ ? kGroups : kGroupLanes);
        const unsigned band = request & (bands - 1);
        const unsigned stretch = request >> first_lane(bands);
        if (runs_along_lines_) {
            return {band * kGroups + group, (stretch * kGroupLanes + member) * size_};
        }
        const unsigned item = band & (fragment_.run - 1);
        return {(band - item) * kGroupLanes + member * fragment_.run + item, (stretch * kGroups + group) * size_};
    }

    template <class Visit> void each_request(Step& step, unsigned base_slot, unsigned stride_slot, Visit visit) const {
        const unsigned stride_bits = transfer_.element == Element::kB1 ? 1 : fragment_.bits;
        const unsigned accesses = lines_ * line_bytes_ / size_;
        for (unsigned first = 0; first < accesses; first += kWarpSize) {
            Request request;
            request.space = transfer_.space;
            request.size = size_;
            request.mask = step.mask & (kAllLanes >> (kWarpSize - std::min(accesses - first, kWarpSize)));
            request.addresses.fill(0);
            Offsets offsets;
            each_lane(request.mask, [&](unsigned lane) {
                const Place place = place_of(first / kWarpSize, lane);
                const uint64_t pitch = transfer_.has_stride
                                           ? uint64_t{step[stride_slot].get<uint32_t>(lane)} * stride_bits / 8
                                           : line_bytes_;
                const uint64_t start = step[base_slot].bits[lane] + step[base_slot + 1].bits[lane];
                request.addresses[lane] = start + place.line * pitch + place.byte;
                offsets[lane] = place.line * line_bytes_ + place.byte;
            });
            if (request.mask != 0) {
                visit(request, offsets);
            }
        }
    }

    Transfer transfer_;
    Fragment fragment_;
    unsigned lines_;
    unsigned line_bytes_;
    unsigned size_;  // of one lane's access
    bool runs_along_lines_;
    bool uses_ldmatrix_;
    std::array<uint8_t, kMostBytes + sizeof(uint64_t)> bytes_{};  // `read` takes a whole word for the last element too
};

void load(Step& step) {
    const auto transfer = from_mode<Transfer>(step.mode);
    const Fragment fragment = transfer.fragment();
    const unsigned slots = transfer.slots();
    Tile tile(transfer);
    tile.load(step, slots, slots + 2);
    Cells cells;
    tile.read(cells);
    fragment.write(step, 0, cells);
    for (unsigned slot = fragment.registers(); slot < slots; ++slot) {
        blend(step[slot], step[slot - fragment.registers()], step.mask);
    }
}

void store(Step& step) {
    const auto transfer = from_mode<Transfer>(step.mode);
    Cells cells;
    transfer.fragment().read(step, 2, cells);
    Tile tile(transfer);
    tile.write(cells);
    tile.store(step, 0, 2 + transfer.slots());
}

bool is_valid(Transfer transfer) {
    const Fragment fragment = transfer.fragment();
    const bool is_addressable = fragment.bits >= 8 || transfer.shares_lines();
    return fragment.is_valid() && is_addressable && fragment.registers() <= transfer.slots() &&
           fragment.lines * fragment.length * fragment.bits / 8 <= Tile::kMostBytes;
}

}  // namespace

Decoded decode_tile(const Form& form) {
    const auto shape = shape_of(form);
    const std::vector<Element> elements = elements_of(form);
    const bool stores = form.has("store");
    if (!shape || elements.size() != 1 || !(stores || form.has("load"))) {
        return std::nullopt;
    }
    const Role role = stores ? Role::kAccumulator : static_cast<Role>(form.choice({"a", "b"}).value_or(2));
    const Transfer transfer{*shape, elements[0], space_of(form), role, form.has("row"), form.sizes().size() == 3};
    std::vector<unsigned> sizes{transfer.slots(), 2};
    if (stores) {
        std::swap(sizes[0], sizes[1]);
    }
    if (transfer.has_stride) {
        sizes.push_back(1);
    }
    if (!is_valid(transfer) || !form.has_sizes(sizes)) {
        return std::nullopt;
    }
    return Operation{stores ? store : load, to_mode(transfer), Meeting::kWholeWarp};
}

}  // namespace ptxlint::matrix
