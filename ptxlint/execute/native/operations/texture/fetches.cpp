// `tex` and `tld4`: their operands and results.
#include "../float/formats.h"
#include "sampler.h"

namespace ptxlint::texture {
namespace {

enum class Kind : uint8_t { kPlain, kLevel, kGradient, kGather };
enum class Result : uint8_t { kWords, kHalves, kHalfPairs };

struct Fetch {
    Geometry geometry;
    Kind kind;
    Result result;
    uint8_t channel : 2;  // of a gather
    bool has_indices : 1;
    bool has_offsets : 1;
    bool tells_residency : 1;

    [[nodiscard]] unsigned result_slots() const { return result == Result::kHalfPairs ? 2 : 4; }
    [[nodiscard]] unsigned handle_slot() const { return result_slots() + tells_residency; }
    // Of a gradient, and of the offsets.
    [[nodiscard]] unsigned vector_slots() const { return geometry.axes == 3 ? 4 : geometry.axes; }
};

// Hands out one lane's operands in order.
struct Operands {
    const Step& step;
    unsigned lane;
    unsigned slot;

    template <class T> T scalar() { return step[slot++].get<T>(lane); }

    template <class T> std::array<T, 3> vector(unsigned axes, unsigned slots) {
        std::array<T, 3> items{};
        for (unsigned axis = 0; axis < axes; ++axis) {
            items[axis] = step[slot + axis].get<T>(lane);
        }
        slot += slots;
        return items;
    }
};

Texel texel_of(const Sampler& sampler, Fetch fetch, Operands operands) {
    const Geometry geometry = fetch.geometry;
    const uint32_t layer = geometry.is_layered ? operands.scalar<uint32_t>() : 0;
    const auto indices = operands.vector<int32_t>(geometry.axes, geometry.slots() - geometry.is_layered);
    Point point = point_of(sampler.texture(), geometry, layer, bit_cast<std::array<float, 3>>(indices));
    float level = 0;
    if (fetch.kind == Kind::kLevel) {
        level = operands.scalar<float>();
    } else if (fetch.kind == Kind::kGradient) {
        const auto along_x = operands.vector<float>(geometry.axes, fetch.vector_slots());
        const auto along_y = operands.vector<float>(geometry.axes, fetch.vector_slots());
        level = level_of_gradients(sampler.texture(), {along_x, along_y});
    }
    if (fetch.has_offsets) {
        point.offsets = operands.vector<int32_t>(geometry.axes, fetch.vector_slots());
    }
    if (fetch.kind == Kind::kGather) {
        return sampler.gather(point, fetch.channel);
    }
    return fetch.has_indices ? sampler.fetch(point, indices) : sampler.sample(point, level);
}

Texel narrowed(Texel texel, Result result) {
    for (uint32_t& channel : texel) {
        channel = to_f16(bit_cast<float>(channel));
    }
    return result == Result::kHalves ? texel : Texel{texel[0] | texel[1] << 16U, texel[2] | texel[3] << 16U};
}

void run(Step& step) {
    const auto fetch = from_mode<Fetch>(step.mode);
    const unsigned handle_slot = fetch.handle_slot();
    std::optional<Sampler> sampler;
    uint64_t handle = 0;
    for (Mask rest = step.mask; rest != 0; rest &= rest - 1) {
        const unsigned lane = first_lane(rest);
        if (!sampler || step[handle_slot].bits[lane] != handle) {
            handle = step[handle_slot].bits[lane];
            sampler.emplace(step, texture_at(step, handle_slot, lane));
        }
        Texel texel = texel_of(*sampler, fetch, Operands{step, lane, handle_slot + 2});
        if (fetch.result != Result::kWords) {
            texel = narrowed(texel, fetch.result);
        }
        for (unsigned slot = 0; slot < fetch.result_slots(); ++slot) {
            step[slot].set(lane, texel[slot]);
        }
        if (fetch.tells_residency) {
            step[fetch.result_slots()].set(lane, true);
        }
    }
}

}  // namespace

Decoded decode_fetch(const Form& form) {
    const auto geometry = geometry_of(form);
    if (!geometry || form.sizes().empty()) {
        return std::nullopt;
    }
    Fetch fetch{};
    fetch.geometry = *geometry;
    fetch.kind =
        form.name() == "tld4" ? Kind::kGather : static_cast<Kind>(form.choice({"base", "level", "grad"}).value_or(0));
    fetch.result = form.has("f16x2") ? Result::kHalfPairs : form.has("f16") ? Result::kHalves : Result::kWords;
    fetch.channel = form.choice({"r", "g", "b", "a"}).value_or(0);
    fetch.has_indices = form.type() == "s32";
    fetch.tells_residency = form.sizes()[0] > fetch.result_slots();
    std::vector<unsigned> sizes{fetch.handle_slot(), 2 + geometry->slots()};
    if (fetch.kind == Kind::kLevel) {
        sizes.push_back(1);
    } else if (fetch.kind == Kind::kGradient) {
        sizes.insert(sizes.end(), 2, fetch.vector_slots());
    }
    fetch.has_offsets = form.sizes().size() > sizes.size();
    if (fetch.has_offsets) {
        sizes.push_back(fetch.vector_slots());
    }
    // The level of integer coordinates, and the gradients of a direction, have not been measured.
    const bool is_known =
        fetch.has_indices ? fetch.kind == Kind::kPlain : !geometry->is_cube || fetch.kind != Kind::kGradient;
    return is_known && form.has_sizes(sizes) ? Decoded({run, to_mode(fetch)}) : std::nullopt;
}

}  // namespace ptxlint::texture
