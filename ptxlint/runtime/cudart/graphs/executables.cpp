// Executable graphs. Each is a copy, so that later changes to its graph do not reach it.
#include <algorithm>

#include "../memory/transfers.h"
#include "graph.h"

namespace ptxlint::cudart {

struct Executable {
    std::shared_ptr<Graph> graph;
    uint64_t flags;
};

// `cudaGraphInstantiateParams`.
struct Instantiation {
    uint64_t flags;
    Stream* upload_stream;
    Node* failed_node;
    unsigned result;
};

namespace {

constexpr uint64_t kLaunchedByKernels = 4;

Handles<Executable, Error::kInvalidValue>& executables() {
    return lasting<Handles<Executable, Error::kInvalidValue>>();
}

Executable* instantiate(Graph* graph, uint64_t flags) {
    if ((flags & kLaunchedByKernels) != 0) {
        fail_as_not_provided("cudaGraphInstantiateFlagDeviceLaunch");
    }
    in_order(graph_of(graph));
    return executables().add({owned_clone(*graph), flags});
}

Node& node_in(Executable* executable, const Node* original) {
    return copy_in(*executables()[executable].graph, original);
}

// Nodes are paired in the order in which they were added.
UpdateResult compare(const Graph& old_graph, const Graph& graph) {
    if (old_graph.nodes.size() != graph.nodes.size()) {
        return {UpdateResult::Kind::kTopologyChanged, nullptr, nullptr};
    }
    std::unordered_map<const Node*, const Node*> partners;
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
        partners[graph.nodes[index]] = old_graph.nodes[index];
    }
    const auto are_partners = [&](const Node* node, const Node* old_node) { return partners.at(node) == old_node; };
    for (Node* node : graph.nodes) {
        const Node& old_node = *partners.at(node);
        if (node->work.index() != old_node.work.index()) {
            return {UpdateResult::Kind::kNodeTypeChanged, node, nullptr};
        }
        if (!std::equal(node->dependencies.begin(), node->dependencies.end(), old_node.dependencies.begin(),
                        old_node.dependencies.end(), are_partners)) {
            return {UpdateResult::Kind::kTopologyChanged, node, nullptr};
        }
    }
    return {UpdateResult::Kind::kSuccess, nullptr, nullptr};
}

}  // namespace

extern "C" {

Error cudaGraphInstantiate(Executable** executable, Graph* graph, uint64_t flags) {
    return call([&] { at(executable) = instantiate(graph, flags); });
}
ALIAS(cudaGraphInstantiateWithFlags, cudaGraphInstantiate);

Error cudaGraphInstantiateWithParams(Executable** executable, Graph* graph, Instantiation* instantiation) {
    return call([&] {
        at(instantiation).failed_node = nullptr;
        instantiation->result = 1;
        at(executable) = instantiate(graph, instantiation->flags);
        instantiation->result = 0;
    });
}
ALIAS(cudaGraphInstantiateWithParams_ptsz, cudaGraphInstantiateWithParams);

Error cudaGraphExecDestroy(Executable* executable) {
    return call([&] { executables().remove(executable); });
}

Error cudaGraphExecGetFlags(Executable* executable, uint64_t* flags) {
    return call([&] { at(flags) = executables()[executable].flags; });
}

Error cudaGraphUpload(Executable* executable, Stream* /*stream*/) {
    return call([&] { executables()[executable]; });
}
ALIAS(cudaGraphUpload_ptsz, cudaGraphUpload);

Error cudaGraphLaunch(Executable* executable, Stream* stream) {
    return call([&] { submit(stream, ChildGraph{executables()[executable].graph}); });
}
ALIAS(cudaGraphLaunch_ptsz, cudaGraphLaunch);

Error cudaGraphExecUpdate(Executable* executable, Graph* graph, UpdateResult* result) {
    return call([&] {
        Graph& old_graph = *executables()[executable].graph;
        at(result) = compare(old_graph, graph_of(graph));
        require(result->kind == UpdateResult::Kind::kSuccess, Error::kGraphExecUpdateFailure);
        const std::shared_ptr<Graph> copy = owned_clone(*graph);
        for (size_t index = 0; index < copy->nodes.size(); ++index) {
            old_graph.nodes[index]->work = copy->nodes[index]->work;
        }
    });
}

Error cudaGraphExecKernelNodeSetParams(Executable* executable, Node* node, const KernelNodeParameters* parameters) {
    return call([&] { set_parameters(work_of<KernelLaunch>(node_in(executable, node)), at(parameters)); });
}

Error cudaGraphExecMemcpyNodeSetParams(Executable* executable, Node* node, const Copy* copy) {
    return call([&] { work_of<Copy>(node_in(executable, node)) = checked(at(copy)); });
}

Error cudaGraphExecMemcpyNodeSetParams1D(Executable* executable, Node* node, void* destination, const void* source,
                                         size_t size, CopyKind kind) {
    return call(
        [&] { work_of<Copy>(node_in(executable, node)) = checked(linear_copy(destination, source, size, kind)); });
}

Error cudaGraphExecMemsetNodeSetParams(Executable* executable, Node* node, const Fill* fill) {
    return call([&] { work_of<Fill>(node_in(executable, node)) = checked(at(fill)); });
}

Error cudaGraphExecHostNodeSetParams(Executable* executable, Node* node, const HostCall* host) {
    return call([&] { work_of<HostCall>(node_in(executable, node)) = at(host); });
}

Error cudaGraphExecChildGraphNodeSetParams(Executable* executable, Node* node, Graph* child) {
    return call([&] { work_of<ChildGraph>(node_in(executable, node)).graph = owned_clone(graph_of(child)); });
}

Error cudaGraphNodeSetEnabled(Executable* executable, Node* node, unsigned is_enabled) {
    return call([&] { node_in(executable, node).is_enabled = is_enabled != 0; });
}

Error cudaGraphNodeGetEnabled(Executable* executable, Node* node, unsigned* is_enabled) {
    return call([&] { at(is_enabled) = node_in(executable, node).is_enabled ? 1 : 0; });
}

}  // extern "C"

}  // namespace ptxlint::cudart
