// An execution as JSON, for `results.py`.
#include <vector>

#include "executor.h"
#include "json.h"

namespace ptxlint {

namespace {

template <class Enum> std::string_view word(Enum member, std::initializer_list<std::string_view> words) {
    return words.begin()[static_cast<size_t>(member)];
}

std::string_view word(Space space) { return word(space, {"generic", "global", "shared", "local", "const", "param"}); }
std::string_view word(Action action) { return word(action, {"read", "write", "update"}); }

class ResultWriter {
public:
    std::string text_of(const Execution& execution) {
        json_.object([&] {
            json_.field("ending", word(execution.ending, {"finished", "trapped", "assert-failed", "deadlocked",
                                                          "unsupported", "stack-overflow", "stopped"}));
            write("ended_at", execution.ended_at);
            json_.field("reason", execution.reason).field("finished_blocks", execution.finished_blocks);
            json_.field("counted_blocks", execution.counted_blocks).field("steps", execution.steps);
            write("faults", execution.faults);
            json_.key("reached").list(execution.reached);
            write("counts", execution.counts);
            write("traffic", execution.traffic);
            json_.key("limits").list(execution.limits);
            json_.key("cuts").list(execution.cuts);
            write("probes", execution.probes);
        });
        return json_.text();
    }

private:
    template <class Record> void write(std::string_view name, const Record& record) {
        json_.key(name).object([&] { fields(record); });
    }

    template <class Record> void write(std::string_view name, const std::optional<Record>& record) {
        if (record) {
            write(name, *record);
        } else {
            json_.key(name).null();
        }
    }

    template <class Record> void write(std::string_view name, const std::vector<Record>& records) {
        json_.key(name).list(records, [&](const Record& record) { json_.object([&] { fields(record); }); });
    }

    void fields(const Actor& actor) {
        json_.field("site", actor.site).field("block", actor.block).field("thread", actor.thread);
    }

    void fields(const Region& region) {
        json_.field("name", region.name).field("address", region.address);
        json_.field("size", region.size).field("offset", region.offset);
    }

    void fields(const Wrap& wrap) {
        json_.field("site", wrap.site).field("left", wrap.left).field("right", wrap.right).field("addend", wrap.addend);
    }

    void fields(const Fault& fault) {
        std::visit([&](const auto& detail) { fields(detail); }, fault.detail);
        write("actor", fault.actor);
        json_.field("times", fault.times).field("use", word(fault.use, {"none", "copy", "result"}));
    }

    void fields(const BadAccess& access) {
        json_.field("fault", "access");
        json_.field("kind", word(access.kind, {"overrun", "freed", "null", "wild", "misaligned"}));
        json_.field("action", word(access.action)).field("space", word(access.space));
        json_.field("address", access.address).field("size", access.size);
        write("region", access.region);
        write("wraps", access.wraps);
    }

    void fields(const UnwrittenRead& read) {
        json_.field("fault", "unwritten").field("action", word(read.action));
        json_.field("space", word(read.space)).field("size", read.size);
        write("region", read.region);
    }

    void fields(const Race& race) {
        json_.field("fault", "race").field("action", word(race.action));
        write("earlier", race.earlier);
        json_.field("earlier_action", word(race.earlier_action)).field("space", word(race.space));
        write("region", race.region);
        json_.field("size", race.size).field("old_bits", race.old_bits).field("new_bits", race.new_bits);
        json_.field("is_in_flight", race.is_in_flight);
    }

    void fields(const Stall& stall) {
        json_.field("fault", "stall").field("kind", word(stall.kind, {"barrier", "warp", "spin"}));
        json_.field("waiting", stall.waiting).field("expected", stall.expected);
    }

    void fields(const Inaccuracy& inaccuracy) {
        const double* operands = inaccuracy.operands.data();
        json_.field("fault", "inaccuracy").field("kind", word(inaccuracy.kind, {"nan", "infinity", "error", "flush"}));
        json_.key("operands").list(std::vector(operands, operands + inaccuracy.operand_count));
        json_.field("result", inaccuracy.result).field("accurate", inaccuracy.accurate);
    }

    void fields(const Count& count) {
        json_.field("site", count.site).field("runs", count.runs).field("lanes", count.lanes);
        if (count.taken_runs == 0) {
            return;
        }
        json_.field("splits", count.splits)
            .field("taken_runs", count.taken_runs)
            .field("taken_lanes", count.taken_lanes);
        json_.field("split_lanes", count.split_lanes).field("split_taken_lanes", count.split_taken_lanes);
        json_.field("example_active", count.example_active).field("example_taken", count.example_taken);
    }

    void fields(const Sample& sample) {
        json_.field("warp", sample.warp).field("mask", sample.mask).key("packed");
        json_.bytes(sample.addresses.data(), sizeof sample.addresses);
    }

    void fields(const Traffic& traffic) {
        json_.field("site", traffic.site).field("space", word(traffic.space)).field("size", traffic.size);
        json_.field("requests", traffic.requests).field("taken", traffic.taken).field("ideal", traffic.ideal);
        json_.field("wavefronts", traffic.wavefronts).field("new_sectors", traffic.new_sectors);
        write("worst", traffic.worst);
        write("samples", traffic.samples);
    }

    void fields(const Probe& probe) {
        json_.field("site", probe.site).field("block", probe.block).field("warp", probe.warp).field("mask", probe.mask);
        json_.key("packed").bytes(probe.slots.data(), probe.slots.size() * sizeof(Lanes));
    }

    JsonWriter json_;
};

}  // namespace

std::string to_json(const Execution& execution) { return ResultWriter().text_of(execution); }

}  // namespace ptxlint
