// Loads, stores and asynchronous copies.
#include "../memory/access.h"

#include <cstring>

#include "../addresses.h"
#include "../memory/written.h"
#include "../tuned.h"
#include "decoders.h"
#include "ordering.h"

namespace ptxlint {

namespace {

unsigned items_of(const Step& step) { return step.mode >> AccessMode::kBits; }

// A warp reads the kernel's parameters first of all, and often many, so this has a short way.
template <class T> bool load_parameter(Step& step, unsigned items) {
    const std::string& parameters = step.warp->grid->parameters;
    const uint64_t offset = step[items].bits[0] + step[items + 1].bits[0] - kParameterWindow;
    const bool is_constant = (step.slots[items] & 1U) != 0;
    if (!is_constant || offset >= parameters.size() || offset + items * sizeof(T) > parameters.size()) {
        return false;
    }
    for (unsigned item = 0; item < items; ++item) {
        T value;
        std::memcpy(&value, parameters.data() + offset + item * sizeof(T), sizeof(T));
        Lanes& result = step[item];
        each_lane(step.mask, [&](unsigned lane) { result.set(lane, value); });
    }
    return true;
}

template <class T> void load(Step& step) {
    const unsigned items = items_of(step);
    if (static_cast<Space>(step.mode & AccessMode::kSpace) == Space::kParam && load_parameter<T>(step, items)) {
        return;
    }
    Request request = request_at(step, items, items * sizeof(T));
    request.may_pair = true;
    request.used_bytes = 0;
    for (unsigned item = 0; item < items; ++item) {
        const bool is_used = has_lane(instruction_of(step).used_items, item);
        request.used_bytes |= is_used ? bits_of_access(item * sizeof(T), sizeof(T)) : 0;
    }
    if (items == 1 && std::is_unsigned_v<T> && sizeof(T) >= sizeof(uint32_t)) {
        load_register(step, request, step[0]);
        return;
    }
    LaneBytes loaded;
    step.load(request, loaded);
    for (unsigned item = 0; item < items; ++item) {
        Lanes& result = step[item];
        each_lane(step.mask, [&](unsigned lane) {
            T value;
            std::memcpy(&value, loaded[lane].data() + item * sizeof(T), sizeof(T));
            result.set(lane, value);
        });
    }
}

template <class T> void store(Step& step) {
    const unsigned items = items_of(step);
    LaneBytes stored;
    for (unsigned item = 0; item < items; ++item) {
        const Lanes& source = step[2 + item];
        for (unsigned lane = 0; lane < kWarpSize; ++lane) {
            const T value = source.get<T>(lane);
            std::memcpy(stored[lane].data() + item * sizeof(T), &value, sizeof(T));
        }
    }
    step.store(request_at(step, 0, items * sizeof(T)), stored);
}

Handler loader(unsigned bits, bool is_signed) {
    switch (bits) {
        case 8:
            return is_signed ? load<int8_t> : load<uint8_t>;
        case 16:
            return is_signed ? load<int16_t> : load<uint16_t>;
        case 32:
            return is_signed ? load<int32_t> : tuned<load<uint32_t>>();
        default:
            return tuned<load<uint64_t>>();
    }
}

Handler storer(unsigned bits) {
    return bits == 8 ? store<uint8_t> : bits == 16 ? store<uint16_t> : bits == 32 ? store<uint32_t> : store<uint64_t>;
}

Decoded decode_move(const Form& form, bool is_load) {
    const std::vector<unsigned>& sizes = form.sizes();
    const unsigned bits = type_bits(form.type());
    if (sizes.size() < 2 || sizes[is_load ? 1 : 0] != 2 || bits < 8 || form.has("async") || form.has("bulk")) {
        return std::nullopt;
    }
    const unsigned items = sizes[is_load ? 0 : 1];
    const std::optional<unsigned> vector = form.choice({"v2", "v4", "v8"});
    const unsigned elements = vector ? 2U << *vector : 1;
    if (items != elements * (bits == 128 ? 2 : 1) || elements * bits > 8 * kWidestAccess) {
        return std::nullopt;
    }
    const uint32_t mode = AccessMode::of(form) | items << AccessMode::kBits;
    return Operation{is_load ? loader(bits, form.type()[0] == 's') : storer(bits), mode};
}

// The slots are the two addresses, the size, and how much of the source to read, or whether to ignore it.
enum class Reading : uint8_t { kWhole, kSized, kIgnoredIf };

void copy_async(Step& step) {
    const auto reading = static_cast<Reading>(items_of(step));
    const auto size = step[4].get<uint32_t>(0);
    if (size != 4 && size != 8 && size != 16) {
        step.give_up("a `cp.async` of this size");
    }
    Request source = request_at(step, 2, size);
    source.space = Space::kGlobal;
    std::array<uint32_t, kWarpSize> sizes{};
    source.mask = 0;
    each_lane(step.mask, [&](unsigned lane) {
        const bool is_ignored = reading == Reading::kIgnoredIf && step[5].get<bool>(lane);
        sizes[lane] = reading == Reading::kSized ? std::min(step[5].get<uint32_t>(lane), size) : is_ignored ? 0 : size;
        source.mask |= sizes[lane] == size ? lane_bit(lane) : 0;
    });
    LaneBytes bytes{};
    step.load(source, bytes);
    // The rest of a short source may lie past its array, so it is read byte by byte.
    each_lane(step.mask & ~source.mask, [&](unsigned lane) {
        Request part = source;
        part.size = 1;
        part.mask = lane_bit(lane);
        LaneBytes byte;
        for (uint32_t at = 0; at < sizes[lane]; ++at, ++part.addresses[lane]) {
            step.load(part, byte);
            bytes[lane][at] = byte[lane][0];
        }
    });
    store_in_flight(step, request_at(step, 0, size), bytes);
}

void commit_group(Step& step) {
    each_lane(step.mask, [&](unsigned lane) { ++step.warp->committed_groups[lane]; });
}

void wait_group(Step& step) { land_copies(step, step[0].get<uint32_t>(0)); }

void wait_all(Step& step) {
    commit_group(step);
    land_copies(step, 0);
}

Decoded decode_copy(const Form& form) {
    const std::vector<unsigned>& sizes = form.sizes();
    if (form.has("bulk") || form.has("mbarrier") || !form.has("async")) {
        return std::nullopt;
    }
    if (form.has("commit_group") || form.has("wait_all")) {
        return Operation{form.has("wait_all") ? wait_all : commit_group};
    }
    if (form.has("wait_group")) {
        return form.has_scalars(1) ? Decoded(Operation{wait_group}) : std::nullopt;
    }
    if (sizes.size() < 3 || sizes[0] != 2 || sizes[1] != 2 || form.slots() != sizes.size() + 2) {
        return std::nullopt;
    }
    const bool has_extent = sizes.size() > (form.has("L2::cache_hint") ? 4U : 3U);
    const Reading reading = !has_extent ? Reading::kWhole : form.has("pred") ? Reading::kIgnoredIf : Reading::kSized;
    const auto mode = static_cast<uint32_t>(Space::kShared) | static_cast<uint32_t>(reading) << AccessMode::kBits;
    return Operation{copy_async, mode};
}

}  // namespace

Decoded decode_access(const Form& form) {
    const std::string& name = form.name();
    if (name == "ld" || name == "ldu" || name == "st") {
        return decode_move(form, name != "st");
    }
    return name == "cp" ? decode_copy(form) : std::nullopt;
}

}  // namespace ptxlint
