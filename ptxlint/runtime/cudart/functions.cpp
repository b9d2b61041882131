// A kernel's attributes and its occupancy.
#include "registration.h"

namespace ptxlint::cudart {
namespace {

enum class FunctionAttribute : unsigned {
    kMostDynamicSharedBytes = 8,
    kPreferredCarveout = 9,
    kClusterWidth = 11,
    kClusterDepth = 13,
};

constexpr int kNoPreferredCarveout = -1;

struct Carveouts {
    std::unordered_map<const void*, int> by_function;
};

runtime::Attributes attributes_of(const void* function) {
    runtime::Attributes attributes;
    require_ok(runtime::attributes_of(function_of(function).kernel, attributes));
    return attributes;
}

int resident_blocks(const void* function, int threads, size_t shared_bytes) {
    require(threads > 0);
    uint32_t blocks = 0;
    require_ok(runtime::resident_blocks(function_of(function).kernel, threads, shared_bytes, blocks));
    return static_cast<int>(blocks);
}

}  // namespace

extern "C" {

Error cudaFuncGetAttributes(FunctionAttributes* result, const void* function) {
    return call([&] {
        const runtime::Attributes attributes = attributes_of(function);
        const runtime::Properties& gpu = runtime::properties();
        const auto& carveouts = lasting<Carveouts>().by_function;
        at(result) = {};
        result->shared_bytes = attributes.static_shared_bytes;
        result->const_bytes = attributes.const_bytes;
        result->local_bytes = attributes.local_bytes;
        result->most_threads = static_cast<int>(attributes.most_threads);
        result->registers = static_cast<int>(attributes.registers);
        result->ptx_version = static_cast<int>(attributes.target);
        result->binary_version =
            gpu.attribute("COMPUTE_CAPABILITY_MAJOR") * 10 + gpu.attribute("COMPUTE_CAPABILITY_MINOR");
        result->most_dynamic_shared_bytes = static_cast<int>(attributes.most_dynamic_shared_bytes);
        result->preferred_carveout = carveouts.count(function) != 0 ? carveouts.at(function) : kNoPreferredCarveout;
    });
}

Error cudaFuncSetAttribute(const void* function, unsigned number, int value) {
    return call([&] {
        const auto attribute = static_cast<FunctionAttribute>(number);
        runtime::Kernel* kernel = function_of(function).kernel;
        if (attribute == FunctionAttribute::kMostDynamicSharedBytes) {
            require_ok(runtime::opt_in_to_shared(kernel, value));
        } else if (attribute == FunctionAttribute::kPreferredCarveout) {
            require(value >= kNoPreferredCarveout && value <= 100);
            lasting<Carveouts>().by_function[function] = value;
        } else if (attribute >= FunctionAttribute::kClusterWidth && attribute <= FunctionAttribute::kClusterDepth &&
                   value > 1) {
            fail_as_not_provided("clusters of blocks");
        }
    });
}

Error cudaKernelSetAttributeForDevice(const void* function, unsigned attribute, int value, int device) {
    const Error error = call([&] { require_device(device); });
    return error == Error::kSuccess ? cudaFuncSetAttribute(function, attribute, value) : error;
}

// A preference, which a GPU too may ignore.
Error cudaFuncSetCacheConfig(const void* function, unsigned /*preference*/) {
    return call([&] { function_of(function); });
}
ALIAS(cudaFuncSetSharedMemConfig, cudaFuncSetCacheConfig);

Error cudaFuncGetName(const char** name, const void* function) {
    return call([&] { at(name) = function_of(function).name; });
}

Error cudaFuncGetParamCount(const void* function, size_t* count) {
    return call([&] { at(count) = layout_of(function).parameters.size(); });
}

Error cudaFuncGetParamInfo(const void* function, size_t index, size_t* offset, size_t* size) {
    return call([&] {
        const auto& parameters = layout_of(function).parameters;
        require(index < parameters.size());
        at(offset) = parameters[index].offset;
        set_if_wanted<size_t>(size, parameters[index].size);
    });
}

Error cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                    size_t shared_bytes) {
    return call([&] { at(blocks) = resident_blocks(function, threads, shared_bytes); });
}
// Its one flag is about caching, which limits no occupancy on these GPUs.
ALIAS(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cudaOccupancyMaxActiveBlocksPerMultiprocessor);

Error cudaOccupancyAvailableDynamicSMemPerBlock(size_t* shared_bytes, const void* function, int blocks, int threads) {
    return call([&] {
        require(blocks > 0 && resident_blocks(function, threads, 0) >= blocks);
        size_t fits = 0;
        size_t too_much = attributes_of(function).most_dynamic_shared_bytes + size_t{1};
        while (too_much - fits > 1) {
            const size_t middle = (fits + too_much) / 2;
            (resident_blocks(function, threads, middle) >= blocks ? fits : too_much) = middle;
        }
        at(shared_bytes) = fits;
    });
}

}  // extern "C"

}  // namespace ptxlint::cudart
