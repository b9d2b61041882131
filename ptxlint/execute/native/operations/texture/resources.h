// What texture and surface instructions share: their handles and geometries.
#pragma once

#include "../../textures.h"
#include "../elementwise.h"

namespace ptxlint::texture {

constexpr unsigned kFaces = 6;

// What the coordinates of an instruction mean. A layer comes first among them.
struct Geometry {
    uint8_t axes : 2;  // a cubemap's direction has three
    bool is_layered : 1;
    bool is_cube : 1;

    // Three coordinates are padded to four.
    [[nodiscard]] unsigned slots() const { return axes + is_layered == 3 ? 4 : axes + is_layered; }
};

std::optional<Geometry> geometry_of(const Form& form);

// Both end the launch if the handle, or the memory that it describes, is gone.
const Texture& texture_at(const Step& step, unsigned slot, unsigned lane);
uint8_t* bytes_of(const Step& step, const Texture& texture, const Texture::Level& level);

inline uint64_t line_offset(const Texture::Level& level, uint64_t y, uint64_t z) {
    return (z * level.height + y) * level.pitch;
}

Decoded decode_fetch(const Form& form);
Decoded decode_surface(const Form& form);

}  // namespace ptxlint::texture
