// The one stand-in device of a process under `ptxlint run`. It executes launches here, and asks the `ptxlint run`
// process, "the host", for translations and tells it what it saw.
//
// It is made on first use, even before `main`, and is never destroyed. Any thread may call any function. A process that
// cannot reach the host says so and exits.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "executor.h"

namespace ptxlint::runtime {

// `python/device.py` has the same numbers.
enum class Status : uint8_t {
    kOk,
    kInvalidConfiguration,  // an empty or too large grid or block
    kInvalidValue,  // too much shared memory, or a block that `.maxntid` or `.reqntid` forbids
    kOutOfResources,  // the block needs too many registers
    kCooperativeTooLarge,
    kNoCode,  // the module has no PTX that can be read
    kNotFound,  // it has no such kernel or variable
    kTrapped,  // also a stack overflow or a deadlock
    kAssertFailed,
    kUnsupported,
};

// The report already has whatever `message` says.
struct Result {
    Status status = Status::kOk;
    std::string message;
};

// The device under its lock, for copies, fills and textures: `lock()->memory.copy(...)`. The lock is recursive.
class Locked {
public:
    Locked(std::recursive_mutex& mutex, Device& device) : guard_(mutex), device_(&device) {}
    Device* operator->() const { return device_; }
    Device& operator*() const { return *device_; }

private:
    std::unique_lock<std::recursive_mutex> guard_;
    Device* device_;
};
Locked lock();

// Of the GPU that `--arch` names.
struct Properties {
    struct Attribute {
        int number = 0;  // as in `cudaDeviceAttr` and `CUdevice_attribute`
        std::string name;  // as in `CU_DEVICE_ATTRIBUTE_...`, such as MULTIPROCESSOR_COUNT
        int value = 0;
    };

    // Each gives 0 for an attribute that is not listed, as a GPU does for a feature that it lacks.
    [[nodiscard]] int attribute(int number) const;
    [[nodiscard]] int attribute(std::string_view name) const;

    std::string name;
    uint64_t memory_bytes = 0;
    std::vector<Attribute> attributes;
};
const Properties& properties();

// Gives 0, and tells the report why, if the GPU or this machine has no room. Free it with `lock()->memory.free`.
uint64_t allocate(uint64_t size, Placement placement, std::string name = {});

struct Module;
struct Kernel;

// Neither does any work until a kernel or a variable is needed. Several texts or fatbins are linked. `description` is
// a JSON object with the keys of `Description` in `python/device.py`. The fatbins' bytes must stay where they are.
Module* load_ptx(std::vector<std::string> texts, std::string description = "{}");
Module* load_fatbins(std::vector<std::string_view> fatbins, std::string description = "{}");

Result find_variable(Module* module, std::string_view name, Image::Variable& variable);
// Frees every module's variables, so that their next use initialises them again.
void reset_modules();

// The same name gives the same Kernel. A name that the module lacks fails only when the kernel is used.
Kernel* find_kernel(Module* module, std::string_view name);

struct Layout {
    std::vector<Program::Parameter> parameters;
    uint32_t parameter_bytes = 0;
};
Result layout_of(Kernel* kernel, const Layout*& layout);

struct Attributes {
    uint32_t static_shared_bytes = 0;
    uint32_t most_dynamic_shared_bytes = 0;
    uint32_t most_threads = 0;
    uint32_t registers = 0;  // a typical number if there is no ptxas
    uint32_t local_bytes = 0;
    uint32_t const_bytes = 0;
    uint32_t target = 0;  // of the PTX, such as 90
};
// The host runs ptxas for this.
Result attributes_of(Kernel* kernel, Attributes& attributes);
Result opt_in_to_shared(Kernel* kernel, int64_t dynamic_bytes);
// How many such blocks fit on one multiprocessor.
Result resident_blocks(Kernel* kernel, uint32_t threads, uint64_t dynamic_bytes, uint32_t& blocks);

// As the program gave it, however wrong.
struct Configuration {
    std::array<int64_t, 3> grid{1, 1, 1};
    std::array<int64_t, 3> block{1, 1, 1};
    int64_t shared_bytes = 0;
    bool is_cooperative = false;
};

// All of it is optional.
struct Context {
    std::string_view path;  // of the launch's own line, absolute
    uint32_t line = 0;
    std::string_view test;  // if empty, PYTEST_CURRENT_TEST is read
    // A JSON object with `arguments`, `shapes` and `elements`, as `core/launch.py` has them. Without it, the host
    // reads the scalars from the parameters.
    std::string_view details;
    // With `details`, these tell one launch from another.
    uint64_t shapes_hash = 0;
    uint64_t integers_hash = 0;
};

// Refuses the launch as a GPU would, or runs it to its end. `parameters` is laid out as `layout_of` says. A bad access
// or a race is reported and gives kOk. Under `--skip-launches` the launch is only noted. `printf` goes to stdout.
Result launch(Kernel* kernel, const Configuration& configuration, std::string_view parameters,
              const Context& context = {});
// Notes a launch that a real GPU runs.
void note_launch(Kernel* kernel, const Configuration& configuration, std::string_view parameters,
                 const Context& context = {});

// Puts a front end's own question to the host. Both ways it is a JSON object. `inputs/program/host.py` has the
// services.
Result ask(std::string_view service, std::string_view request, std::string& answer);

// The report says each once. The first two give exit status 2.
void not_provided(std::string_view call);
void problem(std::string_view message, std::string_view path = {}, uint32_t line = 0);
void remark(std::string_view message);

}  // namespace ptxlint::runtime
