// `atom` and `red`. The slots are the results if there are any, the address, then the operands.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "../memory/access.h"
#include "decoders.h"
#include "float/options.h"
#include "ordering.h"

namespace ptxlint {

namespace {

enum class Kind : uint8_t { kAdd, kMin, kMax, kAnd, kOr, kXor, kExchange, kCompareAndSwap, kIncrement, kDecrement };
enum class Element : uint8_t { kUnsigned, kSigned, kF16, kBf16, kF32, kF64 };

// The mode above its low byte.
struct Atomic {
    Kind kind : 4;
    Element element : 3;
    bool has_result : 1;
    unsigned slot_bytes : 4;
    unsigned slots : 4;  // of one operand
    unsigned unused : 16;
};

Atomic atomic_of(const Step& step) { return bit_cast<Atomic>(step.mode >> AccessMode::kBits); }

uint64_t on_integers(const Atomic& atomic, uint64_t old, uint64_t operand) {
    const unsigned spare = 64 - 8 * atomic.slot_bytes;
    const bool is_less = atomic.element == Element::kSigned
                             ? static_cast<int64_t>(operand << spare) < static_cast<int64_t>(old << spare)
                             : operand < old;
    switch (atomic.kind) {
        case Kind::kAdd:
            return old + operand;
        case Kind::kMin:
            return is_less ? operand : old;
        case Kind::kMax:
            return is_less ? old : operand;
        case Kind::kAnd:
            return old & operand;
        case Kind::kOr:
            return old | operand;
        case Kind::kXor:
            return old ^ operand;
        case Kind::kIncrement:
            return old >= operand ? 0 : old + 1;
        case Kind::kDecrement:
            return old == 0 || old > operand ? operand : old - 1;
        default:
            return operand;
    }
}

uint16_t on_halves(const Atomic& atomic, uint16_t old, uint16_t operand) {
    const bool is_f16 = atomic.element == Element::kF16;
    const double left = is_f16 ? from_f16(old) : from_bf16(old);
    const double right = is_f16 ? from_f16(operand) : from_bf16(operand);
    double result = left + right;
    if (atomic.kind != Kind::kAdd && left == right) {
        return atomic.kind == Kind::kMin ? old | operand : old & operand;  // -0 is less than +0
    }
    if (atomic.kind != Kind::kAdd) {
        result = atomic.kind == Kind::kMin ? std::fmin(left, right) : std::fmax(left, right);
    }
    return std::isnan(result) ? 0x7fff : is_f16 ? to_f16(result) : to_bf16(result);
}

// The adder in L2 flushes subnormal numbers. In shared memory the sum is an ordinary one, in a loop.
uint32_t sum_of_singles(uint32_t old, uint32_t operand, Space space) {
    const auto flushed = [&](float value) {
        return space == Space::kGlobal && std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value;
    };
    const float sum = flushed(flushed(bit_cast<float>(old)) + flushed(bit_cast<float>(operand)));
    return std::isnan(sum) ? 0x7fffffffU : bit_cast<uint32_t>(sum);
}

// The adder in L2 passes a NaN on as it is, even a signalling one.
uint64_t sum_of_doubles(uint64_t old, uint64_t operand, Space space) {
    const double sum = bit_cast<double>(old) + bit_cast<double>(operand);
    if (!std::isnan(sum)) {
        return bit_cast<uint64_t>(sum);
    }
    const bool is_global = space == Space::kGlobal;
    for (const uint64_t bits : {is_global ? operand : old, is_global ? old : operand}) {
        if (std::isnan(bit_cast<double>(bits))) {
            return is_global ? bits : bits | floats::kQuietBit;
        }
    }
    return floats::kInvalidDouble;
}

uint64_t combined(const Atomic& atomic, uint64_t old, uint64_t operand, Space space) {
    switch (atomic.element) {
        case Element::kF16:
        case Element::kBf16:
            return on_halves(atomic, static_cast<uint16_t>(old), static_cast<uint16_t>(operand)) |
                   uint64_t{on_halves(atomic, static_cast<uint16_t>(old >> 16U), static_cast<uint16_t>(operand >> 16U))}
                       << 16U;
        case Element::kF32:
            return sum_of_singles(static_cast<uint32_t>(old), static_cast<uint32_t>(operand), space);
        case Element::kF64:
            return sum_of_doubles(old, operand, space);
        default:
            return on_integers(atomic, old, operand);
    }
}

uint64_t item_of(const Atomic& atomic, const uint8_t* bytes, size_t item) {
    uint64_t value = 0;
    std::memcpy(&value, bytes + item * atomic.slot_bytes, atomic.slot_bytes);
    return value;
}

void change(const Step& step, unsigned lane, Space space, uint8_t* bytes) {
    const Atomic atomic = atomic_of(step);
    unsigned first = (atomic.has_result ? atomic.slots : 0) + 2;
    const auto operand = [&](unsigned item) {
        return step[first + item].bits[lane] & UINT64_MAX >> (64 - 8 * atomic.slot_bytes);
    };
    if (atomic.kind == Kind::kCompareAndSwap) {
        for (unsigned item = 0; item < atomic.slots; ++item) {
            if (item_of(atomic, bytes, item) != operand(item)) {
                return;
            }
        }
        first += atomic.slots;
    }
    for (unsigned item = 0; item < atomic.slots; ++item) {
        const uint64_t value = combined(atomic, item_of(atomic, bytes, item), operand(item), space);
        std::memcpy(bytes + size_t{item} * atomic.slot_bytes, &value, atomic.slot_bytes);
    }
}

void run(Step& step) {
    const Atomic atomic = atomic_of(step);
    const bool may_unlock = atomic.kind == Kind::kExchange || atomic.kind == Kind::kCompareAndSwap;
    Warp& warp = *step.warp;
    if (may_unlock) {
        // A multiprocessor serves its own threads in order, so within a block a lock needs no fence.
        warp.grid->clock.fence(warp.block->order, warp.order, false);
    }
    Request request = request_at(step, atomic.has_result ? atomic.slots : 0, atomic.slots * atomic.slot_bytes);
    request.is_ordered = true;
    if (atomic.kind == Kind::kExchange && instruction_of(step).used_items == 0) {
        request.used_bytes = 0;
    }
    LaneBytes found;
    update(step, request, change, found);
    for (unsigned item = 0; atomic.has_result && item < atomic.slots; ++item) {
        each_lane(step.mask, [&](unsigned lane) { step[item].set(lane, item_of(atomic, found[lane].data(), item)); });
    }
}

Element element_of(std::string_view type) {
    if (type.substr(0, 3) == "f16" || type.substr(0, 4) == "bf16") {
        return type[0] == 'f' ? Element::kF16 : Element::kBf16;
    }
    if (type[0] == 'f') {
        return type == "f32" ? Element::kF32 : Element::kF64;
    }
    return type[0] == 's' ? Element::kSigned : Element::kUnsigned;
}

}  // namespace

Decoded decode_atomic(const Form& form) {
    const bool has_result = form.name() == "atom";
    const auto kind = form.choice({"add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"});
    const unsigned bits = type_bits(form.type());
    if ((!has_result && form.name() != "red") || !kind || bits < 16 || form.has("async")) {
        return std::nullopt;
    }
    const std::optional<unsigned> vector = form.choice({"v2", "v4", "v8"});
    const unsigned slots = (vector ? 2U << *vector : 1) * (bits == 128 ? 2 : 1);
    const unsigned slot_bytes = std::min(bits, 64U) / 8;
    const Element element = element_of(form.type());
    const bool is_wide_float = element == Element::kF32 || element == Element::kF64;
    std::vector<unsigned> sizes(static_cast<Kind>(*kind) == Kind::kCompareAndSwap ? 3 : 2, slots);
    sizes[0] = 2;
    if (has_result) {
        sizes.insert(sizes.begin(), slots);
    }
    if (slots * slot_bytes > 16 || (is_wide_float && static_cast<Kind>(*kind) != Kind::kAdd) ||
        form.sizes().size() < sizes.size() || !std::equal(sizes.begin(), sizes.end(), form.sizes().begin())) {
        return std::nullopt;
    }
    const Atomic atomic{static_cast<Kind>(*kind), element, has_result, slot_bytes, slots, 0};
    return Operation{run, AccessMode::of(form) | bit_cast<uint32_t>(atomic) << AccessMode::kBits};
}

}  // namespace ptxlint
