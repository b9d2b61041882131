#include "transfers.h"

#include <algorithm>
#include <cstring>

#include "../registration.h"
#include "../streams.h"
#include "allocations.h"
#include "arrays.h"

namespace ptxlint::cudart {
namespace {

// One side of a transfer, in bytes.
struct Rows {
    uint64_t start;
    size_t pitch;
    size_t slice_pitch;

    [[nodiscard]] uint64_t row(size_t y, size_t z) const { return start + y * pitch + z * slice_pitch; }
    [[nodiscard]] size_t span(Size3 extent) const {
        return times(extent.z - 1, slice_pitch) + times(extent.y - 1, pitch) + extent.x;
    }
};

bool is_empty(Size3 extent) { return extent.x == 0 || extent.y == 0 || extent.z == 0; }

Size3 extent_in_bytes(const Copy& copy) {
    Array* array = copy.source.array != nullptr ? copy.source.array : copy.destination.array;
    return {times(copy.extent.x, array != nullptr ? array_of(array).element_bytes() : 1), copy.extent.y, copy.extent.z};
}

Rows rows_of(const CopySide& side) {
    const Array* array = side.array != nullptr ? &array_of(side.array) : nullptr;
    const PitchedPointer pitched = array != nullptr ? array->pitched() : side.pitched;
    const size_t x = times(side.position.x, array != nullptr ? array->element_bytes() : 1);
    const Rows whole{address_of(pitched.pointer) + x, pitched.pitch, times(pitched.pitch, pitched.height)};
    return {whole.row(side.position.y, side.position.z), whole.pitch, whole.slice_pitch};
}

// Any other address is taken for the host's pageable memory, whose bounds nobody knows.
bool belongs_to_cuda(uint64_t address) {
    return Memory::is_device_only(address) || allocation_holding(pointer_to(address)) != nullptr;
}

std::string bytes(uint64_t count) { return std::to_string(count) + (count == 1 ? " byte" : " bytes"); }

std::string why_out_of_bounds(uint64_t address, size_t size) {
    const Allocation* near = runtime::lock()->memory.nearest(address);
    if (near == nullptr) {
        return "is in no allocation";
    }
    if (near->is_freed) {
        return "was freed";
    }
    const auto offset = static_cast<int64_t>(address - near->address);
    return "has " + bytes(near->size) + ", and the call asks for " + bytes(size) +
           (offset == 0 ? "" : " at offset " + std::to_string(offset));
}

void check_range(const char* role, uint64_t address, size_t size, bool must_be_cudas) {
    const std::string subject = std::string("the ") + role + " ";
    if (address == 0) {
        fail_and_report(Error::kInvalidValue, subject + "is null");
    }
    if (belongs_to_cuda(address)) {
        if (runtime::lock()->memory.bytes(address, size) == nullptr) {
            fail_and_report(Error::kInvalidValue, subject + why_out_of_bounds(address, size));
        }
    } else if (must_be_cudas) {
        fail_and_report(Error::kInvalidValue, subject + "is not device memory");
    }
}

void check_side(const char* role, const CopySide& side, Size3 extent, bool must_be_cudas) {
    const Rows rows = rows_of(side);
    if (side.array != nullptr) {
        const Array& array = array_of(side.array);
        const Size3 size = array.size();
        const auto fits = [](size_t start, size_t count, size_t limit) {
            return start <= limit && count <= limit - start;
        };
        if (!fits(side.position.x, extent.x / array.element_bytes(), size.x) ||
            !fits(side.position.y, extent.y, size.y) || !fits(side.position.z, extent.z, size.z)) {
            fail_and_report(Error::kInvalidValue, std::string("the ") + role + " array is too small");
        }
    } else if (extent.x > rows.pitch && (extent.y > 1 || extent.z > 1)) {
        fail_and_report(Error::kInvalidPitchValue, std::string("the rows are wider than the ") + role + "'s pitch");
    }
    check_range(role, rows.start, rows.span(extent), must_be_cudas);
}

void* symbol_range(const void* symbol, size_t size, size_t offset) {
    if (size == 0) {
        return nullptr;
    }
    const Image::Variable variable = variable_of(symbol);
    check_range("symbol", variable.address + offset, size, true);
    return pointer_to(variable.address + offset);
}

}  // namespace

// A GPU minds a wrong kind only where it takes pageable memory for the device's.
Copy checked(const Copy& copy) {
    const CopyKind kind = copy.kind;
    require(kind <= CopyKind::kDefault, Error::kInvalidMemcpyDirection);
    if (const Size3 extent = extent_in_bytes(copy); !is_empty(extent)) {
        const bool is_within_device = kind == CopyKind::kDeviceToDevice;
        check_side("destination", copy.destination, extent, is_within_device || kind == CopyKind::kHostToDevice);
        check_side("source", copy.source, extent, is_within_device || kind == CopyKind::kDeviceToHost);
    }
    return copy;
}

Fill checked(const Fill& fill) {
    require(fill.element_bytes == 1 || fill.element_bytes == 2 || fill.element_bytes == 4);
    if (const Size3 extent{times(fill.width, fill.element_bytes), fill.height, 1}; !is_empty(extent)) {
        if (extent.x > fill.pitch && extent.y > 1) {
            fail_and_report(Error::kInvalidValue, "the rows are wider than the pitch");
        }
        const Rows rows{address_of(fill.destination), fill.pitch, 0};
        check_range("destination", rows.start, rows.span(extent), true);
    }
    return fill;
}

// It checks again, since a graph's memory may have been freed since its node was made.
void perform_copy(const Copy& copy) {
    const Size3 extent = extent_in_bytes(checked(copy));
    if (is_empty(extent)) {
        return;
    }
    Memory& memory = runtime::lock()->memory;
    const Rows to = rows_of(copy.destination);
    const Rows from = rows_of(copy.source);
    const bool is_to_cuda = belongs_to_cuda(to.start);
    const bool is_from_cuda = belongs_to_cuda(from.start);
    for (size_t z = 0; z < extent.z; ++z) {
        for (size_t y = 0; y < extent.y; ++y) {
            const uint64_t source = from.row(y, z);
            if (!is_to_cuda) {
                const void* data = is_from_cuda ? memory.bytes(source, extent.x) : pointer_to(source);
                std::memmove(pointer_to(to.row(y, z)), &at(static_cast<const char*>(data)), extent.x);
            } else if (is_from_cuda) {
                require(memory.copy(to.row(y, z), source, extent.x));
            } else {
                require(memory.write(to.row(y, z), pointer_to(source), extent.x));
            }
        }
    }
    count_transferred(extent.x * extent.y * extent.z);
}

void perform_fill(const Fill& fill) {
    const size_t row_bytes = checked(fill).width * fill.element_bytes;
    Memory& memory = runtime::lock()->memory;
    for (size_t y = 0; y < fill.height && row_bytes > 0; ++y) {
        const uint64_t row = address_of(fill.destination) + y * fill.pitch;
        require(memory.fill(row, static_cast<uint8_t>(fill.value), row_bytes));
        if (fill.element_bytes > 1) {
            uint8_t* data = memory.bytes(row, row_bytes);
            for (size_t offset = 0; offset < row_bytes; offset += fill.element_bytes) {
                std::memcpy(data + offset, &fill.value, fill.element_bytes);
            }
        }
    }
    count_transferred(row_bytes * fill.height);
}

CopySide pitched_side(const void* pointer, size_t pitch, size_t height) {
    return {nullptr, {}, {const_cast<void*>(pointer), pitch, pitch, height}};
}

Copy linear_copy(void* destination, const void* source, size_t size, CopyKind kind) {
    return {pitched_side(source, size, 1), pitched_side(destination, size, 1), {size, 1, 1}, kind};
}

Copy copy_to_symbol(const void* symbol, const void* source, size_t size, size_t offset, CopyKind kind) {
    require(kind != CopyKind::kHostToHost && kind != CopyKind::kDeviceToHost, Error::kInvalidMemcpyDirection);
    return linear_copy(symbol_range(symbol, size, offset), source, size, kind);
}

Copy copy_from_symbol(void* destination, const void* symbol, size_t size, size_t offset, CopyKind kind) {
    require(kind != CopyKind::kHostToHost && kind != CopyKind::kHostToDevice, Error::kInvalidMemcpyDirection);
    return linear_copy(destination, symbol_range(symbol, size, offset), size, kind);
}

}  // namespace ptxlint::cudart
