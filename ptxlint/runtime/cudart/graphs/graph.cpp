#include "graph.h"

#include <algorithm>
#include <set>

#include "../memory/allocations.h"

namespace ptxlint::cudart {
namespace {

using Graphs = Handles<Graph, Error::kInvalidValue>;
using Nodes = Handles<Node, Error::kInvalidValue>;

void erase(std::vector<Node*>& nodes, const Node* node) {
    nodes.erase(std::remove(nodes.begin(), nodes.end(), node), nodes.end());
}

}  // namespace

Graph& graph_of(Graph* handle) { return lasting<Graphs>()[handle]; }

Node& node_of(Node* handle) { return lasting<Nodes>()[handle]; }

Graph* new_graph() { return lasting<Graphs>().add({}); }

Graph* clone(const Graph& graph) {
    Graph* result = new_graph();
    std::unordered_map<const Node*, Node*> copies;
    for (const Node* node : graph.nodes) {
        Node* copy = copies[node] = add_node(*result, node->work, node->dependencies);
        copy->original = node;
        copy->attributes = node->attributes;
        if (auto* child = std::get_if<ChildGraph>(&copy->work)) {
            child->graph = owned_clone(*child->graph);
        }
    }
    for (Node* copy : result->nodes) {
        for (Node*& dependency : copy->dependencies) {
            dependency = copies.at(dependency);
        }
    }
    return result;
}

std::shared_ptr<Graph> owned_clone(const Graph& graph) {
    Graph* result = clone(graph);
    result->is_owned = true;
    return {result, destroy};
}

void destroy(Graph* graph) {
    for (const Node* node : graph->nodes) {
        lasting<Nodes>().remove(node);
    }
    lasting<Graphs>().remove(graph);
}

std::vector<Node*> nodes_of(const Graph& graph, Node* const* handles, size_t count) {
    require(handles != nullptr || count == 0);
    std::vector<Node*> nodes(handles, handles + count);
    for (Node* node : nodes) {
        require(node_of(node).graph == &graph);
    }
    return nodes;
}

Node* add_node(Graph& graph, const Work& work, const std::vector<Node*>& dependencies) {
    return graph.nodes.emplace_back(lasting<Nodes>().add({&graph, work, dependencies}));
}

Node& copy_in(const Graph& clone, const Node* original) {
    for (Node* node : clone.nodes) {
        if (node->original == original && original != nullptr) {
            return *node;
        }
    }
    fail(Error::kInvalidValue);
}

// Of the nodes that are ready, the oldest goes first, so captured work runs in the order of its calls.
std::vector<Node*> in_order(const Graph& graph) {
    std::unordered_map<const Node*, std::vector<size_t>> dependents;
    std::vector<size_t> waiting;
    std::set<size_t> ready;
    for (const Node* node : graph.nodes) {
        const size_t index = waiting.size();
        for (const Node* dependency : node->dependencies) {
            dependents[dependency].push_back(index);
        }
        if (waiting.emplace_back(node->dependencies.size()) == 0) {
            ready.insert(index);
        }
    }
    std::vector<Node*> order;
    while (!ready.empty()) {
        const Node* node = order.emplace_back(graph.nodes[ready.extract(ready.begin()).value()]);
        for (const size_t dependent : dependents[node]) {
            if (--waiting[dependent] == 0) {
                ready.insert(dependent);
            }
        }
    }
    require(order.size() == graph.nodes.size());
    return order;
}

void perform_graph(const Graph& graph) {
    for (const Node* node : in_order(graph)) {
        if (node->is_enabled && !has_sticky_error()) {
            perform(node->work);
        }
    }
}

KernelLaunch kernel_launch(const KernelNodeParameters& parameters) {
    if (parameters.extra != nullptr) {
        fail_as_not_provided("arguments in `extra`");
    }
    return kernel_launch(parameters.function, parameters.grid, parameters.block, parameters.arguments,
                         parameters.shared_bytes);
}

void set_parameters(KernelLaunch& launch, const KernelNodeParameters& parameters) {
    const bool is_cooperative = launch.is_cooperative;
    launch = kernel_launch(parameters);
    launch.is_cooperative = is_cooperative;
}

GraphAllocation graph_allocation(AllocationNodeParameters parameters) {
    const std::shared_ptr<void> memory = reserve_for_graph(parameters.size);
    parameters.pointer = memory.get();
    return {parameters, memory};
}

extern "C" {

Error cudaGraphCreate(Graph** graph, unsigned flags) {
    return call([&] {
        require(flags == 0);
        at(graph) = new_graph();
    });
}

Error cudaGraphClone(Graph** result, Graph* graph) {
    return call([&] { at(result) = clone(graph_of(graph)); });
}

Error cudaGraphNodeFindInClone(Node** result, Node* original, Graph* graph) {
    return call([&] { at(result) = &copy_in(graph_of(graph), original); });
}

Error cudaGraphDestroy(Graph* graph) {
    return call([&] {
        require(!graph_of(graph).is_owned);
        destroy(graph);
    });
}

Error cudaGraphDestroyNode(Node* node) {
    return call([&] {
        Graph& graph = *node_of(node).graph;
        erase(graph.nodes, node);
        for (Node* other : graph.nodes) {
            erase(other->dependencies, node);
        }
        lasting<Nodes>().remove(node);
    });
}

}  // extern "C"

}  // namespace ptxlint::cudart
