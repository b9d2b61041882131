// The driver's modules, kernels and launches. A library is a module here, and a kernel is a function.
//
// Numba loads cubins, which cannot be executed. So Python says which PTX each was linked from.

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <string>

#include "driver.h"

namespace ptxlint::driver {
namespace {

using runtime::Kernel;
using runtime::Module;
using runtime::Status;

// NOLINTNEXTLINE(performance-enum-size): it is `CUfunction_attribute`.
enum class KernelAttribute : int {
    kMostThreads = 0,
    kSharedBytes = 1,
    kConstBytes = 2,
    kLocalBytes = 3,
    kRegisters = 4,
    kPtxVersion = 5,
    kBinaryVersion = 6,
    kMostDynamicSharedBytes = 8,
};

struct LaunchAttribute {
    static constexpr int kCooperative = 2;
    static constexpr int kClusterSize = 4;

    int id;
    alignas(8) std::array<uint32_t, 16> value;
};

struct LaunchConfig {
    std::array<uint32_t, 3> grid;
    std::array<uint32_t, 3> block;
    uint32_t shared_bytes;
    void* stream;
    const LaunchAttribute* attributes;
    unsigned attribute_count;
};

// What Python knows of the launch that this thread is about to make.
struct PendingContext {
    std::string path;
    uint32_t line = 0;
    std::string details;
    uint64_t shapes_hash = 0;
    uint64_t integers_hash = 0;
};
thread_local PendingContext pending;

// Guarded by the device's lock.
std::map<size_t, Module*>& modules_by_cubin() {
    static auto* const modules = new std::map<size_t, Module*>;
    return *modules;
}

template <typename Number> size_t field(const char* bytes, size_t offset) {
    Number number = 0;
    std::memcpy(&number, bytes + offset, sizeof number);
    return number;
}

// The driver is given no size, but an ELF file ends with its table of sections or of segments.
size_t key_of(const char* cubin) {
    const size_t segments_end =
        field<uint64_t>(cubin, 0x20) + field<uint16_t>(cubin, 0x36) * field<uint16_t>(cubin, 0x38);
    const size_t sections_end =
        field<uint64_t>(cubin, 0x28) + field<uint16_t>(cubin, 0x3A) * field<uint16_t>(cubin, 0x3C);
    return std::hash<std::string_view>()({cubin, std::max(segments_end, sections_end)});
}

Code code_of(const runtime::Result& result) {
    switch (result.status) {
        case Status::kOk:
            return Code::kSuccess;
        case Status::kInvalidConfiguration:
        case Status::kInvalidValue:
            return Code::kInvalidValue;
        case Status::kOutOfResources:
            return Code::kOutOfResources;
        case Status::kCooperativeTooLarge:
            return Code::kCooperativeTooLarge;
        case Status::kNoCode:
            return Code::kNoBinary;
        case Status::kNotFound:
            return Code::kNotFound;
        case Status::kTrapped:
            return Code::kLaunchFailed;
        case Status::kAssertFailed:
            return Code::kAssert;
        default:
            return Code::kNotSupported;
    }
}

Code load(Module** module, const char* image) {
    if (std::strncmp(image, "\177ELF", 4) == 0) {
        const runtime::Locked guard = runtime::lock();
        if (const auto found = modules_by_cubin().find(key_of(image)); found != modules_by_cubin().end()) {
            return give(module, found->second);
        }
    } else if (std::strstr(image, ".version") != nullptr) {
        return give(module, runtime::load_ptx({image}));
    }
    runtime::not_provided("loading a cubin or a fatbin that Numba did not build");
    return Code::kNoBinary;
}

Code get_itself(void** result, void* handle) { return give(result, handle); }

Code get_kernel(Kernel** kernel, Module* module, const char* name) {
    return give(kernel, runtime::find_kernel(module, name));
}

Code get_variable(uint64_t* address, size_t* size, Module* module, const char* name) {
    Image::Variable variable;
    const Code code = code_of(runtime::find_variable(module, name, variable));
    give(address, variable.address);
    give<size_t>(size, variable.size);
    return code;
}

uint32_t value_of(KernelAttribute attribute, const runtime::Attributes& attributes) {
    switch (attribute) {
        case KernelAttribute::kMostThreads:
            return attributes.most_threads;
        case KernelAttribute::kSharedBytes:
            return attributes.static_shared_bytes;
        case KernelAttribute::kConstBytes:
            return attributes.const_bytes;
        case KernelAttribute::kLocalBytes:
            return attributes.local_bytes;
        case KernelAttribute::kRegisters:
            return attributes.registers;
        case KernelAttribute::kPtxVersion:
        case KernelAttribute::kBinaryVersion:
            return attributes.target;
        case KernelAttribute::kMostDynamicSharedBytes:
            return attributes.most_dynamic_shared_bytes;
    }
    return 0;
}

Code get_attribute(uint32_t* value, KernelAttribute attribute, Kernel* kernel) {
    runtime::Attributes attributes;
    const Code code = code_of(runtime::attributes_of(kernel, attributes));
    *value = value_of(attribute, attributes);
    return code;
}

// The other attributes that can be set are hints.
Code set_function_attribute(Kernel* kernel, KernelAttribute attribute, int value) {
    const bool is_limit = attribute == KernelAttribute::kMostDynamicSharedBytes;
    return is_limit ? code_of(runtime::opt_in_to_shared(kernel, value)) : Code::kSuccess;
}

Code set_kernel_attribute(KernelAttribute attribute, int value, Kernel* kernel) {
    return set_function_attribute(kernel, attribute, value);
}

Code get_resident_blocks(uint32_t* blocks, Kernel* kernel, uint32_t threads, size_t shared_bytes) {
    return code_of(runtime::resident_blocks(kernel, threads, shared_bytes, *blocks));
}

// It is the largest block of those that keep the most threads resident.
Code suggest_block(uint32_t* grid, uint32_t* block, Kernel* kernel, size_t (*shared_bytes_for)(int),
                   size_t shared_bytes, uint32_t limit) {
    uint32_t largest = 0;
    Code code = get_attribute(&largest, KernelAttribute::kMostThreads, kernel);
    uint32_t most_resident = 0;
    largest = limit == 0 ? largest : std::min(largest, limit);
    for (uint32_t threads = largest; threads > 0 && code == Code::kSuccess;
         threads = (threads - 1) / kWarpSize * kWarpSize) {
        const size_t bytes = shared_bytes_for == nullptr ? shared_bytes : shared_bytes_for(static_cast<int>(threads));
        uint32_t blocks = 0;
        code = get_resident_blocks(&blocks, kernel, threads, bytes);
        if (blocks * threads > most_resident) {
            most_resident = blocks * threads;
            *grid = blocks * runtime::properties().attribute("MULTIPROCESSOR_COUNT");
            *block = threads;
        }
    }
    return code;
}

Code launch_configured(const LaunchConfig* config, Kernel* kernel, const char* const* arguments) {
    runtime::Configuration configuration;
    std::copy(config->grid.begin(), config->grid.end(), configuration.grid.begin());
    std::copy(config->block.begin(), config->block.end(), configuration.block.begin());
    configuration.shared_bytes = config->shared_bytes;
    for (unsigned index = 0; index < config->attribute_count; ++index) {
        const auto& [id, value] = config->attributes[index];
        if (id == LaunchAttribute::kCooperative) {
            configuration.is_cooperative = value[0] != 0;
        } else if (id == LaunchAttribute::kClusterSize && value[0] * value[1] * value[2] > 1) {
            runtime::not_provided("a launch in clusters of blocks");
            return Code::kNotSupported;
        }
    }
    const runtime::Layout* layout = nullptr;
    if (const Code code = code_of(runtime::layout_of(kernel, layout)); code != Code::kSuccess) {
        return code;
    }
    if (arguments == nullptr && !layout->parameters.empty()) {
        return Code::kInvalidValue;
    }
    std::string parameters(layout->parameter_bytes, '\0');
    for (const auto& [offset, size] : layout->parameters) {
        parameters.replace(offset, size, *arguments++, size);
    }
    const auto& [path, line, details, shapes_hash, integers_hash] = pending;
    return code_of(
        runtime::launch(kernel, configuration, parameters, {path, line, {}, details, shapes_hash, integers_hash}));
}

template <bool kIsCooperative>
Code launch(Kernel* kernel, uint32_t grid_x, uint32_t grid_y, uint32_t grid_z, uint32_t block_x, uint32_t block_y,
            uint32_t block_z, uint32_t shared_bytes, void* stream, const char* const* arguments) {
    const LaunchAttribute attribute{LaunchAttribute::kCooperative, {kIsCooperative ? 1U : 0U}};
    const LaunchConfig config{
        {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream, &attribute, 1};
    return launch_configured(&config, kernel, arguments);
}

}  // namespace

extern "C" void ptxlint_stand_for_cubin(Module* module, const char* cubin) {
    const runtime::Locked guard = runtime::lock();
    modules_by_cubin()[key_of(cubin)] = module;
}

extern "C" void ptxlint_set_launch_context(const char* path, uint32_t line, const char* details, uint64_t shapes_hash,
                                           uint64_t integers_hash) {
    pending = {path, line, details, shapes_hash, integers_hash};
}

std::vector<Function> module_functions() {
    return {
        {"cuLibraryLoadData", load},
        {"cuModuleLoadData", load},
        {"cuModuleLoadDataEx", load},
        {"cuLibraryUnload", succeed},
        {"cuModuleUnload", succeed},
        {"cuLibraryGetModule", get_itself},
        {"cuKernelGetFunction", get_itself},
        {"cuLibraryGetKernel", get_kernel},
        {"cuModuleGetFunction", get_kernel},
        {"cuLibraryGetGlobal", get_variable},
        {"cuModuleGetGlobal", get_variable},
        {"cuKernelGetAttribute", get_attribute},
        {"cuFuncGetAttribute", get_attribute},
        {"cuKernelSetAttribute", set_kernel_attribute},
        {"cuFuncSetAttribute", set_function_attribute},
        {"cuKernelSetCacheConfig", succeed},
        {"cuFuncSetCacheConfig", succeed},
        {"cuOccupancyMaxActiveBlocksPerMultiprocessor", get_resident_blocks},
        {"cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", get_resident_blocks},
        {"cuOccupancyMaxPotentialBlockSize", suggest_block},
        {"cuLaunchKernel", launch<false>},
        {"cuLaunchCooperativeKernel", launch<true>},
        {"cuLaunchKernelEx", launch_configured},
    };
}

}  // namespace ptxlint::driver
