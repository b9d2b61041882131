#include "meetings.h"

#include <numeric>

#include "paths.h"

namespace ptxlint {

namespace {

unsigned slots_of(const Step& step) { return step.warp->grid->code.forms[instruction_of(step).form].slots(); }

// Calls `visit(members, lanes)` for each set of lanes that some lanes of the step wait for.
template <class Visit> void each_party(const Step& step, Visit visit) {
    if (instruction_of(step).meeting == Meeting::kWholeWarp) {
        visit(step.warp->live, step.mask);
        return;
    }
    const auto visit_live = [&](uint64_t members, Mask lanes) {
        visit((static_cast<Mask>(members) & step.warp->live) | lanes, lanes);
    };
    each_value(step[slots_of(step) - 1], step.mask, visit_live, kAllLanes);
}

Mask lanes_that_can_go(const Step& step) {
    Mask ready = 0;
    each_party(step, [&](Mask members, Mask lanes) { ready |= (members & ~step.mask) == 0 ? lanes : 0; });
    return ready;
}

void run(Step& step) {
    Warp& warp = *step.warp;
    each_party(step, [&](Mask members, Mask /*lanes*/) {
        warp.grid->clock.sync_lanes(warp.order, members & step.mask, (members & step.mask) == warp.live);
    });
    instruction_of(step).run(step);
}

// The lanes that wait at instructions of one form, with their operands side by side as if they were at one.
class Gathering {
public:
    Gathering(Warp& warp, const Path& first) : warp_(warp), step_(step_of(warp, first)), form_(form_at(first)) {
        operands_.resize(slots_of(step_));
        for (uint32_t slot = 0; slot < operands_.size(); ++slot) {
            slots_.push_back(2 * slot);
        }
        warp.frame = first.frame;
        step_.slots = slots_.data();
        step_.files[0] = operands_.data();
        for (const Path& path : warp.paths) {
            if (takes_part(path)) {
                const Step own = step_of(warp, path);
                step_.mask |= path.mask;
                for (unsigned slot = 0; slot < operands_.size(); ++slot) {
                    each_lane(path.mask, [&](unsigned lane) { operands_[slot].bits[lane] = own[slot].bits[lane]; });
                }
            }
        }
    }

    [[nodiscard]] const Step& step() const { return step_; }

    void run_for(Mask lanes) {
        step_.mask = lanes;
        run(step_);
        std::vector<Path> going_on;
        for (Path& path : warp_.paths) {
            if (takes_part(path)) {
                const Step own = step_of(warp_, path);
                for (unsigned slot = 0; slot < instruction_of(own).results; ++slot) {
                    each_lane(path.mask & lanes,
                              [&](unsigned lane) { own[slot].bits[lane] = operands_[slot].bits[lane]; });
                }
                going_on.push_back({path.pc + 1, path.mask & lanes, path.frame});
                path.mask &= ~lanes;
            }
        }
        end_waits(warp_, 0, [](const Path& path) { return path.mask == 0; });
        for (const Path& path : going_on) {
            add_path(warp_, path);
        }
        ++warp_.grid->changes;
    }

private:
    [[nodiscard]] uint32_t form_at(const Path& path) const { return warp_.grid->code.instructions[path.pc].form; }
    [[nodiscard]] bool takes_part(const Path& path) const {
        return path.wait == Wait::kMeeting && form_at(path) == form_;
    }

    Warp& warp_;
    Step step_;
    uint32_t form_;
    std::vector<Lanes> operands_;
    std::vector<uint32_t> slots_;
};

}  // namespace

bool meet_at_once(Step& step) {
    if (step.mask != step.warp->live && lanes_that_can_go(step) != step.mask) {
        return false;
    }
    run(step);
    return true;
}

bool meet_across_paths(Warp& warp) {
    for (const Path& path : warp.paths) {
        if (path.wait == Wait::kMeeting) {
            Gathering gathering(warp, path);
            if (const Mask ready = lanes_that_can_go(gathering.step())) {
                gathering.run_for(ready);
                return true;
            }
        }
    }
    return false;
}

bool break_meeting(Warp& warp) {
    const Path* lowest = nullptr;
    for (const Path& path : warp.paths) {
        if (path.wait == Wait::kYielded || path.wait == Wait::kStuck) {
            return false;
        }
        if (path.wait == Wait::kMeeting && (lowest == nullptr || path.pc < lowest->pc)) {
            lowest = &path;
        }
    }
    if (lowest == nullptr) {
        return false;
    }
    Gathering gathering(warp, *lowest);
    const Mask arrived = gathering.step().mask;
    Mask expected = 0;
    each_party(gathering.step(), [&](Mask members, Mask /*lanes*/) { expected |= members; });
    const Stall stall{Stall::Kind::kWarp, count_lanes(arrived), count_lanes(expected)};
    warp.grid->log.add({actor_of(warp, lowest->pc, first_lane(lowest->mask)), 1, stall});
    gathering.run_for(arrived);
    return true;
}

}  // namespace ptxlint
