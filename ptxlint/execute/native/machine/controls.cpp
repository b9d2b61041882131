#include "controls.h"

#include <algorithm>
#include <cstring>

#include "../memory/areas.h"
#include "../memory/sparse.h"
#include "../memory/written.h"
#include "../wire.h"
#include "state.h"

namespace ptxlint {

Controls::Controls(const Code& code, std::string_view bytes) : marks_(code.instructions.size()) {
    WireReader reader(bytes);
    for (uint32_t count = reader.count(); count > 0; --count) {
        blocks.push_back(reader.wide());
    }
    read_sources(reader);
    read_loops(reader);
    for (uint32_t count = reader.count(); count > 0; --count) {
        sites_[reader.word()].is_replaced = true;
    }
    for (uint32_t count = reader.count(); count > 0; --count) {
        sites_[reader.word()].always_changes = true;
    }
    for (uint32_t count = reader.count(); count > 0; --count) {
        SiteControls& site = sites_[reader.word()];
        site.probed_warps = reader.word();
        site.probed_runs = reader.word();
    }
    for (size_t pc = 0; pc < marks_.size(); ++pc) {
        const Instruction& instruction = code.instructions[pc];
        if (const auto found = sites_.find(instruction.site); found != sites_.end() && instruction.is_counted) {
            const SiteControls& site = found->second;
            require(site.exits.empty() || instruction.is_guarded, "a loop's exit has no guard");
            const bool is_last = instruction.flow == Flow::kBranch || instruction.flow == Flow::kReturn ||
                                 instruction.flow == Flow::kExit;
            require(!site.is_replaced || !is_last, "a jump cannot be replaced");
            marks_[pc] = site.is_replaced || site.probed_runs != 0 || !site.exits.empty() ? 1 : 0;
        }
    }
}

void Controls::read_sources(WireReader& reader) {
    std::vector<Source> tables(reader.count());
    for (Source& table : tables) {
        table.item_bytes = reader.word();
        table.table = reader.text();
        const uint32_t size = table.item_bytes;
        require((size == 1 || size == 2 || size == 4 || size == 8) && table.table.size() >= size, "a table is odd");
    }
    for (uint32_t count = reader.count(); count > 0; --count) {
        SiteControls& site = sites_[reader.word()];
        const uint32_t table = reader.word();
        require(table < tables.size(), "there is no such table");
        site.sources.emplace_back(tables[table]).first_item = reader.word();
    }
}

void Controls::read_loops(WireReader& reader) {
    loops_ = reader.count();
    for (uint32_t loop = 0; loop < loops_; ++loop) {
        for (uint32_t count = reader.count(); count > 0; --count) {
            SiteControls& site = sites_[reader.word()];
            site.exits.push_back({loop, reader.word() != 0, reader.word()});
        }
    }
}

bool Controls::apply(Step& step, Mask active) {
    const Instruction& instruction = instruction_of(step);
    SiteControls& site = sites_[instruction.site];
    Warp& warp = *step.warp;
    if (!site.exits.empty()) {
        bound_loops(site, step, active);
    }
    if (step.mask == 0) {
        return false;
    }
    Probe* probe = nullptr;
    if (is_probed(site, warp)) {
        probe = &probes_.emplace_back(Probe{instruction.site, warp.block->order.number, warp.number, step.mask, {}});
        for (unsigned slot = 0; slot < warp.grid->code.forms[instruction.form].slots(); ++slot) {
            probe->slots.push_back(step[slot]);
        }
    }
    if (site.is_replaced) {
        replace(site, step);
    } else if (instruction.flow == Flow::kNext) {
        instruction.run(step);
    } else {
        return false;
    }
    for (unsigned slot = 0; probe != nullptr && slot < instruction.results; ++slot) {
        probe->slots[slot] = step[slot];
    }
    return true;
}

bool Controls::is_probed(SiteControls& site, const Warp& warp) {
    if (site.probed_runs == 0) {
        return false;
    }
    auto& of_block = site.probes_taken[warp.block->order.number];
    if (of_block.size() >= site.probed_warps && of_block.count(warp.number) == 0) {
        return false;
    }
    return of_block[warp.number]++ < site.probed_runs;
}

// Each lane counts its own iterations, from when it last left the loop.
void Controls::bound_loops(SiteControls& site, Step& step, Mask active) const {
    step.warp->iterations.resize(loops_);
    for (const LoopExit& exit : site.exits) {
        auto& iterations = step.warp->iterations[exit.loop];
        const Mask staying = active & (exit.leaves_if_guard_holds ? ~step.mask : step.mask);
        Mask cut = 0;
        each_lane(exit.most_iterations != 0 ? staying : 0,
                  [&](unsigned lane) { cut |= ++iterations[lane] >= exit.most_iterations ? lane_bit(lane) : 0; });
        each_lane((active & ~staying) | cut, [&](unsigned lane) { iterations[lane] = 0; });
        step.mask ^= cut;
        site.has_cut |= cut != 0;
    }
}

void Controls::replace(const SiteControls& site, Step& step) {
    Warp& warp = *step.warp;
    for (unsigned slot = 0; slot < instruction_of(step).results; ++slot) {
        each_lane(step.mask, [&](unsigned lane) {
            uint64_t bits = 0;
            if (!site.sources.empty()) {
                const Source& source = site.sources[slot % site.sources.size()];
                std::memcpy(&bits, source.item(warp.grid->steps * kWarpSize + lane), source.item_bytes);
            }
            step[slot].set(lane, bits);
        });
    }
}

void Controls::fill(const Step& step, const Batch& batch, unsigned size) const {
    const auto site = sites_.find(instruction_of(step).site);
    const size_t sources = site == sites_.end() ? 0 : site->second.sources.size();
    each_lane(batch.lanes, [&](unsigned lane) {
        const uint64_t offset = batch.offsets[lane];
        if ((~batch.area.written[offset / 32] & bits_of_access(offset, size)) == 0) {
            return;
        }
        std::array<uint8_t, kWidestAccess + sizeof(uint64_t)> bytes{};
        for (unsigned at = 0, item = 0; sources != 0 && at < size; ++item) {
            const Source& source = site->second.sources[item % sources];
            const uint64_t number = (batch.address(lane) - batch.area.address + at) / source.item_bytes;
            std::memcpy(bytes.data() + at, source.item(number), source.item_bytes);
            at += source.item_bytes;
        }
        batch.area.allocation->sparse->fill_unwritten(offset, bytes.data(), size);
    });
}

bool Controls::always_changes(const Step& step) const {
    const auto site = sites_.find(instruction_of(step).site);
    return site != sites_.end() && site->second.always_changes;
}

void Controls::finish(Execution& execution) {
    for (const auto& [number, site] : sites_) {
        if (site.has_cut) {
            execution.cuts.push_back(number);
        }
    }
    std::sort(execution.cuts.begin(), execution.cuts.end());
    execution.probes = std::move(probes_);
}

}  // namespace ptxlint
