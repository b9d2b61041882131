// Adding nodes to a graph, and reading and changing their parameters.
#include "../memory/transfers.h"
#include "../registration.h"
#include "../streams.h"
#include "graph.h"

namespace ptxlint::cudart {
namespace {

constexpr unsigned kAllocationNodeType = 10;
constexpr unsigned kFreeNodeType = 11;

void add(Node** node, Graph* graph, Node* const* dependencies, size_t count, const Work& work) {
    require(node != nullptr);
    *node = add_node(graph_of(graph), work, nodes_of(graph_of(graph), dependencies, count));
}

}  // namespace

extern "C" {

Error cudaGraphAddEmptyNode(Node** node, Graph* graph, Node* const* after, size_t count) {
    return call([&] { add(node, graph, after, count, Nothing{}); });
}

Error cudaGraphAddKernelNode(Node** node, Graph* graph, Node* const* after, size_t count,
                             const KernelNodeParameters* parameters) {
    return call([&] { add(node, graph, after, count, kernel_launch(at(parameters))); });
}

Error cudaGraphAddMemcpyNode(Node** node, Graph* graph, Node* const* after, size_t count, const Copy* copy) {
    return call([&] { add(node, graph, after, count, checked(at(copy))); });
}

Error cudaGraphAddMemcpyNode1D(Node** node, Graph* graph, Node* const* after, size_t count, void* destination,
                               const void* source, size_t size, CopyKind kind) {
    return call([&] { add(node, graph, after, count, checked(linear_copy(destination, source, size, kind))); });
}

Error cudaGraphAddMemcpyNodeToSymbol(Node** node, Graph* graph, Node* const* after, size_t count, const void* symbol,
                                     const void* source, size_t size, size_t offset, CopyKind kind) {
    return call([&] { add(node, graph, after, count, checked(copy_to_symbol(symbol, source, size, offset, kind))); });
}

Error cudaGraphAddMemcpyNodeFromSymbol(Node** node, Graph* graph, Node* const* after, size_t count, void* destination,
                                       const void* symbol, size_t size, size_t offset, CopyKind kind) {
    return call(
        [&] { add(node, graph, after, count, checked(copy_from_symbol(destination, symbol, size, offset, kind))); });
}

Error cudaGraphAddMemsetNode(Node** node, Graph* graph, Node* const* after, size_t count, const Fill* fill) {
    return call([&] { add(node, graph, after, count, checked(at(fill))); });
}

Error cudaGraphAddHostNode(Node** node, Graph* graph, Node* const* after, size_t count, const HostCall* host) {
    return call([&] {
        require(at(host).function != nullptr);
        add(node, graph, after, count, *host);
    });
}

Error cudaGraphAddChildGraphNode(Node** node, Graph* graph, Node* const* after, size_t count, Graph* child) {
    return call([&] { add(node, graph, after, count, ChildGraph{owned_clone(graph_of(child))}); });
}

Error cudaGraphAddEventRecordNode(Node** node, Graph* graph, Node* const* after, size_t count, Event* event) {
    return call([&] { add(node, graph, after, count, EventRecord{&event_of(event)}); });
}

Error cudaGraphAddEventWaitNode(Node** node, Graph* graph, Node* const* after, size_t count, Event* event) {
    return call([&] { add(node, graph, after, count, EventWait{&event_of(event)}); });
}

Error cudaGraphAddMemAllocNode(Node** node, Graph* graph, Node* const* after, size_t count,
                               AllocationNodeParameters* parameters) {
    return call([&] {
        const GraphAllocation allocation = graph_allocation(at(parameters));
        add(node, graph, after, count, allocation);
        *parameters = allocation.parameters;
    });
}

Error cudaGraphAddMemFreeNode(Node** node, Graph* graph, Node* const* after, size_t count, void* pointer) {
    return call([&] { add(node, graph, after, count, GraphFree{pointer}); });
}

Error cudaGraphNodeGetType(Node* node, unsigned* type) {
    return call([&] {
        const Work& work = node_of(node).work;
        if (std::holds_alternative<GraphAllocation>(work)) {
            at(type) = kAllocationNodeType;
        } else {
            at(type) = std::holds_alternative<GraphFree>(work) ? kFreeNodeType : work.index();
        }
    });
}

Error cudaGraphKernelNodeGetParams(Node* handle, KernelNodeParameters* parameters) {
    return call([&] {
        Node& node = node_of(handle);
        auto& launch = work_of<KernelLaunch>(node);
        const runtime::Layout& layout = layout_of(launch.function);
        node.arguments.resize(layout.parameters.size());
        for (size_t index = 0; index < node.arguments.size(); ++index) {
            node.arguments[index] = &launch.parameters[layout.parameters[index].offset];
        }
        const auto shared_bytes = static_cast<unsigned>(launch.shared_bytes);
        at(parameters) = {launch.function, launch.grid, launch.block, shared_bytes, node.arguments.data(), nullptr};
    });
}

Error cudaGraphKernelNodeSetParams(Node* node, const KernelNodeParameters* parameters) {
    return call([&] { set_parameters(work_of<KernelLaunch>(node_of(node)), at(parameters)); });
}

Error cudaGraphKernelNodeGetAttribute(Node* node, unsigned attribute, AttributeValue* value) {
    return call([&] { at(value) = node_of(node).attributes[attribute]; });
}

Error cudaGraphKernelNodeSetAttribute(Node* node, unsigned attribute, const AttributeValue* value) {
    return call([&] {
        apply({static_cast<LaunchAttribute::Id>(attribute), at(value)}, work_of<KernelLaunch>(node_of(node)));
        node->attributes[attribute] = *value;
    });
}

Error cudaGraphMemcpyNodeGetParams(Node* node, Copy* copy) {
    return call([&] { at(copy) = work_of<Copy>(node_of(node)); });
}

Error cudaGraphMemcpyNodeSetParams(Node* node, const Copy* copy) {
    return call([&] { work_of<Copy>(node_of(node)) = checked(at(copy)); });
}

Error cudaGraphMemcpyNodeSetParams1D(Node* node, void* destination, const void* source, size_t size, CopyKind kind) {
    return call([&] { work_of<Copy>(node_of(node)) = checked(linear_copy(destination, source, size, kind)); });
}

Error cudaGraphMemsetNodeGetParams(Node* node, Fill* fill) {
    return call([&] { at(fill) = work_of<Fill>(node_of(node)); });
}

Error cudaGraphMemsetNodeSetParams(Node* node, const Fill* fill) {
    return call([&] { work_of<Fill>(node_of(node)) = checked(at(fill)); });
}

Error cudaGraphHostNodeGetParams(Node* node, HostCall* host) {
    return call([&] { at(host) = work_of<HostCall>(node_of(node)); });
}

Error cudaGraphHostNodeSetParams(Node* node, const HostCall* host) {
    return call([&] { work_of<HostCall>(node_of(node)) = at(host); });
}

Error cudaGraphChildGraphNodeGetGraph(Node* node, Graph** graph) {
    return call([&] { at(graph) = work_of<ChildGraph>(node_of(node)).graph.get(); });
}

Error cudaGraphMemAllocNodeGetParams(Node* node, AllocationNodeParameters* parameters) {
    return call([&] { at(parameters) = work_of<GraphAllocation>(node_of(node)).parameters; });
}

Error cudaGraphMemFreeNodeGetParams(Node* node, void** pointer) {
    return call([&] { at(pointer) = work_of<GraphFree>(node_of(node)).pointer; });
}

}  // extern "C"

}  // namespace ptxlint::cudart
