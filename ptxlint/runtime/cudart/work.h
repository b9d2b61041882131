// What a stream or a graph can be asked to do. Each piece is checked when it is made, and is done at once unless its
// stream is being captured.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "calls.h"

namespace ptxlint::cudart {

struct KernelLaunch {
    const void* function = nullptr;
    Dim3 grid{};
    Dim3 block{};
    size_t shared_bytes = 0;
    bool is_cooperative = false;
    std::string parameters;
};

struct ChildGraph {
    std::shared_ptr<Graph> graph;
};

struct Nothing {};

struct EventWait {
    Event* event;
};

struct EventRecord {
    Event* event;
};

// A graph's allocation keeps its address from launch to launch.
struct GraphAllocation {
    AllocationNodeParameters parameters;
    std::shared_ptr<void> memory;
};

struct GraphFree {
    void* pointer;
};

// The first eight are in the order of `cudaGraphNodeType`.
using Work = std::variant<KernelLaunch, Copy, Fill, HostCall, ChildGraph, Nothing, EventWait, EventRecord,
                          GraphAllocation, GraphFree>;

// Copies the arguments.
KernelLaunch kernel_launch(const void* function, Dim3 grid, Dim3 block, void** arguments, size_t shared_bytes);
void apply(const LaunchAttribute& attribute, KernelLaunch& launch);

void submit(Stream* stream, const Work& work);
void perform(const Work& work);
void perform_launch(const KernelLaunch& launch);

}  // namespace ptxlint::cudart
