// The executor, as its C++ users see it. `translate.py` makes the bytes of an image and of a program.
//
// Nothing here is thread-safe. Bytes that `translate.py` could not have made throw std::invalid_argument.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "faults.h"
#include "lanes.h"
#include "memory/memory.h"
#include "textures.h"

namespace ptxlint {

struct Device {
    Memory memory;
    Textures textures;
    unsigned multiprocessors = 132;
    uint64_t heap_bytes = uint64_t{8} << 20U;  // what `malloc` in a kernel has left
    uint64_t clock = 0;  // counts instructions, so that a run can be repeated
    uint32_t images = 0;
    std::vector<Pages> history_chunks;
};

// A module's `.global` and `.const` variables, allocated and initialised. They live until they are freed one by one.
struct Image {
    struct Variable {
        std::string name;
        uint64_t address = 0;
        uint64_t size = 0;
    };

    // Throws std::bad_alloc if there is no room.
    Image(Device& device, std::string_view bytes);
    [[nodiscard]] const Variable* find(std::string_view name) const;

    std::vector<Variable> variables;
    uint64_t first_function = 0;  // the address that stands for function 0
};

struct Code;

// One kernel, with the functions that it may call.
struct Program {
    struct Parameter {
        uint32_t offset = 0;
        uint32_t size = 0;
    };

    Program(const Image& image, std::string_view bytes);

    std::vector<Parameter> parameters;
    uint32_t parameter_bytes = 0;
    uint32_t static_shared_bytes = 0;
    std::shared_ptr<Code> code;
};

using Extent = std::array<uint32_t, 3>;

// The caller refuses what a GPU would refuse. An empty grid or block, or a block of over 1,024 threads, throws.
struct Launch {
    Extent grid{1, 1, 1};
    Extent block{1, 1, 1};
    uint32_t shared_bytes = 0;  // dynamic
    std::string parameters;  // laid out as `Program::parameters` says
    bool is_cooperative = false;  // without it, a grid sync traps
    uint32_t counted_blocks = 0;  // how many blocks, spread over the grid, `counts` and `traffic` are summed over
    uint64_t most_steps = UINT64_MAX;  // warp-instructions
    std::string_view controls;  // as `controls.py` writes them, or empty
    // Called every few milliseconds with the blocks that have finished. It gives false to stop the launch.
    std::function<bool(uint64_t)> go_on;
    std::function<void(std::string_view)> print;
};

enum class Ending : uint8_t { kFinished, kTrapped, kAssertFailed, kDeadlocked, kUnsupported, kStackOverflow, kStopped };

struct Count {
    uint32_t site = 0;
    uint64_t runs = 0;
    uint64_t lanes = 0;
    uint64_t splits = 0;
    uint64_t taken_runs = 0;
    uint64_t taken_lanes = 0;
    uint64_t split_lanes = 0;
    uint64_t split_taken_lanes = 0;
    Mask example_active = 0;
    Mask example_taken = 0;
};

struct Sample {
    uint32_t warp = 0;
    Mask mask = 0;
    std::array<uint64_t, kWarpSize> addresses{};
};

struct Traffic {
    uint32_t site = 0;
    Space space = Space::kGlobal;
    unsigned size = 0;
    uint64_t requests = 0;
    uint64_t taken = 0;
    uint64_t ideal = 0;
    uint64_t wavefronts = 0;
    uint64_t new_sectors = 0;
    unsigned worst_excess = 0;
    Sample worst;
    std::vector<Sample> samples;
};

struct Probe {
    uint32_t site = 0;
    uint64_t block = 0;
    uint32_t warp = 0;
    Mask mask = 0;
    std::vector<Lanes> slots;
};

struct Execution {
    Ending ending = Ending::kFinished;
    std::optional<Actor> ended_at;
    std::string reason;
    uint64_t finished_blocks = 0;
    uint64_t counted_blocks = 0;
    uint64_t steps = 0;
    std::vector<Fault> faults;
    std::vector<uint32_t> reached;
    std::vector<Count> counts;
    std::vector<Traffic> traffic;
    std::vector<std::string> limits;
    std::vector<uint32_t> cuts;
    std::vector<Probe> probes;
};

Execution execute(Device& device, const Program& program, const Launch& launch);

// Equal for the faults that count as one: those of one kind at one instruction, or at one pair of them.
uint64_t fault_key(const Fault& fault);

// As `results.py` reads it.
std::string to_json(const Execution& execution);

}  // namespace ptxlint
