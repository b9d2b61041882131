// `suld.b` and `sust.b`. They move bytes, and their first coordinate counts bytes too.
#include <algorithm>

#include "../../machine/state.h"
#include "resources.h"

namespace ptxlint::texture {
namespace {

enum class Boundary : uint8_t { kTrap, kClamp, kZero };

struct Access {
    Geometry geometry;
    Boundary boundary;
    uint8_t items;
    uint8_t item_bytes;

    [[nodiscard]] unsigned size() const { return items * item_bytes; }
};

struct Target {
    uint64_t address;
    const uint8_t* bytes;
};

// Gives nothing for an access that is out of range and is dropped.
std::optional<Target> target_of(const Step& step, Access access, unsigned handle_slot, unsigned lane) {
    const Texture& surface = texture_at(step, handle_slot, lane);
    const Texture::Level& level = surface.levels[0];
    const uint8_t* bytes = bytes_of(step, surface, level);
    std::array<int64_t, 3> place{};
    unsigned slot = handle_slot + 2;
    if (access.geometry.is_layered) {
        place[2] = step[slot++].get<uint16_t>(lane);
    }
    for (unsigned axis = 0; axis < access.geometry.axes; ++axis) {
        place[axis] = step[slot++].get<int32_t>(lane);
    }
    const int64_t size = access.size();
    if (place[0] % size != 0) {
        throw Halt{Ending::kTrapped, actor_of(*step.warp, step.pc, lane),
                   "a surface access whose x, which counts bytes, is not a multiple of its size"};
    }
    const int64_t line_bytes = int64_t{level.width} * surface.texel_bytes();
    const std::array<int64_t, 3> last{line_bytes / size * size - size, level.height - 1, level.depth - 1};
    for (unsigned axis = 0; axis < place.size(); ++axis) {
        if (place[axis] >= 0 && place[axis] <= last[axis]) {
            continue;
        }
        if (access.boundary == Boundary::kTrap) {
            throw Halt{Ending::kTrapped, actor_of(*step.warp, step.pc, lane), "a surface access that is out of range"};
        }
        if (access.boundary == Boundary::kZero || last[axis] < 0) {
            return std::nullopt;
        }
        place[axis] = place[axis] < 0 ? 0 : last[axis];
    }
    const uint64_t offset = line_offset(level, place[1], place[2]) + place[0];
    return Target{level.address + offset, bytes + offset};
}

void load(Step& step) {
    const auto access = from_mode<Access>(step.mode);
    each_lane(step.mask, [&](unsigned lane) {
        const auto target = target_of(step, access, access.items, lane);
        for (size_t item = 0; item < access.items; ++item) {
            uint64_t value = 0;
            if (target) {
                std::memcpy(&value, target->bytes + item * access.item_bytes, access.item_bytes);
            }
            step[item].set(lane, value);
        }
    });
}

void store(Step& step) {
    const auto access = from_mode<Access>(step.mode);
    const unsigned first_item = 2 + access.geometry.slots();
    each_lane(step.mask, [&](unsigned lane) {
        if (const auto target = target_of(step, access, 0, lane)) {
            for (size_t item = 0; item < access.items; ++item) {
                const uint64_t address = target->address + item * access.item_bytes;
                step.memory().write(address, &step[first_item + item].bits[lane], access.item_bytes);
            }
        }
    });
}

}  // namespace

Decoded decode_surface(const Form& form) {
    const auto geometry = geometry_of(form);
    const auto width = form.choice({"b8", "b16", "b32", "b64"});
    if (!geometry || geometry->is_cube || !width || !form.has("b")) {
        return std::nullopt;
    }
    const uint8_t items = form.has("v4") ? 4 : form.has("v2") ? 2 : 1;
    const bool loads = form.name() == "suld";
    const unsigned address_slots = 2 + geometry->slots();
    if (!(loads ? form.has_sizes({items, address_slots}) : form.has_sizes({address_slots, items}))) {
        return std::nullopt;
    }
    const auto boundary = static_cast<Boundary>(form.choice({"trap", "clamp", "zero"}).value_or(0));
    const Access access{*geometry, boundary, items, static_cast<uint8_t>(1U << *width)};
    return Operation{loads ? load : store, to_mode(access)};
}

}  // namespace ptxlint::texture
