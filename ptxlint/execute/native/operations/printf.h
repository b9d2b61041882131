// A kernel's `printf`, whose format and arguments lie in the device's memory.
#pragma once

#include <cstdint>
#include <string>

#include "../machine/state.h"

namespace ptxlint {

// Up to its NUL, or to the end of what the thread may read.
std::string read_string(Warp& warp, unsigned lane, uint64_t address);

struct Printed {
    std::string text;
    int arguments = 0;
};

// Each argument is aligned to its own size, and a float has become a double.
Printed format_text(Warp& warp, unsigned lane, uint64_t format, uint64_t arguments);

}  // namespace ptxlint
