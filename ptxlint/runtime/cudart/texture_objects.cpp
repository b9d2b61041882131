// Texture and surface objects.
#include "memory/allocations.h"
#include "memory/arrays.h"

namespace ptxlint::cudart {
namespace {

// As the program gave them, for it to read back.
struct Descriptions {
    ResourceDescription resource;
    TextureDescription texture;
};
using Objects = std::unordered_map<uint64_t, Descriptions>;

const Descriptions& descriptions_of(uint64_t object) {
    const auto found = lasting<Objects>().find(object);
    require(found != lasting<Objects>().end());
    return found->second;
}

void set_format(Texture& texture, const ChannelFormat& format) {
    texture.channels = channel_count(format);
    texture.channel_bits = format.bits[0];
    texture.kind = static_cast<Texture::Kind>(format.kind);
}

void add_level(Texture& texture, const Array& array) {
    const Size3 size = array.size();
    set_format(texture, array.format);
    texture.shape = (array.flags & Array::kCubemap) != 0 ? Texture::Shape::kCubemap : Texture::Shape::kArray;
    texture.is_layered = (array.flags & Array::kLayered) != 0;
    texture.levels.push_back({address_of(array.memory), static_cast<uint32_t>(size.x), static_cast<uint32_t>(size.y),
                              static_cast<uint32_t>(size.z), array.pitched().pitch});
}

void add_memory(Texture& texture, const ResourceDescription& resource) {
    set_format(texture, resource.format);
    const bool is_linear = resource.type == ResourceDescription::Type::kLinear;
    const size_t width = is_linear ? resource.width / texture.texel_bytes() : resource.width;
    const size_t height = is_linear ? 1 : resource.height;
    require(allocation_holding(resource.pointer) != nullptr && width <= UINT32_MAX && height <= UINT32_MAX);
    texture.shape = is_linear ? Texture::Shape::kBuffer : Texture::Shape::kArray;
    texture.levels.push_back({address_of(resource.pointer), static_cast<uint32_t>(width), static_cast<uint32_t>(height),
                              1, is_linear ? resource.width : resource.pitch});
}

Texture texture_over(const ResourceDescription& resource) {
    using Type = ResourceDescription::Type;
    require(resource.type <= Type::kPitched);
    Texture texture;
    if (resource.type == Type::kArray) {
        add_level(texture, array_of(static_cast<Array*>(resource.pointer)));
    } else if (resource.type == Type::kMipmappedArray) {
        for (Array* level : mipmapped_array_of(static_cast<MipmappedArray*>(resource.pointer)).levels) {
            add_level(texture, array_of(level));
        }
    } else {
        add_memory(texture, resource);
    }
    return texture;
}

Texture::Filter filter_of(unsigned is_linear) {
    return is_linear != 0 ? Texture::Filter::kLinear : Texture::Filter::kPoint;
}

void set_sampling(Texture& texture, const TextureDescription& description) {
    const bool is_integer = texture.kind != Texture::Kind::kFloat;
    const bool is_normalized = description.reads_normalized != 0;
    require(!is_normalized || texture.channel_bits < 32, Error::kInvalidNormSetting);
    require(description.is_filtered == 0 || !is_integer || is_normalized, Error::kInvalidFilterSetting);
    for (size_t axis = 0; axis < texture.addressing.size(); ++axis) {
        require(description.address_modes[axis] <= static_cast<unsigned>(Texture::Addressing::kBorder));
        texture.addressing[axis] = static_cast<Texture::Addressing>(description.address_modes[axis]);
    }
    texture.border = description.border;
    texture.filter = filter_of(description.is_filtered);
    texture.has_normalized_coordinates = description.has_normalized_coordinates != 0;
    texture.reads_normalized_floats = is_normalized && is_integer;
    texture.is_srgb = description.is_srgb != 0;
    texture.level_filter = filter_of(description.is_mipmap_filtered);
    texture.level_bias = description.level_bias;
    texture.least_level = description.lowest_level;
    texture.most_level = description.highest_level;
}

uint64_t create(const Texture& texture, const Descriptions& descriptions) {
    const uint64_t object = runtime::lock()->textures.create(texture);
    require(object != 0);
    lasting<Objects>()[object] = descriptions;
    return object;
}

}  // namespace

extern "C" {

Error cudaCreateTextureObject(uint64_t* object, const ResourceDescription* resource,
                              const TextureDescription* description, const void* view) {
    return call([&] {
        if (view != nullptr) {
            fail_as_not_provided("a resource view");
        }
        Texture texture = texture_over(at(resource));
        set_sampling(texture, at(description));
        at(object) = create(texture, {*resource, *description});
    });
}

Error cudaCreateSurfaceObject(uint64_t* object, const ResourceDescription* resource) {
    return call([&] {
        require(at(resource).type == ResourceDescription::Type::kArray);
        at(object) = create(texture_over(*resource), {*resource, {}});
    });
}

Error cudaDestroyTextureObject(uint64_t object) {
    return call([&] {
        require(object == 0 || runtime::lock()->textures.destroy(object));
        lasting<Objects>().erase(object);
    });
}
ALIAS(cudaDestroySurfaceObject, cudaDestroyTextureObject);

Error cudaGetTextureObjectResourceDesc(ResourceDescription* resource, uint64_t object) {
    return call([&] { at(resource) = descriptions_of(object).resource; });
}
ALIAS(cudaGetSurfaceObjectResourceDesc, cudaGetTextureObjectResourceDesc);

Error cudaGetTextureObjectTextureDesc(TextureDescription* description, uint64_t object) {
    return call([&] { at(description) = descriptions_of(object).texture; });
}

}  // extern "C"

}  // namespace ptxlint::cudart
