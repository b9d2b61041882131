// The functions that the driver gives a kernel. `builtin.NAME result, arguments...` stands for a call of one.
#include "../machine/state.h"
#include "decoders.h"
#include "printf.h"

namespace ptxlint {

namespace {

void print(Step& step) {
    const auto& output = step.warp->grid->launch.print;
    each_lane(step.mask, [&](unsigned lane) {
        const Printed printed = format_text(*step.warp, lane, step[1].bits[lane], step[2].bits[lane]);
        if (output) {
            output(printed.text);
        }
        step[0].set(lane, step[1].bits[lane] == 0 ? -1 : printed.arguments);
    });
}

// The arguments are the condition, the file, the line and the function.
void fail_assertion(Step& step) {
    const unsigned lane = first_lane(step.mask);
    throw Halt{Ending::kAssertFailed, actor_of(*step.warp, step.pc, lane),
               read_string(*step.warp, lane, step[1].bits[lane])};
}

constexpr std::string_view kHeapName = "malloc in a kernel";

void allocate(Step& step) {
    Device& device = step.warp->grid->device;
    each_lane(step.mask, [&](unsigned lane) {
        const uint64_t size = step[1].bits[lane];
        const bool fits = size <= device.heap_bytes;
        const uint64_t address = fits ? device.memory.allocate(size, Placement::kUnwritten, std::string(kHeapName)) : 0;
        device.heap_bytes -= address != 0 ? size : 0;
        step[0].set(lane, address);
    });
    ++step.warp->grid->changes;
}

void release(Step& step) {
    Device& device = step.warp->grid->device;
    each_lane(step.mask, [&](unsigned lane) {
        const uint64_t address = step[1].bits[lane];
        if (address == 0) {
            return;
        }
        const Allocation* allocation = device.memory.nearest(address);
        if (allocation == nullptr || allocation->name != kHeapName || !device.memory.free(address)) {
            throw Halt{Ending::kTrapped, actor_of(*step.warp, step.pc, lane),
                       "a `free` of what `malloc` did not give, or what is already freed"};
        }
        device.heap_bytes += allocation->size;
    });
    ++step.warp->grid->changes;
}

}  // namespace

Decoded decode_builtin(const Form& form) {
    struct Builtin {
        std::string_view name;
        unsigned arguments;
        Handler run;
    };
    constexpr Builtin kBuiltins[] = {
        {"vprintf", 2, print}, {"__assertfail", 5, fail_assertion}, {"malloc", 1, allocate}, {"free", 1, release}};
    for (const Builtin& builtin : kBuiltins) {
        if (form.name() == "builtin" && form.has(builtin.name) && form.has_scalars(1 + builtin.arguments)) {
            return Operation{builtin.run};
        }
    }
    return std::nullopt;
}

}  // namespace ptxlint
