#include "areas.h"

#include "../addresses.h"
#include "../tuned.h"
#include "sparse.h"

namespace ptxlint {

namespace {

// An index added to a null pointer stays below this, or wraps to as far below zero.
constexpr uint64_t kNearNull = uint64_t{1} << 32U;

// A tile that has been filled needs no more checks. The search goes on from where it last stopped.
bool is_all_written(Block& block, uint64_t variable, const Area& area) {
    uint64_t& known = block.shared_written_bytes[variable];
    while (known < area.size) {
        const uint64_t offset = area.start + known;
        const uint64_t bits = block.shared_written[offset / 32] >> (offset % 32);
        if ((bits & 1U) == 0) {
            return false;
        }
        known += static_cast<unsigned>(__builtin_ctzll(~bits));
    }
    return true;
}

Area in_shared_memory(Warp& warp, uint64_t address, uint64_t window) {
    const std::vector<SharedVariable>& variables = warp.grid->code.shared;
    const uint64_t number = variables.size() == 1 ? 0 : shared_variable_near(address - window);
    Area area;
    area.space = Space::kShared;
    if (number < variables.size()) {
        area.variable = &variables[number];
        area.address = window + shared_address(static_cast<uint32_t>(number), area.variable->offset);
        area.size = area.variable->size != 0 ? area.variable->size : warp.grid->launch.shared_bytes;
        area.data = warp.block->shared.data();
        area.start = area.variable->offset;
        // Reserved memory is named after a special register. Cooperative groups clear single bits of it with atomics.
        const bool is_written = area.variable->name[0] == '%' || is_all_written(*warp.block, number, area);
        area.written = is_written ? nullptr : warp.block->shared_written.data();
    }
    return area;
}

Area on_stack(Warp& warp, uint64_t size, uint64_t window) {
    Area area;
    area.space = Space::kLocal;
    area.address = window + kStackBottom;
    area.size = size;
    area.data = warp.stacks.data();
    area.lane_stride = warp.stack_bytes;
    return area;
}

// A pointer may lead into a caller's frame, so only the top of the stack is exact.
Area in_local_memory(Warp& warp, uint64_t window) {
    const Function& function = warp.grid->code.functions[warp.frame.function];
    return on_stack(warp, uint64_t{warp.frame.stack_base} + function.first_local + function.local_bytes, window);
}

Area in_parameters(Grid& grid) {
    Area area;
    area.space = Space::kParam;
    area.address = kParameterWindow;
    area.size = grid.parameters.size();
    area.data = reinterpret_cast<uint8_t*>(grid.parameters.data());
    return area;
}

Area in_allocation(Memory& memory, Space space, uint64_t address) {
    Area area;
    area.space = space;
    area.allocation = memory.nearest(address);
    if (area.allocation != nullptr) {
        area.address = area.allocation->address;
        area.size = area.allocation->is_freed ? 0 : area.allocation->size;
        const Allocation& holder = area.is_sparse() ? area.allocation->sparse->store : *area.allocation;
        area.data = holder.data;
        area.written = reinterpret_cast<uint32_t*>(holder.written.data());
    }
    return area;
}

BadAccess::Kind kind_of_fault(const Area& area, uint64_t address, unsigned size) {
    if (area.holds(address, size)) {
        return BadAccess::Kind::kMisaligned;
    }
    if (area.allocation != nullptr && area.allocation->is_freed) {
        return BadAccess::Kind::kFreed;
    }
    if (area.allocation != nullptr || (area.space != Space::kGlobal && area.space != Space::kConst)) {
        return BadAccess::Kind::kOverrun;
    }
    return address + kNearNull < 2 * kNearNull ? BadAccess::Kind::kNull : BadAccess::Kind::kWild;
}

void locate_lanes(Batch& batch, const Request& request, Mask among) {
    const uint64_t bits = address_bits(request.space);
    const uint64_t first = batch.area.address;
    const uint64_t last = batch.area.size - request.size;
    const uint64_t start = batch.area.start;
    const uint64_t low_bits = request.size - 1;
    // The top bit says that a lane is before the area, past it or misaligned. With no comparison this is vectorised.
    const auto flaw = [&](uint64_t address) {
        return (address - first) | (last - (address - first)) | (0 - (address & low_bits));
    };
    const uint64_t leading = request.addresses[0] & bits;
    uint64_t flaws = 0;
    uint64_t differences = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        const uint64_t address = request.addresses[lane] & bits;
        batch.offsets[lane] = address - first + start;
        flaws |= flaw(address);
        differences |= address ^ leading;
    }
    batch.is_broadcast = differences == 0;
    batch.lanes = among;
    if (flaws >> 63U != 0) {
        each_lane(among, [&](unsigned lane) {
            batch.lanes &= ~(static_cast<Mask>(flaw(request.addresses[lane] & bits) >> 63U) << lane);
        });
    }
}

}  // namespace

