// Instructions about the machine itself: address spaces, frames, fences, traps and hints.
#include <cstring>

#include "../addresses.h"
#include "../machine/state.h"
#include "decoders.h"
#include "specials.h"

namespace ptxlint {

namespace {

// Global, constant and parameter addresses are generic ones already.
uint64_t window_of(Space space) {
    return space == Space::kShared ? kSharedWindow : space == Space::kLocal ? kLocalWindow : 0;
}

template <bool ToGeneric> void convert_address(Step& step) {
    const uint64_t window = window_of(static_cast<Space>(step.mode));
    const Lanes& source = step[1];
    Lanes& result = step[0];
    each_lane(step.mask, [&](unsigned lane) {
        result.bits[lane] = ToGeneric ? source.bits[lane] + window : source.bits[lane] - window;
    });
}

Space space_at(uint64_t address) {
    if (is_in_window(address, kSharedWindow)) {
        return Space::kShared;
    }
    if (is_in_window(address, kLocalWindow)) {
        return Space::kLocal;
    }
    return is_in_window(address, kParameterWindow) ? Space::kParam : Space::kGlobal;
}

void is_in_space(Step& step) {
    each_lane(step.mask,
              [&](unsigned lane) { step[0].set(lane, space_at(step[1].bits[lane]) == static_cast<Space>(step.mode)); });
}

// `frame.address d, offset` gives the local address of a place in the running function's frame.
void frame_address(Step& step) {
    const uint64_t address = kStackBottom + step.warp->frame.stack_base + step[1].bits[0];
    Lanes& result = step[0];
    each_lane(step.mask, [&](unsigned lane) { result.bits[lane] = address; });
}

// `frame.copy to, from, size` passes an argument or a result.
void copy_in_frame(Step& step) {
    Warp& warp = *step.warp;
    const uint64_t to = uint64_t{warp.frame.stack_base} + step[0].get<uint32_t>(0);
    const uint64_t from = uint64_t{warp.frame.stack_base} + step[1].get<uint32_t>(0);
    const auto size = step[2].get<uint32_t>(0);
    if (size == 0 || std::max(to, from) + size > warp.stack_bytes) {
        step.give_up("a call whose argument has no room");
    }
    each_lane(step.mask, [&](unsigned lane) { std::memmove(warp.stack(lane) + to, warp.stack(lane) + from, size); });
}

// A loop around a fence or a sleep waits for something, whatever its loads are called.
void poll(Step& step) { step.warp->polls.add(1, true); }

void fence(Step& step) {
    Warp& warp = *step.warp;
    warp.grid->clock.fence(warp.block->order, warp.order, step.mode != 0);
    poll(step);
}

void sleep(Step& step) {
    step.warp->grid->device.clock += step[0].get<uint32_t>(first_lane(step.mask));
    poll(step);
}

void trap(Step& step) { throw Halt{Ending::kTrapped, actor_of(*step.warp, step.pc, first_lane(step.mask)), {}}; }

void ignore(Step& /*step*/) {}

enum class Watched : uint8_t { kAdd, kSubtract, kMultiply, kMultiplyAndAdd, kShift };

template <Watched Kind> bool wraps(int64_t left, int64_t right, int64_t addend) {
    int64_t exact = left * right + addend;
    if constexpr (Kind == Watched::kAdd || Kind == Watched::kSubtract) {
        exact = Kind == Watched::kAdd ? left + right : left - right;
    } else if constexpr (Kind == Watched::kShift) {
        exact = left * (int64_t{1} << (right & 31));
    }
    return exact != static_cast<int32_t>(exact);
}

// No lane's number is larger in magnitude than this. It takes a few vector instructions.
int64_t bound(const Lanes& numbers) {
    uint32_t bits = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        const auto number = numbers.get<uint32_t>(lane);
        bits |= number ^ (0 - (number >> 31U));
    }
    return int64_t{bits} + 1;
}

template <Watched Kind> bool may_wrap(const Lanes& left, const Lanes& right, const Lanes& addend) {
    if constexpr (Kind == Watched::kAdd || Kind == Watched::kSubtract) {
        return bound(left) + bound(right) > INT32_MAX;
    } else if constexpr (Kind == Watched::kShift) {
        return bound(left) << std::min<int64_t>(bound(right), 31) > INT32_MAX;
    } else {
        return bound(left) * bound(right) + (Kind == Watched::kMultiply ? 0 : bound(addend)) > INT32_MAX;
    }
}

// `watch.mul a, b, c` stands before an instruction that a global address is computed from.
template <Watched Kind> void watch(Step& step) {
    const Lanes& left = step[0];
    const Lanes& right = step[1];
    const Lanes& addend = step[2];
    if (!may_wrap<Kind>(left, right, addend)) {
        return;
    }
    Mask wrapped = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        wrapped |= Mask{wraps<Kind>(left.get<int32_t>(lane), right.get<int32_t>(lane), addend.get<int32_t>(lane))}
                   << lane;
    }
    wrapped &= step.mask;
    if (wrapped == 0) {
        return;
    }
    std::vector<WrapsAt>& all = step.warp->wraps;
    const uint32_t site = instruction_of(step).site;
    auto own = std::find_if(all.begin(), all.end(), [&](const WrapsAt& wraps) { return wraps.site == site; });
    if (own == all.end()) {
        own = all.insert(all.end(), {site, 0, {}});
    }
    own->lanes |= wrapped;
    each_lane(wrapped, [&](unsigned lane) {
        own->latest[lane] = {site, left.get<int32_t>(lane), right.get<int32_t>(lane), addend.get<int32_t>(lane)};
    });
}

