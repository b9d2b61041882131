// Finding a texture, and `txq` and `suq`, which ask about one.
#include "resources.h"

#include <algorithm>

#include "../../memory/memory.h"
#include "../decoders.h"

namespace ptxlint {
namespace texture {
namespace {

enum class Property : uint8_t { kWidth, kHeight, kDepth };

struct Query {
    Property property;
    bool has_level;
};

uint32_t property_of(const Texture& texture, Property property, uint32_t level_number) {
    const Texture::Level& level = texture.levels[std::min<size_t>(level_number, texture.levels.size() - 1)];
    // The layers are given as the first extent that the texture does not use.
    const bool has_layered_lines = texture.is_layered && level.height == 1 && texture.shape == Texture::Shape::kArray;
    if (property == Property::kWidth) {
        return level.width;
    }
    if (property == Property::kHeight) {
        return texture.shape == Texture::Shape::kBuffer ? 0 : has_layered_lines ? level.depth : level.height;
    }
    if (texture.shape == Texture::Shape::kCubemap) {
        return texture.is_layered ? level.depth / kFaces : 0;
    }
    return has_layered_lines || (level.depth == 1 && !texture.is_layered) ? 0 : level.depth;
}

void answer(Step& step) {
    const auto query = from_mode<Query>(step.mode);
    each_lane(step.mask, [&](unsigned lane) {
        const uint32_t level = query.has_level ? step[3].get<uint32_t>(lane) : 0;
        step[0].set(lane, property_of(texture_at(step, 1, lane), query.property, level));
    });
}

Decoded decode_query(const Form& form) {
    const auto property = form.choice({"width", "height", "depth"});
    const bool has_level = form.has("level");
    if (!property || !(has_level ? form.has_sizes({1, 2, 1}) : form.has_sizes({1, 2}))) {
        return std::nullopt;
    }
    return Operation{answer, to_mode(Query{static_cast<Property>(*property), has_level})};
}

}  // namespace

std::optional<Geometry> geometry_of(const Form& form) {
    constexpr std::array<Geometry, 7> kGeometries{{{1, false, false},
                                                   {2, false, false},
                                                   {3, false, false},
                                                   {1, true, false},
                                                   {2, true, false},
                                                   {3, false, true},
                                                   {3, true, true}}};
    const auto chosen = form.choice({"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"});
    return chosen ? std::optional(kGeometries[*chosen]) : std::nullopt;
}

const Texture& texture_at(const Step& step, unsigned slot, unsigned lane) {
    const Texture* texture = step.textures().find(step[slot].bits[lane]);
    if (texture == nullptr) {
        step.give_up("an access through a texture or surface object that was never created, or was destroyed");
    }
    return *texture;
}

uint8_t* bytes_of(const Step& step, const Texture& texture, const Texture::Level& level) {
    const uint64_t last_line = line_offset(level, level.height - 1, level.depth - 1);
    uint8_t* bytes = step.memory().bytes(level.address, last_line + uint64_t{level.width} * texture.texel_bytes());
    if (bytes == nullptr) {
        step.give_up("an access to a texture or surface whose memory was freed, or is too small for it");
    }
    return bytes;
}

}  // namespace texture

Decoded decode_texture(const Form& form) {
    const std::string& name = form.name();
    if (name == "tex" || name == "tld4") {
        return texture::decode_fetch(form);
    }
    if (name == "suld" || name == "sust") {
        return texture::decode_surface(form);
    }
    return name == "txq" || name == "suq" ? texture::decode_query(form) : std::nullopt;
}

}  // namespace ptxlint