uint64_t Area::offset_of(uint64_t at) const {
    return is_sparse() ? allocation->sparse->offset_of(at) : at - address + start;
}

Batch::Batch(const Area& area, const Request& request, Mask among) : area(area), request(request) {
    if (area.size >= request.size) {
        tuned<locate_lanes>()(*this, request, among);
    }
    if (area.is_sparse()) {
        SparsePages& pages = *area.allocation->sparse;
        each_lane(lanes, [&](unsigned lane) { offsets[lane] = pages.offset_of(request.addresses[lane]); });
    }
}

Area area_near(Warp& warp, Space space, uint64_t address) {
    switch (space) {
        case Space::kShared:
            return in_shared_memory(warp, address, 0);
        case Space::kLocal:
            return in_local_memory(warp, 0);
        case Space::kParam:
            // Those of a call are on the stack, up to the start of the callee's frame.
            return is_in_window(address, kParameterWindow) ? in_parameters(*warp.grid)
                                                           : on_stack(warp, warp.stack_bytes, 0);
        case Space::kGeneric:
            if (is_in_window(address, kSharedWindow)) {
                return in_shared_memory(warp, address, kSharedWindow);
            }
            if (is_in_window(address, kLocalWindow)) {
                return in_local_memory(warp, kLocalWindow);
            }
            if (is_in_window(address, kParameterWindow)) {
                return in_parameters(*warp.grid);
            }
            return in_allocation(warp.grid->device.memory, Space::kGlobal, address);
        default:
            return in_allocation(warp.grid->device.memory, space, address);
    }
}

Region region_of(const Warp& warp, const Area& area, uint64_t address) {
    Region region{{}, area.address, area.size, 0};
    if (area.allocation != nullptr) {
        region.name = area.allocation->name;
        region.size = area.allocation->size;
    } else if (area.variable != nullptr) {
        region.name = area.variable->name;
    } else if (area.space == Space::kLocal) {
        const Function& function = warp.grid->code.functions[warp.frame.function];
        if (function.local_bytes != 0) {
            region.address += warp.frame.stack_base + function.first_local;
            region.size = function.local_bytes;
        }
    }
    region.offset = static_cast<int64_t>(address - region.address);
    return region;
}

size_t report_bad_access(const Step& step, unsigned lane, Action action, const Area& area, uint64_t address,
                         unsigned size) {
    const Warp& warp = *step.warp;
    const BadAccess::Kind kind = kind_of_fault(area, address, size);
    Fault fault{actor_of(warp, step.pc, lane), 1, BadAccess{kind, action, area.space, address, size, {}, {}}};
    if (const std::optional<size_t> position = warp.grid->log.add_again(fault)) {
        return *position;
    }
    auto& access = std::get<BadAccess>(fault.detail);
    if (area.address != 0) {
        access.region = region_of(warp, area, address);
    }
    for (const WrapsAt& wraps : warp.wraps) {
        if (has_lane(wraps.lanes, lane)) {
            access.wraps.push_back(wraps.latest[lane]);
        }
    }
    return warp.grid->log.add(std::move(fault));
}

const uint8_t* peek(Warp& warp, unsigned lane, uint64_t generic_address, unsigned size) {
    const Area area = area_near(warp, Space::kGeneric, generic_address);
    return area.holds(generic_address, size) ? area.bytes(area.offset_of(generic_address), lane) : nullptr;
}

}  // namespace ptxlint
