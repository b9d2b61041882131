// What a caller may ask of a launch that is no program's own. `controls.py` says what each control means.
#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "../code.h"
#include "../executor.h"
#include "../step.h"

namespace ptxlint {

struct Batch;
class WireReader;

class Controls {
public:
    // `bytes` must outlive it. Throws std::invalid_argument.
    Controls(const Code& code, std::string_view bytes);

    // The numbers of the only blocks to run. Empty if all do.
    std::vector<uint64_t> blocks;

    // One for each instruction, and not 0 where `apply` must be called.
    [[nodiscard]] const uint8_t* marks() const { return marks_.data(); }
    // Called in place of the instruction, whose `active` lanes include those with a false guard. False if the machine
    // must still run it, with the mask that `step` has now.
    bool apply(Step& step, Mask active);
    // Gives their first values to the bytes of sparse memory that a request reads before anything has written them.
    void fill(const Step& step, const Batch& batch, unsigned size) const;

    // True for a store that counts as changing memory, even where it writes what is there.
    [[nodiscard]] bool always_changes(const Step& step) const;

    void finish(Execution& execution);

private:
    // One item of a result takes its values from a table, which repeats.
    struct Source {
        std::string_view table;
        uint32_t item_bytes = 0;
        uint32_t first_item = 0;

        [[nodiscard]] const char* item(uint64_t number) const {
            return table.data() + (number + first_item) % (table.size() / item_bytes) * item_bytes;
        }
    };

    struct LoopExit {
        uint32_t loop = 0;
        bool leaves_if_guard_holds = false;
        uint32_t most_iterations = 0;  // 0 for an exit that no lane is made to take
    };

    struct SiteControls {
        std::vector<Source> sources;
        std::vector<LoopExit> exits;
        bool is_replaced = false;
        bool always_changes = false;
        bool has_cut = false;
        uint32_t probed_warps = 0;
        uint32_t probed_runs = 0;
        std::unordered_map<uint64_t, std::unordered_map<uint32_t, uint32_t>> probes_taken;  // by block, then by warp
    };

    void read_sources(WireReader& reader);
    void read_loops(WireReader& reader);
    static bool is_probed(SiteControls& site, const Warp& warp);
    void bound_loops(SiteControls& site, Step& step, Mask active) const;
    static void replace(const SiteControls& site, Step& step);

    std::unordered_map<uint32_t, SiteControls> sites_;
    std::vector<uint8_t> marks_;
    uint32_t loops_ = 0;
    std::vector<Probe> probes_;
};

}  // namespace ptxlint
