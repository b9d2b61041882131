// A graph of work. It is run one node at a time, each after those that it depends on.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "../work.h"

namespace ptxlint::cudart {

struct Node {
    Graph* graph;
    Work work;
    std::vector<Node*> dependencies;
    const Node* original = nullptr;  // in the graph that this one's was copied from; it is only compared
    bool is_enabled = true;
    std::map<unsigned, AttributeValue> attributes{};
    std::vector<void*> arguments{};  // what `cudaGraphKernelNodeGetParams` lends to the program
};

struct Graph {
    std::vector<Node*> nodes;
    bool is_owned = false;  // by a node, an executable graph or a capture, so the program cannot destroy it
};

Graph& graph_of(Graph* handle);
Node& node_of(Node* handle);

Graph* new_graph();
Graph* clone(const Graph& graph);
// A clone that is destroyed with its last owner.
std::shared_ptr<Graph> owned_clone(const Graph& graph);
void destroy(Graph* graph);

// Fails unless each is a node of `graph`.
std::vector<Node*> nodes_of(const Graph& graph, Node* const* handles, size_t count);
Node* add_node(Graph& graph, const Work& work, const std::vector<Node*>& dependencies);
Node& copy_in(const Graph& clone, const Node* original);

// Fails if there is a cycle.
std::vector<Node*> in_order(const Graph& graph);
void perform_graph(const Graph& graph);

KernelLaunch kernel_launch(const KernelNodeParameters& parameters);
// The launch keeps its attributes.
void set_parameters(KernelLaunch& launch, const KernelNodeParameters& parameters);
GraphAllocation graph_allocation(AllocationNodeParameters parameters);

// A node keeps its type.
template <class Kind> Kind& work_of(Node& node) { return at(std::get_if<Kind>(&node.work)); }

}  // namespace ptxlint::cudart
