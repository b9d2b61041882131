#include "textures.h"

#include <algorithm>
#include <utility>

namespace ptxlint {
namespace {

bool is_valid(const Texture& texture) {
    const bool has_channels = texture.channels == 1 || texture.channels == 2 || texture.channels == 4;
    const bool has_bytes = texture.channel_bits == 8 && texture.kind != Texture::Kind::kFloat;
    const bool has_width = has_bytes || texture.channel_bits == 16 || texture.channel_bits == 32;
    const auto is_empty = [](const Texture::Level& level) {
        return level.width == 0 || level.height == 0 || level.depth == 0;
    };
    return has_channels && has_width && texture.kind <= Texture::Kind::kFloat && !texture.levels.empty() &&
           std::none_of(texture.levels.begin(), texture.levels.end(), is_empty);
}

}  // namespace

uint64_t Textures::create(Texture texture) {
    if (!is_valid(texture)) {
        return 0;
    }
    live_.emplace(++last_handle_, std::move(texture));
    return last_handle_;
}

bool Textures::destroy(uint64_t handle) { return live_.erase(handle) != 0; }

const Texture* Textures::find(uint64_t handle) const {
    const auto found = live_.find(handle);
    return found == live_.end() ? nullptr : &found->second;
}

}  // namespace ptxlint
