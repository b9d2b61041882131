// Every way to launch a kernel.
#include <cstring>

#include "registration.h"
#include "work.h"

namespace ptxlint::cudart {
namespace {

// What stands between <<< and >>>. It is a stack, since a launch's arguments may launch kernels themselves. It has no
// destructor, since exit handlers may launch too.
struct PendingLaunch {
    LaunchConfiguration configuration;
    PendingLaunch* outer;
};
thread_local PendingLaunch* pending = nullptr;

}  // namespace

KernelLaunch kernel_launch(const void* function, Dim3 grid, Dim3 block, void** arguments, size_t shared_bytes) {
    const runtime::Layout& layout = layout_of(function);
    require(arguments != nullptr || layout.parameters.empty());
    KernelLaunch launch{function, grid, block, shared_bytes, false, std::string(layout.parameter_bytes, '\0')};
    for (const Program::Parameter& parameter : layout.parameters) {
        const void* argument = *arguments++;
        require(argument != nullptr);
        std::memcpy(&launch.parameters[parameter.offset], argument, parameter.size);
    }
    return launch;
}

void apply(const LaunchAttribute& attribute, KernelLaunch& launch) {
    const AttributeValue& value = attribute.value;
    if (attribute.id == LaunchAttribute::Id::kCooperative) {
        launch.is_cooperative = value[0] != 0;
    } else if (attribute.id == LaunchAttribute::Id::kClusterDimension && value[0] * value[1] * value[2] > 1) {
        fail_as_not_provided("clusters of blocks");
    }
}

void perform_launch(const KernelLaunch& launch) {
    const runtime::Configuration configuration{{launch.grid.x, launch.grid.y, launch.grid.z},
                                               {launch.block.x, launch.block.y, launch.block.z},
                                               static_cast<int64_t>(launch.shared_bytes),
                                               launch.is_cooperative};
    const runtime::Result result =
        runtime::launch(function_of(launch.function).kernel, configuration, launch.parameters);
    // A GPU's launch returns before the kernel runs, so it is the later calls that fail.
    if (result.status == runtime::Status::kTrapped || result.status == runtime::Status::kAssertFailed) {
        set_sticky_error(error_of(result.status));
    } else {
        require_ok(result);
    }
}

extern "C" {

unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared_bytes, Stream* stream) {
    pending = new PendingLaunch{{grid, block, shared_bytes, stream, nullptr, 0}, pending};
    return 0;
}

Error __cudaPopCallConfiguration(Dim3* grid, Dim3* block, size_t* shared_bytes, Stream** stream) {
    return query([&] {
        require(pending != nullptr, Error::kMissingConfiguration);
        const std::unique_ptr<PendingLaunch> innermost(pending);
        pending = innermost->outer;
        *grid = innermost->configuration.grid;
        *block = innermost->configuration.block;
        *shared_bytes = innermost->configuration.shared_bytes;
        *stream = innermost->configuration.stream;
    });
}

Error cudaLaunchKernel(const void* function, Dim3 grid, Dim3 block, void** arguments, size_t shared_bytes,
                       Stream* stream) {
    return call([&] { submit(stream, kernel_launch(function, grid, block, arguments, shared_bytes)); });
}
ALIAS(cudaLaunchKernel_ptsz, cudaLaunchKernel);
ALIAS(__cudaLaunchKernel, cudaLaunchKernel);
ALIAS(__cudaLaunchKernel_ptsz, cudaLaunchKernel);

Error cudaLaunchCooperativeKernel(const void* function, Dim3 grid, Dim3 block, void** arguments, size_t shared_bytes,
                                  Stream* stream) {
    return call([&] {
        KernelLaunch launch = kernel_launch(function, grid, block, arguments, shared_bytes);
        launch.is_cooperative = true;
        submit(stream, launch);
    });
}
ALIAS(cudaLaunchCooperativeKernel_ptsz, cudaLaunchCooperativeKernel);

Error cudaLaunchKernelExC(const LaunchConfiguration* configuration, const void* function, void** arguments) {
    return call([&] {
        const LaunchConfiguration& given = at(configuration);
        KernelLaunch launch = kernel_launch(function, given.grid, given.block, arguments, given.shared_bytes);
        require(given.attributes != nullptr || given.attribute_count == 0);
        for (unsigned index = 0; index < given.attribute_count; ++index) {
            apply(given.attributes[index], launch);
        }
        submit(given.stream, launch);
    });
}
ALIAS(cudaLaunchKernelExC_ptsz, cudaLaunchKernelExC);

}  // extern "C"

}  // namespace ptxlint::cudart
