#include "../step.h"

#include "state.h"

namespace ptxlint {

Space space_of(const Form& form) {
    constexpr std::pair<std::string_view, Space> kSpaces[] = {{"global", Space::kGlobal},
                                                              {"shared", Space::kShared},
                                                              {"local", Space::kLocal},
                                                              {"const", Space::kConst},
                                                              {"param", Space::kParam}};
    for (const std::string_view qualifier : form.qualifiers()) {
        for (const auto& [name, space] : kSpaces) {
            if (qualifier.substr(0, qualifier.find(':')) == name) {
                return space;
            }
        }
    }
    return Space::kGeneric;
}

Mask& Step::carry() const { return warp->carry; }

void Step::report(unsigned lane, const Inaccuracy& inaccuracy) const {
    const size_t position = warp->grid->log.add({actor_of(*warp, pc, lane), 1, inaccuracy});
    warp->block->suspects.add_computed(*this, lane, position, inaccuracy);
}

void Step::give_up(const char* what) const {
    throw Halt{Ending::kUnsupported, actor_of(*warp, pc, first_lane(mask)), what};
}

Memory& Step::memory() const { return warp->grid->device.memory; }

const Textures& Step::textures() const { return warp->grid->device.textures; }

}  // namespace ptxlint
