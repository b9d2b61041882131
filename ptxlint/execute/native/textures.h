// Texture and surface objects.
#pragma once

namespace ptxlint {

class Textures {};

}  // namespace ptxlint