Decoded decode_watch(const Form& form) {
    constexpr Handler kWatches[] = {watch<Watched::kAdd>, watch<Watched::kSubtract>, watch<Watched::kMultiply>,
                                    watch<Watched::kMultiplyAndAdd>, watch<Watched::kShift>};
    const std::optional<unsigned> kind = form.choice({"add", "sub", "mul", "mad", "shl"});
    return kind && form.has_scalars(3) ? Decoded(Operation{kWatches[*kind]}) : std::nullopt;
}

bool is_a_hint(const std::string& name) {
    for (const std::string_view hint : {"prefetch", "prefetchu", "applypriority", "discard", "createpolicy", "pmevent",
                                        "griddepcontrol", "setmaxnreg"}) {
        if (name == hint) {
            return true;
        }
    }
    return false;
}

}  // namespace

Decoded decode_machine(const Form& form) {
    const std::string& name = form.name();
    const auto space = static_cast<uint32_t>(space_of(form));
    if (name == "special") {
        return decode_special(form);
    }
    if (name == "watch") {
        return decode_watch(form);
    }
    if (name == "cvta" && form.has_scalars(2)) {
        return Operation{form.has("to") ? convert_address<false> : convert_address<true>, space};
    }
    if (name == "isspacep" && form.has_scalars(2)) {
        return Operation{is_in_space, space};
    }
    if (name == "frame" && form.has_scalars(form.has("copy") ? 3 : 2)) {
        return Operation{form.has("copy") ? copy_in_frame : frame_address};
    }
    if (name == "membar" || name == "fence") {
        const bool orders_threads = form.choice({"cta", "cluster", "gl", "gpu", "sys"}) && !form.has("proxy");
        return Operation{orders_threads ? fence : ignore, form.has("cta") ? 0U : 1U};
    }
    if (name == "nanosleep" && form.has_scalars(1)) {
        return Operation{sleep};
    }
    if (name == "trap" || name == "brkpt") {
        return Operation{trap};
    }
    return is_a_hint(name) ? Decoded(Operation{ignore}) : std::nullopt;
}

}  // namespace ptxlint
