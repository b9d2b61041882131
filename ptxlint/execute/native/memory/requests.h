// What the memory system makes of one warp's request.
#pragma once

#include <cstdint>
#include <vector>

#include "../executor.h"

namespace ptxlint {

struct Served {
    unsigned taken = 0;
    unsigned ideal = 0;  // the fewest that could serve as many bytes
};

// Global memory moves in sectors of 32 bytes.
Served sectors(const Sample& request, unsigned size);

// Shared memory has 32 banks of 4-byte words. Lanes that want different words of one bank take turns, called
// wavefronts. A 64-bit access is served half a warp at a time and a 128-bit one a quarter, or twice as many lanes if it
// may pair and they come in pairs that want one address.
Served wavefronts(const Sample& request, unsigned size, bool may_pair);

// L1 has the banks of shared memory, and looks up four lines of 128 bytes in one wavefront.
unsigned global_wavefronts(const Sample& request, unsigned size, bool may_pair);

// The sectors that were lately read or written: a direct-mapped cache of the size of L1.
class RecentSectors {
public:
    // Gives how many of the request's sectors were not there. Reads and writes are kept apart, since each moves them.
    unsigned add(const Sample& request, bool is_read);

private:
    std::vector<uint64_t> tags_;
};

}  // namespace ptxlint
