// Every access of a kernel passes through here, where it is checked, made and counted.
#include "access.h"

#include <algorithm>
#include <cstring>

#include "../machine/controls.h"
#include "areas.h"
#include "races.h"
#include "written.h"

namespace ptxlint {

namespace {

void count(const Step& step, const Request& request, Action action, Space space, Mask lanes) {
    if (lanes != 0) {
        Sample sample{step.warp->number, lanes, {}};
        const uint64_t bits = address_bits(space);
        each_lane(lanes, [&](unsigned lane) { sample.addresses[lane] = request.addresses[lane] & bits; });
        const bool is_read = action == Action::kRead;
        step.warp->grid->log.count_request(step.pc, space, request.size, request.may_pair, is_read, sample);
    }
}

// Calls `visit(batch)` for the lanes of each area, and reports those whose address is bad. Gives the good lanes.
template <class Visit> Mask each_batch(const Step& step, const Request& request, Action action, Visit visit) {
    Warp& warp = *step.warp;
    Mask done = 0;
    Mask global = 0;
    Mask shared = 0;
    for (Mask rest = request.mask; rest != 0;) {
        const unsigned lane = first_lane(rest);
        const uint64_t address = request.addresses[lane] & address_bits(request.space);
        const Batch batch(area_near(warp, request.space, address), request, rest);
        if (!has_lane(batch.lanes, lane)) {
            const size_t position = report_bad_access(step, lane, action, batch.area, address, request.size);
            warp.block->suspects.add_bad_access(step, lane, position);
            rest &= rest - 1;
            // Its bank is known all the same.
            const bool is_shared_overrun = batch.area.space == Space::kShared && address % request.size == 0;
            shared |= is_shared_overrun ? lane_bit(lane) : 0;
            continue;
        }
        if (action != Action::kWrite && batch.area.is_sparse() && warp.grid->controls) {
            warp.grid->controls->fill(step, batch, request.size);
        }
        visit(batch);
        rest &= ~batch.lanes;
        done |= batch.lanes;
        global |= batch.area.space == Space::kGlobal ? batch.lanes : 0;
        shared |= batch.area.space == Space::kShared ? batch.lanes : 0;
    }
    if (warp.block->is_counted) {
        count(step, request, action, Space::kGlobal, global);
        count(step, request, action, Space::kShared, shared);
    }
    if (request.is_ordered && action != Action::kWrite && done != 0) {
        warp.order.acquired = warp.grid->clock.now();
        warp.polls.add(request.addresses[first_lane(done)], global != 0);
    }
    return done;
}

template <unsigned Size> uint32_t unwritten_bytes(const uint32_t* written, uint64_t offset) {
    return written == nullptr ? 0 : ~written[offset / 32] >> (offset % 32) & bits_of_access(0, Size);
}

// A word that is partly written is a field beside its padding.
void report_if_used(const Step& step, const Request& request, Action action, const Area& area, unsigned lane,
                    uint64_t address, uint32_t unwritten) {
    const unsigned unit = std::min(request.size, kWordBytes);
    for (unsigned at = 0; at < request.size; at += unit) {
        const uint32_t bytes = bits_of_access(at, unit);
        if ((unwritten & bytes) == bytes && (request.used_bytes & bytes) != 0) {
            Fault fault{actor_of(*step.warp, step.pc, lane), 1, UnwrittenRead{action, area.space, request.size, {}}};
            std::optional<size_t> position = step.warp->grid->log.add_again(fault);
            if (!position) {
                std::get<UnwrittenRead>(fault.detail).region = region_of(*step.warp, area, address + at);
                position = step.warp->grid->log.add(std::move(fault));
            }
            step.warp->block->suspects.add_loaded(step, lane, *position, request.space, address, unwritten);
            return;
        }
    }
}

template <unsigned Size>
void check_written(const Step& step, const Request& request, Action action, const Batch& batch, Mask lanes) {
    const uint32_t* written = batch.area.written;
    if (written == nullptr) {
        return;
    }
    uint32_t any = 0;
    each_lane(lanes, [&](unsigned lane) { any |= unwritten_bytes<Size>(written, batch.offsets[lane]); });
    for (; any != 0 && lanes != 0; lanes &= lanes - 1) {
        const unsigned lane = first_lane(lanes);
        if (const uint32_t unwritten = unwritten_bytes<Size>(written, batch.offsets[lane])) {
            report_if_used(step, request, action, batch.area, lane, batch.address(lane), unwritten);
        }
    }
}

// Calls `deliver(lane, bytes)` for each lane.
template <unsigned Size, class Deliver> void load_lanes(Step& step, const Request& request, Deliver deliver) {
    const Mask done = each_batch(step, request, Action::kRead, [&](const Batch& batch) {
        const uint8_t* data = batch.area.data;
        const uint64_t lane_stride = batch.area.lane_stride;
        if (lane_stride == 0) {
            each_lane(batch.lanes, [&, deliver](unsigned lane) { deliver(lane, data + batch.offsets[lane]); });
        } else {
            each_lane(batch.lanes, [&](unsigned lane) { deliver(lane, batch.area.bytes(batch.offsets[lane], lane)); });
        }
        check_written<Size>(step, request, Action::kRead, batch, batch.lanes);
        RaceCheck(step, batch, Action::kRead, Size).check_reads(batch.lanes, request.is_ordered);
    });
    constexpr std::array<uint8_t, Size> kZeros{};
    for (Mask rest = request.mask & ~done; rest != 0; rest &= rest - 1) {
        deliver(first_lane(rest), kZeros.data());
    }
}

template <class T> void load_words(Step& step, const Request& request, Lanes& result) {
    load_lanes<sizeof(T)>(step, request, [&result](unsigned lane, const uint8_t* bytes) {
        T value;
        std::memcpy(&value, bytes, sizeof value);
        result.set(lane, value);
    });
}

// Writes one lane's bytes, and checks the write.
template <unsigned Size>
void put(Grid& grid, RaceCheck& races, const Batch& batch, unsigned lane, const uint8_t* stored, bool is_ordered,
         bool always_changes = false) {
    const uint64_t offset = batch.offsets[lane];
    uint8_t* bytes = batch.area.bytes(offset, lane);
    uint32_t* written = batch.area.written;
    const bool changes =
        always_changes || std::memcmp(bytes, stored, Size) != 0 || unwritten_bytes<Size>(written, offset) != 0;
    races.check_store(lane, stored, changes, is_ordered);
    if (changes) {
        std::memcpy(bytes, stored, Size);
        ++grid.changes;
        if (written != nullptr) {
            written[offset / 32] |= bits_of_access(offset, Size);
        }
    }
}

// PTX does not say which of the lanes that store to one address wins, but programs come to rely on what a GPU does.
template <unsigned Size> void let_lowest_lane_win(const Batch& batch, const LaneBytes& stored) {
    for (unsigned lane = kWarpSize; lane-- > 0;) {
        if (has_lane(batch.lanes, lane)) {
            std::memcpy(batch.area.bytes(batch.offsets[lane], lane), stored[lane].data(), Size);
        }
    }
}

template <unsigned Size>
Mask store_lanes(Step& step, const Request& request, const LaneBytes& stored, bool is_in_flight) {
    Warp& warp = *step.warp;
    // In shared memory `volatile` is how lanes go without `__syncwarp`. After a fence it is a flag.
    const bool is_ordered_in_shared = request.is_ordered && (!request.is_volatile || warp.order.has_fenced);
    const bool always_changes = warp.grid->controls && warp.grid->controls->always_changes(step);
    return each_batch(step, request, Action::kWrite, [&](const Batch& batch) {
        RaceCheck races(step, batch, Action::kWrite, Size);
        if (is_in_flight) {
            races.stamp_as_in_flight();
        }
        const bool is_ordered = batch.area.space == Space::kShared ? is_ordered_in_shared : request.is_ordered;
        each_lane(batch.lanes, [&](unsigned lane) {
            put<Size>(*warp.grid, races, batch, lane, stored[lane].data(), is_ordered, always_changes);
        });
        if (is_ordered || races.has_found_any()) {
            let_lowest_lane_win<Size>(batch, stored);
        }
    });
}

template <unsigned Size> void update_lanes(Step& step, const Request& request, Update change, LaneBytes& found) {
    const Mask done = each_batch(step, request, Action::kUpdate, [&](const Batch& batch) {
        RaceCheck races(step, batch, Action::kUpdate, Size);
        for (Mask rest = batch.lanes; rest != 0; rest &= rest - 1) {
            const unsigned lane = first_lane(rest);
            std::array<uint8_t, Size> left;
            std::memcpy(left.data(), batch.area.bytes(batch.offsets[lane], lane), Size);
            std::memcpy(found[lane].data(), left.data(), Size);
            check_written<Size>(step, request, Action::kUpdate, batch, lane_bit(lane));
            change(step, lane, batch.area.space, left.data());
            put<Size>(*step.warp->grid, races, batch, lane, left.data(), true);
        }
    });
    each_lane(request.mask & ~done, [&](unsigned lane) { found[lane].fill(0); });
}

// Calls `act` with the size as a constant.
template <class Act> void with_size(const Step& step, unsigned size, Act act) {
    switch (size) {
        case 1:
            return act(std::integral_constant<unsigned, 1>());
        case 2:
            return act(std::integral_constant<unsigned, 2>());
        case 4:
            return act(std::integral_constant<unsigned, 4>());
        case 8:
            return act(std::integral_constant<unsigned, 8>());
        case 16:
            return act(std::integral_constant<unsigned, 16>());
        case kWidestAccess:
            return act(std::integral_constant<unsigned, kWidestAccess>());
        default:
            step.give_up("an access of this size");
    }
}

}  // namespace

void Step::load(const Request& request, LaneBytes& loaded) {
    with_size(*this, request.size, [&](auto size) {
        load_lanes<size>(*this, request, [&loaded](unsigned lane, const uint8_t* bytes) {
            std::memcpy(loaded[lane].data(), bytes, decltype(size)::value);
        });
    });
}

void load_register(Step& step, const Request& request, Lanes& result) {
    if (request.size == sizeof(uint32_t)) {
        load_words<uint32_t>(step, request, result);
    } else {
        load_words<uint64_t>(step, request, result);
    }
}

void Step::store(const Request& request, const LaneBytes& stored) {
    with_size(*this, request.size, [&](auto size) { store_lanes<size>(*this, request, stored, false); });
}

void update(Step& step, const Request& request, Update change, LaneBytes& found) {
    with_size(step, request.size, [&](auto size) { update_lanes<size>(step, request, change, found); });
}

void store_in_flight(Step& step, const Request& request, const LaneBytes& stored) {
    Warp& warp = *step.warp;
    PendingCopy copy;
    copy.size = request.size;
    copy.groups = warp.committed_groups;
    with_size(step, request.size, [&](auto size) { copy.lanes = store_lanes<size>(step, request, stored, true); });
    each_lane(copy.lanes, [&](unsigned lane) {
        const uint64_t address = request.addresses[lane] & address_bits(Space::kShared);
        copy.offsets[lane] = static_cast<uint32_t>(area_near(warp, Space::kShared, address).offset_of(address));
    });
    warp.copies.push_back(copy);
}

void land_copies(Step& step, uint32_t pending) {
    Warp& warp = *step.warp;
    const Time now = warp.grid->clock.now();
    for (PendingCopy& copy : warp.copies) {
        each_lane(copy.lanes & step.mask, [&](unsigned lane) {
            if (warp.committed_groups[lane] - copy.groups[lane] <= pending) {
                return;
            }
            copy.lanes &= ~lane_bit(lane);
            for (uint32_t at = copy.offsets[lane]; at < copy.offsets[lane] + copy.size; at += kWordBytes) {
                Stamp& write = warp.block->shared_stamps[at / kWordBytes][0];
                if (write.time() == kInFlight && write.thread() == warp.thread(lane)) {
                    write.set_time(now);
                }
            }
        });
    }
    const auto has_landed = [](const PendingCopy& copy) { return copy.lanes == 0; };
    warp.copies.erase(std::remove_if(warp.copies.begin(), warp.copies.end(), has_landed), warp.copies.end());
}

}  // namespace ptxlint
